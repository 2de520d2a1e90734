//! Stored subscriptions: who listens for what, and how far they have surely heard.

use sqlx::FromRow;

use super::{
    error::Result,
    handles::TenantStore,
    topics::{self, Topic},
};
use crate::clock::now_ms;

#[derive(Clone, Debug)]
pub struct SubscriptionKey {
    pub server_id: i64,
    pub id: String,
    pub principal: String,
    /// The principal's rows past this number are dropped, least recently used first.
    pub max_rows: i64,
    pub ttl_ms: i64,
}

#[derive(Clone, Debug, PartialEq, FromRow)]
pub struct SubscriptionRow {
    pub id: String,
    pub principal: String,
    pub interests: String,
    pub caught_up_to: i64,
    pub expires_at: i64,
}

const SELECT: &str = "SELECT id, principal, interests, caught_up_to, expires_at
                      FROM subscriptions WHERE server_id = $1 AND expires_at > $2";

impl TenantStore {
    /// Renews a subscription, after `edit` has seen it and the server's latest change number. A new
    /// one starts at that number, with empty interests. `edit` may return a topic to announce.
    pub async fn edit_subscription(
        &self,
        key: SubscriptionKey,
        edit: impl FnOnce(&mut SubscriptionRow, i64) -> Result<Option<Topic>> + Send + 'static,
    ) -> Result<SubscriptionRow> {
        self.pool
            .write(async move |tx| {
                let SubscriptionKey {
                    server_id,
                    id,
                    principal,
                    max_rows,
                    ttl_ms,
                } = key;
                let sql = format!(
                    "SELECT latest FROM feeds WHERE server_id = $1 {}",
                    tx.lock("FOR UPDATE")
                );
                let latest = tx.value(&sql, &[&server_id]).await?;
                let found = tx
                    .optional(
                        &format!("{SELECT} AND id = $3"),
                        &[&server_id, &now_ms(), &id],
                    )
                    .await?;
                let is_new = found.is_none();
                let mut row = found.unwrap_or(SubscriptionRow {
                    id,
                    principal,
                    interests: "{}".into(),
                    caught_up_to: latest,
                    expires_at: 0,
                });
                let announced = edit(&mut row, latest)?;
                row.expires_at = now_ms() + ttl_ms;
                let sql = "INSERT INTO subscriptions (server_id, id, principal, interests,
                             caught_up_to, expires_at)
                           VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (server_id, id)
                           DO UPDATE SET interests = $4, caught_up_to = $5, expires_at = $6";
                tx.execute(
                    sql,
                    &[
                        &server_id,
                        &row.id,
                        &row.principal,
                        &row.interests,
                        &row.caught_up_to,
                        &row.expires_at,
                    ],
                )
                .await?;
                // Finding the oldest walks all the principal's rows, so with many allowed it is
                // done now and then.
                if is_new && (max_rows <= 256 || row.expires_at % 32 == 0) {
                    let sql = "DELETE FROM subscriptions WHERE server_id = $1 AND principal = $2
                           AND expires_at < (SELECT expires_at FROM subscriptions
                           WHERE server_id = $1 AND principal = $2
                           ORDER BY expires_at DESC LIMIT 1 OFFSET $3) RETURNING id";
                    for id in tx
                        .column(sql, &[&server_id, &row.principal, &(max_rows - 1)])
                        .await?
                    {
                        topics::forget(tx, server_id, Topic::Session(id)).await?;
                    }
                }
                if let Some(topic) = announced {
                    topics::announce(tx, server_id, &[topic]).await?;
                }
                Ok(row)
            })
            .await
    }

    pub async fn subscription(
        &self,
        server_id: i64,
        id: String,
    ) -> Result<Option<SubscriptionRow>> {
        self.pool
            .read(async move |tx| {
                tx.optional(
                    &format!("{SELECT} AND id = $3"),
                    &[&server_id, &now_ms(), &id],
                )
                .await
            })
            .await
    }

    pub async fn subscriptions(
        &self,
        server_id: i64,
        after: String,
        limit: i64,
    ) -> Result<Vec<SubscriptionRow>> {
        let sql = format!("{SELECT} AND id > $3 ORDER BY id LIMIT $4");
        self.pool
            .read(async move |tx| tx.all(&sql, &[&server_id, &now_ms(), &after, &limit]).await)
            .await
    }
}
