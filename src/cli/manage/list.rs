//! `berth list` and `berth subscriptions`.

use anyhow::Result;
use clap::Args;

use super::show;
use crate::cli::{
    client::Client,
    paths::{Names, ServerName, route},
};

#[derive(Args)]
pub struct List {
    /// TENANT, TENANT/SERVER or TENANT/SERVER/PLUGIN.
    path: Option<Names<1, 3>>,
}

impl List {
    pub(super) async fn run(self, client: &Client) -> Result<()> {
        let names = self.path.map(|path| path.0).unwrap_or_default();
        let (collection, columns): (_, &[_]) = match names.len() {
            0 => ("tenants", &["name", "created_at"]),
            1 => ("servers", &["name", "auth", "url", "plugins"]),
            2 => (
                "plugins",
                &[
                    "name",
                    "version",
                    "staged/version",
                    "staged/percent",
                    "offers/tools",
                ],
            ),
            _ => (
                "versions",
                &[
                    "version",
                    "active",
                    "staged",
                    "size",
                    "created_at",
                    "digest",
                ],
            ),
        };
        show(client, &format!("{}/{collection}", route(&names)), columns).await
    }
}

#[derive(Args)]
pub struct Subscriptions {
    /// TENANT/SERVER.
    server: ServerName,
}

impl Subscriptions {
    pub(super) async fn run(self, client: &Client) -> Result<()> {
        let route = format!("{}/subscriptions", self.server.route());
        let columns = ["principal", "caught_up_to", "expires_at", "interests"];
        show(client, &route, &columns).await
    }
}
