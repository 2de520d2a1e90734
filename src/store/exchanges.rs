//! Mailboxes through which a handshake-era client's later message finds its call on any node.

use super::{
    error::Result,
    handles::TenantStore,
    topics::{self, Topic},
};

/// A call's wait for one message of its session.
#[derive(Clone, Debug)]
pub struct Exchange {
    pub id: String,
    pub server_id: i64,
    pub session: String,
    /// What the client's message must name.
    pub awaits: String,
    pub started_at: i64,
    pub expires_at: i64,
}

impl TenantStore {
    pub async fn open_exchange(&self, exchange: Exchange) -> Result<()> {
        let Exchange {
            id,
            server_id,
            session,
            awaits,
            started_at,
            expires_at,
        } = exchange;
        let sql = "INSERT INTO exchanges (id, server_id, session, awaits, started_at,
                     expires_at)
                   VALUES ($1, $2, $3, $4, $5, $6)";
        self.pool
            .write(async move |tx| {
                tx.execute(
                    sql,
                    &[&id, &server_id, &session, &awaits, &started_at, &expires_at],
                )
                .await
                .map(drop)
            })
            .await
    }

    /// Leaves the message if exactly one exchange that was open at `sent_at` awaits it.
    pub async fn deliver(
        &self,
        server_id: i64,
        session: String,
        awaits: String,
        sent_at: i64,
        message: String,
    ) -> Result<()> {
        self.pool
            .write(async move |tx| {
                let sql =
                    "SELECT id FROM exchanges WHERE server_id = $1 AND session = $2 AND awaits = $3
                       AND started_at <= $4 AND expires_at > $4 AND message IS NULL LIMIT 2";
                let waiting: Vec<String> = tx
                    .column(sql, &[&server_id, &session, &awaits, &sent_at])
                    .await?;
                if let [id] = waiting.as_slice() {
                    tx.execute(
                        "UPDATE exchanges SET message = $2 WHERE id = $1 AND message IS NULL",
                        &[id, &message],
                    )
                    .await?;
                    topics::announce(tx, server_id, &[Topic::Exchange(id.clone())]).await?;
                }
                Ok(())
            })
            .await
    }

    pub async fn exchange_message(&self, id: String) -> Result<String> {
        self.pool
            .read(async move |tx| {
                tx.value("SELECT message FROM exchanges WHERE id = $1", &[&id])
                    .await
            })
            .await
    }

    /// Deletes an exchange in the background. If that fails, the row expires.
    pub fn close_exchange(&self, server_id: i64, id: String) {
        let closing = self.pool.write(async move |tx| {
            tx.execute("DELETE FROM exchanges WHERE id = $1", &[&id])
                .await?;
            topics::forget(tx, server_id, Topic::Exchange(id)).await
        });
        tokio::spawn(closing);
    }
}
