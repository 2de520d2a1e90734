//! One listener's view of a server's changes. It holds each topic once, however far behind it is.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::Feeds;
use crate::{
    catalog::Caller,
    store::{StoreError, TenantStore, Topic, TopicChange},
    tenancy::TenantHandle,
};

#[derive(Default)]
pub(super) struct Mailbox {
    inbox: Mutex<Inbox>,
    posted: Notify,
}

#[derive(Default)]
struct Inbox {
    /// By their normal spelling, which is how changes are posted.
    followed: HashMap<Topic, Followed>,
    /// How the client spelled the topics that it did not spell only in that way.
    spellings: HashMap<Topic, Vec<Topic>>,
    /// In the client's spelling.
    unread: VecDeque<Topic>,
}

struct Followed {
    latest_change: i64,
    /// Whether the topic is waiting in `unread`.
    is_unread: bool,
}

impl Mailbox {
    pub fn post(&self, topic: &Topic, change: i64) {
        let mut inbox = self.inbox.lock();
        let Some(followed) = inbox.followed.get_mut(topic) else {
            return;
        };
        if followed.latest_change >= change {
            return;
        }
        followed.latest_change = change;
        if !std::mem::replace(&mut followed.is_unread, true) {
            let Inbox {
                spellings, unread, ..
            } = &mut *inbox;
            match spellings.get(topic) {
                Some(spellings) => {
                    // Some may be left from the last change.
                    unread.retain(|waiting| !spellings.contains(waiting));
                    unread.extend(spellings.iter().cloned());
                }
                None => unread.push_back(topic.clone()),
            }
            self.posted.notify_one();
        }
    }

    fn news_among<'a>(&self, changes: &'a [TopicChange]) -> Vec<&'a TopicChange> {
        let inbox = self.inbox.lock();
        let is_news = |changed: &&TopicChange| {
            let followed = inbox.followed.get(&changed.topic);
            followed.is_some_and(|followed| followed.latest_change < changed.change)
        };
        changes.iter().filter(is_news).collect()
    }

    fn take(&self) -> Option<Topic> {
        let mut inbox = self.inbox.lock();
        let topic = inbox.unread.pop_front()?;
        let normal = topic.respelled();
        let followed = inbox.followed.get_mut(normal.as_ref().unwrap_or(&topic))?;
        followed.is_unread = false;
        Some(topic)
    }
}

/// Puts the topics in their normal spelling, and returns how those that had another were spelled.
fn normalize(topics: &mut HashMap<Topic, i64>) -> HashMap<Topic, Vec<Topic>> {
    let respelled: Vec<_> = topics
        .extract_if(|topic, _| topic.respelled().is_some())
        .collect();
    let mut spellings = HashMap::new();
    for (given, after) in respelled {
        let normal = given.respelled().expect("it was chosen for that");
        let also_normal = topics.contains_key(&normal).then(|| normal.clone());
        let known = spellings.entry(normal.clone());
        known.or_insert(Vec::from_iter(also_normal)).push(given);
        let earliest = topics.entry(normal).or_insert(after);
        *earliest = after.min(*earliest);
    }
    spellings
}

pub struct Watch {
    pub(super) feeds: Arc<Feeds>,
    pub(super) tenant: Arc<TenantHandle>,
    pub(super) server_id: i64,
    mailbox: Arc<Mailbox>,
}

impl Watch {
    pub fn new(feeds: &Arc<Feeds>, caller: &Caller) -> Self {
        Self {
            feeds: feeds.clone(),
            tenant: caller.tenant.handle.clone(),
            server_id: caller.server.id,
            mailbox: Arc::default(),
        }
    }

    pub(super) fn store(&self) -> &TenantStore {
        self.tenant.store()
    }

    fn id(&self) -> usize {
        Arc::as_ptr(&self.mailbox) as usize
    }

    /// Follows exactly these topics from now on, each from the change after the given one.
    pub async fn follow(&self, topics: HashMap<Topic, i64>) -> Result<(), StoreError> {
        let mut names: Vec<_> = topics.keys().map(Topic::to_string).collect();
        let respelled = topics.keys().filter_map(Topic::respelled);
        names.extend(respelled.map(|topic| topic.to_string()));
        self.register(topics);
        if names.is_empty() {
            return Ok(());
        }
        let store = self.store();
        let server_id = self.server_id;
        if self.feeds.told_up_to(server_id).is_none() {
            let latest = store.latest_change(server_id).await?;
            self.feeds
                .servers
                .entry(server_id)
                .or_default()
                .told_up_to
                .get_or_insert(latest);
        }
        // Read after registering: a change is then either in this answer or still ahead of the
        // feed.
        let changes = store.changes_of(server_id, names).await?;
        let news = self.mailbox.news_among(&changes);
        self.feeds.sync_lists(news.iter().copied()).await?;
        for TopicChange { topic, change } in news {
            self.mailbox.post(topic, *change);
        }
        Ok(())
    }

    fn register(&self, mut topics: HashMap<Topic, i64>) {
        let mut feed = self.feeds.servers.entry(self.server_id).or_default();
        let mut inbox = self.mailbox.inbox.lock();
        inbox.unread.retain(|topic| topics.contains_key(topic));
        inbox.spellings = normalize(&mut topics);
        for (dropped, _) in inbox
            .followed
            .extract_if(|topic, _| !topics.contains_key(topic))
        {
            let watchers = feed
                .watchers
                .get_mut(&dropped)
                .expect("a followed topic is registered");
            watchers.remove(&self.id());
            if watchers.is_empty() {
                feed.watchers.remove(&dropped);
            }
        }
        for (topic, since) in topics {
            feed.watchers
                .entry(topic.clone())
                .or_default()
                .insert(self.id(), self.mailbox.clone());
            inbox.followed.entry(topic).or_insert(Followed {
                latest_change: since,
                is_unread: false,
            });
        }
        drop((inbox, feed));
        self.feeds
            .servers
            .remove_if(&self.server_id, |_, feed| feed.watchers.is_empty());
    }

    /// The next topic that has changed. Dropping the future loses nothing.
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
