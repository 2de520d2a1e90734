//! What a request may do. A handler gets at the catalog only through one of these values.

use std::{collections::HashMap, sync::Arc};

use axum::extract::{FromRequestParts, MatchedPath, Path};
use http::request::Parts;

use super::{
    Admin, ApiError, Result,
    etag::precondition_in,
    identity::{Identity, Unidentified},
    permissions::needed_for,
};
use crate::{
    access::Permission,
    catalog::{Plugin, Server, Tenant},
    changes::{Actor, Authority, Editor, MemberRequest, PluginPath, Precondition},
    store::TenantStore,
};

/// Anyone who has some role.
pub struct Administrator {
    pub admin: Arc<Admin>,
    pub identity: Identity,
    precondition: Precondition,
}

impl Administrator {
    pub fn editor(&self) -> Editor {
        let editor = self.admin.editor.acting_as(self.identity.actor());
        editor.expecting(self.precondition.clone())
    }

    /// Counts a refusal for the request's credential.
    pub fn deny(&self, error: ApiError) -> ApiError {
        self.admin.denied.inc();
        error
    }

    /// Its right to do something in a tenant, which is checked now and can be checked again.
    pub fn authority_in(
        &self,
        tenant: &Tenant,
        permission: Permission,
        server: Option<&str>,
    ) -> Result<Authority> {
        let identity = &self.identity;
        if !identity.permits(tenant, permission, server) {
            return Err(self.deny(ApiError::RoleForbids));
        }
        let member = identity.member.clone();
        let member = member.filter(|_| !identity.permits_everywhere(permission));
        let authority = Authority {
            tenant_id: tenant.id,
            request: member.map(|member| MemberRequest {
                member,
                permission,
                server: server.map(str::to_owned),
            }),
        };
        authority.check(tenant)?;
        Ok(authority)
    }
}

impl FromRequestParts<Arc<Admin>> for Administrator {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, admin: &Arc<Admin>) -> Result<Self> {
        let identified = request
            .extensions
            .get::<std::result::Result<Identity, Unidentified>>();
        let error = match identified.expect("admission adds it").clone() {
            Ok(identity) => {
                let admin = admin.clone();
                let precondition = precondition_in(&request.headers);
                return Ok(Self {
                    admin,
                    identity,
                    precondition,
                });
            }
            Err(Unidentified::Refused(refusal)) if refusal.is_temporary() => {
                return Err(ApiError::Mcp(refusal.into()));
            }
            Err(Unidentified::Refused(refusal)) => ApiError::Mcp(refusal.into()),
            Err(Unidentified::Unknown) => ApiError::Unauthenticated,
            Err(Unidentified::NoRole(name)) => ApiError::NoRole(name),
        };
        admin.denied.inc();
        Err(error)
    }
}

fn permission_for(request: &Parts) -> Permission {
    let route = request.extensions.get::<MatchedPath>();
    needed_for(&request.method, route.map_or("", MatchedPath::as_str))
}

/// The operator or, for a request that only reads, a viewer of the whole daemon.
pub struct Operator(pub Administrator);

impl FromRequestParts<Arc<Admin>> for Operator {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, admin: &Arc<Admin>) -> Result<Self> {
        let administrator = Administrator::from_request_parts(request, admin).await?;
        if !administrator
            .identity
            .permits_everywhere(permission_for(request))
        {
            return Err(administrator.deny(ApiError::OperatorOnly));
        }
        Ok(Self(administrator))
    }
}

/// The tenant in the request's path, and an administrator whose role permits the request there.
pub struct TenantScope {
    pub administrator: Administrator,
    pub tenant: Arc<Tenant>,
    authority: Authority,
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
        let identity = &administrator.identity;
        let is_home = identity
            .home
            .as_ref()
            .is_some_and(|home| home.name == path["tenant"]);
        // The same answer whether or not the other tenant exists.
        if identity.node_role.is_none() && !is_home {
            return Err(administrator.deny(ApiError::OtherTenant));
        }
        let tenant = admin.catalog.find_tenant(&path["tenant"])?;
        let server = path.get("server").map(String::as_str);
        Ok(Self {
            authority: administrator.authority_in(&tenant, permission_for(request), server)?,
            tenant,
            administrator,
            path,
        })
    }
}

impl TenantScope {
    pub fn admin(&self) -> &Arc<Admin> {
        &self.administrator.admin
    }

    pub fn actor(&self) -> Actor {
        Actor {
            authority: Some(self.authority.clone()),
            ..self.administrator.identity.actor()
        }
    }

    pub fn editor(&self) -> Editor {
        self.administrator.editor().acting_as(self.actor())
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
        let tenant = current_tenant(self.admin(), &self.tenant, &self.authority)?;
        Ok(Self { tenant, ..self })
    }
}

/// The tenant's newest snapshot, unless it has been deleted or the authority has ended.
pub fn current_tenant(
    admin: &Admin,
    tenant: &Tenant,
    authority: &Authority,
) -> Result<Arc<Tenant>> {
    let current = admin.catalog.find_tenant(&tenant.name)?;
    authority.check(&current)?;
    Ok(current)
}
