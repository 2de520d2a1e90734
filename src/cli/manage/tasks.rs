//! `berth task`.

use anyhow::Result;
use clap::Subcommand;

use super::show;
use crate::cli::{
    client::Client,
    output::plain,
    paths::{ServerName, segment},
};

#[derive(Subcommand)]
pub enum Task {
    /// List a server's tasks.
    List { server: ServerName },
    /// Cancel a task.
    Cancel { server: ServerName, id: String },
}

impl Task {
    pub(super) async fn run(self, client: &Client) -> Result<()> {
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
