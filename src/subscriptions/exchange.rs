//! Waits for a handshake-era client's later message, which any node may receive.

use std::{sync::Arc, time::Duration};

use super::{Feeds, Watch};
use crate::{
    access::random_token,
    store::{Exchange, StoreError, Topic},
    telemetry::now_ms,
};

pub struct Awaited {
    id: String,
    server_id: i64,
    watch: Watch,
}

impl Awaited {
    /// From now on, a message for `awaits` that was sent after `started_at` finds its way here.
    pub async fn open(
        feeds: &Arc<Feeds>,
        server_id: i64,
        session: &str,
        awaits: String,
        started_at: i64,
        ttl: Duration,
    ) -> Result<Self, StoreError> {
        let awaited = Self {
            id: random_token(),
            server_id,
            watch: Watch::new(feeds, server_id),
        };
        let (id, session, expires_at) = (
            awaited.id.clone(),
            session.to_owned(),
            now_ms() + ttl.as_millis() as i64,
        );
        feeds
            .store()
            .open_exchange(Exchange {
                id: id.clone(),
                server_id,
                session,
                awaits,
                started_at,
                expires_at,
            })
            .await?;
        awaited
            .watch
            .follow([(Topic::Exchange(id), 0)].into())
            .await?;
        Ok(awaited)
    }

    pub async fn message(&self) -> Result<String, StoreError> {
        self.watch.next().await;
        self.watch
            .feeds
            .store()
            .exchange_message(self.id.clone())
            .await
    }
}

impl Drop for Awaited {
    fn drop(&mut self) {
        self.watch
            .feeds
            .store()
            .close_exchange(self.server_id, self.id.clone());
    }
}
