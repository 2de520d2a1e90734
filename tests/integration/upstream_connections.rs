//! Outgoing connections are kept for as long as they are of use, and no request is sent twice.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use futures_util::future::join_all;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    sync::Barrier,
};
use tokio_rustls::server::TlsStream;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::support::*;

const WHOLE: &[u8] = b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok";

/// A plugin for `berth:runtime/http` and one for `wasi:http`, and what each says of `WHOLE`.
const FETCHERS: [(&str, &str); 2] = [("workloads", "ok"), ("hostile", "200 ok")];

/// A client of a plugin that is granted one upstream, whose connections the test accepts itself.
struct Stage {
    _berth: Berth,
    client: Mcp,
    listener: TcpListener,
    url: String,
}

impl Stage {
    async fn new(setup: Setup, plugin: &str, scheme: &str) -> Self {
        let setup = setup.with("egress_allow_network", "127.0.0.0/8");
        let berth = setup.start().await;
        let client = berth.host(&[plugin]).await;
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let origin = format!("{scheme}://{}", listener.local_addr().unwrap());
        let settings = json!({"allowed_hosts": [origin]});
        berth.configure(plugin, settings).await;
        Self {
            _berth: berth,
            client,
            listener,
            url: format!("{origin}/page?q=1"),
        }
    }

    async fn fetch(&self) -> Answer {
        self.client.call("fetch", json!({"url": self.url})).await
    }

    async fn accept(&self) -> Peer {
        let accepted = tokio::time::timeout(TIMEOUT, self.listener.accept()).await;
        Peer(BufReader::new(accepted.unwrap().unwrap().0))
    }
}

struct Peer(BufReader<TcpStream>);

impl Peer {
    /// The next request's head. It is empty if berth has closed the connection.
    async fn request(&mut self) -> String {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            let reading = tokio::time::timeout(TIMEOUT, self.0.read_line(&mut head));
            if reading.await.unwrap().unwrap() == 0 {
                break;
            }
        }
        head
    }

    async fn send(&mut self, bytes: &[u8]) {
        self.0.write_all(bytes).await.unwrap();
    }

    async fn answer(&mut self) {
        assert_has(&self.request().await, "GET /page?q=1 HTTP/1.1\r\n");
        self.send(WHOLE).await;
    }
}

#[tokio::test]
async fn a_connection_stays_for_each_of_many_requests_at_once() {
    const AT_ONCE: usize = 100;
    const ROUNDS: usize = 4;
    for (plugin, expected) in FETCHERS {
        let stage = Stage::new(Setup::sqlite(), plugin, "http").await;
        let all_have_come = Barrier::new(AT_ONCE);
        // No further connection is accepted, so a request on one would never be answered.
        let serve = async |_| {
            let mut peer = stage.accept().await;
            for _ in 0..ROUNDS {
                assert_has(&peer.request().await, "GET");
                all_have_come.wait().await;
                peer.send(WHOLE).await;
            }
        };
        let calling = async {
            for _ in 0..ROUNDS {
                for answer in join_all((0..AT_ONCE).map(|_| stage.fetch())).await {
                    assert_eq!(answer.text(), expected);
                }
            }
        };
        tokio::join!(calling, join_all((0..AT_ONCE).map(serve)));
    }
}

#[tokio::test]
async fn an_idle_connection_that_its_peer_ends_is_closed_and_replaced() {
    for (plugin, expected) in FETCHERS {
        let stage = Stage::new(Setup::sqlite(), plugin, "http").await;
        for round in 0..100 {
            let serving = async {
                let mut peer = stage.accept().await;
                peer.answer().await;
                peer
            };
            let (answer, mut peer) = tokio::join!(stage.fetch(), serving);
            assert_eq!(answer.text(), expected);
            match round % 2 {
                0 => peer.0.shutdown().await.unwrap(),
                // An answer to nothing must not become that of the next request.
                _ => peer.send(WHOLE).await,
            }
            assert_eq!(peer.request().await, "");
        }
    }
}

