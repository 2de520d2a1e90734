//! What a handshake-era session has asked for, in a row that is made on first use.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Feeds;
use crate::{
    catalog::Caller,
    protocol::{ListenFilter, LogLevel, OverLimit, json::to_text},
    store::{StoreError, TenantStore, Topic},
    tenancy::TenantHandle,
};

const MAX_BYTES: usize = 32 << 10;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Interests {
    pub level: Option<LogLevel>,
    /// The subscribed URIs, each with the server's latest change when it was subscribed to.
    pub resources: BTreeMap<String, i64>,
}

impl Interests {
    pub async fn load(
        tenant: &TenantHandle,
        server_id: i64,
        session: &str,
    ) -> Result<Interests, StoreError> {
        let store = tenant.store();
        let row = store.subscription(server_id, session.to_owned()).await?;
        Ok(row
            .and_then(|row| serde_json::from_str(&row.interests).ok())
            .unwrap_or_default())
    }
}

impl Feeds {
    /// `edit` also gets the server's latest change. The session's stream hears of it on any node.
    pub async fn edit_interests(
        &self,
        store: &TenantStore,
        caller: &Caller,
        session: &str,
        edit: impl FnOnce(&mut Interests, i64) + Send + 'static,
    ) -> Result<(), StoreError> {
        let edited =
            store.edit_subscription(self.key(caller, session.to_owned()), |row, latest| {
                let mut interests: Interests =
                    serde_json::from_str(&row.interests).unwrap_or_default();
                edit(&mut interests, latest);
                row.interests = to_text(&interests);
                if interests.resources.len() > ListenFilter::MAX_ITEMS
                    || row.interests.len() > MAX_BYTES
                {
                    let limit = OverLimit::SessionResources {
                        resources: ListenFilter::MAX_ITEMS,
                        bytes: MAX_BYTES,
                    };
                    return Err(limit.into());
                }
                Ok(Some(Topic::Session(row.id.clone())))
            });
        edited.await.map(drop)
    }
}
