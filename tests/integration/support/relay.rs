//! Starts and signals `berth relay`.

use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;
use tokio::process::Child;

use super::{command::start_printing, *};

pub struct Relay {
    pub mcp_url: String,
    metrics_url: String,
    child: Child,
    /// The serving process, which a hot restart changes.
    pid: Pid,
    pid_file: NamedTempFile,
    log: NamedTempFile,
}

impl Relay {
    /// Resolves once it has a node that is ready.
    pub async fn before(upstreams: &[&str], flags: &[&str]) -> Self {
        let list = upstreams.join(",");
        let flags = [&["--upstream", &list], flags].concat();
        let relay = Self::start(Setup::with_empty_cache(), &flags).await;
        relay.until_nodes("ready", upstreams.len()).await;
        relay
    }

    /// `setup` gives the program and its variables.
    pub async fn start(setup: Setup, flags: &[&str]) -> Self {
        let log = NamedTempFile::new().unwrap();
        let pid_file = NamedTempFile::new().unwrap();
        let mut command = setup.command(&["relay", "--pid-file"]);
        command.arg(pid_file.path()).args(flags);
        let (child, urls) = start_printing(&mut command, &log, "berth relay is ready").await;
        let [mcp_url, metrics_url] = urls.try_into().unwrap();
        Self {
            mcp_url,
            metrics_url,
            child,
            pid: pid_in(pid_file.path()),
            pid_file,
            log,
        }
    }

    pub async fn probe(&self, path: &str) -> Answer {
        let http = http_client().build().unwrap();
        Answer::of(http.get(format!("{}{path}", self.metrics_url))).await
    }

    pub async fn metric(&self, name: &str, labels: &[&str]) -> f64 {
        sum_of_series(&self.probe("/metrics").await.raw, name, labels)
    }

    pub async fn until_metric(&self, name: &str, labels: &[&str], value: f64) {
        let what = format!("{name} {labels:?} to be {value}");
        until(&what, async || self.metric(name, labels).await == value).await;
    }

    pub async fn until_nodes(&self, state: &str, count: usize) {
        self.until_metric("berth_relay_nodes", &[state], count as f64)
            .await;
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.log.path()).unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid, signal).unwrap();
    }

    pub async fn hot_restart(&mut self) {
        self.signal(Signal::USR2);
        until("the hand-over", async || self.log().contains("handed over")).await;
        self.pid = pid_in(self.pid_file.path());
    }

    /// Whether the first process ended well.
    pub async fn exited(&mut self) -> bool {
        let status = tokio::time::timeout(TIMEOUT, self.child.wait()).await;
        status.expect("it exits").unwrap().success()
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        let log = self.log();
        if log.contains("handed over") {
            let _ = kill_process(self.pid, Signal::KILL);
        }
        if std::thread::panicking() {
            eprintln!("--- the relay's log\n{log}");
        } else {
            assert!(!log.contains("panicked"), "{log}");
        }
    }
}
