//! The small commands that look at and change a running daemon.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};
use http::Method;
use serde_json::{Value, json};

use super::{
    Remote,
    client::Client,
    output::{log_line, plain, say, table},
    paths::{Names, PluginName, ServerName, TenantName, route, segment},
};
use crate::protocol::Invalid;

#[derive(Subcommand)]
pub enum Command {
    /// Call a tool.
    Call(Remote<Call>),
    /// List tenants, a tenant's servers, a server's plugins or a plugin's versions.
    #[command(visible_alias = "ls")]
    List(Remote<List>),
    /// Delete a tenant, a server or a plugin, with all that it holds.
    Delete(Remote<On<Names<1, 3>>>),
    /// Withdraw a plugin's staged version, or go back to an earlier one.
    Rollback(Remote<Rollback>),
    /// Change the percentage of callers that a staged version takes.
    Stage(Remote<Stage>),
    /// Make a staged version the active one.
    Promote(Remote<On<PluginName>>),
    /// Make, list and revoke API keys.
    Key(Remote<Group<Key>>),
    /// Set, list and delete secrets.
    Secret(Remote<Group<Secret>>),
    /// List and cancel tasks.
    #[command(alias = "tasks")]
    Task(Remote<Group<Task>>),
    /// List a server's stored subscriptions.
    Subscriptions(Remote<On<ServerName>>),
    /// Show the recent log of a plugin, or of a server's plugins.
    Logs(Remote<Logs>),
    /// Show the calls, errors and CPU time of a tenant's plugins.
    Usage(Remote<On<TenantName>>),
    /// Refuse a component in every tenant.
    Block(Remote<Block>),
}

#[derive(Args)]
pub struct On<Path: std::str::FromStr<Err = Invalid> + Clone + Send + Sync + 'static> {
    /// Names joined by `/`, like acme/tools/demo.
    path: Path,
}

#[derive(Args)]
pub struct Group<Action: Subcommand> {
    #[command(subcommand)]
    action: Action,
}

#[derive(Args)]
pub struct Call {
    /// TENANT/SERVER.
    server: ServerName,
    tool: String,
    /// A JSON object.
    #[arg(default_value = "{}")]
    arguments: String,
}

#[derive(Args)]
pub struct List {
    /// TENANT, TENANT/SERVER or TENANT/SERVER/PLUGIN.
    path: Option<Names<1, 3>>,
}

#[derive(Args)]
pub struct Rollback {
    /// TENANT/SERVER/PLUGIN.
    plugin: PluginName,
    /// The version to make active.
    #[arg(long, value_name = "VERSION")]
    to: Option<i64>,
}

#[derive(Args)]
pub struct Stage {
    /// TENANT/SERVER/PLUGIN.
    plugin: PluginName,
    percent: u8,
}

#[derive(Args)]
pub struct Logs {
    /// TENANT/SERVER or TENANT/SERVER/PLUGIN.
    path: Names<2, 3>,
    /// Keep printing new lines.
    #[arg(long, short)]
    follow: bool,
}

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

#[derive(Subcommand)]
pub enum Key {
    /// Make a key, and print it. It cannot be shown again.
    Create {
        tenant: TenantName,
        #[arg(long, default_value = "")]
        name: String,
        /// Let it manage the tenant too.
        #[arg(long)]
        admin: bool,
        #[arg(long)]
        scope: Vec<String>,
        #[arg(long)]
        group: Vec<String>,
        /// Like 90d.
        #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
        expires_in: Option<Duration>,
    },
    /// List a tenant's keys.
    List { tenant: TenantName },
    /// Revoke a key.
    Revoke { tenant: TenantName, id: String },
}

#[derive(Subcommand)]
pub enum Secret {
    /// Set a secret to what standard input holds, less its last line ending.
    Set { tenant: TenantName, name: String },
    /// List the names of a tenant's secrets.
    List { tenant: TenantName },
    /// Delete a secret.
    Delete { tenant: TenantName, name: String },
}

#[derive(Subcommand)]
pub enum Task {
    /// List a server's tasks.
    List { server: ServerName },
    /// Cancel a task.
    Cancel { server: ServerName, id: String },
}

