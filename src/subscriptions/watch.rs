//! One listener's view of a server's changes. It holds each topic once, however far behind it is.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::Feeds;
use crate::store::{StoreError, Topic};

#[derive(Default)]
pub(super) struct Mailbox {
    inbox: Mutex<Inbox>,
    posted: Notify,
}

#[derive(Default)]
struct Inbox {
    /// For each followed topic, its latest known change and whether that is waiting in `unread`.
    followed: HashMap<Topic, (i64, bool)>,
    unread: VecDeque<Topic>,
}

impl Mailbox {
    pub fn post(&self, topic: &Topic, change: i64) {
        let mut inbox = self.inbox.lock();
        let Some((known, is_unread)) = inbox
            .followed
            .get_mut(topic)
            .filter(|(known, _)| *known < change)
        else {
            return;
        };
        *known = change;
        if !std::mem::replace(is_unread, true) {
            inbox.unread.push_back(topic.clone());
            self.posted.notify_one();
        }
    }

    fn take(&self) -> Option<Topic> {
        let mut inbox = self.inbox.lock();
        let topic = inbox.unread.pop_front()?;
        inbox.followed.get_mut(&topic)?.1 = false;
        Some(topic)
    }
}

pub struct Watch {
    pub(super) feeds: Arc<Feeds>,
    server_id: i64,
    mailbox: Arc<Mailbox>,
}

impl Watch {
    pub fn new(feeds: &Arc<Feeds>, server_id: i64) -> Self {
        Self {
            feeds: feeds.clone(),
            server_id,
            mailbox: Arc::default(),
        }
    }

    fn id(&self) -> usize {
        Arc::as_ptr(&self.mailbox) as usize
    }

    /// Follows exactly these topics from now on, each from the change after the given one.
    pub async fn follow(&self, topics: HashMap<Topic, i64>) -> Result<(), StoreError> {
        let names: Vec<_> = topics.keys().map(Topic::to_string).collect();
        self.register(topics);
        if names.is_empty() {
            return Ok(());
        }
        let (store, server_id) = (self.feeds.store(), self.server_id);
        if self.feeds.told_up_to(server_id).is_none() {
            let latest = store
                .latest_changes(vec![server_id])
                .await?
                .get(&server_id)
                .copied()
                .ok_or(StoreError::Outdated)?;
            self.feeds
                .hubs
                .entry(server_id)
                .or_default()
                .told_up_to
                .get_or_insert(latest);
        }
        // Read after registering: a change is then either in this answer or still ahead of the hub.
        let changes = store.changes_of(server_id, names).await?;
        self.feeds.sync_lists(&changes).await?;
        changes
            .iter()
            .for_each(|(topic, change)| self.mailbox.post(topic, *change));
        Ok(())
    }

    fn register(&self, topics: HashMap<Topic, i64>) {
        let mut hub = self.feeds.hubs.entry(self.server_id).or_default();
        let mut inbox = self.mailbox.inbox.lock();
        inbox.unread.retain(|topic| topics.contains_key(topic));
        for (dropped, _) in inbox
            .followed
            .extract_if(|topic, _| !topics.contains_key(topic))
        {
            let watchers = hub
                .watchers
                .get_mut(&dropped)
                .expect("a followed topic is registered");
            watchers.remove(&self.id());
            if watchers.is_empty() {
                hub.watchers.remove(&dropped);
            }
        }
        for (topic, since) in topics {
            hub.watchers
                .entry(topic.clone())
                .or_default()
                .insert(self.id(), self.mailbox.clone());
            inbox.followed.entry(topic).or_insert((since, false));
        }
        drop((inbox, hub));
        self.feeds
            .hubs
            .remove_if(&self.server_id, |_, hub| hub.watchers.is_empty());
    }

    /// Safe to cancel.
    pub async fn next(&self) -> Topic {
        loop {
            if let Some(topic) = self.mailbox.take() {
                return topic;
            }
            self.mailbox.posted.notified().await;
        }
    }

    /// The change up to which `next` has given out everything, if nothing is waiting.
    pub(super) fn read_up_to(&self) -> Option<i64> {
        let told = self.feeds.told_up_to(self.server_id)?;
        self.mailbox.inbox.lock().unread.is_empty().then_some(told)
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.register(HashMap::new());
    }
}
