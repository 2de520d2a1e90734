//! Metrics, traces, logs and the audit log.

use opentelemetry_proto::tonic::{
    collector::trace::v1::ExportTraceServiceRequest, common::v1::any_value, trace::v1::Span,
};
use prost::Message;

use crate::support::*;

const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";
const PARENT: &str = "b7ad6b7169203331";

fn traceparent(flags: &str) -> String {
    format!("00-{TRACE}-{PARENT}-{flags}")
}

fn exporting_to(url: &str) -> Setup {
    Setup::sqlite()
        .variable("OTEL_EXPORTER_OTLP_ENDPOINT", url)
        .variable("OTEL_BSP_SCHEDULE_DELAY", 50)
}

fn spans(collector: &Mock) -> Vec<Span> {
    let exports: Vec<_> = collector
        .requests
        .lock()
        .iter()
        .map(|request| ExportTraceServiceRequest::decode(&request.body()[..]).unwrap())
        .collect();
    exports
        .into_iter()
        .flat_map(|export| export.resource_spans)
        .flat_map(|resource| resource.scope_spans)
        .flat_map(|scope| scope.spans)
        .collect()
}

async fn span(collector: &Mock, name: &str) -> Span {
    eventually(name, async || {
        spans(collector).into_iter().find(|span| span.name == name)
    })
    .await
}

fn attribute(span: &Span, key: &str) -> String {
    match span
        .attributes
        .iter()
        .find(|attribute| attribute.key == key)
        .and_then(|attribute| attribute.value.clone()?.value)
    {
        Some(any_value::Value::StringValue(text)) => text,
        other => panic!("{key} is {other:?}"),
    }
}

#[tokio::test]
async fn a_call_joins_its_callers_trace_and_passes_it_on() {
    let collector = Mock::saying("").await;
    let api = Mock::saying("ok").await;
    let setup = exporting_to(&collector.url)
        .with("egress_allow_network", "127.0.0.0/8")
        .with("log_format", "json")
        .with("log_level", "berth=debug");
    let berth = setup.start().await;
    let client = berth.host(&["hostile"]).await;
    berth
        .configure("hostile", json!({"allowed_hosts": [api.url]}))
        .await;
    let meta =
        json!({"traceparent": traceparent("01"), "tracestate": "a=1", "baggage": "team=blue"});
    let overruled = client.header("traceparent", &format!("00-{}-{PARENT}-01", "1".repeat(32)));
    overruled
        .ask(
            "tools/call",
            json!({"name": "fetch", "arguments": {"url": api.url}, "_meta": meta}),
        )
        .await
        .text();

    let server = span(&collector, "tools/call fetch").await;
    let run = span(&collector, "plugin run").await;
    let outgoing = span(&collector, "HTTP").await;
    assert_eq!(
        (
            hex::encode(&server.trace_id),
            hex::encode(&server.parent_span_id),
            server.kind
        ),
        (TRACE.into(), PARENT.into(), 2)
    );
    let keys = [
        "mcp.method.name",
        "gen_ai.tool.name",
        "gen_ai.operation.name",
        "mcp.protocol.version",
        "jsonrpc.request.id",
        "berth.tenant",
    ];
    assert_eq!(
        keys.map(|key| attribute(&server, key)),
        ["tools/call", "fetch", "execute_tool", MODERN, "1", "acme"]
    );
    assert_eq!(
        (&run.parent_span_id, &outgoing.parent_span_id),
        (&server.span_id, &run.span_id)
    );
    let sent = ["traceparent", "tracestate", "baggage"].map(|name| api.last_header(name).unwrap());
    assert_eq!(
        sent,
        [
            format!("00-{TRACE}-{}-01", hex::encode(&outgoing.span_id)),
            "a=1".into(),
            "team=blue".into()
        ]
    );
    until("the log line", async || {
        berth.log().lines().any(|line| {
            serde_json::from_str::<Value>(line).is_ok_and(|line| line["trace_id"] == TRACE)
        })
    })
    .await;

    client
        .header("traceparent", &traceparent("01"))
        .call("kv", json!({"op": "get", "key": "k"}))
        .await
        .text();
    assert_eq!(hex::encode(span(&collector, "store").await.trace_id), TRACE);
    client
        .header("traceparent", &traceparent("00"))
        .call("counter", json!({}))
        .await
        .text();
    client
        .ask(
            "tools/call",
            json!({"name": "trap", "_meta": {"traceparent": "00-nonsense"}}),
        )
        .await
        .tool_error();
    let own = span(&collector, "tools/call trap").await;
    assert!(own.parent_span_id.is_empty() && attribute(&own, "error.type") == "tool_error");
    assert!(
        !spans(&collector)
            .iter()
            .any(|span| span.name == "tools/call counter"),
        "its caller did not sample it"
    );
}

