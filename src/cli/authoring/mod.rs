//! The commands for a plugin's author.

mod build;
mod dev;
mod inspect;
mod new;

use anyhow::Result;
pub use build::Build;
use clap::{Args, FromArgMatches};
pub use dev::Dev;
pub use inspect::Inspect;
pub use new::New;

use super::client::Client;
use crate::daemon::{Config, Daemon};

/// Runs `work` against a daemon in this process, with production's limits and a temporary store,
/// until it ends or a signal stops the daemon.
async fn with_private_daemon(
    serve_flags: &[String],
    prints_json: bool,
    work: impl AsyncFnOnce(&Client) -> Result<()>,
) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let own = [
        "--admin-listen=127.0.0.1:0",
        "--metrics-listen=127.0.0.1:0",
        "--log-level=warn",
        &format!("--data-dir={}", folder.path().display()),
    ]
    .map(str::to_owned);
    let command = Config::augment_args(
        clap::Command::new("berth serve")
            .no_binary_name(true)
            .args_override_self(true),
    );
    let daemon = Daemon::start(Config::from_arg_matches(
        &command.get_matches_from(own.iter().chain(serve_flags)),
    )?)
    .await?;
    let client = Client::new(
        &daemon.urls.admin,
        daemon.admin_token.clone(),
        None,
        prints_json,
    )?;
    tokio::select! {
        stopped = tokio::spawn(daemon.run()) => Ok(stopped?),
        worked = work(&client) => worked,
    }
}
