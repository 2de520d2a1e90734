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

# The token issuers to trust, and who is an operator or a viewer. See docs/identity.md.
access:
  # The access file's text, as from `--set-file access.file=access.toml`. A change replaces the nodes' pods.
  file: ""
  # A Secret that you create. Each of its keys is a file beside the access file, for `secret_file` or `ca_file` to name.
  # Pods read a client's secret when they start, so restart them after changing it.
  secretName: ""
  # To trust this cluster's own tokens: adds the files kubernetes-token and kubernetes-ca.crt, for `token_file` and `ca_file`.
  serviceAccountToken: false

# The URL at which clients reach the MCP listener. The Service's own if empty.
publicUrl: ""

# Networks whose X-Forwarded-For the nodes believe. Name the pods' own, like ["10.244.0.0/16"], since the relay is there.
trustedProxies: []

# More flags of `berth serve`, like ["--tenant-limit=calls_in_flight=64"].
extraArgs: []
# More variables, like OTEL_EXPORTER_OTLP_ENDPOINT, in a container's `env` form.
extraEnv: []

tls:
  # A kubernetes.io/tls Secret for the MCP and admin listeners. A renewal needs no restart.
  secretName: ""
  # Also serve HTTP/3. The load balancer must pass UDP. Without server-side apply, as with Helm 3, an upgrade that
  # turns this on first asks for a few kubectl commands. See docs/deployment.md.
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

# Holds clients' streams while nodes come and go. Replacing its pods ends those streams, so the only values from outside
# this section that reach them are tls, image.repository and image.pullSecrets, and with HTTP/3 publicUrl.
relay:
  # true, false, or auto: on unless tls.secretName is set, since that certificate must first name the nodes' Service.
  enabled: auto
  image:
    # image.repository if empty.
    repository: ""
    # Follows neither image.tag nor the appVersion. A new chart changes it only if its nodes need a newer relay.
    tag: "0.1.0"
    pullPolicy: IfNotPresent
    # image.pullSecrets if empty.
    pullSecrets: []
  replicas: 2
  workers: 1
  # Allow 32 KiB for each stream. The relay keeps to three quarters of the limit.
  resources:
    requests: { cpu: 250m, memory: 256Mi }
    limits: { memory: 1Gi }
  # The networks of the gateway or balancer in front of it.
  trustedProxies: []
  # With tls.secretName: a Secret whose key ca.crt signed that certificate. The image's roots if empty.
  caSecretName: ""
  # More flags of `berth relay`, like ["--node-wait=10s"].
  extraArgs: []
  extraEnv: []
  disruptionBudget:
    enabled: true
    maxUnavailable: 1
  shutdown:
    pauseSeconds: 10
    drainSeconds: 25
  service:
    type: ClusterIP
    port: 7400
    annotations: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

# An HTTPRoute that sends streams to the relay, and the rest to the nodes. Needs the Gateway API, 1.2 or later.
httpRoute:
  enabled: false
  # The Gateways to attach to, like [{ name: public, namespace: gateways }].
  parentRefs: []
  hostnames: []
  annotations: {}
  # For requests that go to the nodes. "0s" is none: berth times calls itself, and one may wait long for its user.
  requestTimeout: 0s

serviceMonitor:
  # Needs the Prometheus Operator.
  enabled: false
  interval: 15s
  labels: {}

podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
