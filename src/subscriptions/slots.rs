//! Counts streams, and calls that wait, against their tenant and their principal.

use std::sync::Arc;

use super::Feeds;
use crate::{catalog::Caller, protocol::RpcError, shard::Held};

pub struct StreamSlot {
    feeds: Arc<Feeds>,
    owner: (i64, String),
    _of_tenant: Held,
}

impl StreamSlot {
    pub fn take(feeds: &Arc<Feeds>, caller: &Caller) -> Result<Self, RpcError> {
        let (tenant, owner) = (
            &caller.tenant,
            (caller.tenant.id, caller.principal.id.clone()),
        );
        let of_tenant = tenant.account.streams.take(1);
        let of_tenant = of_tenant.ok_or_else(|| {
            RpcError::over_limit(format!(
                "the tenant's streams limit is {}",
                tenant.limits.streams
            ))
        })?;
        let open = *feeds
            .streams
            .entry(owner.clone())
            .and_modify(|open| *open += 1)
            .or_insert(1);
        let slot = Self {
            feeds: feeds.clone(),
            owner,
            _of_tenant: of_tenant,
        };
        if open > tenant.limits.streams_per_principal {
            return Err(RpcError::over_limit(format!(
                "the streams_per_principal limit is {}",
                tenant.limits.streams_per_principal
            )));
        }
        Ok(slot)
    }
}

impl Drop for StreamSlot {
    fn drop(&mut self) {
        self.feeds.streams.remove_if_mut(&self.owner, |_, open| {
            *open -= 1;
            *open == 0
        });
    }
}
