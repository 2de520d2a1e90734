//! The things whose changes are announced, and the writing of those announcements.

use std::fmt;

use super::{
    connection::{ToParam, Tx, id_list},
    error::Result,
    hints::Hint,
};
use crate::{
    clock::now_ms,
    protocol::{Kind, OverLimit, uri},
};

/// Distinct resources of one server that may have changed within a subscription's life.
const MAX_RESOURCE_TOPICS: i64 = 100_000;
const SERVERS_PER_STATEMENT: usize = 500;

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
            Self::List(Kind::Tool) => formatter.write_str("list:tools"),
            Self::List(Kind::Prompt) => formatter.write_str("list:prompts"),
            Self::List(Kind::Resource) => formatter.write_str("list:resources"),
            Self::Resource(uri) => write!(formatter, "resource:{uri}"),
            Self::Task(id) => write!(formatter, "task:{id}"),
            Self::Session(id) => write!(formatter, "session:{id}"),
            Self::Exchange(id) => write!(formatter, "exchange:{id}"),
        }
    }
}

impl Topic {
    /// The topic with its URI in the normal spelling, if it has another.
    pub fn respelled(&self) -> Option<Self> {
        let Self::Resource(given) = self else {
            return None;
        };
        let normal = uri::normalize(given);
        (normal != *given).then(|| Self::Resource(normal.into()))
    }

    /// `None` for a kind of topic that a newer release added.
    pub(super) fn parse(text: &str) -> Option<Self> {
        match text.split_once(':')? {
            ("list", _) => Kind::ALL
                .into_iter()
                .map(Self::List)
                .find(|list| list.to_string() == text),
            ("resource", uri) => Some(Self::Resource(uri::normalize(uri).into())),
            ("task", id) => Some(Self::Task(id.into())),
            ("session", id) => Some(Self::Session(id.into())),
            ("exchange", id) => Some(Self::Exchange(id.into())),
            _ => None,
        }
    }
}

/// A topic, and the number of its latest change.
pub struct TopicChange {
    pub topic: Topic,
    pub change: i64,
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
    // A node of an earlier release knows a URI only as it was given.
    let respelled: Vec<_> = topics.iter().filter_map(Topic::respelled).collect();
    for topic in topics.iter().chain(&respelled) {
        let params: [&dyn ToParam; 4] = [&server_id, &topic.to_string(), &change, &now_ms()];
        let sql = "UPDATE topics SET change = $3, changed_at = $4
                   WHERE server_id = $1 AND topic = $2";
        let was_known = tx.execute(sql, &params).await? > 0;
        if was_known {
            continue;
        }
        tx.execute(
            "INSERT INTO topics (server_id, topic, change, changed_at) VALUES ($1, $2, $3, $4)",
            &params,
        )
        .await?;
        let count = "UPDATE feeds SET resource_topics = resource_topics + 1
                     WHERE server_id = $1 RETURNING resource_topics";
        if matches!(topic, Topic::Resource(_))
            && tx.value::<i64>(count, &[&server_id]).await? > MAX_RESOURCE_TOPICS
        {
            return Err(OverLimit::ChangedResources(MAX_RESOURCE_TOPICS).into());
        }
    }
    tx.hints.push(Hint::Feed(server_id));
    Ok(change)
}

/// The same for the tool lists of many servers, of which some may be gone. Nodes find these changes
/// at their next poll.
pub(super) async fn announce_tools(tx: &mut Tx, server_ids: &[i64]) -> Result<()> {
    let topic = Topic::List(Kind::Tool).to_string();
    for ids in server_ids.chunks(SERVERS_PER_STATEMENT) {
        let ids = id_list(ids.iter().copied());
        let sql = format!("UPDATE feeds SET latest = latest + 1 WHERE server_id IN ({ids})");
        tx.execute(&sql, &[]).await?;
        let sql = format!(
            "INSERT INTO topics (server_id, topic, change, changed_at)
             SELECT server_id, $1, latest, $2 FROM feeds WHERE server_id IN ({ids})
             ON CONFLICT (server_id, topic)
             DO UPDATE SET change = excluded.change, changed_at = excluded.changed_at"
        );
        tx.execute(&sql, &[&topic, &now_ms()]).await?;
    }
    Ok(())
}

/// Deletes a topic that nobody can follow any more.
pub(super) async fn forget(tx: &mut Tx, server_id: i64, topic: Topic) -> Result<()> {
    tx.execute(
        "DELETE FROM topics WHERE server_id = $1 AND topic = $2",
        &[&server_id, &topic.to_string()],
    )
    .await
    .map(drop)
}
