{{- $accessChecksum := include "berth.access.checksum" . -}}
{{- $annotations := deepCopy (.Values.podAnnotations | default dict) -}}
{{- /* berth reads the access file when it starts, so another file needs other pods. */ -}}
{{- with $accessChecksum }}{{ $_ := set $annotations "checksum/access-file" . }}{{ end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "berth.name" . }}
  labels: {{- include "berth.labels" . | nindent 4 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  selector:
    matchLabels: {{- include "berth.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "berth.labels" . | nindent 8 }}
      {{- with $annotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      automountServiceAccountToken: false
      # Or the Services would add variables of their own to berth's prefix.
      enableServiceLinks: false
      # Ten more seconds, to flush logs and spans.
      terminationGracePeriodSeconds: {{ add .Values.shutdown.pauseSeconds .Values.shutdown.drainSeconds 10 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: berth
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion | toString) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: {{ prepend .Values.extraArgs "serve" | toJson }}
          env: {{- include "berth.env" . | nindent 12 }}
          ports: {{- include "berth.containerPorts" . | nindent 12 }}
          # berth listens only once it has migrated the store and loaded the catalog.
          startupProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            periodSeconds: 5
            timeoutSeconds: 3
          lifecycle:
            preStop:
              exec:
                command: [sleep, {{ quote .Values.shutdown.pauseSeconds }}]
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /var/lib/berth }
            {{- if .Values.tls.secretName }}
            - { name: tls, mountPath: /etc/berth/tls, readOnly: true }
            {{- end }}
            {{- if $accessChecksum }}
            - { name: access, mountPath: /etc/berth/access, readOnly: true }
            {{- end }}
      volumes:
        - name: data
          emptyDir: { sizeLimit: {{ .Values.codeCacheSize }} }
        {{- with .Values.tls.secretName }}
        - name: tls
          secret: { secretName: {{ quote . }} }
        {{- end }}
        {{- if $accessChecksum }}
        - name: access
          projected:
            sources: {{- include "berth.access.sources" . | nindent 14 }}
        {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "berth.selector" . | nindent 14 }}
      {{- range $key, $value := dict "imagePullSecrets" .Values.image.pullSecrets "nodeSelector" .Values.nodeSelector "tolerations" .Values.tolerations "affinity" .Values.affinity }}
      {{- with $value }}
      {{ $key }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
