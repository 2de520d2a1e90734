//! Writes to the store while nothing else does, so that the node knows whether it could.

use std::time::Duration;

use super::{account::Kind, connection::Tx, error::Result, pool::PoolClient};

const INTERVAL: Duration = Duration::from_secs(2);
const INTERVAL_IN_TROUBLE: Duration = Duration::from_millis(250);

pub(super) async fn run(client: PoolClient) {
    let health = &client.shared.health;
    loop {
        let writes = health.successes(Kind::Write);
        let quiet_until = tokio::time::Instant::now() + INTERVAL;
        loop {
            tokio::time::sleep(INTERVAL_IN_TROUBLE).await;
            if !health.takes_writes() || tokio::time::Instant::now() >= quiet_until {
                break;
            }
        }
        let was_up = health.takes_writes();
        if was_up && health.successes(Kind::Write) > writes {
            continue;
        }
        let write = || client.write(async move |tx| beat(tx, was_up).await);
        // One failure may be that of one connection.
        let written = match write().await {
            Err(_) if was_up => write().await,
            written => written,
        };
        match written {
            Ok(()) if !was_up && !health.is_down() => health.note_writable(),
            Ok(()) => {}
            Err(error) => health.note_unwritable(error),
        }
    }
}

/// It leaves nothing behind, and waits for no other node's row.
async fn beat(tx: &mut Tx, was_up: bool) -> Result<()> {
    // That SQLite's lock can be had is enough, and spares an idle disk.
    if was_up && !tx.is_postgres() {
        return Ok(());
    }
    let name = format!(
        "heartbeat-{:?}-{}",
        std::time::SystemTime::now(),
        std::process::id()
    );
    tx.execute("INSERT INTO meta (name, value) VALUES ($1, '')", &[&name])
        .await?;
    tx.execute("DELETE FROM meta WHERE name = $1", &[&name])
        .await
        .map(drop)
}
