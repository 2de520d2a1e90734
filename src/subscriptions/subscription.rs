//! A watch with a stored cursor, so that its next stream starts with what this one missed.

use std::sync::Arc;

use tokio::time::Instant;

use super::{Feeds, Interests, Speaker, Watch};
use crate::{
    access::digest,
    catalog::Caller,
    protocol::{ListenFilter, Outbox, json::to_text},
    store::{StoreError, SubscriptionKey, SubscriptionRow, TenantStore, Topic},
};

const MAX_SHOWN_BYTES: usize = 4096;

pub struct Subscription {
    pub watch: Watch,
    /// The stored cursor when the stream opened.
    pub caught_up_to: i64,
    key: SubscriptionKey,
    /// What had been written to the client one grace period before `next_save`.
    written_up_to: i64,
    next_save: Instant,
}

impl Feeds {
    pub(super) fn key(&self, caller: &Caller, id: String) -> SubscriptionKey {
        let limits = &caller.tenant.limits;
        SubscriptionKey {
            server_id: caller.server.id,
            principal: caller.principal.id.clone(),
            max_rows: 2 * limits.streams.max(limits.streams_per_principal).max(1) as i64,
            // A stream renews its row once in each grace period.
            ttl_ms: (self.retention.ttl + self.retention.grace).as_millis() as i64,
            id,
        }
    }
}

impl Subscription {
    /// The same principal with the same filter gets the same row. Tasks are left out of it, since
    /// their state is sent afresh on every stream.
    pub async fn of_filter(
        feeds: &Arc<Feeds>,
        store: &TenantStore,
        caller: &Caller,
        filter: &ListenFilter,
    ) -> Result<Self, StoreError> {
        let interests = to_text(&ListenFilter {
            task_ids: Default::default(),
            ..filter.clone()
        });
        let id = digest(format!("{}\n{interests}", caller.principal.id).as_bytes());
        // The stored filter is only there to be shown.
        let shown = if interests.len() > MAX_SHOWN_BYTES {
            format!(r#"{{"resources":{}}}"#, filter.resource_subscriptions.len())
        } else {
            interests
        };
        let show = |row: &mut SubscriptionRow| {
            row.interests = shown;
            None
        };
        Self::open(feeds, store, caller, id, show).await
    }

    /// The new stream becomes the one that gets the session's notifications.
    pub async fn of_session(
        feeds: &Arc<Feeds>,
        store: &TenantStore,
        caller: &Caller,
        session: &str,
        speaker: Speaker,
    ) -> Result<Self, StoreError> {
        let take_over = |row: &mut SubscriptionRow| {
            let mut interests = Interests::of(row);
            let earlier = interests.speaker.replace(speaker);
            row.interests = to_text(&interests);
            earlier.map(|_| Topic::Session(row.id.clone()))
        };
        Self::open(feeds, store, caller, session.to_owned(), take_over).await
    }

    async fn open(
        feeds: &Arc<Feeds>,
        store: &TenantStore,
        caller: &Caller,
        id: String,
        edit: impl FnOnce(&mut SubscriptionRow) -> Option<Topic> + Send + 'static,
    ) -> Result<Self, StoreError> {
        let key = feeds.key(caller, id);
        let stored = store.edit_subscription(key.clone(), |row, _| Ok(edit(row)));
        let caught_up_to = stored.await?.caught_up_to;
        let watch = Watch::new(feeds, caller);
        let next_save = Instant::now() + feeds.retention.grace;
        Ok(Self {
            watch,
            caught_up_to,
            key,
            written_up_to: caught_up_to,
            next_save,
        })
    }

    /// The next changed topic. Everything before it must have gone to `outbox`. Dropping the future
    /// loses nothing.
    pub async fn next(&mut self, outbox: &Outbox) -> Topic {
        loop {
            if self.next_save <= Instant::now() {
                self.save(outbox);
            }
            if let Ok(topic) = tokio::time::timeout_at(self.next_save, self.watch.next()).await {
                return topic;
            }
        }
    }

    /// A write to a socket is no receipt, so the cursor moves only past what was written a grace
    /// period ago: a dead peer would have been noticed since. A failed save only repeats changes.
    fn save(&mut self, outbox: &Outbox) {
        let tenant = self.watch.tenant.clone();
        let key = self.key.clone();
        let received = self.written_up_to;
        self.next_save = Instant::now() + self.watch.feeds.retention.grace;
        self.written_up_to = self
            .watch
            .read_up_to()
            .filter(|_| outbox.is_drained())
            .unwrap_or(received);
        tokio::spawn(async move {
            let store = tenant.store();
            let saved = store.edit_subscription(key, move |row, _| {
                row.caught_up_to = row.caught_up_to.max(received);
                Ok(None)
            });
            saved.await.map(drop)
        });
    }
}
