//! `berth apply`: checks all that it can, and only then changes anything.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::{
    components::ComponentCheck,
    files::{self, Wanted},
    part::Part,
    plan::{Step, plan},
    policy::{Policies, fetch_default},
    secrets,
    selection::Selection,
    state::{self, has_selection},
    steps::Executor,
};
use crate::cli::{
    client::Client,
    output::{say, warn},
    paths::Names,
    precondition::Precondition,
};

#[derive(clap::Args)]
pub struct Apply {
    /// TENANT or TENANT/SERVER: apply, and prune, only this part of the files.
    part: Option<Names<1, 2>>,
    /// A TOML file of tenants, servers and plugins, or a folder of them. It may be repeated.
    #[arg(long, short, value_name = "PATH", required = true)]
    file: Vec<PathBuf>,
    /// Show the difference, and change nothing.
    #[arg(long)]
    dry_run: bool,
    /// The same, and exit with status 2 if there is a difference.
    #[arg(long)]
    check: bool,
    /// Also delete the tenants, servers and plugins that the files do not have.
    #[arg(long)]
    prune: bool,
}

/// What `--check` ends with if there are changes to make.
#[derive(Debug, thiserror::Error)]
#[error("the daemon differs from the files")]
pub struct Drift;

impl Drift {
    pub const EXIT_STATUS: u8 = 2;
}

impl Apply {
    pub async fn run(self, client: &Client) -> Result<()> {
        let selection = Selection::new(self.part.clone());
        let Wanted {
            default_policy,
            tenants: mut wanted,
        } = self.read(&selection).await?;
        let part = Part::of(client, selection).await?;
        let is_wanted = |name: &str| wanted.contains_key(name);
        let mut current = state::fetch(client, &part.selection, is_wanted).await?;
        if !part.is_whole() {
            current.retain(|name, _| is_wanted(name));
        }
        part.keep_tenant_settings(&current, &mut wanted)?;
        let (current_default, default_unchanged) = match fetch_default(client).await? {
            Some(default) => (Some(default.policy), default.unchanged),
            None => (None, Precondition::None),
        };
        let policies = Policies {
            current: &current,
            wanted: &wanted,
            current_default,
            wanted_default: default_policy,
        };

        let mut steps = plan(&current, &wanted, self.prune);
        policies.arrange(&mut steps);
        part.check(&steps, &wanted)?;
        policies.check(&steps)?;
        let components = ComponentCheck::new(client, self.prune, !part.is_read_only);
        components.run(&current, &wanted, &steps).await?;
        let warnings = secrets::unset(client, &current, &wanted).await?;
        warnings.iter().for_each(warn);

        let executor = Executor::new(client, &current, default_unchanged);
        self.carry_out(client, executor, &steps).await?;
        self.report(client, &steps, &warnings)
    }

    fn is_dry_run(&self) -> bool {
        self.dry_run || self.check
    }

    async fn read(&self, selection: &Selection) -> Result<Wanted> {
        let wanted = files::read(&self.file, selection).await?;
        ensure!(
            has_selection(&wanted.tenants, selection),
            "the files do not have {selection}; to delete it, use `berth delete`"
        );
        ensure!(
            !(self.prune && wanted.tenants.is_empty()),
            "the files have no tenants, so --prune would delete them all; use `berth delete` for that"
        );
        Ok(wanted)
    }

    async fn carry_out(
        &self,
        client: &Client,
        mut executor: Executor<'_>,
        steps: &[Step<'_>],
    ) -> Result<()> {
        for (done, step) in steps.iter().enumerate() {
            let subject = step.subject();
            if !client.prints_json {
                say(format!("{} {subject}", step.verb));
                for detail in &step.details {
                    say(format!("    {detail}"));
                }
            }
            if !self.is_dry_run() {
                let all = steps.len();
                let stopped = || format!("stopped after {done} of {all} changes, at {subject}");
                executor.take(step).await.with_context(stopped)?;
            }
        }
        Ok(())
    }

    fn report(&self, client: &Client, steps: &[Step], warnings: &[String]) -> Result<()> {
        let summary = match steps.len() {
            0 => "no changes".to_owned(),
            count if self.is_dry_run() => format!("changes to make: {count}"),
            count => format!("changes made: {count}"),
        };
        let answer = json!({"dry_run": self.is_dry_run(), "changes": steps, "warnings": warnings});
        client.print(&answer, summary);
        ensure!(!self.check || steps.is_empty(), Drift);
        Ok(())
    }
}
