//! A relay's settings, TLS, drain and hot restart.

use rustix::process::Signal;

use super::{note, relayed};
use crate::support::*;

#[tokio::test]
async fn a_hot_restart_keeps_streams_and_sigterm_closes_them_properly() {
    let (node, mut relay, client) = relayed(&[]).await;
    let mut earlier = client.listen(note("a")).await;
    relay.signal(Signal::HUP);
    relay.hot_restart().await;
    let mut later = client.listen(note("a")).await;
    let node = node.restart().await;
    node.notify("note://a").await;
    assert_eq!(
        [earlier.updated().await, later.updated().await],
        ["note://a"; 2]
    );
    drop(earlier);
    assert!(
        relay.exited().await,
        "the old process leaves with its last stream"
    );

    relay.signal(Signal::TERM);
    assert_eq!(later.next().await["result"]["resultType"], "complete");
}

#[tokio::test]
async fn both_sides_can_have_tls_and_a_nodes_certificate_is_checked() {
    let setup = Setup::sqlite();
    let made =
        rcgen::generate_simple_self_signed(["127.0.0.1".into(), "localhost".into()]).unwrap();
    let other = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
    for (name, pem) in [
        ("cert.pem", made.cert.pem()),
        ("key.pem", made.signing_key.serialize_pem()),
        ("other.pem", other.cert.pem()),
    ] {
        std::fs::write(setup.file(name), pem).unwrap();
    }
    let setup = setup
        .clone()
        .with("tls_cert", setup.file("cert.pem").display())
        .with("tls_key", setup.file("key.pem").display())
        .with("http3", true);
    let mut node = setup.start().await;
    let trusted = reqwest::Certificate::from_der(made.cert.der()).unwrap();
    node.http = http_client().tls_certs_only([trusted]).build().unwrap();
    let client = node.host(&["demo"]).await;
    let upstream = node.mcp_url.replace("127.0.0.1", "localhost");
    let trusting = async |file| {
        let setup = setup
            .clone()
            .variable("SSL_CERT_FILE", setup.file(file).display());
        Relay::start(setup.with("upstream", &upstream), &[]).await
    };

    let relay = trusting("cert.pem").await;
    relay.until_nodes("ready", 1).await;
    let answer = client.through(&relay).echo().await;
    assert_eq!(answer.text(), "hi");
    assert_has(
        answer.header("alt-svc"),
        relay.mcp_url.rsplit(':').next().unwrap(),
    );
    let mut events = client.through(&relay).listen(note("a")).await;
    node.notify("note://a").await;
    assert_eq!(events.updated().await, "note://a");

    let misled = trusting("other.pem").await;
    client.through(&misled).echo().await.refused(503);
    assert_has(&misled.log(), "certificate");
}

#[tokio::test]
async fn settings_come_from_a_file_and_bad_ones_are_named() {
    let node = Mock::saying("ready").await;
    let setup = Setup::with_empty_cache();
    let file = setup.file("relay.toml");
    let text = format!(
        "\u{feff}upstream = [\"{}\"]\r\nlog-format = \"json\"\r\n",
        node.url
    );
    std::fs::write(&file, text).unwrap();
    let relay = Relay::start(setup.clone().with("config", file.display()), &[]).await;
    relay.until_nodes("ready", 1).await;
    until("a JSON line", async || relay.log().starts_with('{')).await;

    assert_has(
        &run(&mut setup.command(&["relay"])).await.failed(),
        "--upstream",
    );
    let with_path = run(&mut setup.command(&["relay", "--upstream=http://127.0.0.1:1/mcp"])).await;
    assert_has(&with_path.failed(), "with no path");
}

#[tokio::test]
async fn streams_follow_a_name_to_its_new_address() {
    let setup = Setup::sqlite();
    let hosts = setup.file("hosts");
    std::fs::write(&hosts, "127.0.0.1 nodes.test\n").unwrap();
    let mount = format!(
        r#"mount --bind {} /etc/hosts && exec "$0" "$@""#,
        hosts.display()
    );
    let unshare = format!("unshare --map-root-user --mount sh -c '{mount}'");
    let Some(with_own_hosts) = setup.clone().under(&unshare) else {
        return;
    };
    let port = free_port();
    let node_at = |address| setup.clone().with("listen", format!("{address}:{port}"));
    let old = node_at("127.0.0.1").start().await;
    let new = node_at("127.0.0.2").start().await;
    let upstream = format!("--upstream=http://nodes.test:{port}");
    let relay = Relay::start(with_own_hosts, &[&upstream]).await;
    let mut events = old.host(&[]).await.through(&relay).listen(note("a")).await;

    std::fs::write(&hosts, "127.0.0.2 nodes.test\n").unwrap();
    until("the stream to move", async || {
        old.metric("berth_streams", &[]).await == 0.0
    })
    .await;
    assert_eq!(new.metric("berth_streams", &[]).await, 1.0);
    old.notify("note://a").await;
    assert_eq!(events.updated().await, "note://a");
}
