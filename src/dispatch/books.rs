//! One tenant's side of a request. A call of another tenant's tool has one in each.

use std::sync::Arc;

use crate::{
    access::Principal,
    accounting::{Account, ClusterLimits, QuotaUse, RecordLimits},
    catalog::Caller,
    protocol::{Method, OverLimit},
    telemetry::ServerMeters,
};

pub(super) struct Books {
    pub tenant_id: i64,
    pub limits: RecordLimits,
    pub meters: Arc<ServerMeters>,
    pub principal: Arc<Principal>,
    /// The tool's or the prompt's name at this server, unless the request's target has the same.
    pub name: Option<Box<str>>,
    pub quota: Option<QuotaUse>,
}

impl Books {
    pub fn open(caller: &Caller) -> Self {
        Self {
            tenant_id: caller.tenant.id,
            limits: RecordLimits::of(&caller.tenant.limits),
            meters: caller.server.meters.clone(),
            principal: caller.principal.clone(),
            name: None,
            quota: None,
        }
    }

    /// Applies the rates of this node and of the cluster, and takes a call from the quotas.
    pub async fn admit(
        &mut self,
        caller: &Caller,
        method: Method,
        cluster: &ClusterLimits,
    ) -> Result<(), OverLimit> {
        let Caller {
            tenant, principal, ..
        } = caller;
        tenant.handle.check_request_limits(principal)?;
        cluster.check_rates(tenant, principal)?;
        if method.is_call() && ClusterLimits::has_quota(tenant) {
            self.quota = Some(Box::pin(cluster.take_from_quotas(tenant)).await?);
        }
        Ok(())
    }

    pub fn account(&self) -> Account<'_> {
        Account {
            tenant_id: self.tenant_id,
            tenant: &self.meters.tenant,
            server: &self.meters.server,
            principal: Some(&self.principal),
            limits: self.limits,
        }
    }
}
