//! TLS on the MCP and admin listeners. HTTP/3 is tested with another QUIC stack, in tests/clients.

use crate::support::*;

/// Writes a new pair, and returns a client that trusts only it.
fn issue(setup: &Setup) -> reqwest::Client {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    std::fs::write(
        setup.file("cert.pem"),
        format!("\u{feff}{}", made.cert.pem().replace('\n', "\r\n")),
    )
    .unwrap();
    std::fs::write(setup.file("key.pem"), made.signing_key.serialize_pem()).unwrap();
    http_client()
        .tls_certs_only([reqwest::Certificate::from_der(made.cert.der()).unwrap()])
        .build()
        .unwrap()
}

#[tokio::test]
async fn certificates_are_reloaded_and_a_broken_one_is_not() {
    let setup = Setup::sqlite();
    let first = issue(&setup);
    let setup = setup
        .clone()
        .with("tls_cert", setup.file("cert.pem").display())
        .with("tls_key", setup.file("key.pem").display());
    let mut berth = setup.clone().with("http3", true).start().await;
    berth.http = first;
    let mut client = berth.host(&["demo"]).await;
    let response = client
        .calling("echo", json!({"text": "hi"}))
        .send()
        .await
        .unwrap();
    assert_eq!(
        (response.status().as_u16(), response.version()),
        (200, http::Version::HTTP_2)
    );
    assert_has(
        response.headers()["alt-svc"].to_str().unwrap(),
        &format!("h3=\":{}\"", berth.mcp_url.rsplit(':').next().unwrap()),
    );

    client.http = issue(&setup);
    until("the new certificate", async || {
        client.calling("echo", json!({})).send().await.is_ok()
    })
    .await;
    std::fs::write(
        setup.file("key.pem"),
        rcgen::KeyPair::generate().unwrap().serialize_pem(),
    )
    .unwrap();
    until("the warning", async || {
        berth.log().contains("keeping the old TLS certificate")
    })
    .await;
    let trusted = setup.file("cert.pem");
    assert_has(
        &berth
            .cli(&["list", "--ca-cert", trusted.to_str().unwrap()])
            .await
            .ok(),
        "acme",
    );
    assert_has(&setup.refusal(&[]).await, "does not fit the certificate");
}
