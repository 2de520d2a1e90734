//! The daemon's side of a compiler process: it starts it, measures it, and kills it at a limit.

use std::{
    io,
    os::unix::process::ExitStatusExt,
    path::{Path, PathBuf},
    process::{ExitStatus, Stdio},
    sync::Arc,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal};
use tokio::{
    io::{AsyncRead, AsyncReadExt},
    process::{Child, Command},
};

use super::job::{Job, Report, Task};
use crate::{
    budget::{Holding, Revocation},
    sandbox::{
        engine::Allocation,
        load_error::{BadComponent, LoadError},
    },
    scheduler::{
        BACKGROUND_NICENESS, Reservation, SHORT_COMPILATION, SHORT_WORK, SHORT_WORK_NICENESS,
        TenantCompilers, set_group_niceness,
    },
    tenancy::TenantHandle,
};

/// A compiler can pass its memory limit by what it allocates in this time.
const SAMPLE_INTERVAL: Duration = Duration::from_millis(10);
const MAX_OUTPUT_BYTES: u64 = 64 << 10;
/// A compiler soon has the lowest priority, so on a busy node it may get little CPU time. It is given up
/// after this many times its limit on that, but no sooner than `MIN_DEADLINE`.
const DEADLINE_FACTOR: u32 = 4;
const MIN_DEADLINE: Duration = Duration::from_secs(120);

pub struct CompilerConfig {
    /// The berth program.
    pub program: PathBuf,
    /// The most resident memory of one process.
    pub memory_bytes: u64,
    /// The most CPU time of all the processes for one component.
    pub cpu_time: Duration,
    pub threads: usize,
}

pub struct Compiler {
    pub config: CompilerConfig,
    pub allocation: Allocation,
    pub cpu_seconds: prometheus::Counter,
    /// Processes are started here, since they inherit the priority of the thread that starts them.
    pub starter: tokio::runtime::Handle,
}

/// The compiling of one component, which takes several processes, one after the other.
pub struct Compilation<'a> {
    compiler: &'a Compiler,
    tenant: &'a TenantHandle,
    folder: &'a Path,
    /// The CPU time of the tasks that have finished.
    spent: Duration,
    long_permit: Option<Holding>,
}

/// A running compiler. Dropping it kills the process.
struct Process {
    child: Child,
    group: Pid,
    stats: procfs::process::Process,
    started: Instant,
    cpu_time: Duration,
    /// It shares the node's memory, so its peak counts as its tenant's.
    memory: Holding,
    apart: Reservation,
    revocation: Arc<Revocation>,
}

impl<'a> Compilation<'a> {
    /// The tasks' files are in `folder`.
    pub fn new(compiler: &'a Compiler, tenant: &'a TenantHandle, folder: &'a Path) -> Self {
        Self {
            compiler,
            tenant,
            folder,
            spent: Duration::ZERO,
            long_permit: None,
        }
    }

