//! `berth suspend`.

use anyhow::Result;
use clap::Args;

use crate::{
    catalog::TenantSettings,
    cli::{
        client::Client, gitops::settings_in, paths::TenantName, precondition::retry_on_conflict,
    },
};

#[derive(Args)]
pub struct Suspend {
    tenant: TenantName,
    /// Lift the suspension.
    #[arg(long)]
    undo: bool,
}

impl Suspend {
    pub(super) async fn run(self, client: &Client) -> Result<()> {
        let route = self.tenant.route();
        let tenant = retry_on_conflict(async || {
            let tenant = client.get_tagged(&route).await?;
            let mut settings: TenantSettings = settings_in(&tenant.view)?;
            settings.policy.suspended = !self.undo;
            client.put_if(&tenant.unchanged, &route, &settings).await
        })
        .await?;
        let done = if self.undo { "resumed" } else { "suspended" };
        client.print(&tenant.view, format!("{done} {}", self.tenant.0[0]));
        Ok(())
    }
}