#[tokio::test]
async fn a_failed_calls_span_names_its_principal_node_reason_and_record() {
    let collector = Mock::saying("").await;
    let berth = exporting_to(&collector.url)
        .with("node_name", "one")
        .start()
        .await;
    let client = berth.host(&["demo"]).await;
    let result = client.call("echo", json!({})).await.result();
    let span = span(&collector, "tools/call echo").await;
    let keys = ["berth.node", "berth.reason", "berth.call.id"];
    assert_eq!(
        json!(keys.map(|key| attribute(&span, key))),
        json!(["one", "bad_arguments", result["_meta"]["berth/callId"]])
    );
    assert_has(&attribute(&span, "berth.principal"), "key:");
}

#[tokio::test]
async fn a_tasks_steps_stay_on_its_trace_after_a_restart() {
    let collector = Mock::saying("").await;
    let berth = exporting_to(&collector.url)
        .with("task_lease", "1s")
        .start()
        .await;
    let client = berth
        .host(&["demo"])
        .await
        .header("traceparent", &traceparent("01"));
    client
        .start_task("countdown", json!({"steps": 100, "interval_ms": 200}))
        .await;
    let call = span(&collector, "tools/call countdown").await;
    let _berth = berth.restart().await;
    collector.requests.lock().clear();
    let step = span(&collector, "task step countdown").await;
    assert_eq!(
        (hex::encode(step.trace_id), step.parent_span_id),
        (TRACE.into(), call.span_id)
    );
}

#[tokio::test]
async fn a_collector_that_never_answers_holds_up_no_call() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let setup = exporting_to(&format!("http://{}", silent.local_addr().unwrap()));
    let berth = setup
        .variable("OTEL_BSP_MAX_QUEUE_SIZE", 8)
        .variable("OTEL_EXPORTER_OTLP_TIMEOUT", 600_000)
        .start()
        .await;
    let client = berth.host(&["demo"]).await;
    for _ in 0..200 {
        assert_eq!(client.echo().await.text(), "hi");
    }
}

#[tokio::test]
async fn made_up_names_make_no_series_and_a_deleted_tenants_series_go() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&["demo"]).await;
    let flood = async |range: std::ops::Range<u32>| {
        for index in range {
            client
                .call(&format!("tool{index}"), json!({}))
                .await
                .error(200, -32602);
            client
                .ask(&format!("method{index}"), json!({}))
                .await
                .error(404, -32601);
            berth
                .client(&format!("tenant{index}/tools"))
                .echo()
                .await
                .refused(404);
        }
        berth.probe("/metrics").await.raw.lines().count()
    };
    assert_eq!(flood(0..2).await, flood(2..100).await);
    client.echo().await.text();
    client.call("echo", json!({})).await.tool_error();
    for outcome in ["outcome=\"ok\"", "outcome=\"tool_error\""] {
        assert_eq!(
            berth
                .metric(
                    "berth_requests_total",
                    &[
                        "tenant=\"acme\"",
                        "server=\"tools\"",
                        "tool=\"echo\"",
                        outcome
                    ]
                )
                .await,
            1.0
        );
    }
    assert_eq!(
        berth
            .metric("berth_request_duration_seconds_count", &["tool=\"echo\""])
            .await,
        2.0
    );
    for queue in [
        "worker-0",
        "compute",
        "compile",
        "store-write",
        "admission",
        "log",
    ] {
        assert!(
            berth.metric("berth_queue_capacity", &[queue]).await > 0.0,
            "{queue}"
        );
    }
    berth.delete(TENANT).await;
    assert!(!berth.probe("/metrics").await.raw.contains("acme"));
}

#[tokio::test]
async fn the_audit_log_has_calls_and_denials_without_arguments() {
    let setup = Setup::sqlite();
    let file = setup.file("audit.jsonl");
    let berth = setup.with("audit_log", file.display()).start().await;
    let client = berth.host(&["demo"]).await;
    client
        .header("traceparent", &traceparent("01"))
        .call("echo", json!({"text": "private words"}))
        .await
        .text();
    client.token("berth_wrong").echo().await.refused(401);
    let text = eventually("both lines", async || {
        std::fs::read_to_string(&file)
            .ok()
            .filter(|text| text.matches('\n').count() == 2)
    })
    .await;
    let lines: Vec<Value> = text
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let digest = berth::internals::digest(&bundled("demo"));
    assert_eq!(
        ["tenant", "name", "digest", "outcome", "trace_id"]
            .map(|key| lines[0][key].as_str().unwrap()),
        ["acme", "echo", &digest, "ok", TRACE]
    );
    assert!(
        lines[0]["principal"].as_str().unwrap().starts_with("key:")
            && lines[1]["outcome"] == "denied"
    );
    assert!(!text.contains("private words") && !text.contains("berth_"));

    let full = Setup::sqlite().with("audit_log", "/dev/full").start().await;
    full.host(&["demo"]).await.echo().await.text();
    until("the drop to be counted", async || {
        full.metric("berth_audit_dropped_total", &[]).await == 1.0
    })
    .await;
}
