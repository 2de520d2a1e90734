//! The change feed: for each of a server's topics, the number of its latest change.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use super::{
    account,
    batches::Batched,
    connection::{ToParam, Tx, id_list, placeholders},
    error::Result,
    handles::{Store, TenantStore},
    leases::{Lease, check_lease},
    topics::{self, Topic, TopicChange},
};
use crate::protocol::Kind;

/// The most servers in one query.
const MAX_SERVERS: usize = 500;
/// The most change numbers that one page spans.
const MAX_CHANGES: i64 = 5000;

pub struct FeedPage {
    pub changes: Vec<TopicChange>,
    /// The change number up to which the page is complete.
    pub until: i64,
}

impl Store {
    /// Records that a server's lists have changed, although its rows have not. `mounters` are the
    /// servers that have its tools too.
    pub async fn announce_lists(&self, server_id: i64, mounters: Vec<i64>) -> Result<()> {
        let lists = Kind::ALL.map(Topic::List);
        let announcing = self.pool.write(async move |tx| {
            topics::announce(tx, server_id, &lists).await?;
            topics::announce_tools(tx, &mounters).await
        });
        announcing.await
    }

    /// Each server's latest change number.
    pub async fn latest_changes(&self, server_ids: Vec<i64>) -> Result<HashMap<i64, i64>> {
        self.pool
            .read(async move |tx| {
                let mut latest = HashMap::new();
                for ids in server_ids.chunks(MAX_SERVERS) {
                    let ids = id_list(ids.iter().copied());
                    let sql =
                        format!("SELECT server_id, latest FROM feeds WHERE server_id IN ({ids})");
                    latest.extend(tx.all::<(i64, i64)>(&sql, &[]).await?);
                }
                Ok(latest)
            })
            .await
    }

    /// The topics that changed after the number `after`, oldest first.
    pub async fn changes_since(&self, server_id: i64, after: i64) -> Result<FeedPage> {
        self.pool
            .read(async move |tx| {
                let until = latest_change(tx, server_id).await?.min(after + MAX_CHANGES);
                let sql = "SELECT topic, change FROM topics
                           WHERE server_id = $1 AND change > $2 AND change <= $3 ORDER BY change";
                let changes = parsed(tx.all(sql, &[&server_id, &after, &until]).await?);
                Ok(FeedPage { changes, until })
            })
            .await
    }
}

impl TenantStore {
    /// Records that a topic has changed. Inside a task's step, `lease` must still hold.
    pub async fn announce(&self, server_id: i64, topic: Topic, lease: Option<Lease>) -> Result<()> {
        self.pool
            .write(async move |tx| {
                check_lease(tx, lease.as_ref()).await?;
                topics::announce(tx, server_id, &[topic]).await.map(drop)
            })
            .await
    }

    pub async fn latest_change(&self, server_id: i64) -> Result<i64> {
        self.pool
            .read(async move |tx| latest_change(tx, server_id).await)
            .await
    }

    /// The latest change of each of these topics that has one, oldest first. Other topics of the
    /// server may be among them.
    pub async fn changes_of(
        &self,
        server_id: i64,
        topics: Vec<String>,
    ) -> Result<Arc<[TopicChange]>> {
        let (_, found) = self.batches.join(&self.pool, server_id, TopicNames(topics));
        found.await
    }
}

/// When a node dies, all of its streams ask this of the others at once.
struct TopicNames(Vec<String>);

impl Batched for TopicNames {
    type Output = Arc<[TopicChange]>;
    const KIND: account::Kind = account::Kind::Read;
    const MAX_JOBS: usize = 128;

    /// A name counts as at least 256 bytes, which keeps a batch to a few thousand parameters.
    fn bytes(&self) -> usize {
        self.0.iter().map(|name| name.len().max(256)).sum()
    }

    async fn run(tx: &mut Tx, server_id: i64, jobs: Vec<Self>) -> Result<Self::Output> {
        let names: HashSet<_> = jobs.iter().flat_map(|job| &job.0).collect();
        let params: Vec<_> = names.into_iter().map(|name| name as &dyn ToParam).collect();
        let sql = format!(
            "SELECT topic, change FROM topics
             WHERE server_id = {server_id} AND topic IN ({}) ORDER BY change",
            placeholders(1..=params.len())
        );
        Ok(parsed(tx.all(&sql, &params).await?).into())
    }
}

async fn latest_change(tx: &mut Tx, server_id: i64) -> Result<i64> {
    tx.value(
        "SELECT latest FROM feeds WHERE server_id = $1",
        &[&server_id],
    )
    .await
}

#[derive(sqlx::FromRow)]
struct TopicRow {
    topic: String,
    change: i64,
}

fn parsed(rows: Vec<TopicRow>) -> Vec<TopicChange> {
    let parse = |row: TopicRow| {
        Some(TopicChange {
            topic: Topic::parse(&row.topic)?,
            change: row.change,
        })
    };
    rows.into_iter().filter_map(parse).collect()
}
