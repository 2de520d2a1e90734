//! What a handshake-era session has asked for, in a row that is made on first use.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::Feeds;
use crate::{
    catalog::Caller,
    protocol::{ListenFilter, LogLevel, OverLimit, json::to_text},
    store::{StoreError, SubscriptionRow, TenantStore, Topic},
    tenancy::TenantHandle,
};

const MAX_BYTES: usize = 32 << 10;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Interests {
    pub level: Option<LogLevel>,
    /// The subscribed URIs, each with the server's latest change when it was subscribed to.
    pub resources: BTreeMap<String, i64>,
    /// Which of the session's streams gets its notifications.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub speaker: Option<Speaker>,
}

#[derive(Serialize, Deserialize)]
pub struct Speaker {
    /// The stream's random id.
    pub stream: String,
    /// Streams that stand by add their ids. This one clears them, to show that it is still there.
    pub doubted_by: BTreeSet<String>,
}

impl Speaker {
    pub fn new(stream: &str) -> Self {
        Self {
            stream: stream.to_owned(),
            doubted_by: BTreeSet::new(),
        }
    }
}

impl Interests {
    pub async fn load(
        tenant: &TenantHandle,
        server_id: i64,
        session: &str,
    ) -> Result<Interests, StoreError> {
        let store = tenant.store();
        let row = store.subscription(server_id, session.to_owned()).await?;
        Ok(row.as_ref().map(Self::of).unwrap_or_default())
    }

    pub(super) fn of(row: &SubscriptionRow) -> Self {
        serde_json::from_str(&row.interests).unwrap_or_default()
    }
}

impl Feeds {
    /// `edit` also gets the server's latest change. The session's streams hear of it on any node.
    pub async fn edit_interests(
        &self,
        store: &TenantStore,
        caller: &Caller,
        session: &str,
        edit: impl FnOnce(&mut Interests, i64) + Send + 'static,
    ) -> Result<Interests, StoreError> {
        let edited =
            store.edit_subscription(self.key(caller, session.to_owned()), |row, latest| {
                let mut interests = Interests::of(row);
                edit(&mut interests, latest);
                row.interests = to_text(&interests);
                if interests.resources.len() > ListenFilter::MAX_ITEMS
                    || to_text(&interests.resources).len() > MAX_BYTES
                {
                    let limit = OverLimit::SessionResources {
                        resources: ListenFilter::MAX_ITEMS,
                        bytes: MAX_BYTES,
                    };
                    return Err(limit.into());
                }
                Ok(Some(Topic::Session(row.id.clone())))
            });
        Ok(Interests::of(&edited.await?))
    }
}
