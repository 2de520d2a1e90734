//! The operator's proxy and private CAs. The proxy here leads only to the test's own upstream.

use std::{net::SocketAddr, sync::Arc};

use parking_lot::Mutex;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};

use super::{open_to_loopback, perform, scripted};
use crate::support::*;

struct Proxy {
    address: SocketAddr,
    /// The head of each request.
    heads: Arc<Mutex<Vec<String>>>,
}

impl Proxy {
    async fn to(upstream: SocketAddr) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let proxy = Self {
            address: listener.local_addr().unwrap(),
            heads: Arc::default(),
        };
        let heads = proxy.heads.clone();
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let mut socket = BufReader::new(socket);
                let mut head = String::new();
                while socket.read_line(&mut head).await.unwrap() > 2 {}
                let mut far = TcpStream::connect(upstream).await.unwrap();
                if head.starts_with("CONNECT") {
                    socket.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
                } else {
                    far.write_all(head.as_bytes()).await.unwrap();
                }
                heads.lock().push(head);
                tokio::spawn(
                    async move { tokio::io::copy_bidirectional(&mut socket, &mut far).await },
                );
            }
        });
        proxy
    }
}

async fn get_through(setup: Setup, url: &str) -> Value {
    let (_berth, client) = scripted(setup, json!({"allowed_hosts": [url]})).await;
    perform(&client, json!({"do": "send", "url": url})).await
}

#[tokio::test]
async fn the_proxy_is_given_only_addresses_that_were_checked() {
    let mock = Mock::saying("hello").await;
    let proxy = Proxy::to(mock.address).await;
    let named = format!("http://localhost:{}", mock.address.port());
    let proxied =
        || Setup::sqlite().variable("HTTP_PROXY", format!("http://u:p@{}", proxy.address));
    for url in [&mock.url, &named] {
        assert_eq!(get_through(proxied(), url).await["cause"], "Cause::Denied");
    }
    let exempt = open_to_loopback(proxied()).variable("NO_PROXY", "localhost");
    assert_eq!(get_through(exempt, &named).await["text"], "hello");
    assert!(proxy.heads.lock().is_empty());

    assert_eq!(
        get_through(open_to_loopback(proxied()), &named).await["text"],
        "hello"
    );
    let head = proxy.heads.lock()[0].clone();
    assert_has(&head, &format!("CONNECT {} ", mock.address));
    assert_has(&head, "Proxy-Authorization: Basic dTpw");
    assert_has(&mock.last_header("host").unwrap(), "localhost");
    assert_eq!(mock.last_header("proxy-authorization"), None);

    let by_address = get_through(open_to_loopback(proxied()), &mock.url).await;
    assert_eq!(by_address["text"], "hello");
    let head = proxy.heads.lock()[1].clone();
    assert_has(&head, &format!("GET {}/ ", mock.url));
    assert_has(&head, "proxy-authorization: Basic dTpw");
}

#[tokio::test]
async fn a_proxy_that_resolves_is_given_names_and_still_no_closed_address() {
    let mock = Mock::saying("hello").await;
    let proxy = Proxy::to(mock.address).await;
    let proxied = || {
        let setup = Setup::sqlite().with("egress_proxy", format!("http://{}", proxy.address));
        setup.with("egress_proxy_resolves", true)
    };
    assert_eq!(
        get_through(proxied(), &mock.url).await["cause"],
        "Cause::Denied"
    );
    assert_eq!(
        get_through(proxied(), "http://localhost:81").await["text"],
        "hello"
    );
    assert_has(&proxy.heads.lock().concat(), "GET http://localhost:81/ ");

    let absent = format!("http://127.0.0.1:{}", free_port());
    let setup = open_to_loopback(Setup::sqlite()).with("egress_proxy", absent);
    assert_has(
        &get_through(setup, &mock.url).await["error"].to_string(),
        "proxy",
    );
}

#[tokio::test]
async fn a_private_ca_is_trusted_once_the_operator_adds_it() {
    let certified = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let far = Setup::sqlite();
    let [certificate, key, saved] = ["cert.pem", "key.pem", "ca.pem"].map(|name| far.file(name));
    let pem = certified.cert.pem();
    std::fs::write(&certificate, &pem).unwrap();
    std::fs::write(&key, certified.signing_key.serialize_pem()).unwrap();
    std::fs::write(&saved, format!("\u{feff}{}", pem.replace('\n', "\r\n"))).unwrap();
    let far = far.with("tls_cert", certificate.display());
    let far = far.with("tls_key", key.display()).start().await;
    let url = far.mcp_url.replace("127.0.0.1", "localhost");

    let near = || open_to_loopback(Setup::sqlite());
    let untrusted = get_through(near(), &url).await;
    assert_has(&untrusted["error"].to_string(), "--egress-ca-file");
    let trusting = near().with("egress_ca_file", saved.display());
    assert_eq!(get_through(trusting, &url).await["status"], 404);
    let wrong = near().with("egress_ca_file", key.display());
    assert_has(&wrong.refusal(&[]).await, "no PEM certificate");
}
