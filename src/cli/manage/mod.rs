//! The small commands that look at and change a running daemon.

mod block;
mod call;
mod connections;
mod credentials;
mod delete;
mod list;
mod logs;
mod readings;
mod releases;
mod suspend;
mod tasks;

use anyhow::Result;
use clap::{Args, Subcommand};
use serde_json::json;

use super::{Remote, client::Client, output::table};
use block::Block;
use call::Call;
use connections::UserConnection;
use credentials::{Key, Secret};
use delete::Delete;
use list::{List, Subscriptions};
use logs::Logs;
pub use logs::new_log_lines;
use readings::{Approve, Refresh};
use releases::{Promote, Rollback, Stage};
use suspend::Suspend;
use tasks::Task;

#[derive(Subcommand)]
pub enum Command {
    /// Call a tool.
    Call(Remote<Call>),
    /// List tenants, a tenant's servers, a server's plugins or a plugin's versions.
    #[command(visible_alias = "ls")]
    List(Remote<List>),
    /// Delete a tenant, a server or a plugin, with all that it holds.
    Delete(Remote<Delete>),
    /// Withdraw a plugin's staged version, or go back to an earlier one.
    Rollback(Remote<Rollback>),
    /// Change the percentage of callers that a staged version takes.
    Stage(Remote<Stage>),
    /// Make a staged version the active one.
    Promote(Remote<Promote>),
    /// Read a remote server's catalog now, and show the changes that are held.
    Refresh(Remote<Refresh>),
    /// Make a remote server's held version the active one.
    Approve(Remote<Approve>),
    /// Make, list and revoke API keys.
    Key(Remote<Group<Key>>),
    /// Set, list and delete secrets.
    Secret(Remote<Group<Secret>>),
    /// List and cancel tasks.
    #[command(alias = "tasks")]
    Task(Remote<Group<Task>>),
    /// List a server's stored subscriptions.
    Subscriptions(Remote<Subscriptions>),
    /// Show the recent log of a plugin, or of a server's plugins.
    Logs(Remote<Logs>),
    /// Refuse a component in every tenant.
    Block(Remote<Block>),
    /// Stop a tenant's calls and tasks, and keep all that it has.
    Suspend(Remote<Suspend>),
    /// List and revoke users' connections to plugins' providers.
    #[command(alias = "connections")]
    Connection(Remote<Group<UserConnection>>),
}

#[derive(Args)]
pub struct Group<Action: Subcommand> {
    #[command(subcommand)]
    action: Action,
}

impl<Action: Subcommand> Remote<Group<Action>> {
    async fn run_action(self, run: impl AsyncFnOnce(Action, &Client) -> Result<()>) -> Result<()> {
        run(self.arguments.action, &self.connection.open()?).await
    }
}

impl Command {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::Call(remote) => remote.run(Call::run).await,
            Self::List(remote) => remote.run(List::run).await,
            Self::Delete(remote) => remote.run(Delete::run).await,
            Self::Rollback(remote) => remote.run(Rollback::run).await,
            Self::Stage(remote) => remote.run(Stage::run).await,
            Self::Promote(remote) => remote.run(Promote::run).await,
            Self::Refresh(remote) => remote.run(Refresh::run).await,
            Self::Approve(remote) => remote.run(Approve::run).await,
            Self::Subscriptions(remote) => remote.run(Subscriptions::run).await,
            Self::Logs(remote) => remote.run(Logs::run).await,
            Self::Block(remote) => remote.run(Block::run).await,
            Self::Suspend(remote) => remote.run(Suspend::run).await,
            Self::Key(remote) => remote.run_action(Key::run).await,
            Self::Secret(remote) => remote.run_action(Secret::run).await,
            Self::Task(remote) => remote.run_action(Task::run).await,
            Self::Connection(remote) => remote.run_action(UserConnection::run).await,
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
