{{- define "berth.env" -}}
{{- $secret := .Values.secret -}}
{{- range $variable, $key := dict "BERTH_DATABASE_URL" $secret.databaseUrlKey "BERTH_MASTER_KEY" $secret.masterKeyKey "BERTH_ADMIN_TOKEN" $secret.adminTokenKey -}}
- name: {{ $variable }}
  valueFrom:
    secretKeyRef:
      name: {{ required "secret.name must name a Secret" $secret.name | quote }}
      key: {{ $key | quote }}
{{ end -}}
- name: BERTH_PUBLIC_URL
  value: {{ include "berth.publicUrl" . | quote }}
- name: BERTH_DRAIN_TIMEOUT
  value: {{ int .Values.shutdown.drainSeconds }}s
- name: BERTH_COMPILE_MEMORY
  value: {{ quote .Values.compileMemory }}
{{- with .Values.workers }}
- name: BERTH_WORKERS
  value: {{ quote . }}
{{- end }}
{{- if .Values.tls.secretName }}
- name: BERTH_TLS_CERT
  value: /etc/berth/tls/tls.crt
- name: BERTH_TLS_KEY
  value: /etc/berth/tls/tls.key
- name: BERTH_HTTP3
  value: {{ quote .Values.tls.http3 }}
{{- else if .Values.tls.http3 }}
{{- fail "tls.http3 needs tls.secretName" }}
{{- end }}
{{- with .Values.extraEnv }}
{{ toYaml . }}
{{- end }}
{{- end -}}
