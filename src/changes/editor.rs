//! What every change goes through: its turn, its plan, its commit, and a new plan if it lost a
//! race.

use std::{sync::Arc, time::Duration};

use super::{
    actor::Actor,
    differences,
    error::{ChangeError, Result},
    locks::{ChangeKind, ChangeLocks},
    precondition::Precondition,
    resource::{Resource, State},
};
use crate::{
    access::{Sealer, random},
    catalog::{Catalog, Follower, NoTenant, SnapshotBuilder, Tenant},
    sandbox::CodeCache,
    store::{AuditRecord, Change, ChangedTenant, Edit, Store, StoreError},
};

const MAX_ATTEMPTS: u64 = 20;
const SMALL_RECORD_BYTES: usize = 512;

/// Makes changes to the catalog. The other files of this module add a method for each.
#[derive(Clone)]
pub struct Editor {
    pub catalog: Arc<Catalog>,
    pub follower: Arc<Follower>,
    pub builder: Arc<SnapshotBuilder>,
    pub code_cache: Arc<CodeCache>,
    pub locks: Arc<ChangeLocks>,
    pub sealer: Sealer,
    /// For the changes that are no existing tenant's.
    pub store: Store,
    /// Until this time, in milliseconds since 1970, nodes that cannot read parts may be running.
    pub stores_whole_until: i64,
    pub actor: Actor,
    /// What the client expects of the thing that it changes.
    pub precondition: Precondition,
}

/// What the audit record says of a change, and which lock it takes.
#[derive(Clone, Copy)]
pub(super) struct Action<'a> {
    pub name: &'static str,
    pub subject: &'a str,
    /// The edits must touch no other server or plugin, since the nodes read only this one again.
    pub resource: Resource<'a>,
    pub kind: ChangeKind,
}

impl<'a> Action<'a> {
    pub fn quick(name: &'static str, subject: &'a str, resource: Resource<'a>) -> Self {
        Self {
            name,
            subject,
            resource,
            kind: ChangeKind::Quick,
        }
    }
}

/// The edits that make a change, and what the change answers once they are committed.
pub(super) struct Plan<T = ()> {
    pub edits: Vec<Edit>,
    /// The resource's state afterwards. `None` if it is deleted.
    pub after: Option<State>,
    pub output: T,
}

/// A change to what all tenants share.
pub(super) struct SharedPlan {
    /// Its name in an error.
    pub what: &'static str,
    pub edits: Vec<Edit>,
    pub before: Option<State>,
    pub after: Option<State>,
}

impl Plan {
    pub fn of(edits: impl Into<Vec<Edit>>) -> Self {
        Self {
            edits: edits.into(),
            after: None,
            output: (),
        }
    }

    pub fn leaving(self, state: State) -> Self {
        Self {
            after: Some(state),
            ..self
        }
    }

    pub fn answering<T>(self, output: T) -> Plan<T> {
        Plan {
            edits: self.edits,
            after: self.after,
            output,
        }
    }
}

impl Editor {
    pub fn acting_as(&self, actor: Actor) -> Self {
        Self {
            actor,
            ..self.clone()
        }
    }

    pub fn expecting(self, precondition: Precondition) -> Self {
        Self {
            precondition,
            ..self
        }
    }

    /// Changes a tenant that exists. When this returns, the change is committed.
    pub(super) async fn change<T, Planning>(
        &self,
        tenant: &str,
        action: Action<'_>,
        plan: impl Fn(Arc<Tenant>) -> Planning,
    ) -> Result<T>
    where
        Planning: Future<Output = Result<Plan<T>>>,
    {
        self.follower.sync().await?;
        let tenant_id = self.tenant_to_change(tenant, action.resource)?.id;
        let lock = self.locks.lock(tenant_id, action.kind).await?;
        for attempt in 0..MAX_ATTEMPTS {
            let current = self.tenant_to_change(tenant, action.resource)?;
            self.check_authority(&current)?;
            let before = self.check_precondition(&current, action.resource)?;
            let Plan {
                edits,
                after,
                output,
            } = plan(current.clone()).await?;
            check_growth(&current, &edits)?;
            let change = Change {
                tenant: Some(ChangedTenant {
                    id: current.id,
                    name: current.name.clone(),
                }),
                based_on: Some(current.revision),
                edits,
                part: Some(action.resource.part()),
                audit: self.audit_record(action.name, action.subject, before, after),
            };
            match current.handle.reserved_store().commit(change).await {
                Ok(leftovers) => {
                    self.follow_commit().await;
                    // A revocation must not wait for a large deletion to be purged.
                    drop(lock);
                    current
                        .handle
                        .reserved_store()
                        .finish_change(leftovers)
                        .await;
                    return Ok(output);
                }
                Err(StoreError::Outdated) => {
                    back_off(attempt).await;
                    self.follower.sync().await?;
                }
                Err(error) => return Err(error.into()),
            }
        }
        Err(ChangeError::Busy(
            "the tenant keeps changing; try again".into(),
        ))
    }

