//! A handshake-era session's stream of changes, and the requests that say which changes.
//!
//! A session may have several streams, on any nodes, and each message must go to only one. The newest
//! speaks. The others stand by: now and then each marks the speaker as doubted, and takes its place if
//! its own mark is still there the next time.

use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::time::Instant;

use super::{
    listen::{Stream, Streams},
    requester::Requester,
    targets::authorise,
};
use crate::{
    access::random_token,
    catalog::Caller,
    protocol::{
        Client, Kind, ListenFilter, LogLevel, Outbox, Outgoing, Refusal, Reply, RpcError,
        uri::normalize,
    },
    store::{TaskSelection, Topic},
    subscriptions::{Interests, Speaker, Subscription},
};

const TASK_BATCH: usize = 100;
const STANDBY_INTERVAL: Duration = Duration::from_secs(3);

pub(super) struct SessionCursor {
    id: String,
    stream_id: String,
    /// `None` while this stream is the one that speaks.
    stands_by_until: Option<Instant>,
    /// The change up to which the session's tasks have been reported.
    tasks_told_up_to: i64,
}

impl SessionCursor {
    /// If it stands by, what resolves when it is to look at its session again.
    pub fn standby(&self) -> Option<BoxFuture<'static, Topic>> {
        let until = self.stands_by_until?;
        let topic = Topic::Session(self.id.clone());
        Some(Box::pin(async move {
            tokio::time::sleep_until(until).await;
            topic
        }))
    }

    /// A node of an earlier release drops the speaker from a row that it edits.
    fn speaks_in(&self, interests: &Interests) -> bool {
        let speaker = interests.speaker.as_ref();
        speaker.is_none_or(|speaker| speaker.stream == self.stream_id)
    }
}

impl Streams {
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
        let stream_id = random_token();
        let speaker = Speaker::new(&stream_id);
        let opening = Subscription::of_session(&self.feeds, store, &caller, session, speaker);
        let subscription = opening.await?;
        let cursor = SessionCursor {
            id: session.clone(),
            stream_id,
            stands_by_until: None,
            tasks_told_up_to: subscription.caught_up_to,
        };
        let stream = Stream {
            session: Some(cursor),
            caller,
            subscription,
            _permit: permit,
        };
        let interests = Interests::load(&tenant, stream.caller.server.id, session).await?;
        self.follow_interests(&stream, session, interests).await?;
        Ok(stream)
    }

    async fn follow_interests(
        &self,
        stream: &Stream,
        session: &str,
        interests: Interests,
    ) -> Result<(), RpcError> {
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

    /// Acts on a change of the session's row.
    pub(super) async fn tell_session(
        &self,
        stream: &mut Stream,
        outbox: &Outbox,
    ) -> Result<(), RpcError> {
        let Some(cursor) = &mut stream.session else {
            return Ok(());
        };
        let interests = self.settle_speaker(&stream.caller, cursor).await?;
        if cursor.stands_by_until.is_some() {
            return Ok(());
        }
        let session = cursor.id.clone();
        self.follow_interests(stream, &session, interests).await?;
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

    /// Finds out whether this stream speaks or stands by, and returns the session's interests.
    async fn settle_speaker(
        &self,
        caller: &Caller,
        cursor: &mut SessionCursor,
    ) -> Result<Interests, RpcError> {
        let tenant = &caller.tenant.handle;
        let was_standing_by = cursor.stands_by_until.is_some();
        let mut interests = Interests::load(tenant, caller.server.id, &cursor.id).await?;
        let is_doubted = interests
            .speaker
            .as_ref()
            .is_some_and(|speaker| !speaker.doubted_by.is_empty());
        if was_standing_by || (is_doubted && cursor.speaks_in(&interests)) {
            let own = cursor.stream_id.clone();
            let edit = move |interests: &mut Interests, _| match &mut interests.speaker {
                Some(speaker) if speaker.stream != own && !was_standing_by => {}
                Some(speaker) if speaker.stream != own && !speaker.doubted_by.contains(&own) => {
                    speaker.doubted_by.insert(own);
                }
                speaker => *speaker = Some(Speaker::new(&own)),
            };
            let editing = self
                .feeds
                .edit_interests(tenant.store(), caller, &cursor.id, edit);
            interests = editing.await?;
        }
        let speaks = cursor.speaks_in(&interests);
        cursor.stands_by_until = (!speaks).then(|| Instant::now() + STANDBY_INTERVAL);
        Ok(interests)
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
            let uri = normalize(&uri);
            interests.resources.retain(|own, _| normalize(own) != uri);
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
