//! A server that berth is compared with.

use std::path::Path;

use anyhow::{Context, Result};
use tokio::process::Command;

use super::Process;
use crate::{
    bench::Bench,
    client::{Call, Endpoint, Expected, Protocol},
};

/// berth joins the head and body of a small answer. For a large one the copy would cost a rival
/// more than it saves.
const JOINED_BYTES: usize = 1024;

pub struct Rival {
    pub process: Process,
    pub endpoint: Endpoint,
}

impl Rival {
    /// Starts any command that listens on loopback and then prints `mcp http://ADDRESS/PATH`.
    pub async fn start(bench: &Bench<'_>, command: &mut Command) -> Result<Self> {
        let mut process = Process::start(bench, command)?;
        let (address, path) = process.wait_for_url("mcp").await?;
        // It checks no key, but gets one so that its requests are like berth's.
        Ok(Self {
            process,
            endpoint: Endpoint {
                address,
                path,
                key: "k".repeat(48),
            },
        })
    }

    /// rmcp, with the tools that `call` needs.
    pub async fn rmcp(bench: &Bench<'_>, call: &Call, protocol: Protocol) -> Result<Self> {
        let mut command = built_in("rmcp", call, protocol)?;
        if let Expected::Tools(tools) = &*call.expected {
            command.arg("--tools").arg(tools.len().to_string());
        }
        Self::start(bench, &mut command).await
    }

    /// rmcp, whose fetch tool trusts a certificate.
    pub async fn rmcp_trusting(bench: &Bench<'_>, call: &Call, ca_file: &Path) -> Result<Self> {
        let mut command = built_in("rmcp", call, Protocol::Http1)?;
        Self::start(bench, command.arg("--ca-file").arg(ca_file)).await
    }

    /// Bare hyper, with the answer to `call` ready.
    pub async fn hyper(bench: &Bench<'_>, call: &Call, protocol: Protocol) -> Result<Self> {
        let result = bench.new_folder()?.join("result.json");
        std::fs::write(
            &result,
            call.expected
                .example()
                .context("the call has no fixed result")?
                .to_string(),
        )?;
        Self::start(bench, built_in("hyper", call, protocol)?.arg(result)).await
    }
}

fn built_in(name: &str, call: &Call, protocol: Protocol) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    let is_small = call
        .expected
        .example()
        .is_some_and(|result| result.to_string().len() <= JOINED_BYTES);
    command
        .arg("reference")
        .args(is_small.then_some("--join-writes"))
        .args(matches!(protocol, Protocol::Http2 { .. }).then_some("--http2"))
        .arg(name);
    Ok(command)
}
