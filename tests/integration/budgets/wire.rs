//! Clients that do what no library would: they stay silent, stall, or never read.

use std::net::SocketAddr;

use bytes::Bytes;
use h2::client::{ResponseFuture, SendRequest};
use reqwest::RequestBuilder;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpSocket, TcpStream},
    task::JoinHandle,
};

use crate::support::*;

pub const LOCAL: &str = "127.0.0.1";
/// Another address of this machine.
pub const ELSEWHERE: &str = "127.0.0.2";

pub async fn connect(from: &str, url: &str) -> TcpStream {
    let (_, rest) = url.split_once("://").unwrap();
    let address: SocketAddr = rest.split('/').next().unwrap().parse().unwrap();
    let socket = TcpSocket::new_v4().unwrap();
    // The kernel would otherwise take megabytes that the client has not read.
    socket.set_recv_buffer_size(16 << 10).unwrap();
    socket
        .bind(SocketAddr::new(from.parse().unwrap(), 0))
        .unwrap();
    socket.connect(address).await.unwrap()
}

/// Reads whatever is sent, until the daemon closes the connection.
pub async fn read_until_closed(socket: &mut TcpStream) -> String {
    let mut received = Vec::new();
    let reading = tokio::time::timeout(TIMEOUT, socket.read_to_end(&mut received));
    // A reset is as good as a close.
    let _ = reading.await.expect("the daemon closes it");
    String::from_utf8_lossy(&received).into_owned()
}

pub fn is_closed(socket: &TcpStream) -> bool {
    match socket.try_read(&mut [0]) {
        Ok(read) => read == 0,
        Err(error) => error.kind() != std::io::ErrorKind::WouldBlock,
    }
}

/// An HTTP/1.1 request of which only the head has been sent.
pub struct Begun {
    pub socket: TcpStream,
    body: Vec<u8>,
}

impl Begun {
    pub async fn new(request: RequestBuilder) -> Self {
        let request = request.build().unwrap();
        let url = request.url();
        let body = request.body().unwrap().as_bytes().unwrap().to_vec();
        let mut head = format!(
            "{} {} HTTP/1.1\r\nhost: {}\r\nconnection: close\r\ncontent-length: {}\r\n",
            request.method(),
            url.path(),
            url.authority(),
            body.len()
        );
        for (name, value) in request.headers() {
            head += &format!("{name}: {}\r\n", value.to_str().unwrap());
        }
        let mut socket = connect(LOCAL, url.as_str()).await;
        socket
            .write_all(format!("{head}\r\n").as_bytes())
            .await
            .unwrap();
        Self { socket, body }
    }

    /// Sends all but the last `bytes` of the body. The daemon may have hung up.
    pub async fn send_all_but(&mut self, bytes: usize) {
        let rest = self.body.split_off(self.body.len() - bytes);
        let _ = self
            .socket
            .write_all(&std::mem::replace(&mut self.body, rest))
            .await;
    }

    pub async fn finish(mut self) -> String {
        self.send_all_but(0).await;
        read_until_closed(&mut self.socket).await
    }
}

/// An HTTP/2 connection whose streams can each take only so many bytes.
pub struct Unread {
    sender: SendRequest<Bytes>,
    pub connection: JoinHandle<Result<(), h2::Error>>,
}

impl Unread {
    pub async fn open(from: &str, url: &str, window: u32) -> Self {
        let mut builder = h2::client::Builder::new();
        builder
            .initial_window_size(window)
            .initial_connection_window_size(1 << 30);
        let (sender, connection) = builder.handshake(connect(from, url).await).await.unwrap();
        Self {
            sender,
            connection: tokio::spawn(connection),
        }
    }

    pub async fn send(&mut self, request: RequestBuilder) -> ResponseFuture {
        let request = request.build().unwrap();
        let mut head = http::Request::post(request.url().as_str())
            .body(())
            .unwrap();
        *head.headers_mut() = request.headers().clone();
        let body = request.body().unwrap().as_bytes().unwrap().to_vec();
        std::future::poll_fn(|context| self.sender.poll_ready(context))
            .await
            .unwrap();
        let (response, mut sending) = self.sender.send_request(head, false).unwrap();
        sending.send_data(body.into(), true).unwrap();
        response
    }
}

/// Takes what fits in the stream's window, and returns whether the stream was then reset.
pub async fn is_reset(response: ResponseFuture) -> bool {
    let reading = async {
        let mut body = response.await?.into_body();
        while body.data().await.transpose()?.is_some() {}
        Ok::<_, h2::Error>(())
    };
    let read = tokio::time::timeout(TIMEOUT, reading).await;
    read.expect("the stream ends")
        .is_err_and(|error| error.is_reset())
}

/// A server that accepts, sends `greeting`, and then neither reads nor closes.
pub async fn stalling_upstream(greeting: Vec<u8>) -> (String, JoinHandle<()>) {
    let listener = tokio::net::TcpListener::bind((LOCAL, 0)).await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let greeting = Bytes::from(greeting);
    let serving = tokio::spawn(async move {
        let mut connections = tokio::task::JoinSet::new();
        while let Ok((mut socket, _)) = listener.accept().await {
            let greeting = greeting.clone();
            connections.spawn(async move {
                let _ = socket.read(&mut [0; 4096]).await;
                let _ = socket.write_all(&greeting).await;
                std::future::pending::<()>().await
            });
        }
    });
    (url, serving)
}
