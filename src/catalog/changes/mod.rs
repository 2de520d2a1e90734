//! Changes to the catalog: each is planned against a snapshot, and committed only if that is still current.

mod inspection;
mod plugins;
mod tenants;
mod vetting;

use std::{sync::Arc, time::Duration};

pub use plugins::Upload;

use super::{Catalog, Plugin, Server, Tenant, offer::OfferError};
use crate::{
    access::Principal,
    sandbox::LoadError,
    store::{Change, Edit, StoreError},
};

const MAX_ATTEMPTS: u64 = 20;
const TURN_PATIENCE: Duration = Duration::from_secs(120);

#[derive(Debug, thiserror::Error)]
pub enum ChangeError {
    #[error("there is no {0}")]
    NotFound(String),
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Conflict(String),
    /// By a limit, a block or a signing rule.
    #[error("{0}")]
    Forbidden(String),
    #[error("{0}")]
    Busy(String),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl From<LoadError> for ChangeError {
    fn from(error: LoadError) -> Self {
        match error {
            LoadError::Store(error) => Self::Store(error),
            LoadError::Busy => Self::Busy(error.to_string()),
            _ => Self::Invalid(error.to_string()),
        }
    }
}

impl From<OfferError> for ChangeError {
    fn from(error: OfferError) -> Self {
        match error {
            OfferError::Clash { .. } => Self::Conflict(error.to_string()),
            OfferError::Manifest(..) => Self::Invalid(error.to_string()),
        }
    }
}

type Changed<T = ()> = Result<T, ChangeError>;

pub struct PluginPath {
    pub tenant: String,
    pub server: String,
    pub plugin: String,
}

impl Tenant {
    pub fn find_server(&self, name: &str) -> Changed<&Arc<Server>> {
        self.servers
            .get(name)
            .ok_or_else(|| ChangeError::NotFound(format!("server {}/{name}", self.name)))
    }
}

impl Server {
    pub fn find_plugin(&self, name: &str) -> Changed<&Arc<Plugin>> {
        self.plugins.get(name).ok_or_else(|| {
            ChangeError::NotFound(format!("plugin {}/{}/{name}", self.tenant, self.name))
        })
    }
}

impl Catalog {
    pub fn find_tenant(&self, name: &str) -> Changed<Arc<Tenant>> {
        self.tenant(name)
            .ok_or_else(|| ChangeError::NotFound(format!("tenant {name}")))
    }
}

/// Makes changes in someone's name.
pub struct Editor {
    pub catalog: Arc<Catalog>,
    /// `None` for what a plugin does itself, which is not audited.
    pub actor: Option<String>,
    /// The tenant that was meant, and the key that asked, if not the operator. A request's body
    /// can arrive long after either has gone.
    pub mandate: Option<(i64, Option<Arc<Principal>>)>,
}

/// What the audit log says of a change, and whether planning it runs plugin code.
struct Intent<'a> {
    action: &'static str,
    subject: &'a str,
    runs_plugin: bool,
}

impl<'a> Intent<'a> {
    fn quick(action: &'static str, subject: &'a str) -> Self {
        Self {
            action,
            subject,
            runs_plugin: false,
        }
    }
}

impl Editor {
    /// When this returns, the change holds on this node.
    async fn change<T, Plan>(
        &self,
        tenant: &str,
        intent: Intent<'_>,
        plan: impl Fn(Arc<Tenant>) -> Plan,
    ) -> Changed<T>
    where
        Plan: Future<Output = Changed<(Vec<Edit>, T)>>,
    {
        self.catalog.sync().await?;
        let throttles = self.catalog.find_tenant(tenant)?.throttles.clone();
        let turn = tokio::time::timeout(
            TURN_PATIENCE,
            throttles.turns[usize::from(intent.runs_plugin)].lock(),
        )
        .await;
        let _turn = turn.map_err(|_| {
            ChangeError::Busy("earlier changes of this tenant are still being made".into())
        })?;
        for attempt in 0..MAX_ATTEMPTS {
            let current = self.catalog.find_tenant(tenant)?;
            self.check_mandate(&current)?;
            let (edits, output) = plan(current.clone()).await?;
            let (growth, limit) = (
                edits.iter().map(Edit::bytes).sum::<usize>(),
                current.limits.catalog_bytes,
            );
            if growth > 0 && (current.bytes + growth) as u64 > limit {
                return Err(ChangeError::Forbidden(format!(
                    "the tenant's catalog_bytes limit is {limit}"
                )));
            }
            match self
                .commit(
                    Some((current.id, current.name.clone())),
                    Some(current.revision),
                    edits,
                    &intent,
                )
                .await
            {
                Err(StoreError::Outdated) => {
                    let [jitter] = crate::access::random();
                    tokio::time::sleep(Duration::from_micros(attempt * 20 * u64::from(jitter)))
                        .await;
                    self.catalog.sync().await?;
                }
                committed => return Ok(committed.map(|()| output)?),
            }
        }
        Err(ChangeError::Busy(
            "the tenant keeps changing; try again".into(),
        ))
    }

    fn check_mandate(&self, tenant: &Tenant) -> Changed {
        match &self.mandate {
            Some((id, _)) if *id != tenant.id => Err(ChangeError::Conflict(
                "the tenant was deleted meanwhile".into(),
            )),
            Some((_, Some(principal))) if !tenant.still_admits(principal) => Err(
                ChangeError::Forbidden("the key was revoked or has expired".into()),
            ),
            _ => Ok(()),
        }
    }

    async fn commit(
        &self,
        tenant: Option<(i64, String)>,
        based_on: Option<i64>,
        edits: Vec<Edit>,
        intent: &Intent<'_>,
    ) -> Result<(), StoreError> {
        let audit = self
            .actor
            .clone()
            .map(|actor| [actor, intent.action.to_owned(), intent.subject.to_owned()]);
        self.catalog
            .store
            .commit(Change {
                tenant,
                based_on,
                edits,
                audit,
            })
            .await?;
        self.catalog.sync().await
    }
}

fn check_room(what: &str, count: usize, limit: u64) -> Changed {
    if (count as u64) < limit {
        Ok(())
    } else {
        Err(ChangeError::Forbidden(format!(
            "the tenant's {what} limit is {limit}"
        )))
    }
}
