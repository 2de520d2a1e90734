{{/* The lists of ports that HTTP/3 adds to. port-check.yaml compares them with the cluster's. */}}

{{/* Takes `port` and `http3`. Alt-Svc sends clients to the same address and number, so UDP must be in the same Service. */}}
{{- define "berth.servicePorts" -}}
- { name: mcp, port: {{ .port }}, targetPort: mcp }
{{- if .http3 }}
- { name: http3, port: {{ .port }}, targetPort: http3, protocol: UDP }
{{- end }}
{{- end -}}

{{- define "berth.containerPorts" -}}
- { name: mcp, containerPort: 7400 }
- { name: admin, containerPort: 7401 }
- { name: metrics, containerPort: 7402 }
{{- if .Values.tls.http3 }}
- { name: http3, containerPort: 7400, protocol: UDP }
{{- end }}
{{- end -}}

{{- define "berth.relay.containerPorts" -}}
- { name: mcp, containerPort: 7410 }
- { name: metrics, containerPort: 7412 }
{{- if .Values.tls.http3 }}
- { name: http3, containerPort: 7410, protocol: UDP }
{{- end }}
{{- end -}}
