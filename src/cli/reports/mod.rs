//! The commands that say why a call failed, who used what, and who changed it.

mod audit;
mod calls;
mod period;
mod scope;
mod usage;

use anyhow::Result;
use clap::Subcommand;

use super::Remote;
use audit::Audit;
use calls::Calls;
use usage::Usage;

#[derive(Subcommand)]
pub enum Command {
    /// Find failed and refused calls, and show why they failed.
    Calls(Remote<Calls>),
    /// Show a tenant's totals and quotas, or report usage over a period.
    Usage(Remote<Usage>),
    /// Show who changed what, with the old and new values.
    Audit(Remote<Audit>),
}

impl Command {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::Calls(remote) => remote.run(Calls::run).await,
            Self::Usage(remote) => remote.run(Usage::run).await,
            Self::Audit(remote) => remote.run(Audit::run).await,
        }
    }
}
