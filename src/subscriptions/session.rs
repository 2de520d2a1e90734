//! What a handshake-era session has asked for, in a row that is made on first use.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Feeds;
use crate::{
    catalog::Caller,
    protocol::{Filter, LogLevel, json::to_text},
    store::{StoreError, Topic},
};

const MAX_BYTES: usize = 32 << 10;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Interests {
    pub level: Option<LogLevel>,
    /// Each with the server's latest change when it was subscribed to.
    pub resources: BTreeMap<String, i64>,
}

impl Feeds {
    pub async fn interests(&self, server_id: i64, session: &str) -> Result<Interests, StoreError> {
        let row = self
            .store()
            .subscription(server_id, session.to_owned())
            .await?;
        Ok(row
            .and_then(|row| serde_json::from_str(&row.interests).ok())
            .unwrap_or_default())
    }

    /// `edit` also gets the server's latest change. The session's stream hears of it on any node.
    pub async fn edit_interests(
        &self,
        caller: &Caller,
        session: &str,
        edit: impl FnOnce(&mut Interests, i64) + Send + 'static,
    ) -> Result<(), StoreError> {
        let edited = self.store().edit_subscription(
            self.key(caller, session.to_owned()),
            |row, latest| {
                let mut interests: Interests =
                    serde_json::from_str(&row.interests).unwrap_or_default();
                edit(&mut interests, latest);
                row.interests = to_text(&interests);
                if interests.resources.len() > Filter::MAX_ITEMS || row.interests.len() > MAX_BYTES
                {
                    let limit = format!(
                        "a session subscribes to at most {} resources, of {MAX_BYTES} bytes in all",
                        Filter::MAX_ITEMS
                    );
                    return Err(StoreError::OverLimit(limit));
                }
                Ok(Some(Topic::Session(row.id.clone())))
            },
        );
        edited.await.map(drop)
    }
}
