# Each alert has an entry in docs/runbook.md, and a test in alerts.test.yml.
# Rules on metrics that relays have too, such as those of queues and connections, watch both jobs.
groups:
  - name: berth-nodes
    rules:
      - alert: BerthNodeDown
        expr: up{job="berth"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes."
          runbook: docs/runbook.md#berthnodedown

      - alert: BerthNoNodes
        expr: absent(up{job="berth"})
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Prometheus knows of no berth node."
          runbook: docs/runbook.md#berthnonodes

      - alert: BerthRestarting
        expr: changes(process_start_time_seconds{job=~"berth|berth-relay"}[30m]) > 3
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has started more than three times in 30 minutes."
          runbook: docs/runbook.md#berthrestarting

      - alert: BerthStoreDown
        expr: berth_store_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot write to its store."
          runbook: docs/runbook.md#berthstoredown

      - alert: BerthStoreSlow
        expr: |
          histogram_quantile(0.99, sum by (instance, kind, le) (rate(berth_store_duration_seconds_bucket[5m]))) > 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Store {{ $labels.kind }}s on {{ $labels.instance }} take over a second at p99."
          runbook: docs/runbook.md#berthstoreslow

      - alert: BerthTenantsUnreadable
        expr: berth_tenants_unreadable > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} refuses tenants whose settings need a newer release."
          runbook: docs/runbook.md#berthtenantsunreadable

      - alert: BerthLinesDropped
        expr: rate(berth_log_dropped_total[5m]) > 0 or rate(berth_audit_dropped_total[5m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is losing log or audit lines."
          runbook: docs/runbook.md#berthlinesdropped

      - alert: BerthSpansDropped
        expr: rate(berth_spans_dropped_total[2m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} keeps losing spans."
          runbook: docs/runbook.md#berthspansdropped

      - alert: BerthCallRecordsDropped
        expr: rate(berth_call_records_dropped_total[2m]) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} keeps losing call records."
          runbook: docs/runbook.md#berthcallrecordsdropped

      - alert: BerthUsageNotWritten
        expr: berth_usage_unwritten_seconds > 60
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot write its usage to the store."
          runbook: docs/runbook.md#berthusagenotwritten

      - alert: BerthCertificateExpiring
        expr: (berth_tls_certificate_expiry_timestamp_seconds - time()) / 86400 < 7
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The TLS certificate of {{ $labels.instance }} has less than a week left."
          runbook: docs/runbook.md#berthcertificateexpiring

      - alert: BerthCertificateLastDay
        expr: (berth_tls_certificate_expiry_timestamp_seconds - time()) / 86400 < 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "The TLS certificate of {{ $labels.instance }} expires within a day, or has expired."
          runbook: docs/runbook.md#berthcertificatelastday

  - name: berth-relays
    rules:
      - alert: BerthRelayDown
        expr: up{job="berth-relay"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "The relay {{ $labels.instance }} does not answer scrapes."
          runbook: docs/runbook.md#berthrelaydown

      - alert: BerthRelayHasNoNode
        expr: sum by (instance) (berth_relay_nodes{state=~"ready|no_store"}) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "The relay {{ $labels.instance }} has no node that it can use."
          runbook: docs/runbook.md#berthrelayhasnonode

      - alert: BerthRelayStreamsWaiting
        expr: berth_relay_streams_waiting > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Streams on the relay {{ $labels.instance }} have been waiting for a node for 5 minutes."
          runbook: docs/runbook.md#berthrelaystreamswaiting

      - alert: BerthRelayStreamsGivenUp
        expr: increase(berth_relay_streams_ended_total{reason=~"timeout|overload"}[10m]) > 0
        labels: { severity: critical }
        annotations:
          summary: "The relay {{ $labels.instance }} has given up streams: {{ $labels.reason }}."
          runbook: docs/runbook.md#berthrelaystreamsgivenup

      - alert: BerthRelayRequestsFailing
        expr: |
          sum by (instance) (rate(berth_relay_requests_total{outcome=~"no_node|broken"}[2m]))
            / sum by (instance) (rate(berth_relay_requests_total[2m])) > 0.01
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Over 1% of requests through the relay {{ $labels.instance }} get no node's answer."
          runbook: docs/runbook.md#berthrelayrequestsfailing

  - name: berth-requests
    rules:
      - alert: BerthShedding
        expr: |
          sum by (instance) (rate(berth_requests_total{outcome="unavailable"}[5m]))
            / sum by (instance) (rate(berth_requests_total[5m])) > 0.01
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} refuses over 1% of requests with 503."
          runbook: docs/runbook.md#berthshedding

      - alert: BerthInternalErrors
        expr: |
          sum by (instance) (rate(berth_requests_total{outcome="internal"}[5m]))
            / sum by (instance) (rate(berth_requests_total[5m])) > 0.05
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Over 5% of requests on {{ $labels.instance }} end in an internal error."
          runbook: docs/runbook.md#berthinternalerrors

      - alert: BerthTasksFailing
        expr: |
          sum(rate(berth_tasks_ended_total{status="failed"}[15m])) / sum(rate(berth_tasks_ended_total[15m])) > 0.25
            and sum(increase(berth_tasks_ended_total{status="failed"}[15m])) > 5
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Over a quarter of tasks fail."
          runbook: docs/runbook.md#berthtasksfailing

      # Every node reports the same backlog, that of the whole store.
      - alert: BerthTasksOverdue
        expr: max(berth_tasks_overdue_seconds) > 60
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Task steps wait over a minute for a node."
          runbook: docs/runbook.md#berthtasksoverdue

  - name: berth-capacity
    rules:
      # The admission and tenant-upload queues are tenants' own, and fill by design.
      - alert: BerthResourceShort
        expr: |
          rate(berth_budget_refused_total{resource!~".*stranger.*|metrics_connections|buffers"}[2m])
            + rate(berth_budget_revoked_total[2m]) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is short of {{ $labels.resource }}."
          runbook: docs/runbook.md#berthresourceshort

      - alert: BerthQueueFilling
        expr: avg_over_time(berth_queue_depth{queue!~"admission|tenant-upload"}[5m]) / berth_queue_capacity > 0.5
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The {{ $labels.queue }} queue on {{ $labels.instance }} is over half full."
          runbook: docs/runbook.md#berthqueuefilling

      - alert: BerthQueueRejecting
        expr: rate(berth_queue_rejected_total{queue!~"admission|tenant-upload|log|audit"}[2m]) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "The {{ $labels.queue }} queue on {{ $labels.instance }} is refusing work."
          runbook: docs/runbook.md#berthqueuerejecting

      - alert: BerthWorkersSaturated
        expr: avg by (instance) (rate(berth_worker_busy_seconds_total[5m])) > 0.85
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The I/O workers of {{ $labels.instance }} are over 85% busy."
          runbook: docs/runbook.md#berthworkerssaturated

      - alert: BerthComputeSaturated
        expr: rate(berth_compute_busy_seconds_total[5m]) / berth_compute_threads > 0.9
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The compute threads of {{ $labels.instance }} are over 90% busy."
          runbook: docs/runbook.md#berthcomputesaturated

      - alert: BerthInstancesNearLimit
        expr: berth_instances{state="running"} / ignoring (state) berth_instance_capacity > 0.8
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} runs over 80% of the plugin instances that it may."
          runbook: docs/runbook.md#berthinstancesnearlimit

      - alert: BerthConnectionsRefused
        expr: rate(berth_connections_refused_total[2m]) > 0
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: "The {{ $labels.listener }} listener of {{ $labels.instance }} is refusing connections."
          runbook: docs/runbook.md#berthconnectionsrefused

      - alert: BerthDescriptorsNearLimit
        expr: process_open_fds{job=~"berth|berth-relay"} / process_max_fds > 0.8
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} uses over 80% of its file descriptors."
          runbook: docs/runbook.md#berthdescriptorsnearlimit

      - alert: BerthPluginsOutdated
        expr: berth_plugins_outdated > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} still serves an earlier version of a plugin."
          runbook: docs/runbook.md#berthpluginsoutdated

  - name: berth-tenants
    rules:
      - alert: BerthTenantThrottled
        expr: |
          sum by (tenant) (rate(berth_requests_total{outcome="limited"}[5m]))
            / sum by (tenant) (rate(berth_requests_total[5m])) > 0.1
        for: 15m
        labels: { severity: info }
        annotations:
          summary: "Over 10% of {{ $labels.tenant }}'s requests are refused by its own limits."
          runbook: docs/runbook.md#berthtenantthrottled

      - alert: BerthTenantMemoryNearLimit
        expr: berth_tenant_memory_bytes / berth_tenant_memory_limit_bytes > 0.9
        for: 15m
        labels: { severity: info }
        annotations:
          summary: "{{ $labels.tenant }} uses over 90% of its memory on {{ $labels.instance }}."
          runbook: docs/runbook.md#berthtenantmemorynearlimit

      - alert: BerthPluginFailing
        expr: |
          sum by (tenant, server, plugin, version) (rate(berth_plugin_calls_total{outcome=~"tool_error|internal"}[5m]))
            / sum by (tenant, server, plugin, version) (rate(berth_plugin_calls_total[5m])) > 0.5
            and sum by (tenant, server, plugin, version) (rate(berth_plugin_calls_total[5m])) > 0.1
        for: 10m
        labels: { severity: info }
        annotations:
          summary: "Most calls to {{ $labels.tenant }}/{{ $labels.server }}/{{ $labels.plugin }} v{{ $labels.version }} fail."
          runbook: docs/runbook.md#berthpluginfailing
