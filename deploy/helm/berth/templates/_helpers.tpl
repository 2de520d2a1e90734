{{/* Short enough for the suffixes "-admin", "-nodes" and "-relay". */}}
{{- define "berth.name" -}}
{{- contains "berth" .Release.Name | ternary .Release.Name (printf "%s-berth" .Release.Name) | trunc 57 | trimSuffix "-" -}}
{{- end -}}

{{- define "berth.selector" -}}
app.kubernetes.io/name: berth
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "berth.labels" -}}
{{ include "berth.selector" . }}
{{ include "berth.releaseLabels" . }}
{{- end -}}

{{- define "berth.releaseLabels" -}}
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

{{- define "berth.nodesHost" -}}
{{ include "berth.name" . }}-nodes.{{ .Release.Namespace }}.svc
{{- end -}}

{{/* Empty if off. After `helm upgrade --reuse-values` from a chart without the relay, its values are missing. */}}
{{- define "berth.relay.enabled" -}}
{{- $enabled := (.Values.relay).enabled | default false | toString -}}
{{- if not (has $enabled (list "true" "false" "auto")) -}}
{{- fail "relay.enabled must be true, false or auto" -}}
{{- else if or (eq $enabled "true") (and (eq $enabled "auto") (not .Values.tls.secretName)) -}}
true
{{- end -}}
{{- end -}}

{{- define "berth.relay.name" -}}
{{ include "berth.name" . }}-relay
{{- end -}}

{{/* A name of its own, since the nodes' selector, which cannot be changed, takes every pod that is named berth. */}}
{{- define "berth.relay.selector" -}}
app.kubernetes.io/name: berth-relay
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "berth.relay.labels" -}}
{{ include "berth.relay.selector" . }}
{{ include "berth.releaseLabels" . }}
{{- end -}}

{{- define "berth.relay.url" -}}
{{ include "berth.scheme" . }}://{{ include "berth.relay.name" . }}.{{ .Release.Namespace }}.svc:{{ int .Values.relay.service.port }}
{{- end -}}
