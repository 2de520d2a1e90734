//! `subscriptions/listen`, and the forwarding of changes that every stream of them shares.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use futures_util::future::OptionFuture;

use super::session_stream::SessionCursor;
use crate::{
    catalog::{Caller, Catalog},
    protocol::{Kind, ListenFilter, Outbox, Outgoing, Reply, RpcError},
    scheduler::{Lifecycle, Phase, Work},
    store::Topic,
    subscriptions::{Feeds, Subscription},
    tasks::Tasks,
    tenancy::StreamPermit,
};

const RETRY_AFTER: Duration = Duration::from_millis(500);

/// A stream that is registered and stored, so that it misses nothing from now on.
pub struct Stream {
    pub(super) caller: Caller,
    pub(super) subscription: Subscription,
    pub(super) session: Option<SessionCursor>,
    pub(super) _permit: StreamPermit,
}

/// Serves the requests that stay open to tell of changes, and those that say which changes.
pub struct Streams {
    pub catalog: Arc<Catalog>,
    pub feeds: Arc<Feeds>,
    pub tasks: Arc<Tasks>,
    pub lifecycle: Lifecycle,
}

impl Streams {
    pub(super) async fn listen(
        &self,
        caller: Caller,
        filter: ListenFilter,
        outbox: &Outbox,
    ) -> Result<Reply, RpcError> {
        let (stream, filter) = Box::pin(self.open_listen(caller, filter)).await?;
        outbox.send(Outgoing::Acknowledged(&filter)).await;
        let task_ids = filter.task_ids;
        // Otherwise this future would hold the URIs for as long as the stream is open.
        drop(filter.resource_subscriptions);
        for id in task_ids {
            Box::pin(self.tell_task(&stream.caller, &id, outbox)).await;
        }
        self.forward_changes(stream, outbox)
            .await
            .map(|()| Reply::ListenEnded)
    }

    /// Returns the stream, and the part of the filter that is honoured.
    pub(super) async fn open_listen(
        &self,
        caller: Caller,
        mut filter: ListenFilter,
    ) -> Result<(Stream, ListenFilter), RpcError> {
        let tenant = caller.tenant.handle.clone();
        let permit = tenant.stream_permit(&caller.principal)?;
        let store = tenant.store();
        let subscription = Subscription::of_filter(&self.feeds, store, &caller, &filter).await?;
        if !caller.access().is_unrestricted() {
            let allowed = allowed_uris(
                caller.clone(),
                std::mem::take(&mut filter.resource_subscriptions),
            );
            filter.resource_subscriptions = tenant.run(Work::Unbounded, allowed).await;
        }
        let mut owned = HashMap::new();
        for id in std::mem::take(&mut filter.task_ids)
            .into_iter()
            .filter(|id| !id.contains('\0'))
        {
            if let Some(task) = store.task(caller.server.id, id).await?
                && task.owner == caller.principal.id
            {
                filter.task_ids.insert(task.id.clone());
                owned.insert(Topic::Task(task.id), task.change);
            }
        }
        let topics = filter.lists().map(Topic::List).chain(
            filter
                .resource_subscriptions
                .iter()
                .cloned()
                .map(Topic::Resource),
        );
        subscription
            .watch
            .follow(
                topics
                    .map(|topic| (topic, subscription.caught_up_to))
                    .chain(owned)
                    .collect(),
            )
            .await?;
        Ok((
            Stream {
                caller,
                subscription,
                session: None,
                _permit: permit,
            },
            filter,
        ))
    }

    /// Sends each change as it comes. It ends well when the node drains or the server stops
    /// offering subscriptions, and with an error when the caller loses its right to listen.
    pub async fn forward_changes(
        &self,
        mut stream: Stream,
        outbox: &Outbox,
    ) -> Result<(), RpcError> {
        while stream.caller.server.settings.subscriptions {
            let standby = stream.session.as_ref().and_then(SessionCursor::standby);
            let is_speaking = standby.is_none();
            let topic = tokio::select! {
                biased;
                () = stream.caller.outdated() => {
                    self.catalog.refresh(&mut stream.caller)?;
                    continue;
                }
                () = self.lifecycle.reached(Phase::Draining) => break,
                // A stream that stands by leaves its changes unread, for when it takes over.
                topic = stream.subscription.next(outbox), if is_speaking => topic,
                Some(topic) = OptionFuture::from(standby) => topic,
            };
            match topic {
                Topic::List(kind) => _ = outbox.send(Outgoing::ListChanged(kind)).await,
                Topic::Resource(uri) if stream.caller.access().allows(Kind::Resource, &uri) => {
                    _ = outbox.send(Outgoing::ResourceUpdated(&uri)).await
                }
                Topic::Task(id) => Box::pin(self.tell_task(&stream.caller, &id, outbox)).await,
                Topic::Session(_) => {
                    while Box::pin(self.tell_session(&mut stream, outbox))
                        .await
                        .is_err()
                        && !self.lifecycle.is_leaving()
                    {
                        tokio::time::sleep(RETRY_AFTER).await;
                        self.catalog.refresh(&mut stream.caller)?;
                    }
                }
                Topic::Resource(_) | Topic::Exchange(_) => {}
            }
        }
        Ok(())
    }

    /// Sends a task's state. The watch will not report the change again, so this waits for a store
    /// that is down.
    async fn tell_task(&self, caller: &Caller, id: &str, outbox: &Outbox) {
        loop {
            match self.tasks.get(caller, id).await {
                Ok(task) => {
                    outbox.send(Outgoing::Task(&task)).await;
                    return;
                }
                Err(error) if error.refusal().is_some() => tokio::time::sleep(RETRY_AFTER).await,
                Err(_) => return,
            }
        }
    }
}

/// Keeps the URIs that the caller may read. It yields after each, since each meets all the rules.
async fn allowed_uris(caller: Caller, uris: BTreeSet<String>) -> BTreeSet<String> {
    let mut allowed = BTreeSet::new();
    for uri in uris {
        if caller.access().allows(Kind::Resource, &uri) {
            allowed.insert(uri);
        }
        tokio::task::yield_now().await;
    }
    allowed
}
