//! Metrics of certificates, of waiting tasks and of lost spans, and the first burst of a series.

use std::sync::Arc;

use rustls::pki_types::PrivateKeyDer;

use super::*;

/// A certificate for loopback that expires at the start of this year.
fn certificate_until(year: i32) -> (rcgen::Certificate, rcgen::KeyPair) {
    let key = rcgen::KeyPair::generate().unwrap();
    let mut parameters = rcgen::CertificateParams::new(["127.0.0.1".into()]).unwrap();
    parameters.not_after = rcgen::date_time_ymd(year, 1, 1);
    (parameters.self_signed(&key).unwrap(), key)
}

#[tokio::test]
async fn a_certificates_expiry_follows_its_renewal() {
    let setup = Setup::sqlite();
    let [certificate_file, key_file] = ["cert.pem", "key.pem"].map(|name| setup.file(name));
    let issue = |year| {
        let (certificate, key) = certificate_until(year);
        std::fs::write(&certificate_file, certificate.pem()).unwrap();
        std::fs::write(&key_file, key.serialize_pem()).unwrap();
    };
    issue(2040);
    let setup = setup.with("tls_cert", certificate_file.display());
    let berth = setup.with("tls_key", key_file.display()).start().await;
    let expiry = async || {
        berth
            .metric("berth_tls_certificate_expiry_timestamp_seconds", &[])
            .await
    };
    assert_eq!(expiry().await, 2_208_988_800.0);
    issue(2060);
    until("the new date", async || expiry().await == 2_840_140_800.0).await;
}

#[tokio::test]
async fn due_tasks_show_as_a_backlog_unless_their_tenant_is_suspended() {
    let setup = Setup::sqlite().with_movable_clock();
    let berth = setup.start().await;
    let client = berth.host(&["demo"]).await;
    for _ in 0..3 {
        client
            .start_task("countdown", json!({"steps": 1, "interval_ms": 60_000}))
            .await;
    }
    // No node knows this tenant, and so none claims its tasks.
    setup
        .sql("UPDATE tasks SET tenant_id = 7 WHERE id > (SELECT min(id) FROM tasks)")
        .await;
    berth
        .put(TENANT, json!({"policy": {"suspended": true}}))
        .await;
    berth.advance_clock(Duration::from_secs(360)).await;
    until("the backlog", async || {
        berth.metric("berth_tasks_due", &[]).await == 2.0
    })
    .await;
    let overdue = berth.metric("berth_tasks_overdue_seconds", &[]).await;
    assert!((300.0..500.0).contains(&overdue), "{overdue}");
}

#[tokio::test]
async fn spans_that_are_lost_are_counted_and_logged() {
    let setup = Setup::sqlite()
        .variable(
            "OTEL_EXPORTER_OTLP_ENDPOINT",
            format!("http://127.0.0.1:{}", free_port()),
        )
        .variable("OTEL_BSP_MAX_QUEUE_SIZE", 4)
        .variable("OTEL_BSP_SCHEDULE_DELAY", 50);
    let berth = setup.start().await;
    let client = berth.host(&[]).await;
    repeat(100, |_| client.ask("tools/list", json!({}))).await;
    until("each span to be counted", async || {
        berth.metric("berth_spans_dropped_total", &[]).await == 100.0
    })
    .await;
    assert_has(&berth.log(), "spans were not exported");
}

#[tokio::test]
async fn spans_reach_a_grpc_collector_over_tls() {
    let (certificate, key) = certificate_until(2040);
    let key = PrivateKeyDer::try_from(key.serialize_der()).unwrap();
    let config = rustls::ServerConfig::builder_with_provider(berth::internals::tls_provider());
    let config = config
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth();
    let mut config = config
        .with_single_cert(vec![certificate.der().clone()], key)
        .unwrap();
    config.alpn_protocols = vec![b"h2".into()];
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let setup = Setup::sqlite();
    let roots = setup.file("roots.pem");
    std::fs::write(&roots, certificate.pem()).unwrap();
    let berth = setup
        .variable("SSL_CERT_FILE", roots.display())
        .variable(
            "OTEL_EXPORTER_OTLP_ENDPOINT",
            format!("https://{}", listener.local_addr().unwrap()),
        )
        .variable("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")
        .variable("OTEL_BSP_SCHEDULE_DELAY", 50)
        .start()
        .await;
    berth.host(&[]).await.tools().await;

    let collecting = async {
        let (socket, _) = listener.accept().await.unwrap();
        let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(config));
        let socket = acceptor.accept(socket).await.unwrap();
        let mut connection = h2::server::handshake(socket).await.unwrap();
        connection.accept().await.unwrap().unwrap().0
    };
    let export = tokio::time::timeout(TIMEOUT, collecting).await.unwrap();
    assert_has(export.uri().path(), "TraceService/Export");
}

#[tokio::test]
async fn prometheus_sees_a_new_series_at_zero_first() {
    let berth = Setup::sqlite().start().await;
    let scrape = async || {
        let request = berth.http.get(format!("{}/metrics", berth.metrics_url));
        let text = Answer::of(request.header("x-prometheus-scrape-timeout-seconds", "10"))
            .await
            .raw;
        let names = [
            "berth_requests_total",
            "berth_request_duration_seconds_count",
            "berth_plugin_calls_total",
        ];
        names.map(|name| {
            let is_shown = text.contains(&format!("{name}{{tenant=\"acme\""));
            is_shown.then(|| sum_of_series(&text, name, &["tenant=\"acme\""]))
        })
    };
    assert_eq!(scrape().await, [None; 3]);
    let client = berth.host(&["demo"]).await;
    repeat(5, |_| client.echo()).await;
    assert_eq!(berth.metric("berth_plugin_calls_total", &[]).await, 5.0);
    assert_eq!(scrape().await, [Some(0.0); 3]);
    assert_eq!(scrape().await, [Some(5.0); 3]);
}

#[tokio::test]
async fn an_admin_token_that_ends_in_a_line_break_works() {
    let berth = Setup::sqlite()
        .with("admin_token", format!("{ADMIN_TOKEN}\r\n"))
        .start()
        .await;
    assert_eq!(
        berth.get("/v1/status").await["roles"][0]["role"],
        "operator"
    );
}
