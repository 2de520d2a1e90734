//! A server's process, and what `/proc` says about it.

use std::{fs, net::SocketAddr, process::Stdio, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};
use tokio::{
    io::{AsyncBufReadExt, BufReader, Lines},
    process::{Child, ChildStdin, ChildStdout, Command},
};

use crate::{
    bench::Bench,
    load::{TIMEOUT, within},
};

/// A node may take five minutes to warm up.
const START_TIMEOUT: Duration = Duration::from_secs(360);

/// Killed when dropped.
pub struct Process {
    child: Child,
    pub id: u32,
    stdout: Lines<BufReader<ChildStdout>>,
}

impl Process {
    pub fn start(bench: &Bench, command: &mut Command) -> Result<Self> {
        Self::spawn(bench, command.stdin(Stdio::null()))
    }

    pub fn start_with_input(bench: &Bench, command: &mut Command) -> Result<(Self, ChildStdin)> {
        let mut process = Self::spawn(bench, command.stdin(Stdio::piped()))?;
        let input = process.child.stdin.take().context("no standard input")?;
        Ok((process, input))
    }

    fn spawn(bench: &Bench, command: &mut Command) -> Result<Self> {
        command
            .stdout(Stdio::piped())
            .stderr(bench.new_log()?)
            .kill_on_drop(true);
        let child = bench.on_server_cores(|| command.spawn())?;
        let mut child = child.with_context(|| {
            format!("cannot start {}", command.as_std().get_program().display())
        })?;
        let stdout = BufReader::new(child.stdout.take().context("no standard output")?).lines();
        Ok(Self {
            id: child.id().context("no process id")?,
            child,
            stdout,
        })
    }

    /// Skips output up to the line that starts with `prefix`, and returns the rest of that line.
    pub async fn wait_for_line(&mut self, prefix: &str) -> Result<String> {
        let found = within(START_TIMEOUT, async {
            while let Some(line) = self.stdout.next_line().await? {
                if let Some(rest) = line.strip_prefix(prefix) {
                    return Ok(rest.trim().to_owned());
                }
            }
            bail!("it ended: {}", self.child.wait().await?)
        });
        found
            .await
            .with_context(|| format!("the server did not print {prefix:?}"))
    }

    /// Reads the address and the path from a line like `mcp http://127.0.0.1:7400/path`.
    pub async fn wait_for_url(&mut self, name: &str) -> Result<(SocketAddr, String)> {
        let url = self.wait_for_line(&format!("{name} ")).await?;
        let rest = url
            .strip_prefix("http://")
            .with_context(|| format!("{url} is not an HTTP URL"))?;
        let (address, path) = rest.split_once('/').unwrap_or((rest, ""));
        Ok((address.parse()?, format!("/{path}")))
    }

    pub async fn terminate(&mut self) -> Result<()> {
        kill_process(
            Pid::from_raw(self.id.try_into()?).context("no process id")?,
            Signal::TERM,
        )?;
        let status = within(TIMEOUT, async { Ok(self.child.wait().await?) }).await?;
        ensure!(
            status.success(),
            "after SIGTERM the server ended with {status}"
        );
        Ok(())
    }

    pub async fn kill(&mut self) -> Result<()> {
        Ok(self.child.kill().await?)
    }

    /// User and system time of all its threads, those that have ended too, and of its children that
    /// have ended.
    pub fn cpu_time(&self) -> Result<Duration> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.id))?;
        // The command's name may hold spaces. After it, the four times are the twelfth to the
        // fifteenth fields.
        let (_, fields) = stat
            .rsplit_once(") ")
            .context("cannot read the process's stat")?;
        let ticks: u64 = fields
            .split(' ')
            .skip(11)
            .take(4)
            .map(str::parse::<u64>)
            .sum::<Result<_, _>>()?;
        Ok(Duration::from_secs_f64(
            ticks as f64 / rustix::param::clock_ticks_per_second() as f64,
        ))
    }

    fn size_kib(&self, file: &str, label: &str) -> Result<f64> {
        let text = fs::read_to_string(format!("/proc/{}/{file}", self.id))?;
        let size = text
            .lines()
            .find_map(|line| line.strip_prefix(label))
            .context("the server has ended")?;
        Ok(size.trim_end_matches("kB").trim().parse()?)
    }

    pub fn resident_kib(&self) -> Result<f64> {
        self.size_kib("status", "VmRSS:")
    }

    pub fn peak_resident_mib(&self) -> Result<f64> {
        Ok(self.size_kib("status", "VmHWM:")? / 1024.0)
    }

    /// Resident memory, where a page that is mapped several times is counted once.
    pub fn proportional_mib(&self) -> Result<f64> {
        Ok(self.size_kib("smaps_rollup", "Pss:")? / 1024.0)
    }

    /// Resident memory that it has written, and that the kernel therefore cannot drop.
    pub fn private_mib(&self) -> Result<f64> {
        Ok(self.size_kib("smaps_rollup", "Anonymous:")? / 1024.0)
    }

    pub fn resident_mib(&self) -> Result<f64> {
        Ok(self.resident_kib()? / 1024.0)
    }

    pub fn descriptors(&self) -> Result<usize> {
        Ok(fs::read_dir(format!("/proc/{}/fd", self.id))?.count())
    }
}
