{{- if and (include "berth.relay.enabled" .) ((.Values.relay).disruptionBudget).enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "berth.relay.name" . }}
  labels: {{- include "berth.relay.labels" . | nindent 4 }}
spec:
  maxUnavailable: {{ .Values.relay.disruptionBudget.maxUnavailable }}
  selector:
    matchLabels: {{- include "berth.relay.selector" . | nindent 6 }}
{{- end }}