    /// Fails as `Outdated` if someone else has just created it.
    pub(super) async fn create_tenant(
        &self,
        tenant: ChangedTenant,
        action: Action<'_>,
        plan: Plan,
    ) -> Result {
        self.precondition
            .check(&action.resource.to_string(), None)?;
        let change = Change {
            tenant: Some(tenant),
            based_on: None,
            edits: plan.edits,
            part: None,
            audit: self.audit_record(action.name, action.subject, None, plan.after),
        };
        self.store.commit(change).await?;
        self.follow_commit().await;
        Ok(())
    }

    /// Changes a block or the default policy.
    pub(super) async fn change_shared(
        &self,
        action: &str,
        subject: &str,
        plan: impl Fn() -> Result<SharedPlan>,
    ) -> Result {
        for attempt in 0..MAX_ATTEMPTS {
            // It is read first, so the catalog is at least as new.
            let based_on = self.store.shared_revision().await?;
            self.follower.sync().await?;
            let SharedPlan {
                what,
                edits,
                before,
                after,
            } = plan()?;
            let etag = before.as_ref().map(State::etag);
            self.precondition.check(what, etag.as_deref())?;
            let change = Change {
                tenant: None,
                based_on,
                edits,
                part: None,
                audit: self.audit_record(action, subject, before, after),
            };
            match self.store.commit(change).await {
                Ok(()) => {
                    self.follow_commit().await;
                    return Ok(());
                }
                Err(StoreError::Outdated) => back_off(attempt).await,
                Err(error) => return Err(error.into()),
            }
        }
        Err(ChangeError::Busy("it keeps changing; try again".into()))
    }

    fn tenant_to_change(&self, name: &str, resource: Resource) -> Result<Arc<Tenant>> {
        let found = self.catalog.find_tenant(name);
        if let (Err(NoTenant::NotFound(_)), Resource::Tenant) = (&found, resource) {
            self.precondition.check(&resource.to_string(), None)?;
        }
        Ok(found?)
    }

    /// Returns the resource's state, if the client may change it from there.
    pub(super) fn check_precondition(
        &self,
        tenant: &Tenant,
        resource: Resource,
    ) -> Result<Option<State>> {
        let state = resource.state_in(tenant);
        let mut etag = state.as_ref().map(State::etag);
        // Settings may come before the first upload, which still creates the plugin.
        let has_no_version = |state: &State| state.values.get("version").is_none();
        if matches!(resource, Resource::Plugin(_))
            && self.precondition.if_match.is_none()
            && state.as_ref().is_some_and(has_no_version)
        {
            etag = None;
        }
        self.precondition
            .check(&resource.to_string(), etag.as_deref())?;
        Ok(state)
    }

    /// Puts a committed change in force on this node. If the store has just failed, the change is
    /// made all the same, and takes effect with the first reading that succeeds.
    async fn follow_commit(&self) {
        if let Err(error) = self.follower.sync().await {
            tracing::warn!(%error, "a change is committed, but not yet in force on this node");
        }
    }

    pub(super) fn check_authority(&self, tenant: &Tenant) -> Result {
        let authority = self.actor.authority.as_ref();
        authority.map_or(Ok(()), |authority| authority.check(tenant))
    }

    fn audit_record(
        &self,
        action: &str,
        subject: &str,
        before: Option<State>,
        after: Option<State>,
    ) -> Option<AuditRecord> {
        let mut record = self.actor.audit_record(action, subject)?;
        let describe = |room| differences::describe(before.as_ref(), after.as_ref(), room);
        let changes = describe(differences::FULL);
        // Records are kept for long, so a tenant must not be able to fill the store with large ones.
        let is_tenants = self
            .actor
            .authority
            .as_ref()
            .is_some_and(|one| one.request.is_some());
        if is_tenants && changes.len() > SMALL_RECORD_BYTES {
            record.brief_changes = Some(describe(differences::BRIEF));
        }
        record.changes = Some(changes);
        Some(record)
    }
}

async fn back_off(attempt: u64) {
    let [jitter] = random();
    let pause = Duration::from_micros(attempt * 20 * u64::from(jitter));
    tokio::time::sleep(pause).await;
}

fn check_growth(tenant: &Tenant, edits: &[Edit]) -> Result {
    let growth: usize = edits.iter().map(Edit::bytes).sum();
    let limit = tenant.limits.catalog_bytes;
    if growth > 0 && (tenant.bytes + growth) as u64 > limit {
        return Err(ChangeError::over_limit("catalog_bytes", limit));
    }
    Ok(())
}
