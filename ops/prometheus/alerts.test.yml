# promtool test rules alerts.test.yml
# Each case has series that must fire the alert, and most have some that must not.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: "a node is down, and another misses one scrape"
    interval: 1m
    input_series:
      - series: up{job="berth", instance="a"}
        values: 0x10
      - series: up{job="berth", instance="b"}
        values: 1 0 1x8
      - series: up{job="other", instance="c"}
        values: 0x10
    alert_rule_test:
      - { alertname: BerthNodeDown, eval_time: 1m, exp_alerts: [] }
      - alertname: BerthNodeDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: { job: berth, instance: a, severity: critical }
            exp_annotations:
              summary: a does not answer scrapes.
              runbook: docs/runbook.md#berthnodedown

  - name: "the last target goes away"
    interval: 1m
    input_series:
      - series: up{job="berth", instance="a"}
        values: 1 1 stale
    alert_rule_test:
      - { alertname: BerthNoNodes, eval_time: 6m, exp_alerts: [] }
      - alertname: BerthNoNodes
        eval_time: 8m
        exp_alerts:
          - exp_labels: { job: berth, severity: critical }
            exp_annotations:
              summary: Prometheus knows of no berth node.
              runbook: docs/runbook.md#berthnonodes

  - name: "a node keeps restarting, and another restarts once"
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="berth", instance="a"}
        values: 0+60x10
      - series: process_start_time_seconds{job="berth", instance="b"}
        values: 0 60x9
    alert_rule_test:
      - { alertname: BerthRestarting, eval_time: 3m, exp_alerts: [] }
      - alertname: BerthRestarting
        eval_time: 5m
        exp_alerts:
          - exp_labels: { job: berth, instance: a, severity: warning }
            exp_annotations:
              summary: a has started more than three times in 30 minutes.
              runbook: docs/runbook.md#berthrestarting

  - name: "one node loses the store"
    interval: 1m
    input_series:
      - series: berth_store_up{job="berth", instance="a"}
        values: 1 0x9
      - series: berth_store_up{job="berth", instance="b"}
        values: 1x10
    alert_rule_test:
      - { alertname: BerthStoreDown, eval_time: 1m, exp_alerts: [] }
      - alertname: BerthStoreDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: { job: berth, instance: a, severity: critical }
            exp_annotations:
              summary: a cannot write to its store.
              runbook: docs/runbook.md#berthstoredown

  - name: "a tenth of writes are slow, and no reads"
    interval: 1m
    input_series:
      - series: berth_store_duration_seconds_bucket{job="berth", instance="a", kind="write", le="1"}
        values: 0+90x20
      - series: berth_store_duration_seconds_bucket{job="berth", instance="a", kind="write", le="2.5"}
        values: 0+100x20
      - series: berth_store_duration_seconds_bucket{job="berth", instance="a", kind="write", le="+Inf"}
        values: 0+100x20
      - series: berth_store_duration_seconds_bucket{job="berth", instance="a", kind="read", le="1"}
        values: 0+100x20
      - series: berth_store_duration_seconds_bucket{job="berth", instance="a", kind="read", le="2.5"}
        values: 0+100x20
      - series: berth_store_duration_seconds_bucket{job="berth", instance="a", kind="read", le="+Inf"}
        values: 0+100x20
    alert_rule_test:
      - { alertname: BerthStoreSlow, eval_time: 9m, exp_alerts: [] }
      - alertname: BerthStoreSlow
        eval_time: 15m
        exp_alerts:
          - exp_labels: { instance: a, kind: write, severity: warning }
            exp_annotations:
              summary: Store writes on a take over a second at p99.
              runbook: docs/runbook.md#berthstoreslow

  - name: "audit lines are lost, and an old loss is past"
    interval: 1m
    input_series:
      - series: berth_log_dropped_total{job="berth", instance="a"}
        values: 0x10
      - series: berth_audit_dropped_total{job="berth", instance="a"}
        values: 0 0 0 7x7
      - series: berth_log_dropped_total{job="berth", instance="b"}
        values: 3x10
    alert_rule_test:
      - { alertname: BerthLinesDropped, eval_time: 2m, exp_alerts: [] }
      - alertname: BerthLinesDropped
        eval_time: 4m
        exp_alerts:
          - exp_labels: { job: berth, instance: a, severity: warning }
            exp_annotations:
              summary: a is losing log or audit lines.
              runbook: docs/runbook.md#berthlinesdropped

  - name: "one node sheds, and another only enforces a tenant's limit"
    interval: 1m
    input_series:
      - series: berth_requests_total{instance="a", outcome="ok"}
        values: 0+90x20
      - series: berth_requests_total{instance="a", outcome="unavailable"}
        values: 0+10x20
      - series: berth_requests_total{instance="b", outcome="ok"}
        values: 0+1000x20
      - series: berth_requests_total{instance="b", outcome="unavailable"}
        values: 0+1x20
      - series: berth_requests_total{instance="b", outcome="limited"}
        values: 0+500x20
    alert_rule_test:
      - { alertname: BerthShedding, eval_time: 4m, exp_alerts: [] }
      - alertname: BerthShedding
        eval_time: 8m
        exp_alerts:
          - exp_labels: { instance: a, severity: critical }
            exp_annotations:
              summary: a refuses over 1% of requests with 503.
              runbook: docs/runbook.md#berthshedding

  - name: "internal errors count, and tools' own do not"
    interval: 1m
    input_series:
      - series: berth_requests_total{instance="a", outcome="ok"}
        values: 0+90x20
      - series: berth_requests_total{instance="a", outcome="internal"}
        values: 0+10x20
      - series: berth_requests_total{instance="b", outcome="tool_error"}
        values: 0+100x20
    alert_rule_test:
      - { alertname: BerthInternalErrors, eval_time: 9m, exp_alerts: [] }
      - alertname: BerthInternalErrors
        eval_time: 15m
        exp_alerts:
          - exp_labels: { instance: a, severity: warning }
            exp_annotations:
              summary: Over 5% of requests on a end in an internal error.
              runbook: docs/runbook.md#berthinternalerrors

  - name: "one failure is let pass, and many are not"
    interval: 1m
    input_series:
      - series: berth_tasks_ended_total{status="failed"}
        values: 0 1x9 3+2x20
      - series: berth_tasks_ended_total{status="completed"}
        values: 0x10 2+2x20
    alert_rule_test:
      - { alertname: BerthTasksFailing, eval_time: 10m, exp_alerts: [] }
      - alertname: BerthTasksFailing
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Over a quarter of tasks fail.
              runbook: docs/runbook.md#berthtasksfailing

  - name: "a node's queue stays full, unlike a burst or a tenant's queue"
    interval: 1m
    input_series:
      - series: berth_queue_depth{job="berth", instance="a", queue="store-write"}
        values: 80x20
      - series: berth_queue_capacity{job="berth", instance="a", queue="store-write"}
        values: 100x20
      - series: berth_queue_depth{job="berth", instance="a", queue="compute"}
        values: 0 0 100 0x17
      - series: berth_queue_capacity{job="berth", instance="a", queue="compute"}
        values: 100x20
      - series: berth_queue_depth{job="berth", instance="a", queue="admission"}
        values: 100x20
      - series: berth_queue_capacity{job="berth", instance="a", queue="admission"}
        values: 100x20
    alert_rule_test:
      - { alertname: BerthQueueFilling, eval_time: 4m, exp_alerts: [] }
      - alertname: BerthQueueFilling
        eval_time: 8m
        exp_alerts:
          - exp_labels: { job: berth, instance: a, queue: store-write, severity: warning }
            exp_annotations:
              summary: The store-write queue on a is over half full.
              runbook: docs/runbook.md#berthqueuefilling

  - name: "a node's queue keeps refusing, unlike a burst or a tenant's queue"
    interval: 1m
    input_series:
      - series: berth_queue_rejected_total{job="berth", instance="a", queue="store-read"}
        values: 0+5x20
      - series: berth_queue_rejected_total{job="berth", instance="a", queue="compile"}
        values: 0 9x19
      - series: berth_queue_rejected_total{job="berth", instance="a", queue="admission"}
        values: 0+50x20
    alert_rule_test:
      - { alertname: BerthQueueRejecting, eval_time: 4m, exp_alerts: [] }
      - alertname: BerthQueueRejecting
        eval_time: 8m
        exp_alerts:
          - exp_labels: { job: berth, instance: a, queue: store-read, severity: critical }
            exp_annotations:
              summary: The store-read queue on a is refusing work.
              runbook: docs/runbook.md#berthqueuerejecting

  - name: "all of one node's workers are busy, and one of another's"
    interval: 1m
    input_series:
      - series: berth_worker_busy_seconds_total{job="berth", instance="a", worker="0"}
        values: 0+57x20
      - series: berth_worker_busy_seconds_total{job="berth", instance="a", worker="1"}
        values: 0+54x20
      - series: berth_worker_busy_seconds_total{job="berth", instance="b", worker="0"}
        values: 0+60x20
      - series: berth_worker_busy_seconds_total{job="berth", instance="b", worker="1"}
        values: 0+6x20
    alert_rule_test:
      - { alertname: BerthWorkersSaturated, eval_time: 9m, exp_alerts: [] }
      - alertname: BerthWorkersSaturated
        eval_time: 15m
        exp_alerts:
          - exp_labels: { instance: a, severity: warning }
            exp_annotations:
              summary: The I/O workers of a are over 85% busy.
              runbook: docs/runbook.md#berthworkerssaturated

  - name: "the same work fills two threads but not eight"
    interval: 1m
    input_series:
      - series: berth_compute_busy_seconds_total{job="berth", instance="a"}
        values: 0+118x30
      - series: berth_compute_threads{job="berth", instance="a"}
        values: 2x30
      - series: berth_compute_busy_seconds_total{job="berth", instance="b"}
        values: 0+118x30
      - series: berth_compute_threads{job="berth", instance="b"}
        values: 8x30
    alert_rule_test:
      - { alertname: BerthComputeSaturated, eval_time: 14m, exp_alerts: [] }
      - alertname: BerthComputeSaturated
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job: berth, instance: a, severity: warning }
            exp_annotations:
              summary: The compute threads of a are over 90% busy.
              runbook: docs/runbook.md#berthcomputesaturated

  - name: "running instances count, and idle ones do not"
    interval: 1m
    input_series:
      - series: berth_instances{job="berth", instance="a", state="running"}
        values: 90x10
      - series: berth_instances{job="berth", instance="b", state="idle"}
        values: 90x10
      - series: berth_instance_capacity{job="berth", instance="a"}
        values: 100x10
      - series: berth_instance_capacity{job="berth", instance="b"}
        values: 100x10
    alert_rule_test:
      - { alertname: BerthInstancesNearLimit, eval_time: 4m, exp_alerts: [] }
      - alertname: BerthInstancesNearLimit
        eval_time: 6m
        exp_alerts:
          - exp_labels: { job: berth, instance: a, severity: warning }
            exp_annotations:
              summary: a runs over 80% of the plugin instances that it may.
              runbook: docs/runbook.md#berthinstancesnearlimit

  - name: "one listener keeps refusing"
    interval: 1m
    input_series:
      - series: berth_connections_refused_total{job="berth", instance="a", listener="mcp"}
        values: 0+5x10
      - series: berth_connections_refused_total{job="berth", instance="a", listener="admin"}
        values: 2x10
    alert_rule_test:
      - { alertname: BerthConnectionsRefused, eval_time: 2m, exp_alerts: [] }
      - alertname: BerthConnectionsRefused
        eval_time: 6m
        exp_alerts:
          - exp_labels: { job: berth, instance: a, listener: mcp, severity: critical }
            exp_annotations:
              summary: The mcp listener of a is refusing connections.
              runbook: docs/runbook.md#berthconnectionsrefused

  - name: "one node is near the limit"
    interval: 1m
    input_series:
      - series: process_open_fds{job="berth", instance="a"}
        values: 900x10
      - series: process_open_fds{job="berth", instance="b"}
        values: 500x10
      - series: process_max_fds{job="berth", instance="a"}
        values: 1024x10
      - series: process_max_fds{job="berth", instance="b"}
        values: 1024x10
    alert_rule_test:
      - { alertname: BerthDescriptorsNearLimit, eval_time: 4m, exp_alerts: [] }
      - alertname: BerthDescriptorsNearLimit
        eval_time: 6m
        exp_alerts:
          - exp_labels: { job: berth, instance: a, severity: warning }
            exp_annotations:
              summary: a uses over 80% of its file descriptors.
              runbook: docs/runbook.md#berthdescriptorsnearlimit

  - name: "one node stays on an earlier version, and another soon switches"
    interval: 1m
    input_series:
      - series: berth_plugins_outdated{job="berth", instance="a"}
        values: 1x15
      - series: berth_plugins_outdated{job="berth", instance="b"}
        values: 1 1 0x13
    alert_rule_test:
      - { alertname: BerthPluginsOutdated, eval_time: 9m, exp_alerts: [] }
      - alertname: BerthPluginsOutdated
        eval_time: 11m
        exp_alerts:
          - exp_labels: { job: berth, instance: a, severity: warning }
            exp_annotations:
              summary: a still serves an earlier version of a plugin.
              runbook: docs/runbook.md#berthpluginsoutdated

  - name: "one tenant is often limited, and another seldom"
    interval: 1m
    input_series:
      - series: berth_requests_total{tenant="a", outcome="ok"}
        values: 0+50x30
      - series: berth_requests_total{tenant="a", outcome="limited"}
        values: 0+50x30
      - series: berth_requests_total{tenant="b", outcome="ok"}
        values: 0+99x30
      - series: berth_requests_total{tenant="b", outcome="limited"}
        values: 0+1x30
    alert_rule_test:
      - { alertname: BerthTenantThrottled, eval_time: 14m, exp_alerts: [] }
      - alertname: BerthTenantThrottled
        eval_time: 20m
        exp_alerts:
          - exp_labels: { tenant: a, severity: info }
            exp_annotations:
              summary: Over 10% of a's requests are refused by its own limits.
              runbook: docs/runbook.md#berthtenantthrottled

  - name: "one tenant is near its limit"
    interval: 1m
    input_series:
      - series: berth_tenant_memory_bytes{job="berth", instance="a", tenant="x"}
        values: 95x30
      - series: berth_tenant_memory_bytes{job="berth", instance="a", tenant="y"}
        values: 50x30
      - series: berth_tenant_memory_limit_bytes{job="berth", instance="a", tenant="x"}
        values: 100x30
      - series: berth_tenant_memory_limit_bytes{job="berth", instance="a", tenant="y"}
        values: 100x30
    alert_rule_test:
      - { alertname: BerthTenantMemoryNearLimit, eval_time: 14m, exp_alerts: [] }
      - alertname: BerthTenantMemoryNearLimit
        eval_time: 16m
        exp_alerts:
          - exp_labels: { job: berth, instance: a, tenant: x, severity: info }
            exp_annotations:
              summary: x uses over 90% of its memory on a.
              runbook: docs/runbook.md#berthtenantmemorynearlimit

  - name: "a staged version fails beside a sound one and a rarely called one"
    interval: 1m
    input_series:
      - series: berth_plugin_calls_total{tenant="a", server="s", plugin="p", version="1", outcome="tool_error"}
        values: 0+1x20
      - series: berth_plugin_calls_total{tenant="a", server="s", plugin="p", version="2", outcome="ok"}
        values: 0+900x20
      - series: berth_plugin_calls_total{tenant="a", server="s", plugin="p", version="3", outcome="ok"}
        values: 0+10x20
      - series: berth_plugin_calls_total{tenant="a", server="s", plugin="p", version="3", outcome="tool_error"}
        values: 0+50x20
    alert_rule_test:
      - { alertname: BerthPluginFailing, eval_time: 9m, exp_alerts: [] }
      - alertname: BerthPluginFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: { tenant: a, server: s, plugin: p, version: "3", severity: info }
            exp_annotations:
              summary: Most calls to a/s/p v3 fail.
              runbook: docs/runbook.md#berthpluginfailing

  - name: "a node keeps taking memory back, and strangers only displace each other"
    interval: 1m
    input_series:
      - series: berth_budget_refused_total{instance="a", resource="memory"}
        values: 0x10
      - series: berth_budget_revoked_total{instance="a", resource="memory"}
        values: 0+5x10
      - series: berth_budget_refused_total{instance="a", resource="strangers"}
        values: 0x10
      - series: berth_budget_revoked_total{instance="a", resource="strangers"}
        values: 0+5x10
      - series: berth_budget_refused_total{instance="relay", resource="stranger_requests"}
        values: 0+5x10
      - series: berth_budget_revoked_total{instance="relay", resource="stranger_requests"}
        values: 0x10
    alert_rule_test:
      - { alertname: BerthResourceShort, eval_time: 4m, exp_alerts: [] }
      - alertname: BerthResourceShort
        eval_time: 8m
        exp_alerts:
          - exp_labels: { instance: a, resource: memory, severity: warning }
            exp_annotations:
              summary: a is short of memory.
              runbook: docs/runbook.md#berthresourceshort

  - name: "one node stays behind a newer release, and another is replaced in time"
    interval: 1m
    input_series:
      - series: berth_tenants_unreadable{instance="a"}
        values: 0 2x9
      - series: berth_tenants_unreadable{instance="b"}
        values: 0 2 0x8
    alert_rule_test:
      - { alertname: BerthTenantsUnreadable, eval_time: 2m, exp_alerts: [] }
      - alertname: BerthTenantsUnreadable
        eval_time: 4m
        exp_alerts:
          - exp_labels: { instance: a, severity: critical }
            exp_annotations:
              summary: "a refuses tenants whose settings need a newer release."
              runbook: docs/runbook.md#berthtenantsunreadable

  - name: "a relay is down, and relays are not taken for nodes"
    interval: 1m
    input_series:
      - series: up{job="berth-relay", instance="a"}
        values: 0x10
      - series: up{job="berth-relay", instance="b"}
        values: 1 0 1x8
    alert_rule_test:
      - { alertname: BerthRelayDown, eval_time: 1m, exp_alerts: [] }
      - alertname: BerthRelayDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: { job: berth-relay, instance: a, severity: critical }
            exp_annotations:
              summary: "The relay a does not answer scrapes."
              runbook: docs/runbook.md#berthrelaydown
      - { alertname: BerthNodeDown, eval_time: 3m, exp_alerts: [] }
      - alertname: BerthNoNodes
        eval_time: 6m
        exp_alerts:
          - exp_labels: { job: berth, severity: critical }
            exp_annotations:
              summary: "Prometheus knows of no berth node."
              runbook: docs/runbook.md#berthnonodes

  - name: "a relay keeps restarting, and is short of descriptors"
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="berth-relay", instance="a"}
        values: 0+60x10
      - series: process_start_time_seconds{job="other", instance="b"}
        values: 0+60x10
      - series: process_open_fds{job="berth-relay", instance="a"}
        values: 900x10
      - series: process_max_fds{job="berth-relay", instance="a"}
        values: 1000x10
    alert_rule_test:
      - alertname: BerthRestarting
        eval_time: 5m
        exp_alerts:
          - exp_labels: { job: berth-relay, instance: a, severity: warning }
            exp_annotations:
              summary: "a has started more than three times in 30 minutes."
              runbook: docs/runbook.md#berthrestarting
      - alertname: BerthDescriptorsNearLimit
        eval_time: 6m
        exp_alerts:
          - exp_labels: { job: berth-relay, instance: a, severity: warning }
            exp_annotations:
              summary: "a uses over 80% of its file descriptors."
              runbook: docs/runbook.md#berthdescriptorsnearlimit

  - name: "one relay loses every node, one sees a restart, and one has a node without a store"
    interval: 1m
    input_series:
      - series: berth_relay_nodes{instance="a", state="ready"}
        values: 2 0x9
      - series: berth_relay_nodes{instance="a", state="no_store"}
        values: 0x10
      - series: berth_relay_nodes{instance="a", state="silent"}
        values: 0 1x9
      - series: berth_relay_nodes{instance="a", state="down"}
        values: 0 1x9
      - series: berth_relay_nodes{instance="b", state="ready"}
        values: 1 1 1 0 1x6
      - series: berth_relay_nodes{instance="b", state="no_store"}
        values: 0x10
      - series: berth_relay_nodes{instance="c", state="ready"}
        values: 0x10
      - series: berth_relay_nodes{instance="c", state="no_store"}
        values: 1x10
    alert_rule_test:
      - { alertname: BerthRelayHasNoNode, eval_time: 1m, exp_alerts: [] }
      - alertname: BerthRelayHasNoNode
        eval_time: 3m
        exp_alerts:
          - exp_labels: { instance: a, severity: critical }
            exp_annotations:
              summary: "The relay a has no node that it can use."
              runbook: docs/runbook.md#berthrelayhasnonode

  - name: "streams keep waiting on one relay, and only during a rolling update on another"
    interval: 1m
    input_series:
      - series: berth_relay_streams_waiting{instance="a"}
        values: 0 40x9
      - series: berth_relay_streams_waiting{instance="b"}
        values: 0 900 0 900 0 900 0 900 0
    alert_rule_test:
      - { alertname: BerthRelayStreamsWaiting, eval_time: 5m, exp_alerts: [] }
      - alertname: BerthRelayStreamsWaiting
        eval_time: 7m
        exp_alerts:
          - exp_labels: { instance: a, severity: warning }
            exp_annotations:
              summary: "Streams on the relay a have been waiting for a node for 5 minutes."
              runbook: docs/runbook.md#berthrelaystreamswaiting

  - name: "two relays give up streams once, and ordinary ends do not count"
    interval: 1m
    input_series:
      - series: berth_relay_streams_ended_total{instance="a", reason="timeout"}
        values: 0 0 0 5x20
      - series: berth_relay_streams_ended_total{instance="b", reason="overload"}
        values: 0 0 0 1x20
      - series: berth_relay_streams_ended_total{instance="c", reason="client"}
        values: 0+10x23
      - series: berth_relay_streams_ended_total{instance="c", reason="finished"}
        values: 0+10x23
      - series: berth_relay_streams_ended_total{instance="c", reason="refused"}
        values: 0+10x23
      - series: berth_relay_streams_ended_total{instance="c", reason="stopping"}
        values: 0+10x23
    alert_rule_test:
      - { alertname: BerthRelayStreamsGivenUp, eval_time: 2m, exp_alerts: [] }
      - alertname: BerthRelayStreamsGivenUp
        eval_time: 4m
        exp_alerts:
          - exp_labels: { instance: a, reason: timeout, severity: critical }
            exp_annotations:
              summary: "The relay a has given up streams: timeout."
              runbook: docs/runbook.md#berthrelaystreamsgivenup
          - exp_labels: { instance: b, reason: overload, severity: critical }
            exp_annotations:
              summary: "The relay b has given up streams: overload."
              runbook: docs/runbook.md#berthrelaystreamsgivenup
      - { alertname: BerthRelayStreamsGivenUp, eval_time: 15m, exp_alerts: [] }

  - name: "one relay's requests keep breaking, and another sees one crash and bad requests"
    interval: 1m
    input_series:
      - series: berth_relay_requests_total{instance="a", outcome="answered"}
        values: 0+90x20
      - series: berth_relay_requests_total{instance="a", outcome="broken"}
        values: 0+10x20
      - series: berth_relay_requests_total{instance="b", outcome="answered"}
        values: 0+90x20
      - series: berth_relay_requests_total{instance="b", outcome="no_node"}
        values: 0 0 0 0 0 0 0 50x13
      - series: berth_relay_requests_total{instance="b", outcome="refused"}
        values: 0+50x20
    alert_rule_test:
      - { alertname: BerthRelayRequestsFailing, eval_time: 4m, exp_alerts: [] }
      - alertname: BerthRelayRequestsFailing
        eval_time: 8m
        exp_alerts:
          - exp_labels: { instance: a, severity: critical }
            exp_annotations:
              summary: "Over 1% of requests through the relay a get no node's answer."
              runbook: docs/runbook.md#berthrelayrequestsfailing

  - name: "one node keeps losing spans, and another only while the collector restarts"
    interval: 1m
    input_series:
      - series: berth_spans_dropped_total{job="berth", instance="a"}
        values: 0+50x20
      - series: berth_spans_dropped_total{job="berth", instance="b"}
        values: 0x7 500 900x12
    alert_rule_test:
      - { alertname: BerthSpansDropped, eval_time: 9m, exp_alerts: [] }
      - alertname: BerthSpansDropped
        eval_time: 13m
        exp_alerts:
          - exp_labels: { job: berth, instance: a, severity: warning }
            exp_annotations:
              summary: a keeps losing spans.
              runbook: docs/runbook.md#berthspansdropped

  - name: "one node keeps losing call records, and another only in one burst"
    interval: 1m
    input_series:
      - series: berth_call_records_dropped_total{job="berth", instance="a"}
        values: 0+50x20
      - series: berth_call_records_dropped_total{job="berth", instance="b"}
        values: 0x5 9000x15
    alert_rule_test:
      - { alertname: BerthCallRecordsDropped, eval_time: 4m, exp_alerts: [] }
      - alertname: BerthCallRecordsDropped
        eval_time: 7m
        exp_alerts:
          - exp_labels: { job: berth, instance: a, severity: warning }
            exp_annotations:
              summary: a keeps losing call records.
              runbook: docs/runbook.md#berthcallrecordsdropped

  - name: "one node cannot write its usage, one is late once, and one writes it as usual"
    interval: 1m
    input_series:
      - series: berth_usage_unwritten_seconds{job="berth", instance="a"}
        values: 5+60x10
      - series: berth_usage_unwritten_seconds{job="berth", instance="b"}
        values: 0 0 0 0 65 0x5
      - series: berth_usage_unwritten_seconds{job="berth", instance="c"}
        values: 0x10
    alert_rule_test:
      - { alertname: BerthUsageNotWritten, eval_time: 2m, exp_alerts: [] }
      - alertname: BerthUsageNotWritten
        eval_time: 4m
        exp_alerts:
          - exp_labels: { job: berth, instance: a, severity: warning }
            exp_annotations:
              summary: a cannot write its usage to the store.
              runbook: docs/runbook.md#berthusagenotwritten

  # The tests' clock starts at 0, and a day is 86400.
  - name: "a node's certificate has six days left, a relay's expires, one is renewed, and one has eight days"
    interval: 1m
    input_series:
      - series: berth_tls_certificate_expiry_timestamp_seconds{job="berth", instance="a"}
        values: 518400x20
      - series: berth_tls_certificate_expiry_timestamp_seconds{job="berth-relay", instance="r"}
        values: 300x20
      - series: berth_tls_certificate_expiry_timestamp_seconds{job="berth", instance="b"}
        values: 518400x5 7776000x15
      - series: berth_tls_certificate_expiry_timestamp_seconds{job="berth", instance="c"}
        values: 691200x20
    alert_rule_test:
      - { alertname: BerthCertificateExpiring, eval_time: 9m, exp_alerts: [] }
      - alertname: BerthCertificateExpiring
        eval_time: 11m
        exp_alerts:
          - exp_labels: { job: berth, instance: a, severity: warning }
            exp_annotations:
              summary: The TLS certificate of a has less than a week left.
              runbook: docs/runbook.md#berthcertificateexpiring
          - exp_labels: { job: berth-relay, instance: r, severity: warning }
            exp_annotations:
              summary: The TLS certificate of r has less than a week left.
              runbook: docs/runbook.md#berthcertificateexpiring
      - alertname: BerthCertificateLastDay
        eval_time: 2m
        exp_alerts:
          - exp_labels: { job: berth-relay, instance: r, severity: critical }
            exp_annotations:
              summary: The TLS certificate of r expires within a day, or has expired.
              runbook: docs/runbook.md#berthcertificatelastday
      - alertname: BerthCertificateLastDay
        eval_time: 11m
        exp_alerts:
          - exp_labels: { job: berth-relay, instance: r, severity: critical }
            exp_annotations:
              summary: The TLS certificate of r expires within a day, or has expired.
              runbook: docs/runbook.md#berthcertificatelastday

  - name: "a backlog of tasks that two nodes report is one alert, and a burst is none"
    interval: 1m
    input_series:
      - series: berth_tasks_overdue_seconds{job="berth", instance="a"}
        values: 0 60 120 180 0x10 60+60x20
      - series: berth_tasks_overdue_seconds{job="berth", instance="b"}
        values: 0 60 120 180 0x10 60+60x20
    alert_rule_test:
      - { alertname: BerthTasksOverdue, eval_time: 13m, exp_alerts: [] }
      - { alertname: BerthTasksOverdue, eval_time: 25m, exp_alerts: [] }
      - alertname: BerthTasksOverdue
        eval_time: 27m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Task steps wait over a minute for a node.
              runbook: docs/runbook.md#berthtasksoverdue
