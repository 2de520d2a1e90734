//! Reads each watched server's changes from the store once, and tells every watcher on this node.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use dashmap::DashMap;
use futures_util::StreamExt;
use tokio::sync::broadcast;

use super::watch::Mailbox;
use crate::{
    catalog::Follower,
    store::{Hint, Store, StoreError, Topic, TopicChange},
    vital,
};

const POLL_INTERVAL: Duration = Duration::from_millis(250);
const CONCURRENT_READS: usize = 8;

#[derive(Clone, Copy)]
pub struct Retention {
    /// How old a change must be before a live stream counts it as received.
    pub grace: Duration,
    /// How long a subscription is kept after its last stream.
    pub ttl: Duration,
}

pub struct Feeds {
    store: Store,
    follower: Arc<Follower>,
    pub(super) retention: Retention,
    pub(super) servers: DashMap<i64, ServerFeed>,
}

/// The watchers of one server on this node.
#[derive(Default)]
pub(super) struct ServerFeed {
    /// The change up to which watchers have been told. `None` until the first has read it.
    pub told_up_to: Option<i64>,
    pub watchers: HashMap<Topic, HashMap<usize, Arc<Mailbox>>>,
}

impl Feeds {
    pub fn start(store: Store, follower: Arc<Follower>, retention: Retention) -> Arc<Self> {
        let hints = store.hints();
        let feeds = Arc::new(Self {
            store,
            follower,
            retention,
            servers: DashMap::new(),
        });
        tokio::spawn(vital::task("the feeds", feeds.clone().follow(hints)));
        feeds
    }

    async fn follow(self: Arc<Self>, mut hints: broadcast::Receiver<Hint>) {
        let mut poll = tokio::time::interval(POLL_INTERVAL);
        poll.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            let changed = tokio::select! {
                _ = poll.tick() => self.behind().await.unwrap_or_default(),
                first = hints.recv() => {
                    let all = first.into_iter().chain(std::iter::from_fn(|| hints.try_recv().ok()));
                    all.filter_map(changed_server).collect()
                }
            };
            // After a failure the feed stays where it was, and the next poll finds it behind.
            futures_util::stream::iter(changed)
                .for_each_concurrent(CONCURRENT_READS, async |id| drop(self.advance(id).await))
                .await;
        }
    }

    /// The watched servers that have changes which their watchers have not been told of.
    async fn behind(&self) -> Result<HashSet<i64>, StoreError> {
        let watched: Vec<_> = self.servers.iter().map(|feed| *feed.key()).collect();
        if watched.is_empty() {
            return Ok(HashSet::new());
        }
        let latest = self.store.latest_changes(watched).await?.into_iter();
        Ok(latest
            .filter(|(id, latest)| self.told_up_to(*id).is_some_and(|told| told < *latest))
            .map(|(id, _)| id)
            .collect())
    }

    pub(super) fn told_up_to(&self, server_id: i64) -> Option<i64> {
        self.servers.get(&server_id)?.told_up_to
    }

    async fn advance(&self, server_id: i64) -> Result<(), StoreError> {
        let Some(after) = self.told_up_to(server_id) else {
            return Ok(());
        };
        let page = self.store.changes_since(server_id, after).await?;
        self.sync_lists(page.changes.iter()).await?;
        if let Some(mut feed) = self.servers.get_mut(&server_id) {
            for TopicChange { topic, change } in &page.changes {
                feed.watchers
                    .get(topic)
                    .into_iter()
                    .flat_map(HashMap::values)
                    .for_each(|mailbox| mailbox.post(topic, *change));
            }
            feed.told_up_to = feed.told_up_to.map(|told| told.max(page.until));
        }
        Ok(())
    }

    /// A client that hears of a changed list must get the new one from this node.
    pub(super) async fn sync_lists(
        &self,
        mut changes: impl Iterator<Item = &TopicChange>,
    ) -> Result<(), StoreError> {
        if changes.any(|changed| matches!(changed.topic, Topic::List(_))) {
            self.follower.sync().await
        } else {
            Ok(())
        }
    }
}

fn changed_server(hint: Hint) -> Option<i64> {
    match hint {
        Hint::Feed(server_id) => Some(server_id),
        _ => None,
    }
}
