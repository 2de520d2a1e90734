//! Runs one measurement of the quiet tenant in a process of its own.
//!
//! The loads' threads have the lowest priority, and wait for seconds for a core. In one process with
//! them, the quiet tenant would wait as long for the allocator's locks that they hold meanwhile.

use std::{process::Stdio, time::Duration};

use anyhow::{Context, Result};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{Child, ChildStdout, Command},
    task::LocalSet,
};

use super::{QuietTenant, Timings, measure::Measurement};

/// The process is killed when this is dropped.
pub struct Visit {
    _child: Child,
    output: Lines<BufReader<ChildStdout>>,
}

impl Visit {
    /// Resolves when the measurement begins.
    pub async fn start(tenant: &QuietTenant, length: Duration) -> Result<Self> {
        let mut child = Command::new(std::env::current_exe()?)
            .arg("quiet")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()?;
        let mut input = child.stdin.take().context("no standard input")?;
        input
            .write_all(&serde_json::to_vec(&(tenant, length))?)
            .await?;
        drop(input);
        let output = child.stdout.take().context("no standard output")?;
        let mut visit = Self {
            _child: child,
            output: BufReader::new(output).lines(),
        };
        visit.next_line().await?;
        Ok(visit)
    }

    pub async fn timings(mut self) -> Result<Timings> {
        Ok(serde_json::from_str(&self.next_line().await?)?)
    }

    async fn next_line(&mut self) -> Result<String> {
        let line = self.output.next_line().await?;
        line.context("the quiet tenant stopped")
    }
}

/// The other process's side. It prints a line when it is warm, and then the timings.
#[tokio::main(flavor = "current_thread")]
pub async fn make_visit() -> Result<()> {
    let (tenant, length) = serde_json::from_reader(std::io::stdin().lock())?;
    let measurement = Measurement::warm_up(tenant).await;
    println!("warm");
    let timings = LocalSet::new().run_until(measurement.run(length)).await?;
    println!("{}", serde_json::to_string(&timings)?);
    Ok(())
}