    fn permits(&self) -> &'a TenantCompilers {
        self.tenant.compilers()
    }

    pub async fn run(&mut self, task: &Task) -> Result<(), LoadError> {
        while !self.try_run(task).await? {
            self.wait_to_run_long().await?;
        }
        Ok(())
    }

    /// Lets the next task be a long one.
    pub async fn wait_to_run_long(&mut self) -> Result<(), LoadError> {
        let permit = self.permits().long_permit().await;
        self.long_permit = Some(permit.ok_or(LoadError::Busy)?);
        Ok(())
    }

    /// Returns whether the task finished. If not, it turned out to be long and had to give way.
    pub async fn try_run(&mut self, task: &Task) -> Result<bool, LoadError> {
        let mut refusals = 0;
        loop {
            match self.run_process(task).await {
                Err(LoadError::NoMemory) => refusals += 1,
                ended => return ended,
            }
            if !self.tenant.wait_to_retry(refusals).await {
                return Err(LoadError::NoMemory);
            }
        }
    }

    async fn run_process(&mut self, task: &Task) -> Result<bool, LoadError> {
        let _permit = self.permits().permit().await.ok_or(LoadError::Busy)?;
        let mut long_permit = self.long_permit.take();
        let mut process = self.start(task).await?;
        // Waiting for a child closes its standard input, unless that was taken. It would then exit.
        let _stdin = process.child.stdin.take();
        let stdout = read_some(process.child.stdout.take().expect("it is piped"));
        let stderr = read_some(process.child.stderr.take().expect("it is piped"));
        let mut output = std::pin::pin!(async { tokio::try_join!(stdout, stderr) });
        let (stdout, stderr) = loop {
            let ended = tokio::time::timeout(SAMPLE_INTERVAL, &mut output).await;
            // A process that has exited can still be measured, until it is waited for.
            self.measure(&mut process)?;
            if let Ok(output) = ended {
                break output?;
            }
            if process.cpu_time > SHORT_COMPILATION && long_permit.is_none() {
                long_permit = self.permits().try_long_permit();
                if long_permit.is_none() {
                    return Ok(false);
                }
            }
        };
        self.spent += process.cpu_time;
        let status = process.child.wait().await?;
        read_report(status, &stdout, &stderr)?;
        Ok(true)
    }

    async fn start(&self, task: &Task) -> io::Result<Process> {
        let config = &self.compiler.config;
        let job = Job {
            task: task.clone(),
            allocation: self.compiler.allocation,
            threads: config.threads,
            cpu_time: config.cpu_time,
        };
        let mut command = Command::new(&config.program);
        command
            .arg0("berth")
            .args(["compile", &serde_json::to_string(&job)?])
            // The environment may hold the master key.
            .env_clear()
            .current_dir(self.folder)
            // So that a terminal's Ctrl-C, which lets the daemon finish its work, spares it too.
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        let child = self
            .compiler
            .starter
            .spawn(async move { command.spawn() })
            .await??;
        let id = child.id().expect("it has not been waited for");
        let group = Pid::from_raw(id as i32).expect("a child's id is positive");
        set_group_niceness(group, SHORT_WORK_NICENESS);
        let revocation = Arc::<Revocation>::default();
        Ok(Process {
            memory: self.tenant.memory().empty().revocable(&revocation),
            apart: self.tenant.compiler_memory(),
            revocation,
            stats: procfs::process::Process::new(id as i32).map_err(io::Error::other)?,
            child,
            group,
            started: Instant::now(),
            cpu_time: Duration::ZERO,
        })
    }

    /// Charges the tenant for the process's time so far, and fails if it has passed a limit.
    fn measure(&self, process: &mut Process) -> Result<(), LoadError> {
        let config = &self.compiler.config;
        let stat = process.stats.stat().map_err(io::Error::other)?;
        let ticks = stat.utime + stat.stime;
        let cpu_time = Duration::from_secs(ticks) / procfs::ticks_per_second() as u32;
        let more = cpu_time.saturating_sub(process.cpu_time);
        process.cpu_time += more;
        if self.spent + process.cpu_time > SHORT_WORK {
            set_group_niceness(process.group, BACKGROUND_NICENESS);
        }
        self.permits().charge(more);
        self.compiler.cpu_seconds.inc_by(more.as_secs_f64());

        let resident = stat.rss * procfs::page_size();
        if resident > config.memory_bytes {
            return Err(BadComponent::CompileMemory(config.memory_bytes).into());
        }
        // The pages of berth's own program are shared with the daemon.
        let pages = process.stats.statm().map_err(io::Error::other)?;
        let own = pages.resident.saturating_sub(pages.shared) * procfs::page_size();
        let growth = (own as usize).saturating_sub(process.memory.amount());
        if process.revocation.is_revoked()
            || (growth > 0 && process.memory.try_grow(growth).is_err())
        {
            return Err(LoadError::NoMemory);
        }
        process.apart.try_grow(growth);
        if self.spent + process.cpu_time > config.cpu_time {
            return Err(BadComponent::CompileTime(config.cpu_time).into());
        }
        if process.started.elapsed() > MIN_DEADLINE.max(config.cpu_time * DEADLINE_FACTOR) {
            return Err(LoadError::Busy);
        }
        Ok(())
    }
}

async fn read_some(pipe: impl AsyncRead + Unpin) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    pipe.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes).await?;
    Ok(bytes)
}

fn read_report(status: ExitStatus, stdout: &[u8], stderr: &[u8]) -> Result<(), LoadError> {
    if status.success() {
        let report: Report = serde_json::from_slice(stdout).map_err(io::Error::from)?;
        return Ok(report?);
    }
    const PANICKED: i32 = 101;
    let crashes = [Signal::ABORT, Signal::SEGV, Signal::ILL, Signal::BUS];
    let has_crashed = status.code() == Some(PANICKED)
        || crashes
            .iter()
            .any(|crash| status.signal() == Some(crash.as_raw()));
    let said = String::from_utf8_lossy(stderr);
    if has_crashed {
        tracing::warn!(%status, ?said, "a component made the compiler fail");
        return Err(BadComponent::Invalid("it made the compiler fail".into()).into());
    }
    Err(io::Error::other(format!("the compiler ended with {status}: {said:?}")).into())
}
