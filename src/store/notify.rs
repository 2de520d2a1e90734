//! Passes hints on, within this process and through Postgres's `NOTIFY` to the other nodes.

use tokio::sync::broadcast;

use super::{connection::Tx, error::Result, hints::Hint};

pub(super) const CHANNEL: &str = "berth";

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

/// The hint in a notice that `send` has sent.
pub(super) fn hint_of(payload: &str) -> Hint {
    payload.parse().map_or(Hint::Catalog, Hint::Feed)
}
