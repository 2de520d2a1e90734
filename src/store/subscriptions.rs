//! Stored subscriptions: who listens for what, and how far they have surely heard.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use sqlx::FromRow;

use super::{
    account::Kind,
    batches::Batched,
    connection::{ToParam, Tx, placeholders},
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
        let server_id = key.server_id;
        let renewal = Renewal {
            key,
            edit: Box::new(edit),
        };
        let (place, rows) = self.batches.join(&self.pool, server_id, renewal);
        rows.await?[place].clone()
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

type EditRow = Box<dyn FnOnce(&mut SubscriptionRow, i64) -> Result<Option<Topic>> + Send>;

/// When a node dies, all of its streams renew their rows on the others at once.
struct Renewal {
    key: SubscriptionKey,
    edit: EditRow,
}

impl Batched for Renewal {
    /// Each renewal's row as its edit left it.
    type Output = Arc<[Result<SubscriptionRow>]>;
    const KIND: Kind = Kind::Write;
    /// A row has at most 32 KiB, and nearly all have far less.
    const MAX_JOBS: usize = 64;

    fn bytes(&self) -> usize {
        self.key.principal.len()
    }

    async fn run(tx: &mut Tx, server_id: i64, renewals: Vec<Self>) -> Result<Self::Output> {
        let lock = tx.lock("FOR UPDATE");
        let sql = format!("SELECT latest FROM feeds WHERE server_id = $1 {lock}");
        let latest = tx.value(&sql, &[&server_id]).await?;
        let mut rows = find_rows(tx, server_id, &renewals).await?;
        let mut results = Vec::new();
        let mut announced = Vec::new();
        // The most rows of each principal that has got a new one.
        let mut crowded = BTreeMap::new();
        for Renewal { key, edit } in renewals {
            let found = rows.get(&key.id).cloned();
            let is_new = found.is_none();
            let mut row = found.unwrap_or(SubscriptionRow {
                id: key.id,
                principal: key.principal,
                interests: "{}".into(),
                caught_up_to: latest,
                expires_at: 0,
            });
            row.expires_at = now_ms() + key.ttl_ms;
            results.push(edit(&mut row, latest).map(|topic| {
                announced.extend(topic);
                // Finding the oldest walks all the principal's rows, so with many allowed it is done
                // now and then.
                if is_new && (key.max_rows <= 256 || row.expires_at % 32 == 0) {
                    crowded.insert(row.principal.clone(), key.max_rows);
                }
                rows.insert(row.id.clone(), row.clone());
                row
            }));
        }
        save_rows(tx, server_id, &rows).await?;
        for (principal, max_rows) in crowded {
            drop_oldest(tx, server_id, principal, max_rows).await?;
        }
        if !announced.is_empty() {
            topics::announce(tx, server_id, &announced).await?;
        }
        Ok(results.into())
    }
}

async fn find_rows(
    tx: &mut Tx,
    server_id: i64,
    renewals: &[Renewal],
) -> Result<HashMap<String, SubscriptionRow>> {
    let now = now_ms();
    let mut params: Vec<&dyn ToParam> = vec![&server_id, &now];
    params.extend(
        renewals
            .iter()
            .map(|renewal| &renewal.key.id as &dyn ToParam),
    );
    let sql = format!("{SELECT} AND id IN ({})", placeholders(3..=params.len()));
    let rows: Vec<SubscriptionRow> = tx.all(&sql, &params).await?;
    Ok(rows.into_iter().map(|row| (row.id.clone(), row)).collect())
}

async fn save_rows(
    tx: &mut Tx,
    server_id: i64,
    rows: &HashMap<String, SubscriptionRow>,
) -> Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    let mut params = Vec::<&dyn ToParam>::new();
    let mut tuples = Vec::new();
    for row in rows.values() {
        let first = params.len() + 1;
        params.extend_from_slice(&[
            &row.id,
            &row.principal,
            &row.interests,
            &row.caught_up_to,
            &row.expires_at,
        ]);
        tuples.push(format!(
            "({server_id}, {})",
            placeholders(first..=params.len())
        ));
    }
    let sql = format!(
        "INSERT INTO subscriptions (server_id, id, principal, interests, caught_up_to, expires_at)
         VALUES {} ON CONFLICT (server_id, id) DO UPDATE SET interests = excluded.interests,
           caught_up_to = excluded.caught_up_to, expires_at = excluded.expires_at",
        tuples.join(", ")
    );
    tx.execute(&sql, &params).await.map(drop)
}

async fn drop_oldest(tx: &mut Tx, server_id: i64, principal: String, max_rows: i64) -> Result<()> {
    let sql = "DELETE FROM subscriptions WHERE server_id = $1 AND principal = $2
               AND expires_at < (SELECT expires_at FROM subscriptions
               WHERE server_id = $1 AND principal = $2
               ORDER BY expires_at DESC LIMIT 1 OFFSET $3) RETURNING id";
    for id in tx
        .column(sql, &[&server_id, &principal, &(max_rows - 1)])
        .await?
    {
        topics::forget(tx, server_id, Topic::Session(id)).await?;
    }
    Ok(())
}