impl Command {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::Call(Remote {
                arguments,
                connection,
            }) => arguments.run(&connection.open()?).await,
            Self::List(Remote {
                arguments,
                connection,
            }) => arguments.run(&connection.open()?).await,
            Self::Key(Remote {
                arguments,
                connection,
            }) => arguments.action.run(&connection.open()?).await,
            Self::Secret(Remote {
                arguments,
                connection,
            }) => arguments.action.run(&connection.open()?).await,
            Self::Task(Remote {
                arguments,
                connection,
            }) => arguments.action.run(&connection.open()?).await,
            Self::Logs(Remote {
                arguments,
                connection,
            }) => arguments.run(&connection.open()?).await,
            Self::Delete(Remote {
                arguments: On { path },
                connection,
            }) => {
                remove(
                    &connection.open()?,
                    &path.route(),
                    &format!("deleted {}", path.0.join("/")),
                )
                .await
            }
            Self::Rollback(Remote {
                arguments: Rollback { plugin, to },
                connection,
            }) => {
                release(
                    &connection.open()?,
                    Method::POST,
                    &plugin,
                    "rollback",
                    json!({"version": to}),
                )
                .await
            }
            Self::Stage(Remote {
                arguments: Stage { plugin, percent },
                connection,
            }) => {
                release(
                    &connection.open()?,
                    Method::PUT,
                    &plugin,
                    "stage",
                    json!({"percent": percent}),
                )
                .await
            }
            Self::Promote(Remote {
                arguments: On { path },
                connection,
            }) => {
                release(
                    &connection.open()?,
                    Method::POST,
                    &path,
                    "promote",
                    json!({}),
                )
                .await
            }
            Self::Subscriptions(Remote {
                arguments: On { path },
                connection,
            }) => {
                show(
                    &connection.open()?,
                    &format!("{}/subscriptions", path.route()),
                    &["principal", "caught_up_to", "expires_at", "interests"],
                )
                .await
            }
            Self::Usage(Remote {
                arguments: On { path },
                connection,
            }) => usage(&connection.open()?, &path).await,
            Self::Block(Remote {
                arguments,
                connection,
            }) => arguments.run(&connection.open()?).await,
        }
    }
}

async fn show(client: &Client, route: &str, columns: &[&str]) -> Result<()> {
    let rows = client.list(route).await?;
    client.print(&json!(rows), table(&rows, columns));
    Ok(())
}

async fn remove(client: &Client, route: &str, done: &str) -> Result<()> {
    client.delete(route).await?;
    client.print(&json!({}), done);
    Ok(())
}

async fn release(
    client: &Client,
    method: Method,
    plugin: &PluginName,
    action: &str,
    body: Value,
) -> Result<()> {
    let answer = client
        .send(method, &format!("{}/{action}", plugin.route()), &body)
        .await?;
    client.print(&answer, super::push::headline(&plugin.0, &answer));
    Ok(())
}

async fn usage(client: &Client, tenant: &TenantName) -> Result<()> {
    let usage = client.get(&format!("{}/usage", tenant.route())).await?;
    let plugins = table(
        usage["plugins"]
            .as_array()
            .context("the answer has no plugins")?,
        &[
            "server",
            "plugin",
            "calls",
            "errors",
            "cpu_seconds",
            "kv_bytes",
        ],
    );
    client.print(
        &usage,
        format!(
            "{plugins}\n{} bytes stored, {} unfinished tasks",
            usage["stored_bytes"], usage["unfinished_tasks"]
        ),
    );
    Ok(())
}

impl Call {
    async fn run(self, client: &Client) -> Result<()> {
        let arguments: serde_json::Map<_, _> =
            serde_json::from_str(&self.arguments).context("the arguments are not a JSON object")?;
        let result = client
            .send(
                Method::POST,
                &format!("{}/call", self.server.route()),
                &json!({"name": self.tool, "arguments": arguments}),
            )
            .await?;
        let blocks = result["content"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|block| {
                block["text"]
                    .as_str()
                    .map_or_else(|| block.to_string(), str::to_owned)
            });
        let text = blocks
            .reduce(|text, block| format!("{text}\n{block}"))
            .unwrap_or_else(|| plain(&result["structuredContent"]));
        client.print(&result, text);
        ensure!(result["isError"] != true, "the tool reported an error");
        Ok(())
    }
}

