//! Keep-alive HTTP/1.1 on a bare socket: one write and, for a small answer, one read.

use std::{io::ErrorKind, net::SocketAddr};

use anyhow::{Context, Result, ensure};
use bytes::{Buf, Bytes, BytesMut};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::{Head, Response};

const READ_BYTES: usize = 4096;

pub fn encode(
    method: &str,
    address: SocketAddr,
    path: &str,
    headers: &[(&str, String)],
    body: &[u8],
) -> Bytes {
    let mut head = format!(
        "{method} {path} HTTP/1.1\r\nhost: {address}\r\ncontent-length: {}\r\n",
        body.len()
    );
    for (name, value) in headers {
        head.extend([name, ": ", value, "\r\n"]);
    }
    [head.as_bytes(), b"\r\n", body].concat().into()
}

pub enum Framing {
    Length(usize),
    Chunked,
}

pub struct Connection {
    socket: TcpStream,
    unread: BytesMut,
}

impl Connection {
    pub async fn open(address: SocketAddr) -> Result<Self> {
        let socket = TcpStream::connect(address)
            .await
            .with_context(|| format!("cannot connect to {address}"))?;
        socket.set_nodelay(true)?;
        Ok(Self::over(socket))
    }

    pub fn over(socket: TcpStream) -> Self {
        Self {
            socket,
            unread: BytesMut::new(),
        }
    }

    pub fn into_socket(self) -> TcpStream {
        self.socket
    }

    /// Whether the server has left this idle connection open.
    pub fn is_reusable(&self) -> bool {
        let read = self.socket.try_read(&mut [0]);
        read.is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
    }

    pub async fn send(&mut self, bytes: &[u8]) -> Result<()> {
        Ok(self.socket.write_all(bytes).await?)
    }

    pub async fn exchange(&mut self, request: &[u8]) -> Result<Response> {
        self.send(request).await?;
        self.receive().await
    }

    pub async fn receive(&mut self) -> Result<Response> {
        let (head, framing) = self.head().await?;
        Ok(Response {
            head,
            body: self.body(framing).await?,
        })
    }

    /// Sends the request and reads the answer up to its body.
    pub async fn begin(&mut self, request: &[u8]) -> Result<(Head, Framing)> {
        self.send(request).await?;
        self.head().await
    }

    async fn head(&mut self) -> Result<(Head, Framing)> {
        let text = self.take_until(b"\r\n\r\n").await?;
        let mut lines = str::from_utf8(&text)?.lines();
        let status = lines
            .next()
            .and_then(|line| line.split(' ').nth(1))
            .context("no status line")?
            .parse()?;
        let (mut head, mut framing) = (
            Head {
                status,
                ..Head::default()
            },
            Framing::Length(0),
        );
        for (name, value) in lines.filter_map(|line| line.split_once(':')) {
            if name.eq_ignore_ascii_case("content-length") {
                framing = Framing::Length(value.trim().parse()?);
            } else if name.eq_ignore_ascii_case("transfer-encoding") {
                framing = Framing::Chunked;
            } else {
                head.note(name, value.trim());
            }
        }
        Ok((head, framing))
    }

    pub async fn body(&mut self, framing: Framing) -> Result<Bytes> {
        if let Framing::Length(length) = framing {
            return self.take(length).await;
        }
        let mut body = Vec::new();
        while let Some(chunk) = self.chunk().await? {
            body.extend_from_slice(&chunk);
        }
        Ok(body.into())
    }

    /// `None` at the end of the body.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>> {
        let length = usize::from_str_radix(str::from_utf8(&self.take_until(b"\r\n").await?)?, 16)?;
        let chunk = self.take(length + 2).await?;
        Ok((length > 0).then(|| chunk.slice(..length)))
    }

    async fn take(&mut self, length: usize) -> Result<Bytes> {
        while self.unread.len() < length {
            self.read(length - self.unread.len()).await?;
        }
        Ok(self.unread.split_to(length).freeze())
    }

    async fn take_until(&mut self, delimiter: &[u8]) -> Result<BytesMut> {
        loop {
            if let Some(length) = self
                .unread
                .windows(delimiter.len())
                .position(|window| window == delimiter)
            {
                let taken = self.unread.split_to(length);
                self.unread.advance(delimiter.len());
                return Ok(taken);
            }
            self.read(READ_BYTES).await?;
        }
    }

    async fn read(&mut self, room: usize) -> Result<()> {
        self.unread.reserve(room);
        ensure!(
            self.socket.read_buf(&mut self.unread).await? > 0,
            "the server closed the connection"
        );
        Ok(())
    }
}
