//! A web server on loopback that keeps plugins waiting.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    task::spawn_local,
};

use super::{
    stage::{Recipe, Tenant},
    wire::{HOME, tool_call, until_closed},
};
use crate::client::Request;

/// Answers at once.
pub const PROMPT: &str = "/prompt";
/// Never answers.
pub const SILENT: &str = "/silent";
/// Sends all but the last byte of a 50 MB body.
pub const STALLED: &str = "/stalled";

static PIECE: [u8; 100_000] = [b'x'; 100_000];
const PIECES: usize = 500;

pub struct Upstream {
    origin: String,
}

impl Upstream {
    /// It serves until this thread's tasks end.
    pub async fn start() -> Result<Self> {
        let listener = TcpListener::bind((HOME, 0)).await?;
        let origin = format!("http://{}", listener.local_addr()?);
        spawn_local(async move {
            loop {
                match listener.accept().await {
                    Ok((socket, _)) => drop(spawn_local(serve(socket))),
                    // Descriptors may come free again.
                    Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
                }
            }
        });
        Ok(Self { origin })
    }

    /// The hostile plugin, allowed to reach this server and no other.
    pub fn recipe(&self) -> Recipe {
        Recipe {
            settings: Some(json!({"allowed_hosts": [self.origin]})),
            ..Recipe::default()
        }
    }

    pub fn fetch(&self, tenant: &Tenant, path: &str) -> Request {
        let url = format!("{}{path}", self.origin);
        tool_call(&tenant.endpoint, "fetch", json!({"url": url}))
    }
}

async fn serve(mut socket: TcpStream) -> Result<()> {
    let mut head = Vec::new();
    while !head.contains(&b'\n') {
        ensure!(socket.read_buf(&mut head).await? > 0, "there is no request");
    }
    let path = str::from_utf8(&head)?.split(' ').nth(1);
    match path {
        Some(PROMPT) => socket.write_all(answer_head(0).as_bytes()).await?,
        Some(STALLED) => {
            let head = answer_head(PIECES * PIECE.len() + 1);
            socket.write_all(head.as_bytes()).await?;
            for _ in 0..PIECES {
                socket.write_all(&PIECE).await?;
            }
        }
        _ => {}
    }
    until_closed(&mut socket).await
}

fn answer_head(length: usize) -> String {
    format!("HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n")
}
