//! HTTP/1.1 requests that are answered before their bodies have been read.

use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
};

use crate::support::*;

struct Connection {
    socket: BufReader<TcpStream>,
    request_line: &'static str,
}

impl Connection {
    /// To the MCP listener and to the admin API. Both refuse a request without a credential.
    async fn both(berth: &Berth) -> [Self; 2] {
        let open = async |url: &str, request_line| {
            let socket = TcpStream::connect(url.trim_start_matches("http://"));
            Self {
                socket: BufReader::new(socket.await.unwrap()),
                request_line,
            }
        };
        [
            open(&berth.mcp_url, "POST /mcp/acme/tools HTTP/1.1").await,
            open(&berth.admin_url, "PUT /v1/tenants/acme HTTP/1.1").await,
        ]
    }

    /// Sends a request whose head ends with `rest`.
    async fn send(&mut self, rest: &str) {
        let request = format!("{}\r\nHost: localhost\r\n{rest}", self.request_line);
        self.socket.write_all(request.as_bytes()).await.unwrap();
    }

    /// Reads a 401, and returns whether it says that the connection will close.
    async fn refusal_closes(&mut self) -> bool {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            let reading = tokio::time::timeout(TIMEOUT, self.socket.read_line(&mut head));
            assert_ne!(reading.await.unwrap().unwrap(), 0, "closed after {head:?}");
        }
        assert!(head.starts_with("HTTP/1.1 401"), "{head}");
        let mut lines = head.lines();
        let length = lines.find_map(|line| line.strip_prefix("content-length: "));
        let mut body = vec![0; length.unwrap().parse().unwrap()];
        self.socket.read_exact(&mut body).await.unwrap();
        head.contains("connection: close")
    }
}

#[tokio::test]
async fn an_answer_ahead_of_the_body_says_that_the_connection_closes() {
    let berth = Setup::sqlite().start().await;
    berth.host(&[]).await;
    for rest in [
        "Content-Length: 2\r\n\r\n",
        "Content-Length: 2\r\n\r\n{",
        "Content-Length: 2\r\nExpect: 100-continue\r\n\r\n",
        "Transfer-Encoding: chunked\r\n\r\n1\r\n{\r\n",
    ] {
        for mut connection in Connection::both(&berth).await {
            connection.send(rest).await;
            assert!(connection.refusal_closes().await, "{rest:?}");
            assert_eq!(connection.socket.read(&mut [0]).await.unwrap(), 0);
        }
    }
}

#[tokio::test]
async fn a_refused_request_that_came_whole_leaves_its_connection_open() {
    let berth = Setup::sqlite().start().await;
    berth.host(&[]).await;
    for mut connection in Connection::both(&berth).await {
        for rest in ["Content-Length: 2\r\n\r\n{}", "\r\n"].repeat(100) {
            connection.send(rest).await;
            assert!(!connection.refusal_closes().await, "{rest:?}");
        }
    }
}

#[tokio::test]
async fn a_client_that_sends_a_large_body_before_it_reads_gets_its_refusal() {
    let berth = Setup::sqlite().start().await;
    berth.host(&[]).await;
    let body = " ".repeat(32 << 20);
    let rest = format!("Content-Length: {}\r\n\r\n{body}", body.len());
    for mut connection in Connection::both(&berth).await {
        connection.send(&rest).await;
        assert!(connection.refusal_closes().await);
    }
}

#[tokio::test]
async fn a_refused_body_is_discarded_for_a_limited_time_and_size() {
    let endless = "Content-Length: 999999999999\r\n\r\n";
    let berth = Setup::sqlite().with("request_timeout", "1s").start().await;
    berth.host(&[]).await;
    let [mut silent, _] = Connection::both(&berth).await;
    silent.send(endless).await;
    assert!(silent.refusal_closes().await);
    until("the silent one is cut off", async || {
        berth.metric("berth_worker_connections", &[]).await == 0.0
    })
    .await;

    let berth = Setup::sqlite().with("request_timeout", "1h").start().await;
    berth.host(&[]).await;
    let [mut flooding, _] = Connection::both(&berth).await;
    flooding.send(endless).await;
    let mut flood = tokio::io::repeat(b' ').take(256 << 20);
    let sent = tokio::io::copy(&mut flood, &mut flooding.socket).await;
    assert!(sent.is_err());
}
