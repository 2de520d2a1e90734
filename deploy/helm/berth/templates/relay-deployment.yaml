{{- if include "berth.relay.enabled" . }}
{{- $relay := .Values.relay }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "berth.relay.name" . }}
  labels: {{- include "berth.relay.labels" . | nindent 4 }}
spec:
  replicas: {{ $relay.replicas }}
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  selector:
    matchLabels: {{- include "berth.relay.selector" . | nindent 6 }}
  {{- /* Any change below, even to a label, replaces the pods and ends their streams. Keep versions out of it. */}}
  template:
    metadata:
      labels: {{- include "berth.relay.selector" . | nindent 8 }}
      {{- with $relay.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add $relay.shutdown.pauseSeconds $relay.shutdown.drainSeconds 10 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: relay
          image: {{ printf "%s:%s" ($relay.image.repository | default .Values.image.repository) (required "relay.image.tag must be set" $relay.image.tag | toString) | quote }}
          imagePullPolicy: {{ $relay.image.pullPolicy }}
          args: {{ prepend $relay.extraArgs "relay" | toJson }}
          env: {{- include "berth.relay.env" . | nindent 12 }}
          ports: {{- include "berth.relay.containerPorts" . | nindent 12 }}
          # A new relay must reach a node before it replaces an old one.
          startupProbe:
            httpGet: { path: /readyz, port: metrics }
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 5
            failureThreshold: 6
          # Not /readyz: it fails while all nodes are gone, and a balancer may cut the streams of a pod that is not ready.
          readinessProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 5
            timeoutSeconds: 3
          lifecycle:
            preStop:
              exec:
                command: [sleep, {{ quote $relay.shutdown.pauseSeconds }}]
          resources: {{- toYaml $relay.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          {{- if or .Values.tls.secretName $relay.caSecretName }}
          volumeMounts:
            {{- if .Values.tls.secretName }}
            - { name: tls, mountPath: /etc/berth/tls, readOnly: true }
            {{- end }}
            {{- if $relay.caSecretName }}
            - { name: ca, mountPath: /etc/berth/ca, readOnly: true }
            {{- end }}
      volumes:
        {{- with .Values.tls.secretName }}
        - name: tls
          secret: { secretName: {{ quote . }} }
        {{- end }}
        {{- with $relay.caSecretName }}
        - name: ca
          secret: { secretName: {{ quote . }}, items: [{ key: ca.crt, path: ca.crt }] }
        {{- end }}
      {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "berth.relay.selector" . | nindent 14 }}
      {{- range $key, $value := dict "imagePullSecrets" ($relay.image.pullSecrets | default .Values.image.pullSecrets) "nodeSelector" $relay.nodeSelector "tolerations" $relay.tolerations "affinity" $relay.affinity }}
      {{- with $value }}
      {{ $key }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
{{- end }}
