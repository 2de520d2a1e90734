# Each node's --metrics-listen address. Prometheus follows changes to this file.
- targets: ["127.0.0.1:7402"]
