//! An MCP server that runs natively over stdio, and its one client.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tokio::{
    io::AsyncWriteExt,
    process::{ChildStdin, Command},
};

use super::Process;
use crate::{bench::Bench, client::Call};

pub struct StdioServer {
    pub process: Process,
    input: ChildStdin,
    last_id: u64,
}

impl StdioServer {
    pub async fn start(bench: &Bench<'_>, command: &mut Command) -> Result<Self> {
        let (process, input) = Process::start_with_input(bench, command)?;
        let mut server = Self {
            process,
            input,
            last_id: 0,
        };
        let params = json!({
            "protocolVersion": "2025-11-25",
            "capabilities": {},
            "clientInfo": {"name": "bench", "version": "1"},
        });
        server.request("initialize", &params).await?;
        server
            .send(json!({"method": "notifications/initialized"}))
            .await?;
        Ok(server)
    }

    /// Makes one call after another for `window`, and returns their number.
    pub async fn call_for(&mut self, call: &Call, window: Duration) -> Result<usize> {
        let start = Instant::now();
        let mut calls = 0;
        while start.elapsed() < window {
            let result = self.request(call.method, &call.params).await?;
            ensure!(call.expected.is_met_by(&result), "wrong result: {result}");
            calls += 1;
        }
        Ok(calls)
    }

    async fn request(&mut self, method: &str, params: &Value) -> Result<Value> {
        self.last_id += 1;
        self.send(json!({"id": self.last_id, "method": method, "params": params}))
            .await?;
        loop {
            let line = self.process.wait_for_line("").await?;
            let mut message: Value = serde_json::from_str(&line)?;
            if message["id"] == self.last_id {
                ensure!(message["result"].is_object(), "{method} failed: {message}");
                return Ok(message["result"].take());
            }
        }
    }

    async fn send(&mut self, mut message: Value) -> Result<()> {
        message["jsonrpc"] = "2.0".into();
        let line = format!("{message}\n");
        Ok(self.input.write_all(line.as_bytes()).await?)
    }
}
