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
    catalog::Catalog,
    store::{Hint, Store, StoreError, Topic},
    telemetry::{Family, Metrics},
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
    pub(super) catalog: Arc<Catalog>,
    pub(super) retention: Retention,
    pub(super) hubs: DashMap<i64, Hub>,
    /// Open streams by tenant id and principal.
    pub(super) streams: DashMap<(i64, String), u64>,
}

#[derive(Default)]
pub(super) struct Hub {
    /// The change up to which watchers have been told. `None` until the first has read it.
    pub told_up_to: Option<i64>,
    pub watchers: HashMap<Topic, HashMap<usize, Arc<Mailbox>>>,
}

impl Feeds {
    pub fn start(catalog: Arc<Catalog>, retention: Retention, metrics: &Metrics) -> Arc<Self> {
        let feeds = Arc::new(Self {
            catalog,
            retention,
            hubs: DashMap::new(),
            streams: DashMap::new(),
        });
        tokio::spawn(feeds.clone().pump(feeds.store().hints()));
        let sampled = feeds.clone();
        metrics.sample(move || {
            let open: u64 = sampled.streams.iter().map(|count| *count).sum();
            vec![
                Family::gauge(
                    "berth_streams",
                    "Open streams, and calls that wait between steps.",
                )
                .with(open as f64),
            ]
        });
        feeds
    }

    pub(super) fn store(&self) -> &Store {
        &self.catalog.store
    }

    async fn pump(self: Arc<Self>, mut hints: broadcast::Receiver<Hint>) {
        let mut poll = tokio::time::interval(POLL_INTERVAL);
        poll.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            let changed = tokio::select! {
                _ = poll.tick() => self.behind().await.unwrap_or_default(),
                first = hints.recv() => {
                    let all = first.into_iter().chain(std::iter::from_fn(|| hints.try_recv().ok()));
                    all.filter_map(|hint| if let Hint::Feed(server_id) = hint { Some(server_id) } else { None }).collect()
                }
            };
            // After a failure the hub stays where it was, and the next poll finds it behind.
            futures_util::stream::iter(changed)
                .for_each_concurrent(CONCURRENT_READS, async |id| drop(self.advance(id).await))
                .await;
        }
    }

    async fn behind(&self) -> Result<HashSet<i64>, StoreError> {
        let watched: Vec<_> = self.hubs.iter().map(|hub| *hub.key()).collect();
        if watched.is_empty() {
            return Ok(HashSet::new());
        }
        let latest = self.store().latest_changes(watched).await?.into_iter();
        Ok(latest
            .filter(|(id, latest)| self.told_up_to(*id).is_some_and(|told| told < *latest))
            .map(|(id, _)| id)
            .collect())
    }

    pub(super) fn told_up_to(&self, server_id: i64) -> Option<i64> {
        self.hubs.get(&server_id)?.told_up_to
    }

    async fn advance(&self, server_id: i64) -> Result<(), StoreError> {
        let Some(after) = self.told_up_to(server_id) else {
            return Ok(());
        };
        let (changes, until) = self.store().changes_since(server_id, after).await?;
        self.sync_lists(&changes).await?;
        if let Some(mut hub) = self.hubs.get_mut(&server_id) {
            for (topic, change) in &changes {
                hub.watchers
                    .get(topic)
                    .into_iter()
                    .flat_map(HashMap::values)
                    .for_each(|mailbox| mailbox.post(topic, *change));
            }
            hub.told_up_to = hub.told_up_to.map(|told| told.max(until));
        }
        Ok(())
    }

    /// A client that hears of a changed list must get the new one from this node.
    pub(super) async fn sync_lists(&self, changes: &[(Topic, i64)]) -> Result<(), StoreError> {
        if changes
            .iter()
            .any(|(topic, _)| matches!(topic, Topic::List(_)))
        {
            self.catalog.sync().await
        } else {
            Ok(())
        }
    }
}
