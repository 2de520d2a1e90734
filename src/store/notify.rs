//! Passes hints on, within this process and through Postgres's `NOTIFY` to the other nodes.

use std::time::Duration;

use sqlx::postgres::{PgConnectOptions, PgListener, PgPoolOptions};
use tokio::sync::broadcast;

use super::{
    connection::{Location, Tx},
    error::Result,
    hints::Hint,
};

const CHANNEL: &str = "berth";

/// Runs after the commit: a `NOTIFY` inside it would make Postgres flush commits one at a time.
pub(super) async fn send(tx: &mut Tx, local: &broadcast::Sender<Hint>) -> Result<()> {
    let mut hints = std::mem::take(&mut tx.hints);
    hints.sort_unstable();
    hints.dedup();
    let mut notices = String::new();
    for hint in hints {
        let _ = local.send(hint);
        match hint {
            Hint::Catalog => notices += &format!("NOTIFY {CHANNEL};"),
            Hint::Feed(server_id) => notices += &format!("NOTIFY {CHANNEL}, '{server_id}';"),
            Hint::TaskDue(_) => {}
        }
    }
    if tx.is_postgres() && !notices.is_empty() {
        tx.script(&notices).await?;
    }
    Ok(())
}

pub(super) async fn receive(location: &Location, local: &broadcast::Sender<Hint>) {
    let Location::Postgres(options) = location else {
        return;
    };
    loop {
        if let Err(error) = listen(options, local).await {
            tracing::debug!(%error, "not listening to Postgres");
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

async fn listen(options: &PgConnectOptions, local: &broadcast::Sender<Hint>) -> sqlx::Result<()> {
    let pool = PgPoolOptions::new()
        .max_connections(1)
        .acquire_timeout(Duration::from_secs(1));
    let mut listener = PgListener::connect_with(&pool.connect_lazy_with(options.clone())).await?;
    listener.listen(CHANNEL).await?;
    while let Some(notice) = listener.try_recv().await? {
        let _ = local.send(notice.payload().parse().map_or(Hint::Catalog, Hint::Feed));
    }
    Ok(())
}
