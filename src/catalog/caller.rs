//! A principal at a server, and whether it may still be there.

use std::{sync::Arc, time::Duration};

use super::{Catalog, Server, Tenant};
use crate::{
    access::{Access, Principal},
    protocol::RpcError,
    telemetry::now_ms,
};

#[derive(Clone)]
pub struct Caller {
    pub tenant: Arc<Tenant>,
    pub server: Arc<Server>,
    pub principal: Arc<Principal>,
}

impl Caller {
    pub fn access(&self) -> Access<'_> {
        Access {
            rules: &self.server.settings.rules,
            principal: &self.principal,
        }
    }

    /// What sealed values that are this caller's alone are bound to.
    pub fn binding(&self) -> String {
        format!(
            "{}/{}/{}",
            self.tenant.id, self.server.id, self.principal.id
        )
    }

    /// Resolves when its snapshot is replaced or its credential expires.
    pub async fn outdated(&self) {
        let left = self
            .principal
            .expires_at
            .map(|at| Duration::from_millis((at - now_ms()).max(1) as u64));
        let _ = tokio::time::timeout(
            left.unwrap_or(Duration::MAX),
            self.tenant.superseded.cancelled(),
        )
        .await;
    }
}

impl Catalog {
    /// Moves a caller to the newest snapshot, unless its server is gone or would now refuse it.
    pub fn refresh(&self, caller: &mut Caller) -> Result<(), RpcError> {
        let found = self
            .server(&caller.tenant.name, &caller.server.name)
            .filter(|(_, server)| server.id == caller.server.id);
        let (tenant, server) =
            found.ok_or_else(|| RpcError::refused(404, "the server was deleted"))?;
        let (before, now) = (&caller.server.settings, &server.settings);
        if !tenant.still_admits(&caller.principal)
            || (before.auth, &before.oauth) != (now.auth, &now.oauth)
        {
            return Err(RpcError::refused(
                401,
                "the credential was revoked or has expired",
            ));
        }
        (caller.tenant, caller.server) = (tenant, server);
        Ok(())
    }

    /// Resolves, with the reason, once the caller would be refused.
    pub async fn revoked(&self, mut caller: Caller) -> RpcError {
        loop {
            caller.outdated().await;
            if let Err(refusal) = self.refresh(&mut caller) {
                return refusal;
            }
        }
    }
}
