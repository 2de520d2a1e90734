//! The streams of changes: `subscriptions/listen`, and a handshake-era session's own.

use std::{
    collections::{BTreeSet, HashMap},
    time::Duration,
};

use super::{Dispatcher, invocation::authorise};
use crate::{
    catalog::Caller,
    protocol::{Client, Filter, Kind, Outbox, Outgoing, Reply, RpcError},
    shard::Phase,
    store::{TaskSelection, Topic},
    subscriptions::{Interests, StreamSlot, Subscription},
};

const RETRY_AFTER: Duration = Duration::from_millis(500);
const TASK_BATCH: usize = 100;

/// A stream that is registered and stored, so that it misses nothing from now on.
pub struct Stream {
    caller: Caller,
    subscription: Subscription,
    /// A session's id, and the change up to which its tasks have been reported.
    session: Option<(String, i64)>,
    _slot: StreamSlot,
}

impl Dispatcher {
    pub(super) async fn listen(
        &self,
        caller: Caller,
        filter: Filter,
        outbox: &Outbox,
    ) -> Result<Reply, RpcError> {
        let (stream, filter) = Box::pin(self.open_listen(caller, filter)).await?;
        outbox.send(Outgoing::Acknowledged(&filter)).await;
        let task_ids = filter.task_ids;
        drop(filter.resource_subscriptions);
        for id in task_ids {
            Box::pin(self.tell_task(&stream.caller, &id, outbox)).await;
        }
        self.relay(stream, outbox)
            .await
            .map(|()| Reply::ListenEnded)
    }

    /// Also returns the part of the filter that is honoured.
    async fn open_listen(
        &self,
        caller: Caller,
        mut filter: Filter,
    ) -> Result<(Stream, Filter), RpcError> {
        let slot = StreamSlot::take(&self.feeds, &caller)?;
        let tenant = caller.tenant.clone();
        let _place = tenant.use_store().await?;
        let subscription = Subscription::of_filter(&self.feeds, &caller, &filter).await?;
        if !caller.access().is_unrestricted() {
            let allowed = allowed_uris(
                caller.clone(),
                std::mem::take(&mut filter.resource_subscriptions),
            );
            filter.resource_subscriptions =
                self.catalog.compute.run(&tenant.account, allowed).await;
        }
        let mut owned = HashMap::new();
        for id in std::mem::take(&mut filter.task_ids)
            .into_iter()
            .filter(|id| !id.contains('\0'))
        {
            if let Some(task) = self
                .catalog
                .store
                .task(caller.server.id, id)
                .await?
                .filter(|task| task.owner == caller.principal.id)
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
                _slot: slot,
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
        super::check_rates(&caller)?;
        let Some(session) = &client.session else {
            let lists = Filter {
                tools_list_changed: true,
                prompts_list_changed: true,
                resources_list_changed: true,
                ..Filter::default()
            };
            return Ok(self.open_listen(caller, lists).await?.0);
        };
        let slot = StreamSlot::take(&self.feeds, &caller)?;
        let tenant = caller.tenant.clone();
        let _place = tenant.use_store().await?;
        let subscription = Subscription::of_session(&self.feeds, &caller, session).await?;
        let stream = Stream {
            session: Some((session.clone(), subscription.caught_up_to)),
            caller,
            subscription,
            _slot: slot,
        };
        self.follow_interests(&stream, session).await?;
        Ok(stream)
    }

    async fn follow_interests(&self, stream: &Stream, session: &str) -> Result<(), RpcError> {
        let (interests, cursor) = (
            self.feeds
                .interests(stream.caller.server.id, session)
                .await?,
            stream.subscription.caught_up_to,
        );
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

    /// Ends well when the node drains or the server stops offering subscriptions, and with an error
    /// when the caller loses its right to listen.
    pub async fn relay(&self, mut stream: Stream, outbox: &Outbox) -> Result<(), RpcError> {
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

    /// Waits for a store that is down, since the change has left the mailbox.
    async fn tell_task(&self, caller: &Caller, id: &str, outbox: &Outbox) {
        loop {
            match self.tasks.get(caller, id).await {
                Ok(task) => {
                    outbox.send(Outgoing::Task(&task)).await;
                    return;
                }
                Err(error) if error.refusal.is_some() => tokio::time::sleep(RETRY_AFTER).await,
                Err(_) => return,
            }
        }
    }

    async fn tell_session(&self, stream: &mut Stream, outbox: &Outbox) -> Result<(), RpcError> {
        let Some((session, mut after)) = stream.session.clone() else {
            return Ok(());
        };
        self.follow_interests(stream, &session).await?;
        loop {
            let changed = self
                .tasks
                .list(
                    &stream.caller,
                    TaskSelection::Changed {
                        session: session.clone(),
                        after,
                    },
                    TASK_BATCH,
                )
                .await?;
            for (change, task) in &changed {
                outbox.send(Outgoing::Task(task)).await;
                after = *change;
            }
            stream.session = Some((session.clone(), after));
            if changed.len() < TASK_BATCH {
                return Ok(());
            }
        }
    }

    pub(super) async fn subscribe(
        &self,
        caller: &Caller,
        client: &Client,
        uri: String,
    ) -> Result<Reply, RpcError> {
        // It need not exist yet: outside systems announce URIs that no plugin lists.
        authorise(caller, Kind::Resource, &uri, true)?;
        self.edit_session(caller, client, move |interests, latest| {
            _ = interests.resources.entry(uri).or_insert(latest)
        })
        .await
    }

    pub(super) async fn edit_session(
        &self,
        caller: &Caller,
        client: &Client,
        edit: impl FnOnce(&mut Interests, i64) + Send + 'static,
    ) -> Result<Reply, RpcError> {
        let session = client.session.as_deref().ok_or_else(|| {
            RpcError::refused(400, "this needs an Mcp-Session-Id; initialize first")
        })?;
        let _place = caller.tenant.use_store().await?;
        self.feeds.edit_interests(caller, session, edit).await?;
        Ok(Reply::Empty)
    }
}

/// Gives way between URIs, since each is held against all the rules.
async fn allowed_uris(caller: Caller, uris: BTreeSet<String>) -> BTreeSet<String> {
    let mut allowed = BTreeSet::new();
    for uri in uris {
        allowed.extend(Some(uri).filter(|uri| caller.access().allows(Kind::Resource, uri)));
        tokio::task::yield_now().await;
    }
    allowed
}
