//! `berth usage`.

use std::io::IsTerminal;

use anyhow::{Context, Result};
use chrono::NaiveDate;
use http::Method;

use super::scope::Scope;
use crate::{
    admin::FIGURES,
    cli::{
        client::Client,
        output::{items, plain, say, table, write_raw},
        paths::{Query, TenantName},
    },
};

#[derive(clap::Args)]
pub struct Usage {
    /// [default: all tenants, for the operator]
    tenant: Option<TenantName>,
    #[command(flatten)]
    report: Report,
}

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "A report over a period")]
struct Report {
    /// The first day, in UTC, like 2027-01-01 [default: the first of this month].
    #[arg(long, value_name = "DATE", value_parser = parse_date)]
    from: Option<NaiveDate>,
    /// The last day [default: today].
    #[arg(long, value_name = "DATE", value_parser = parse_date)]
    to: Option<NaiveDate>,
    /// What to keep apart, with commas [default: day, or for all tenants tenant].
    #[arg(long, value_delimiter = ',', value_parser = ["tenant", "day", "server", "tool", "principal"])]
    by: Vec<String>,
    /// Count only this server's calls.
    #[arg(long)]
    server: Option<String>,
    /// Count only this tool's.
    #[arg(long)]
    tool: Option<String>,
    /// Count only this principal's.
    #[arg(long)]
    principal: Option<String>,
    /// Print CSV.
    #[arg(long, conflicts_with = "json")]
    csv: bool,
}

fn parse_date(text: &str) -> Result<NaiveDate, &'static str> {
    let text = text.trim();
    // The library would read 01-02-03 as a day of the year 1.
    let has_whole_year = text.find('-') == Some(4);
    let date = text.parse().ok().filter(|_| has_whole_year);
    date.ok_or("expected a date like 2027-01-31")
}

impl Usage {
    pub(super) async fn run(self, client: &Client) -> Result<()> {
        let tenant = self.tenant.as_ref().map(|tenant| &tenant.0[0]);
        let scope = Scope::of(client, tenant).await?;
        if matches!(scope, Scope::Tenant(_)) && self.report == Report::default() {
            return show_totals(client, &scope).await;
        }
        self.report.show(client, &scope).await
    }
}

async fn show_totals(client: &Client, scope: &Scope<'_>) -> Result<()> {
    let usage = client.get(&scope.route("usage")).await?;
    let plugins = usage["plugins"].as_array();
    let plugins = plugins.context("the answer has no plugins")?;
    let columns = [
        "server",
        "plugin",
        "calls",
        "errors",
        "cpu_seconds",
        "kv_bytes",
    ];
    let mut text = format!(
        "{}\n{} bytes stored, {} unfinished tasks",
        table(plugins, &columns),
        usage["stored_bytes"],
        usage["unfinished_tasks"]
    );
    for quota in items(&usage["quotas"]) {
        let [name, used, limit, resets_at] =
            ["name", "used", "limit", "resets_at"].map(|key| plain(&quota[key]));
        text += &format!("\n{name}: {used} of {limit} used, until {resets_at}");
    }
    client.print(&usage, text);
    Ok(())
}

impl Report {
    async fn show(&self, client: &Client, scope: &Scope<'_>) -> Result<()> {
        let mut groups: Vec<_> = self.by.iter().map(String::as_str).collect();
        if groups.is_empty() {
            groups.push(match scope {
                Scope::AllTenants => "tenant",
                Scope::Tenant(_) | Scope::DeletedTenant(_) => "day",
            });
        }
        let query = Query::default()
            .with("from", self.from)
            .with("to", self.to)
            .with("by", Some(groups.join(",")))
            .with("server", self.server.as_ref())
            .with("tool", self.tool.as_ref())
            .with("principal", self.principal.as_ref())
            .with("format", self.csv.then_some("csv"));
        let route = format!("{}{}", scope.route("usage/report"), scope.narrow(query));
        if self.csv {
            print_csv(&client.fetch(client.request(Method::GET, &route)).await?);
            return Ok(());
        }
        let report = client.get(&route).await?;
        let mut total = report["total"].clone();
        total[groups[0]] = "(total)".into();
        let rows = [items(&report["items"]), &[total]].concat();
        if let Some(index) = groups.iter().position(|group| *group == "principal") {
            groups.insert(index + 1, "principal_name");
        }
        let text = format!(
            "from {} to {}, in UTC\n{}",
            plain(&report["from"]),
            plain(&report["to"]),
            table(&rows, &[&groups[..], &FIGURES].concat())
        );
        client.print(&report, text);
        Ok(())
    }
}

/// A file gets the daemon's bytes, and a terminal none of a tenant's control characters.
fn print_csv(csv: &[u8]) {
    if std::io::stdout().is_terminal() {
        String::from_utf8_lossy(csv).lines().for_each(say);
    } else {
        write_raw(csv);
    }
}
