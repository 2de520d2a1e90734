//! The streams of changes: `subscriptions/listen`, and a handshake-era session's own.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use super::{requester::Requester, targets::authorise};
use crate::{
    catalog::{Caller, Catalog},
    protocol::{Client, Kind, ListenFilter, LogLevel, Outbox, Outgoing, Refusal, Reply, RpcError},
    scheduler::{Lifecycle, Phase, Work},
    store::{TaskSelection, Topic},
    subscriptions::{Feeds, Interests, Subscription},
    tasks::Tasks,
    tenancy::StreamPermit,
};

const RETRY_AFTER: Duration = Duration::from_millis(500);
const TASK_BATCH: usize = 100;

/// A stream that is registered and stored, so that it misses nothing from now on.
pub struct Stream {
    caller: Caller,
    subscription: Subscription,
    session: Option<SessionCursor>,
    _permit: StreamPermit,
}

struct SessionCursor {
    id: String,
    /// The change up to which the session's tasks have been reported.
    tasks_told_up_to: i64,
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
    async fn open_listen(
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

    /// Without a session the stream has only the lists to tell of.
    pub async fn open_session_stream(
        &self,
        caller: Caller,
        client: &Client,
    ) -> Result<Stream, RpcError> {
        caller
            .tenant
            .handle
            .check_request_limits(&caller.principal)?;
        let Some(session) = &client.session else {
            let lists = ListenFilter {
                tools_list_changed: true,
                prompts_list_changed: true,
                resources_list_changed: true,
                ..ListenFilter::default()
            };
            let (stream, _) = self.open_listen(caller, lists).await?;
            return Ok(stream);
        };
        let tenant = caller.tenant.handle.clone();
        let permit = tenant.stream_permit(&caller.principal)?;
        let store = tenant.store();
        let subscription = Subscription::of_session(&self.feeds, store, &caller, session).await?;
        let cursor = SessionCursor {
            id: session.clone(),
            tasks_told_up_to: subscription.caught_up_to,
        };
        let stream = Stream {
            session: Some(cursor),
            caller,
            subscription,
            _permit: permit,
        };
        self.follow_interests(&stream, session).await?;
        Ok(stream)
    }

    async fn follow_interests(&self, stream: &Stream, session: &str) -> Result<(), RpcError> {
        let Caller { tenant, server, .. } = &stream.caller;
        let interests = Interests::load(&tenant.handle, server.id, session).await?;
        let cursor = stream.subscription.caught_up_to;
        let own = Kind::ALL
            .map(Topic::List)
            .into_iter()
            .chain([Topic::Session(session.to_owned())])
            .map(|topic| (topic, cursor));
        let resources = interests
            .resources
            .into_iter()
            .map(|(uri, since)| (Topic::Resource(uri), since.max(cursor)));
        Ok(stream
            .subscription
            .watch
            .follow(own.chain(resources).collect())
            .await?)
    }

    /// Sends each change as it comes. It ends well when the node drains or the server stops
    /// offering subscriptions, and with an error when the caller loses its right to listen.
    pub async fn forward_changes(
        &self,
        mut stream: Stream,
        outbox: &Outbox,
    ) -> Result<(), RpcError> {
        while stream.caller.server.settings.subscriptions {
            let topic = tokio::select! {
                biased;
                () = stream.caller.outdated() => {
                    self.catalog.refresh(&mut stream.caller)?;
                    continue;
                }
                () = self.lifecycle.reached(Phase::Draining) => break,
                topic = stream.subscription.next(outbox) => topic,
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

    async fn tell_session(&self, stream: &mut Stream, outbox: &Outbox) -> Result<(), RpcError> {
        let Some(cursor) = &stream.session else {
            return Ok(());
        };
        self.follow_interests(stream, &cursor.id).await?;
        let Some(cursor) = &mut stream.session else {
            return Ok(());
        };
        loop {
            let selection = TaskSelection::Changed {
                session: cursor.id.clone(),
                after: cursor.tasks_told_up_to,
            };
            let changed = self
                .tasks
                .list(&stream.caller, selection, TASK_BATCH)
                .await?;
            for listed in &changed {
                outbox.send(Outgoing::Task(&listed.task)).await;
                cursor.tasks_told_up_to = listed.change;
            }
            if changed.len() < TASK_BATCH {
                return Ok(());
            }
        }
    }

    pub(super) async fn subscribe(
        &self,
        requester: Requester<'_>,
        uri: String,
    ) -> Result<Reply, RpcError> {
        // It need not exist yet: outside systems announce URIs that no plugin lists.
        authorise(requester.caller, Kind::Resource, &uri, true)?;
        let edit = move |interests: &mut Interests, latest_change| {
            interests.resources.entry(uri).or_insert(latest_change);
        };
        self.edit_session(requester, edit).await
    }

    pub(super) async fn unsubscribe(
        &self,
        requester: Requester<'_>,
        uri: String,
    ) -> Result<Reply, RpcError> {
        let edit = move |interests: &mut Interests, _| {
            interests.resources.remove(&uri);
        };
        self.edit_session(requester, edit).await
    }

    pub(super) async fn set_level(
        &self,
        requester: Requester<'_>,
        level: LogLevel,
    ) -> Result<Reply, RpcError> {
        self.edit_session(requester, move |interests, _| interests.level = Some(level))
            .await
    }

    async fn edit_session(
        &self,
        requester: Requester<'_>,
        edit: impl FnOnce(&mut Interests, i64) + Send + 'static,
    ) -> Result<Reply, RpcError> {
        let Requester { caller, client, .. } = requester;
        let session = client.session.as_deref().ok_or(Refusal::NoSession)?;
        let store = caller.tenant.handle.store();
        self.feeds
            .edit_interests(store, caller, session, edit)
            .await?;
        Ok(Reply::Empty)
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
