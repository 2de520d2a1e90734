//! A berth daemon with a data folder of its own.

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::Result;
use rustix::process::{Resource, Rlimit, setrlimit};
use serde_json::json;
use tokio::process::Command;

use super::{Admin, Database, Process};
use crate::{bench::Bench, client::Endpoint};

pub const ADMIN_TOKEN: &str = "berth-bench-admin-token";

fn command_of(binary: &Path) -> Command {
    let mut command = Command::new(binary);
    // The caller's own berth settings must not change the figures, or point the benchmark at
    // real data.
    for (name, _) in std::env::vars_os() {
        if ["BERTH_", "OTEL_"]
            .iter()
            .any(|prefix| name.to_string_lossy().starts_with(prefix))
        {
            command.env_remove(name);
        }
    }
    command
}

/// How to start berth. Whatever is not set here keeps berth's default.
pub struct Launch {
    command: Command,
    data: PathBuf,
}

impl Launch {
    pub fn new(bench: &Bench, workers: usize) -> Result<Self> {
        Self::of_binary(bench, &bench.options.berth, workers)
    }

    pub fn of_binary(bench: &Bench, binary: &Path, workers: usize) -> Result<Self> {
        let mut command = command_of(binary);
        command.arg("serve").env("BERTH_ADMIN_TOKEN", ADMIN_TOKEN);
        for listener in ["BERTH_LISTEN", "BERTH_ADMIN_LISTEN", "BERTH_METRICS_LISTEN"] {
            command.env(listener, "127.0.0.1:0");
        }
        let data = bench.new_folder()?;
        command.env("BERTH_DATA_DIR", &data);
        Ok(Self { command, data }.flag("--workers", &workers.to_string()))
    }

    pub fn flag(mut self, name: &str, value: &str) -> Self {
        self.command.args([name, value]);
        self
    }

    pub fn reaching_loopback(self) -> Self {
        self.flag("--egress-allow-network", "127.0.0.0/8")
    }

    /// Without Postgres a further node opens the other's SQLite file, as after a hot restart.
    pub fn on_store_of(self, bench: &Bench, other: Option<&Berth>) -> Self {
        match (&bench.options.database_url, other) {
            (Some(url), _) => self.on_postgres(url),
            (None, Some(other)) => self.flag("--data-dir", &other.data().to_string_lossy()),
            (None, None) => self,
        }
    }

    pub fn on_postgres(self, url: &str) -> Self {
        // The same key in every run, so that the database can be used again.
        let key = std::env::var("BERTH_MASTER_KEY").unwrap_or_else(|_| "be".repeat(32));
        self.flag("--database-url", url)
            .variable("BERTH_MASTER_KEY", &key)
    }

    pub fn variable(mut self, name: &str, value: &str) -> Self {
        self.command.env(name, value);
        self
    }

    /// Sets the hard limit too, since berth raises its soft limit to that.
    pub fn descriptor_limit(mut self, descriptors: u64) -> Self {
        let limit = Rlimit {
            current: Some(descriptors),
            maximum: Some(descriptors),
        };
        let lower = move || Ok(setrlimit(Resource::Nofile, limit)?);
        // SAFETY: `lower` makes one system call. It takes no lock and allocates nothing.
        unsafe { self.command.pre_exec(lower) };
        self
    }

    pub async fn start(mut self, bench: &Bench<'_>) -> Result<Berth> {
        let start = Instant::now();
        let mut process = Process::start(bench, &mut self.command)?;
        let (mcp_address, _) = process.wait_for_url("mcp").await?;
        let (admin_address, _) = process.wait_for_url("admin").await?;
        let (metrics_address, _) = process.wait_for_url("metrics").await?;
        process.wait_for_line("berth is ready").await?;
        Ok(Berth {
            process,
            time_to_ready: start.elapsed(),
            mcp_address,
            admin_address,
            metrics_address,
            launch: self,
        })
    }
}

pub struct Berth {
    pub process: Process,
    pub time_to_ready: Duration,
    pub mcp_address: SocketAddr,
    pub admin_address: SocketAddr,
    pub metrics_address: SocketAddr,
    launch: Launch,
}

impl Berth {
    pub async fn start(bench: &Bench<'_>, workers: usize) -> Result<Self> {
        Launch::new(bench, workers)?.start(bench).await
    }

    /// The new process has the same data and other ports.
    pub async fn restart(self, bench: &Bench<'_>) -> Result<Self> {
        self.restart_after(bench, |_| Ok(())).await
    }

    /// Restarts it, with `change` made to its SQLite store meanwhile.
    pub async fn restart_after(
        mut self,
        bench: &Bench<'_>,
        change: impl FnOnce(&Database) -> Result<()>,
    ) -> Result<Self> {
        self.process.terminate().await?;
        change(&Database::Sqlite(self.data().join("berth.db")))?;
        self.launch.start(bench).await
    }

    pub fn data(&self) -> &Path {
        &self.launch.data
    }

    pub async fn admin(&self) -> Result<Admin> {
        Admin::connect(self.admin_address, self.mcp_address).await
    }

    /// Makes a tenant with the default limits that serves `component`.
    pub async fn host(&self, tenant: &str, component: &[u8]) -> Result<Endpoint> {
        self.admin().await?.host(tenant, json!({}), component).await
    }
}

/// Starts `berth relay` before these nodes, and returns its address too.
pub async fn start_relay(bench: &Bench<'_>, nodes: &[SocketAddr]) -> Result<(Process, SocketAddr)> {
    let mut command = command_of(&bench.options.berth);
    command.args([
        "relay",
        "--listen=127.0.0.1:0",
        "--metrics-listen=127.0.0.1:0",
        "--workers=2",
    ]);
    command.args(nodes.iter().map(|node| format!("--upstream=http://{node}")));
    let mut process = Process::start(bench, &mut command)?;
    let (address, _) = process.wait_for_url("mcp").await?;
    process.wait_for_line("berth relay is ready").await?;
    Ok((process, address))
}
