//! Who is asking. A handler gets at the catalog only through one of these values.

use std::{collections::HashMap, sync::Arc};

use axum::extract::{FromRequestParts, Path};
use http::{StatusCode, request::Parts};

use super::{Admin, Problem, Result};
use crate::{
    access::{ApiKey, KeyHash, Principal, bearer_token},
    catalog::{Editor, Plugin, PluginPath, Server, Tenant},
};

/// The operator, or the holder of a tenant-admin key.
pub struct Administrator {
    pub admin: Arc<Admin>,
    /// `None` for the operator.
    pub key: Option<(Arc<Tenant>, Arc<Principal>)>,
}

impl Administrator {
    pub fn actor(&self) -> String {
        self.key
            .as_ref()
            .map_or("operator".into(), |(_, principal)| principal.id.clone())
    }

    pub fn editor(&self) -> Editor {
        Editor {
            catalog: self.admin.catalog().clone(),
            actor: Some(self.actor()),
            mandate: None,
        }
    }
}

impl FromRequestParts<Arc<Admin>> for Administrator {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, admin: &Arc<Admin>) -> Result<Self> {
        let (token, catalog) = (
            bearer_token(&request.headers).unwrap_or_default(),
            admin.catalog(),
        );
        let hash = KeyHash::of(token);
        if hash == admin.token || ApiKey::looks_like_one(token) {
            // So that what was written through one node is read through any.
            catalog.sync_briefly().await;
        }
        let key = catalog.managed_by(&hash).filter(|_| !catalog.is_stale());
        if hash != admin.token && key.is_none() {
            admin.denied.inc();
            return Err(Problem::new(
                StatusCode::UNAUTHORIZED,
                "this needs the admin token or a tenant-admin key, as Authorization: Bearer",
            ));
        }
        Ok(Self {
            admin: admin.clone(),
            key,
        })
    }
}

pub struct Operator(pub Administrator);

impl FromRequestParts<Arc<Admin>> for Operator {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, admin: &Arc<Admin>) -> Result<Self> {
        let asker = Administrator::from_request_parts(request, admin).await?;
        if asker.key.is_some() {
            admin.denied.inc();
            return Err(Problem::new(
                StatusCode::FORBIDDEN,
                "only the operator may do this",
            ));
        }
        Ok(Self(asker))
    }
}

/// Someone who may manage the tenant in the path, which exists.
pub struct Manager {
    pub asker: Administrator,
    pub tenant: Arc<Tenant>,
    path: HashMap<String, String>,
}

impl FromRequestParts<Arc<Admin>> for Manager {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, admin: &Arc<Admin>) -> Result<Self> {
        let asker = Administrator::from_request_parts(request, admin).await?;
        let Path(path) = Path::<HashMap<String, String>>::from_request_parts(request, admin)
            .await
            .map_err(Problem::invalid)?;
        if path.values().any(|part| part.contains(char::is_control)) {
            return Err(Problem::invalid("the path holds a control character"));
        }
        // The same answer whether or not the other tenant exists.
        if asker
            .key
            .as_ref()
            .is_some_and(|(own, _)| own.name != path["tenant"])
        {
            admin.denied.inc();
            return Err(Problem::new(
                StatusCode::FORBIDDEN,
                "the key manages only its own tenant",
            ));
        }
        Ok(Self {
            tenant: admin.catalog().find_tenant(&path["tenant"])?,
            asker,
            path,
        })
    }
}

impl Manager {
    pub fn admin(&self) -> &Arc<Admin> {
        &self.asker.admin
    }

    pub fn editor(&self) -> Editor {
        let key = self
            .asker
            .key
            .as_ref()
            .map(|(_, principal)| principal.clone());
        Editor {
            mandate: Some((self.tenant.id, key)),
            ..self.asker.editor()
        }
    }

    /// A parameter of the route.
    pub fn part(&self, name: &str) -> &str {
        &self.path[name]
    }

    pub fn server(&self) -> Result<&Arc<Server>> {
        Ok(self.tenant.find_server(self.part("server"))?)
    }

    pub fn plugin(&self) -> Result<&Arc<Plugin>> {
        Ok(self.server()?.find_plugin(self.part("plugin"))?)
    }

    pub fn plugin_path(&self) -> PluginPath {
        PluginPath {
            tenant: self.tenant.name.clone(),
            server: self.part("server").into(),
            plugin: self.part("plugin").into(),
        }
    }

    /// The same manager, after a change.
    pub fn refreshed(self) -> Result<Self> {
        Ok(Self {
            tenant: self.admin().catalog().find_tenant(&self.tenant.name)?,
            ..self
        })
    }
}
