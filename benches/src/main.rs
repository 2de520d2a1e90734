//! Measures berth against rmcp and bare hyper. `README.md` gives the method.

mod bench;
mod client;
mod components;
mod interpreted;
mod load;
mod options;
mod reference;
mod report;
mod scenarios;
mod servers;

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};
use tokio_rustls::rustls::crypto::{CryptoProvider, ring};

use crate::{bench::Bench, options::Options, reference::Reference, report::Report};

// berth's allocator, so that the reference servers are not at a disadvantage.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
enum Command {
    /// Measures berth against rmcp and bare hyper
    Run(Box<Options>),
    /// Serves as one of the servers that berth is compared with
    Reference(Reference),
    /// Acts as the quiet tenant of the hostile scenario
    #[command(hide = true)]
    Quiet,
}

fn main() -> Result<()> {
    match Command::parse() {
        Command::Run(options) => run_until_signalled(&options),
        Command::Reference(reference) => reference.serve(),
        Command::Quiet => scenarios::hostile::make_visit(),
    }
}

/// The first call also makes it reqwest's.
fn tls_provider() -> Arc<CryptoProvider> {
    #[allow(deprecated, reason = "it is the one that berth uses")]
    let provider = ring::default_provider();
    let _ = provider.clone().install_default();
    Arc::new(provider)
}

#[tokio::main(flavor = "current_thread")]
async fn run_until_signalled(options: &Options) -> Result<()> {
    // Ten thousand streams need more descriptors than the usual soft limit. The servers inherit
    // this.
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(
        Resource::Nofile,
        Rlimit {
            current: maximum,
            maximum,
        },
    )?;
    // Dropping the run stops its servers and removes their files.
    let mut terminated = signal(SignalKind::terminate())?;
    tokio::select! {
        outcome = run(options) => outcome,
        _ = tokio::signal::ctrl_c() => bail!("interrupted"),
        _ = terminated.recv() => bail!("terminated"),
    }
}

async fn run(options: &Options) -> Result<()> {
    let mut report = Report::new(options)?;
    println!("{}", report.conditions());
    for scenario in options.scenarios() {
        let bench = Bench::new(options, scenario.placement())?;
        match scenario.run(&bench).await {
            Ok(sections) => {
                sections.iter().for_each(|section| println!("\n{section}"));
                report.sections.extend(sections);
            }
            Err(error) => {
                eprintln!("\n{scenario} failed: {error:#}\n{}", bench.log_tails());
                report.failed.push(scenario.to_string());
            }
        }
    }
    println!("\n{}", report.verdicts());
    if let Some(path) = &options.json {
        std::fs::write(path, serde_json::to_vec_pretty(&report)?)
            .with_context(|| path.display().to_string())?;
    }
    if let Some(path) = &options.chart {
        std::fs::write(path, report::chart(&report.sections)?)
            .with_context(|| path.display().to_string())?;
    }
    ensure!(
        report.failed.is_empty(),
        "these scenarios failed: {}",
        report.failed.join(", ")
    );
    Ok(())
}
