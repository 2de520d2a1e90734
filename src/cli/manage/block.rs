//! `berth block`.

use anyhow::Result;
use clap::Args;
use http::Method;
use serde_json::json;

use super::remove;
use crate::cli::{client::Client, paths::segment};

#[derive(Args)]
pub struct Block {
    /// sha256:...
    digest: String,
    #[arg(long, default_value = "no reason given")]
    reason: String,
    /// Lift the block.
    #[arg(long, conflicts_with = "reason")]
    undo: bool,
}

impl Block {
    pub(super) async fn run(self, client: &Client) -> Result<()> {
        let route = format!("/v1/blocked-digests/{}", segment(&self.digest));
        if self.undo {
            return remove(client, &route, &format!("unblocked {}", self.digest)).await;
        }
        client.print(
            &client
                .send(Method::PUT, &route, &json!({"reason": self.reason}))
                .await?,
            format!("blocked {}", self.digest),
        );
        Ok(())
    }
}
