image:
  # Where you pushed the image that deploy/Dockerfile builds.
  repository: berth
  # The chart's appVersion if empty.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# A Secret that you create. The chart never holds a secret's value.
secret:
  name: berth
  databaseUrlKey: database-url
  masterKeyKey: master-key
  adminTokenKey: admin-token

# The URL at which clients reach the MCP listener. The Service's own if empty.
publicUrl: ""

# More flags of `berth serve`, like ["--tenant-limit=calls_in_flight=64"].
extraArgs: []
# More variables, like OTEL_EXPORTER_OTLP_ENDPOINT, in a container's `env` form.
extraEnv: []

tls:
  # A kubernetes.io/tls Secret for the MCP and admin listeners. A renewal needs no restart.
  secretName: ""
  # Also serve HTTP/3. The load balancer must pass UDP.
  http3: false

# Unless autoscaling is on.
replicas: 2

autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 10
  targetCpuPercent: 70

disruptionBudget:
  enabled: true
  maxUnavailable: 1

shutdown:
  # berth stops accepting at SIGTERM, so the pod first waits until it has left the endpoints.
  pauseSeconds: 10
  drainSeconds: 25

# I/O threads, and as many compute threads. Without this or a CPU limit berth counts the machine's cores.
workers: 2

resources:
  requests: { cpu: "2", memory: 2Gi }
  limits: { memory: 4Gi }

# The most for one compiler. Together with the daemon, they stay within three quarters of the container's limit.
compileMemory: 640MiB

# Compiled code, which a new pod fetches from the store.
codeCacheSize: 4Gi

# For MCP. The admin API and the metrics have a second Service, which is always ClusterIP.
service:
  type: ClusterIP
  port: 7400
  annotations: {}

serviceMonitor:
  # Needs the Prometheus Operator.
  enabled: false
  interval: 15s
  labels: {}

podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
