//! `berth audit`.

use std::num::NonZeroUsize;

use anyhow::Result;
use serde_json::{Value, json};

use super::{period::Period, scope::Scope};
use crate::cli::{
    client::Client,
    output::{items, plain},
    paths::TenantName,
};

#[derive(clap::Args)]
pub struct Audit {
    /// [default: all tenants, for the operator]
    tenant: Option<TenantName>,
    /// Who made the change: an id, a key's name or a person's e-mail address.
    #[arg(long)]
    actor: Option<String>,
    /// Like plugin.upload, or plugin for all of that kind.
    #[arg(long)]
    action: Option<String>,
    /// The start of what was changed, like tools/issues.
    #[arg(long)]
    subject: Option<String>,
    /// Text in the subject, the actor or the changes.
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
    #[command(flatten)]
    period: Period,
    /// The most records to show.
    #[arg(long, value_name = "N", default_value = "50")]
    limit: NonZeroUsize,
}

impl Audit {
    pub(super) async fn run(self, client: &Client) -> Result<()> {
        let filters = self.period.query()?;
        let filters = filters
            .with("actor", self.actor)
            .with("action", self.action)
            .with("subject", self.subject)
            .with("search", self.search);
        let tenant = self.tenant.as_ref().map(|tenant| &tenant.0[0]);
        let scope = Scope::of(client, tenant).await?;
        let records = scope.newest(client, "audit", filters, self.limit).await?;
        let entries: Vec<_> = records
            .iter()
            .map(|record| describe(record, tenant.is_none()))
            .collect();
        let text = if entries.is_empty() {
            "no changes were found".into()
        } else {
            entries.join("\n")
        };
        client.print(&json!(records), text);
        Ok(())
    }
}

fn describe(record: &Value, names_tenant: bool) -> String {
    let [time, action, subject] = ["time", "action", "subject"].map(|key| plain(&record[key]));
    let mut text = format!("{time} {action} {subject}");
    if names_tenant && record["tenant"] != "" {
        text += &format!(" in {}", plain(&record["tenant"]));
    }
    let actor = plain(&record["actor"]);
    text += &match &record["actor_name"] {
        name @ Value::String(_) if name != "" => format!(" by {} ({actor})", plain(name)),
        _ => format!(" by {actor}"),
    };
    let shown = |value: &Value| match value {
        Value::Null => "unset".to_owned(),
        value => value.to_string(),
    };
    for change in items(&record["changes"]) {
        let setting = plain(&change["setting"]);
        let old = shown(&change["old"]);
        let new = shown(&change["new"]);
        text += &format!("\n    {setting}: {old} -> {new}");
    }
    text
}
