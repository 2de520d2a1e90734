//! `berth calls`.

use std::num::NonZeroUsize;

use anyhow::Result;
use serde_json::{Value, json};

use super::{period::Period, scope::Scope};
use crate::cli::{
    client::Client,
    output::{items, plain, table},
    paths::{Names, segment},
};

#[derive(clap::Args)]
pub struct Calls {
    /// TENANT or TENANT/SERVER [default: all tenants, for the operator].
    path: Option<Names<1, 2>>,
    /// Show this whole record, with its log lines. A caller gets the id with its error.
    #[arg(long, conflicts_with_all = ["principal", "tool", "reason", "outcome", "trace_id", "from", "to", "since", "limit"])]
    id: Option<String>,
    /// A caller's id, a key's name or a user's e-mail address.
    #[arg(long)]
    principal: Option<String>,
    /// A tool's or prompt's name, or a resource's URI or template.
    #[arg(long)]
    tool: Option<String>,
    /// Like bad_arguments, exception, upstream_status, denied_host, limit or expired_token.
    #[arg(long)]
    reason: Option<String>,
    /// The outcome, as the metrics name it.
    #[arg(long)]
    outcome: Option<String>,
    /// The id of the call's trace.
    #[arg(long, value_name = "ID")]
    trace_id: Option<String>,
    #[command(flatten)]
    period: Period,
    /// The most records to show.
    #[arg(long, value_name = "N", default_value = "50")]
    limit: NonZeroUsize,
}

impl Calls {
    pub(super) async fn run(self, client: &Client) -> Result<()> {
        let names = self.path.map(|path| path.0).unwrap_or_default();
        let filters = self.period.query()?;
        let scope = Scope::of(client, names.first()).await?;
        if let Some(id) = &self.id {
            let route = scope.route(&format!("calls/{}", segment(id.trim())));
            let record = client.get(&route).await?;
            client.print(&record, in_full(&record));
            return Ok(());
        }
        let filters = filters
            .with("server", names.get(1))
            .with("principal", self.principal)
            .with("tool", self.tool)
            .with("reason", self.reason)
            .with("outcome", self.outcome)
            .with("trace_id", self.trace_id);
        let records = scope.newest(client, "calls", filters, self.limit).await?;
        client.print(&json!(records), summary(&records, names.len()));
        Ok(())
    }
}

/// `names_given` of the tenant and the server are the same in every record, and are left out.
fn summary(records: &[Value], names_given: usize) -> String {
    let columns = [
        &["time", "id"],
        &["tenant", "server"][names_given..],
        &["tool", "principal", "outcome", "reason", "detail"],
    ];
    let mut rows = records.to_vec();
    for row in &mut rows {
        let name = row["principal_name"].take();
        if name.as_str().is_some_and(|name| !name.is_empty()) {
            row["principal"] = name;
        }
    }
    table(&rows, &columns.concat())
}

fn in_full(record: &Value) -> String {
    let mut lines = Vec::new();
    for (name, value) in record.as_object().into_iter().flatten() {
        if name != "logs" && !value.is_null() {
            lines.push(format!("{:16}{}", name.replace('_', " "), plain(value)));
        }
    }
    let logs = items(&record["logs"]);
    if !logs.is_empty() {
        lines.push("logs".into());
    }
    for line in logs {
        let message = line["message"].as_str().unwrap_or_default();
        lines.push(format!(
            "  {:7} {}: {}",
            plain(&line["level"]),
            plain(&line["source"]),
            message.trim_end().replace('\n', "\n    ")
        ));
    }
    lines.join("\n")
}
