{{- if (.Values.httpRoute).enabled }}
{{- $route := .Values.httpRoute }}
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: {{ include "berth.name" . }}
  labels: {{- include "berth.labels" . | nindent 4 }}
  {{- with $route.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  parentRefs: {{- $route.parentRefs | default nil | required "httpRoute.parentRefs must name a Gateway" | toYaml | nindent 4 }}
  {{- with $route.hostnames }}
  hostnames: {{- toYaml . | nindent 4 }}
  {{- end }}
  rules:
    {{- if include "berth.relay.enabled" . }}
    - matches:
        - path: { type: PathPrefix, value: /mcp }
          method: POST
          headers:
            - { type: Exact, name: Mcp-Method, value: subscriptions/listen }
        # The streams of handshake-era sessions.
        - path: { type: PathPrefix, value: /mcp }
          method: GET
      backendRefs:
        - { name: {{ include "berth.relay.name" . }}, port: {{ .Values.relay.service.port }} }
      timeouts: { request: 0s }
    {{- end }}
    - matches:
        - path: { type: PathPrefix, value: / }
      backendRefs:
        - { name: {{ include "berth.name" . }}, port: {{ .Values.service.port }} }
      timeouts: { request: {{ $route.requestTimeout | default "0s" | quote }} }
{{- end }}