impl List {
    async fn run(self, client: &Client) -> Result<()> {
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

impl Key {
    async fn run(self, client: &Client) -> Result<()> {
        match self {
            Self::Create {
                tenant,
                name,
                admin,
                scope,
                group,
                expires_in,
            } => {
                let role = if admin { "admin" } else { "client" };
                let seconds = expires_in.map(|time| time.as_secs());
                let new = json!({
                    "name": name,
                    "role": role,
                    "scopes": scope,
                    "groups": group,
                    "expires_in_seconds": seconds,
                });
                let key = client
                    .send(Method::POST, &format!("{}/keys", tenant.route()), &new)
                    .await?;
                eprintln!("made key {}; it cannot be shown again", plain(&key["id"]));
                client.print(&key, plain(&key["key"]));
                Ok(())
            }
            Self::List { tenant } => {
                show(
                    client,
                    &format!("{}/keys", tenant.route()),
                    &["id", "name", "role", "scopes", "groups", "expires_at"],
                )
                .await
            }
            Self::Revoke { tenant, id } => {
                remove(
                    client,
                    &format!("{}/keys/{}", tenant.route(), segment(&id)),
                    &format!("revoked {id}"),
                )
                .await
            }
        }
    }
}

impl Secret {
    async fn run(self, client: &Client) -> Result<()> {
        match self {
            Self::Set { tenant, name } => {
                let text = std::io::read_to_string(std::io::stdin())
                    .context("cannot read the secret from standard input")?;
                let text = text.trim_start_matches('\u{feff}');
                let value = text
                    .strip_suffix("\r\n")
                    .or(text.strip_suffix('\n'))
                    .unwrap_or(text);
                let answer = client
                    .send(
                        Method::PUT,
                        &format!("{}/secrets/{}", tenant.route(), segment(&name)),
                        &json!({"value": value}),
                    )
                    .await?;
                client.print(&answer, format!("set {name}"));
                Ok(())
            }
            Self::List { tenant } => {
                show(
                    client,
                    &format!("{}/secrets", tenant.route()),
                    &["name", "updated_at"],
                )
                .await
            }
            Self::Delete { tenant, name } => {
                remove(
                    client,
                    &format!("{}/secrets/{}", tenant.route(), segment(&name)),
                    &format!("deleted {name}"),
                )
                .await
            }
        }
    }
}

impl Task {
    async fn run(self, client: &Client) -> Result<()> {
        match self {
            Self::List { server } => {
                show(
                    client,
                    &format!("{}/tasks", server.route()),
                    &["id", "tool", "status", "owner", "updated_at", "message"],
                )
                .await
            }
            Self::Cancel { server, id } => {
                let task = client
                    .delete(&format!("{}/tasks/{}", server.route(), segment(&id)))
                    .await?;
                client.print(&task, format!("the task is {}", plain(&task["status"])));
                Ok(())
            }
        }
    }
}

impl Block {
    async fn run(self, client: &Client) -> Result<()> {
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

impl Logs {
    async fn run(self, client: &Client) -> Result<()> {
        let server = route(&self.path.0[..2]);
        let mut plugins: Vec<_> = match self.path.0.get(2) {
            Some(plugin) => vec![(plugin.clone(), 0)],
            None => client.get(&server).await?["plugins"]
                .as_array()
                .into_iter()
                .flatten()
                .map(|name| (plain(name), 0))
                .collect(),
        };
        loop {
            for (plugin, after) in &mut plugins {
                for mut line in
                    new_log_lines(client, &format!("{server}/plugins/{plugin}"), after).await?
                {
                    line["plugin"] = plugin.as_str().into();
                    say(if client.prints_json {
                        line.to_string()
                    } else {
                        format!("{plugin} {}", log_line(&line))
                    });
                }
            }
            if !self.follow {
                return Ok(());
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }
}

/// The lines after number `after`, which it moves on.
pub(super) async fn new_log_lines(
    client: &Client,
    plugin_route: &str,
    after: &mut i64,
) -> Result<Vec<Value>> {
    let lines: Vec<Value> = serde_json::from_value(
        client
            .get(&format!("{plugin_route}/logs?limit=1000&after={after}"))
            .await?["items"]
            .take(),
    )?;
    *after = lines
        .last()
        .and_then(|line| line["number"].as_i64())
        .unwrap_or(*after);
    Ok(lines)
}
