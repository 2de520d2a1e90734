{{- if include "berth.relay.enabled" . }}
{{- $service := .Values.relay.service }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "berth.relay.name" . }}
  labels: {{- include "berth.relay.labels" . | nindent 4 }}
  {{- with $service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ $service.type }}
  selector: {{- include "berth.relay.selector" . | nindent 4 }}
  ports: {{- include "berth.servicePorts" (dict "port" $service.port "http3" .Values.tls.http3) | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "berth.name" . | trunc 49 | trimSuffix "-" }}-relay-metrics
  labels:
    {{- include "berth.relay.labels" . | nindent 4 }}
    app.kubernetes.io/component: metrics
spec:
  type: ClusterIP
  selector: {{- include "berth.relay.selector" . | nindent 4 }}
  ports:
    - { name: metrics, port: 7412, targetPort: metrics }
---
# Gives the relay each node's address.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "berth.name" . }}-nodes
  labels: {{- include "berth.labels" . | nindent 4 }}
spec:
  clusterIP: None
  # The relay probes the nodes itself, and should know a new one by the time it is ready, whatever DNS has cached.
  publishNotReadyAddresses: true
  selector: {{- include "berth.selector" . | nindent 4 }}
  ports:
    - { name: mcp, port: 7400, targetPort: mcp }
{{- end }}
