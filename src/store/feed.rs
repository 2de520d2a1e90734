//! The change feed: for each topic, the number of its latest change.

use std::{collections::HashMap, fmt};

use super::{
    Hint, Result, Store, StoreError, Tx,
    connection::{Row, ToParam},
    id_list,
};
use crate::{protocol::Kind, telemetry::now_ms};

/// Distinct resources of one server that may have changed within a subscription's life.
const MAX_RESOURCE_TOPICS: i64 = 100_000;
const BATCH: usize = 500;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Topic {
    List(Kind),
    Resource(String),
    Task(String),
    /// A handshake-era session's subscriptions or tasks.
    Session(String),
    Exchange(String),
}

impl fmt::Display for Topic {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::List(kind) => write!(
                formatter,
                "list:{}",
                ["tools", "prompts", "resources"][*kind as usize]
            ),
            Self::Resource(uri) => write!(formatter, "resource:{uri}"),
            Self::Task(id) => write!(formatter, "task:{id}"),
            Self::Session(id) => write!(formatter, "session:{id}"),
            Self::Exchange(id) => write!(formatter, "exchange:{id}"),
        }
    }
}

impl Topic {
    /// `None` for a kind of topic that a newer release added.
    fn parse(text: &str) -> Option<Self> {
        match text.split_once(':')? {
            ("list", _) => Kind::ALL
                .into_iter()
                .map(Self::List)
                .find(|list| list.to_string() == text),
            ("resource", uri) => Some(Self::Resource(uri.into())),
            ("task", id) => Some(Self::Task(id.into())),
            ("session", id) => Some(Self::Session(id.into())),
            ("exchange", id) => Some(Self::Exchange(id.into())),
            _ => None,
        }
    }
}

impl Store {
    /// Inside a task's step, `lease` must still hold.
    pub async fn announce(
        &self,
        server_id: i64,
        topic: Topic,
        lease: Option<super::Lease>,
    ) -> Result<()> {
        self.write(async move |tx| {
            super::tasks::check_lease(tx, lease.as_ref()).await?;
            announce(tx, server_id, &[topic]).await.map(drop)
        })
        .await
    }

    /// Each server's latest change number.
    pub async fn latest_changes(&self, server_ids: Vec<i64>) -> Result<HashMap<i64, i64>> {
        self.read(async move |tx| {
            let mut latest = HashMap::new();
            for ids in server_ids.chunks(BATCH) {
                let sql = format!(
                    "SELECT server_id, latest FROM feeds WHERE server_id IN ({})",
                    id_list(ids.iter().copied())
                );
                latest.extend(tx.all(&sql, &[], Row::pair::<i64, i64>).await?);
            }
            Ok(latest)
        })
        .await
    }

    /// The topics that changed after `after`, and the number up to which that list is complete.
    pub async fn changes_since(
        &self,
        server_id: i64,
        after: i64,
    ) -> Result<(Vec<(Topic, i64)>, i64)> {
        self.read(async move |tx| {
            let latest: i64 = tx.value("SELECT latest FROM feeds WHERE server_id = $1", &[&server_id]).await?;
            let until = latest.min(after + 10 * BATCH as i64);
            let sql = "SELECT topic, change FROM topics WHERE server_id = $1 AND change > $2 AND change <= $3 ORDER BY change";
            Ok((parsed(tx.all(sql, &[&server_id, &after, &until], Row::pair).await?), until))
        })
        .await
    }

    /// The latest change of each of these topics that has one, oldest first.
    pub async fn changes_of(
        &self,
        server_id: i64,
        topics: Vec<String>,
    ) -> Result<Vec<(Topic, i64)>> {
        self.read(async move |tx| {
            let marks: Vec<_> = (1..=topics.len()).map(|number| format!("${number}")).collect();
            let marks = marks.join(", ");
            let sql = format!(
                "SELECT topic, change FROM topics WHERE server_id = {server_id} AND topic IN ({marks}) ORDER BY change"
            );
            let params: Vec<_> = topics.iter().map(|topic| topic as &dyn ToParam).collect();
            Ok(parsed(tx.all(&sql, &params, Row::pair).await?))
        })
        .await
    }
}

fn parsed(rows: Vec<(String, i64)>) -> Vec<(Topic, i64)> {
    rows.into_iter()
        .filter_map(|(topic, change)| Some((Topic::parse(&topic)?, change)))
        .collect()
}

/// Gives the topics a new change number, and returns it. The counter's row lock, held until the
/// commit, is what makes numbers appear in order; a sequence's would not.
pub(super) async fn announce(tx: &mut Tx, server_id: i64, topics: &[Topic]) -> Result<i64> {
    let change: i64 = tx
        .value(
            "UPDATE feeds SET latest = latest + 1 WHERE server_id = $1 RETURNING latest",
            &[&server_id],
        )
        .await?;
    for topic in topics {
        let params: [&dyn ToParam; 4] = [&server_id, &topic.to_string(), &change, &now_ms()];
        if tx
            .execute("UPDATE topics SET change = $3, changed_at = $4 WHERE server_id = $1 AND topic = $2", &params)
            .await?
            > 0
        {
            continue;
        }
        tx.execute(
            "INSERT INTO topics (server_id, topic, change, changed_at) VALUES ($1, $2, $3, $4)",
            &params,
        )
        .await?;
        let count = "UPDATE feeds SET resource_topics = resource_topics + 1 WHERE server_id = $1 RETURNING resource_topics";
        if matches!(topic, Topic::Resource(_))
            && tx.value::<i64>(count, &[&server_id]).await? > MAX_RESOURCE_TOPICS
        {
            return Err(StoreError::OverLimit(format!(
                "over {MAX_RESOURCE_TOPICS} resources of this server have changed lately"
            )));
        }
    }
    tx.hints.push(Hint::Feed(server_id));
    Ok(change)
}

/// For a topic that nobody can follow any more.
pub(super) async fn forget(tx: &mut Tx, server_id: i64, topic: Topic) -> Result<()> {
    tx.execute(
        "DELETE FROM topics WHERE server_id = $1 AND topic = $2",
        &[&server_id, &topic.to_string()],
    )
    .await
    .map(drop)
}
