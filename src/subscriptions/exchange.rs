//! Waits for a handshake-era client's later message, which any node may receive.

use std::{sync::Arc, time::Duration};

use super::{Feeds, Watch};
use crate::{
    access::random_token,
    catalog::Caller,
    clock::now_ms,
    store::{Exchange, StoreError, Topic},
};

/// An open exchange in the store. It is closed on drop.
pub struct ExpectedMessage {
    id: String,
    watch: Watch,
}

impl ExpectedMessage {
    /// From now on, a message for `awaits` that was sent after `started_at` finds its way here.
    pub async fn open(
        feeds: &Arc<Feeds>,
        caller: &Caller,
        session: &str,
        awaits: String,
        started_at: i64,
        ttl: Duration,
    ) -> Result<Self, StoreError> {
        let expected = Self {
            id: random_token(),
            watch: Watch::new(feeds, caller),
        };
        let exchange = Exchange {
            id: expected.id.clone(),
            server_id: caller.server.id,
            session: session.to_owned(),
            awaits,
            started_at,
            expires_at: now_ms() + ttl.as_millis() as i64,
        };
        expected.watch.store().open_exchange(exchange).await?;
        let topic = Topic::Exchange(expected.id.clone());
        expected.watch.follow([(topic, 0)].into()).await?;
        Ok(expected)
    }

    pub async fn arrival(&self) -> Result<String, StoreError> {
        self.watch.next().await;
        self.watch.store().exchange_message(self.id.clone()).await
    }
}

impl Drop for ExpectedMessage {
    fn drop(&mut self) {
        self.watch
            .store()
            .close_exchange(self.watch.server_id, self.id.clone());
    }
}
