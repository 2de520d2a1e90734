apiVersion: v1
kind: Service
metadata:
  name: {{ include "berth.name" . }}
  labels: {{- include "berth.labels" . | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "berth.selector" . | nindent 4 }}
  ports: {{- include "berth.servicePorts" (dict "port" .Values.service.port "http3" .Values.tls.http3) | nindent 4 }}
---
# Apart, so that exposing MCP does not expose these.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "berth.name" . }}-admin
  labels:
    {{- include "berth.labels" . | nindent 4 }}
    app.kubernetes.io/component: admin
spec:
  type: ClusterIP
  selector: {{- include "berth.selector" . | nindent 4 }}
  ports:
    - { name: admin, port: 7401, targetPort: admin }
    - { name: metrics, port: 7402, targetPort: metrics }