#[tokio::test]
async fn a_request_that_was_sent_and_not_answered_fails_and_is_not_sent_again() {
    for (plugin, expected) in FETCHERS {
        let stage = Stage::new(Setup::sqlite(), plugin, "http").await;
        let serving = async {
            let mut peer = stage.accept().await;
            peer.answer().await;
            peer.request().await
        };
        let calling = async {
            assert_eq!(stage.fetch().await.text(), expected);
            stage.fetch().await.tool_error();
        };
        let ((), second) = tokio::join!(calling, serving);
        let host = format!("host: {}\r\n", stage.listener.local_addr().unwrap());
        assert_has(&second, &host);
        assert!(futures_util::poll!(Box::pin(stage.listener.accept())).is_pending());
    }
}

#[tokio::test]
async fn a_connection_is_used_again_after_a_body_that_came_in_pieces() {
    let stage = Stage::new(Setup::sqlite(), "workloads", "http").await;
    let connections = Arc::new(AtomicUsize::new(0));
    let serve = async |mut peer: Peer| {
        while !peer.request().await.is_empty() {
            peer.send(b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n")
                .await;
            for piece in ["1\r\no\r\n", "1\r\nk\r\n", "0\r\n\r\n"] {
                tokio::time::sleep(Duration::from_millis(1)).await;
                peer.send(piece.as_bytes()).await;
            }
        }
    };
    let accepting = async {
        loop {
            let peer = stage.accept().await;
            peer.0.get_ref().set_nodelay(true).unwrap();
            connections.fetch_add(1, SeqCst);
            tokio::spawn(serve(peer));
        }
    };
    let calling = async {
        for _ in 0..100 {
            assert_eq!(stage.fetch().await.text(), "ok");
        }
    };
    tokio::select! {
        () = calling => {}
        () = accepting => {}
    }
    let connections = connections.load(SeqCst);
    assert!(connections < 5, "{connections} connections");
}

#[tokio::test]
async fn requests_share_one_http2_connection_until_its_peer_leaves() {
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let key = rustls::pki_types::PrivateKeyDer::Pkcs8(identity.signing_key.serialize_der().into());
    let mut tls = rustls::ServerConfig::builder_with_provider(berth::internals::tls_provider())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![identity.cert.der().clone()], key)
        .unwrap();
    tls.alpn_protocols = vec![b"h2".to_vec()];
    let tls = tokio_rustls::TlsAcceptor::from(Arc::new(tls));
    for (plugin, expected) in FETCHERS {
        let setup = Setup::sqlite();
        let ca_file = setup.file("ca.pem");
        std::fs::write(&ca_file, identity.cert.pem()).unwrap();
        let setup = setup.with("egress_ca_file", ca_file.display());
        let stage = Stage::new(setup, plugin, "https").await;
        for _ in 0..3 {
            let must_leave = CancellationToken::new();
            let connections = TaskTracker::new();
            let mut accepted = 0;
            let accepting = async {
                loop {
                    let socket = tls.accept(stage.accept().await.0).await.unwrap();
                    connections.spawn(serve_http2(socket, must_leave.clone()));
                    accepted += 1;
                }
            };
            let calling = async {
                assert_eq!(stage.fetch().await.text(), expected);
                for answer in join_all((0..50).map(|_| stage.fetch())).await {
                    assert_eq!(answer.text(), expected);
                }
            };
            tokio::select! {
                () = calling => {}
                () = accepting => {}
            }
            // A worker replaces one that a compute thread has opened.
            assert!((1..10).contains(&accepted), "{accepted} connections");
            must_leave.cancel();
            connections.close();
            connections.wait().await;
        }
    }
}

async fn serve_http2(socket: TlsStream<BufReader<TcpStream>>, must_leave: CancellationToken) {
    let say_ok = service_fn(async |_| http::Response::builder().body(String::from("ok")));
    let builder = hyper::server::conn::http2::Builder::new(TokioExecutor::new());
    let mut connection = Box::pin(builder.serve_connection(TokioIo::new(socket), say_ok));
    if must_leave
        .run_until_cancelled(&mut connection)
        .await
        .is_none()
    {
        connection.as_mut().graceful_shutdown();
        // berth may close it first.
        let _ = connection.await;
    }
}
