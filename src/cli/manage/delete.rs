//! `berth delete`.

use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::cli::{client::Client, confirm::Confirmation, paths::Names, precondition::Precondition};

#[derive(Args)]
pub struct Delete {
    /// TENANT, TENANT/SERVER or TENANT/SERVER/PLUGIN.
    path: Names<1, 3>,
    #[command(flatten)]
    confirmation: Confirmation,
}

impl Delete {
    pub(super) async fn run(self, client: &Client) -> Result<()> {
        let route = self.path.route();
        let path = self.path.0.join("/");
        let mut precondition = Precondition::None;
        if self.confirmation.is_needed() {
            // The answer may take long, and is about the thing as it is now.
            precondition = client.get_tagged(&route).await?.unchanged;
            let (kind, contents) = match self.path.0.len() {
                1 => ("tenant", "servers, keys and secrets"),
                2 => ("server", "plugins, their state and its tasks"),
                _ => ("plugin", "versions and its state"),
            };
            let question = format!("Delete the {kind} {path}, with its {contents}?");
            self.confirmation.ask(&question)?;
        }
        client.delete_if(&precondition, &route).await?;
        client.print(&json!({}), format!("deleted {path}"));
        Ok(())
    }
}
