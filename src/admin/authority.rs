//! Who is asking. A handler gets at the catalog only through one of these values.

use std::{collections::HashMap, sync::Arc};

use axum::extract::{FromRequestParts, Path};
use http::request::Parts;

use super::{Admin, ApiError, Result};
use crate::{
    access::{KeyHash, bearer_token},
    catalog::{AdminKey, NoTenant, Plugin, Server, Tenant},
    changes::{Actor, Authority, Editor, PluginPath},
    store::TenantStore,
};

/// The operator, or the holder of a tenant-admin key.
pub struct Administrator {
    pub admin: Arc<Admin>,
    /// `None` for the operator.
    pub key: Option<AdminKey>,
}

impl Administrator {
    pub fn actor(&self) -> String {
        match &self.key {
            Some(key) => key.principal.id.clone(),
            None => "operator".into(),
        }
    }

    pub fn editor(&self) -> Editor {
        self.admin.editor.acting_as(Actor {
            name: Some(self.actor()),
            authority: None,
        })
    }
}

impl FromRequestParts<Arc<Admin>> for Administrator {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, admin: &Arc<Admin>) -> Result<Self> {
        let token = bearer_token(&request.headers).unwrap_or_default();
        let hash = KeyHash::of(token);
        let is_operator = hash == admin.config.token;
        let key = admin
            .catalog
            .admin_key(&hash)
            .filter(|_| !admin.follower.is_stale());
        if !is_operator && key.is_none() {
            admin
                .catalog
                .check_key_readable(&hash)
                .map_err(NoTenant::from)?;
            admin.denied.inc();
            return Err(ApiError::Unauthenticated);
        }
        Ok(Self {
            admin: admin.clone(),
            key,
        })
    }
}

pub struct Operator(pub Administrator);

impl FromRequestParts<Arc<Admin>> for Operator {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, admin: &Arc<Admin>) -> Result<Self> {
        let administrator = Administrator::from_request_parts(request, admin).await?;
        if administrator.key.is_some() {
            admin.denied.inc();
            return Err(ApiError::OperatorOnly);
        }
        Ok(Self(administrator))
    }
}

/// The tenant in the request's path, and an administrator who may manage it.
pub struct TenantScope {
    pub administrator: Administrator,
    pub tenant: Arc<Tenant>,
    path: HashMap<String, String>,
}

impl FromRequestParts<Arc<Admin>> for TenantScope {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, admin: &Arc<Admin>) -> Result<Self> {
        let administrator = Administrator::from_request_parts(request, admin).await?;
        let Path(path) = Path::<HashMap<String, String>>::from_request_parts(request, admin)
            .await
            .map_err(ApiError::invalid)?;
        if path.values().any(|part| part.contains(char::is_control)) {
            return Err(ApiError::invalid("the path holds a control character"));
        }
        // The same answer whether or not the other tenant exists.
        if administrator
            .key
            .as_ref()
            .is_some_and(|key| key.tenant.name != path["tenant"])
        {
            admin.denied.inc();
            return Err(ApiError::OtherTenant);
        }
        Ok(Self {
            tenant: admin.catalog.find_tenant(&path["tenant"])?,
            administrator,
            path,
        })
    }
}

impl TenantScope {
    pub fn admin(&self) -> &Arc<Admin> {
        &self.administrator.admin
    }

    pub fn editor(&self) -> Editor {
        let key = self
            .administrator
            .key
            .as_ref()
            .map(|key| key.principal.clone());
        self.admin().editor.acting_as(Actor {
            name: Some(self.administrator.actor()),
            authority: Some(Authority {
                tenant_id: self.tenant.id,
                key,
            }),
        })
    }

    /// An administrator's requests do not wait behind those of the tenant's clients.
    pub fn store(&self) -> &TenantStore {
        self.tenant.handle.reserved_store()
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

    /// The same under the tenant's newest settings, unless the request would now be refused. Call it
    /// after waiting for a body.
    pub fn current(self) -> Result<Self> {
        let key = self.administrator.key.as_ref();
        let tenant = current_tenant(self.admin(), &self.tenant, key)?;
        Ok(Self { tenant, ..self })
    }
}

/// The tenant's newest snapshot, unless it has been deleted or the key has been revoked.
pub fn current_tenant(
    admin: &Admin,
    tenant: &Tenant,
    key: Option<&AdminKey>,
) -> Result<Arc<Tenant>> {
    let authority = Authority {
        tenant_id: tenant.id,
        key: key.map(|key| key.principal.clone()),
    };
    let current = admin.catalog.find_tenant(&tenant.name)?;
    authority.check(&current)?;
    Ok(current)
}
