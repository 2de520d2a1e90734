{{- if and (include "berth.relay.enabled" .) .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "berth.relay.name" . }}
  labels:
    {{- include "berth.relay.labels" . | nindent 4 }}
    {{- with .Values.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  # Makes the job "berth-relay", which the alerts and dashboards select.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "berth.relay.selector" . | nindent 6 }}
      app.kubernetes.io/component: metrics
  endpoints:
    - { port: metrics, interval: {{ .Values.serviceMonitor.interval }} }
{{- end }}
