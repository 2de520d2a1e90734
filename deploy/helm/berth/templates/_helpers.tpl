{{/* Short enough for the suffix "-admin". */}}
{{- define "berth.name" -}}
{{- contains "berth" .Release.Name | ternary .Release.Name (printf "%s-berth" .Release.Name) | trunc 57 | trimSuffix "-" -}}
{{- end -}}

{{- define "berth.selector" -}}
app.kubernetes.io/name: berth
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "berth.labels" -}}
{{ include "berth.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
{{- end -}}

{{- define "berth.scheme" -}}
{{ empty .Values.tls.secretName | ternary "http" "https" }}
{{- end -}}

{{- define "berth.publicUrl" -}}
{{ .Values.publicUrl | default (printf "%s://%s.%s.svc:%d" (include "berth.scheme" .) (include "berth.name" .) .Release.Namespace (int .Values.service.port)) }}
{{- end -}}
