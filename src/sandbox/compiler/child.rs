//! The compiler process's side: one job, and then it exits.

use std::{
    fs,
    io::{self, Write},
    thread,
};

use anyhow::anyhow;
use rustix::process::{Resource, Rlimit, setrlimit};
use wasmtime::{Engine, Module, component::Component};

use super::{
    job::{Format, Job, Report, Task},
    mounts::add_mounts,
    split::{Thresholds, split},
    validation::validate,
};
use crate::{
    sandbox::{
        engine::compiler_engine,
        load_error::{BadComponent, describe},
        sources::component_for,
    },
    scheduler::STACK_BYTES,
};

/// The daemon enforces the limit on CPU time. The kernel does so this many seconds later, in case
/// the daemon is frozen.
const CPU_GRACE_SECONDS: u64 = 5;

/// Linux caches a file in pieces as large as the writes that made it, and maps a whole piece when
/// one page of it is touched. So code is written in small pieces, and only what runs is resident.
pub const CODE_WRITE_BYTES: usize = 16 << 10;

/// An error is the node's fault, such as a full disk. What is wrong with the component is printed.
pub fn run_compiler(job: &str) -> anyhow::Result<()> {
    let job: Job = serde_json::from_str(job)?;
    exit_with_the_daemon()?;
    restrict_this_process(&job)?;
    let threads = rayon::ThreadPoolBuilder::new()
        .num_threads(job.threads)
        .stack_size(STACK_BYTES)
        .build()?;
    let report = threads.install(|| run(&job))?;
    Ok(serde_json::to_writer(io::stdout(), &report)?)
}

/// The daemon holds the other end of the standard input, which so ends however the daemon does.
fn exit_with_the_daemon() -> io::Result<()> {
    thread::Builder::new().spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        std::process::exit(1)
    })?;
    Ok(())
}

fn restrict_this_process(job: &Job) -> io::Result<()> {
    rustix::thread::set_name(c"berth-compile")?;
    // If the machine runs out of memory, the kernel kills this and not the daemon. Some containers
    // forbid the write.
    let _ = fs::write("/proc/self/oom_score_adj", "1000");
    let limit = |amount| Rlimit {
        current: Some(amount),
        maximum: Some(amount),
    };
    // It fails only where a stricter limit holds already.
    let _ = setrlimit(
        Resource::Cpu,
        limit(job.cpu_time.as_secs() + CPU_GRACE_SECONDS),
    );
    Ok(setrlimit(Resource::Core, limit(0))?)
}

fn run(job: &Job) -> anyhow::Result<Report> {
    match &job.task {
        Task::Split { input, shell } => {
            let component = component_for(fs::read(input)?)?;
            if let Err(fault) = validate(&component) {
                return Ok(Err(fault));
            }
            let mut split = split(&component, Thresholds::DEFAULT);
            if let Err(fault) = add_mounts(&component, &mut split) {
                return Ok(Err(fault));
            }
            fs::write(shell, split.shell)?;
            for module in &split.modules {
                fs::write(&module.digest, &module.bytes)?;
            }
        }
        Task::Compile {
            format,
            input,
            output,
        } => {
            let bytes = fs::read(input)?;
            let engine = compiler_engine(job.allocation, bytes.len())
                .map_err(|error| anyhow!("{error:#}"))?;
            match compile(&engine, *format, &bytes) {
                Ok(code) => write_code(output, &code)?,
                Err(error) => return Ok(Err(BadComponent::Invalid(describe(&error)))),
            }
        }
    }
    Ok(Ok(()))
}

fn write_code(path: &str, code: &[u8]) -> io::Result<()> {
    let mut file = fs::File::create(path)?;
    code.chunks(CODE_WRITE_BYTES)
        .try_for_each(|chunk| file.write_all(chunk))
}

/// Loading the code, unlike only precompiling it, also holds it to the limits of the instance pool.
/// So the daemon never reads the description of a million instances.
fn compile(engine: &Engine, format: Format, bytes: &[u8]) -> wasmtime::Result<Vec<u8>> {
    match format {
        Format::Component => Component::from_binary(engine, bytes)?.serialize(),
        Format::Module => Module::from_binary(engine, bytes)?.serialize(),
    }
}
