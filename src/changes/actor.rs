//! In whose name a change is made, and by what right.

use super::error::{ChangeError, Result};
use crate::{
    access::Permission,
    catalog::{Member, Tenant},
    store::AuditRecord,
};

#[derive(Clone, Default)]
pub struct Actor {
    /// The name in the audit record. What a plugin does itself has none, and is not audited.
    pub name: Option<String>,
    /// What a person would know it by.
    pub known_as: Option<String>,
    pub authority: Option<Authority>,
}

/// The tenant that a request was authorised for. It is checked again at the commit, since a body
/// can arrive long after the tenant or the key has gone.
#[derive(Clone)]
pub struct Authority {
    pub tenant_id: i64,
    /// `None` for the operator, and for a plugin.
    pub request: Option<MemberRequest>,
}

/// What one of a tenant's administrators has asked to do.
#[derive(Clone)]
pub struct MemberRequest {
    pub member: Member,
    pub permission: Permission,
    pub server: Option<String>,
}

impl Actor {
    pub fn audit_record(&self, action: &str, subject: &str) -> Option<AuditRecord> {
        Some(AuditRecord {
            actor: self.name.clone()?,
            actor_name: self.known_as.clone(),
            action: action.to_owned(),
            subject: subject.to_owned(),
            changes: Some("[]".into()),
            brief_changes: None,
        })
    }
}

impl Authority {
    pub fn check(&self, tenant: &Tenant) -> Result {
        if self.tenant_id != tenant.id {
            return Err(ChangeError::Conflict(
                "the tenant was deleted meanwhile".into(),
            ));
        }
        let Some(request) = &self.request else {
            return Ok(());
        };
        if !tenant.permits(
            &request.member,
            request.permission,
            request.server.as_deref(),
        ) {
            return Err(ChangeError::Forbidden(
                "the key was revoked or has expired, or the role was taken away".into(),
            ));
        }
        if !request.permission.is_left_when_suspended() {
            let suspension = tenant.policy.check_not_suspended();
            suspension.map_err(|refusal| ChangeError::Forbidden(refusal.to_string()))?;
        }
        Ok(())
    }
}
