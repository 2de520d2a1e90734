//! Changes to tenants, their keys, secrets and servers.

use std::sync::Arc;

use super::{
    editor::{Action, Editor, Plan},
    error::{ChangeError, Result, check_room},
    plugins::conflict,
    policy::forbid,
    resource::{Resource, State},
};
use crate::{
    access::{ApiKey, KeySettings, Purpose, random_id, secret_binding},
    catalog::{ServerName, ServerSettings, Tenant, TenantSettings, check_name},
    clock::now_ms,
    protocol::{Kind, json::to_text},
    store::{ChangedTenant, Edit, SecretRow, StoreError, Topic},
};

const MAX_SECRET_BYTES: usize = 64 << 10;

/// A tenant, a server or a secret that was created or replaced. An answer is made from this, since
/// the catalog may not have the change yet.
#[derive(Clone, Copy)]
pub struct Put {
    pub is_new: bool,
    /// When it was created or, for a secret, set.
    pub at: i64,
}

impl Put {
    fn new_at(at: i64) -> Self {
        Self { is_new: true, at }
    }

    fn replacing(at: i64) -> Self {
        Self { is_new: false, at }
    }
}

pub struct CreatedKey {
    pub key: ApiKey,
    /// It is not stored, so this is the only time that it can be shown.
    pub secret: String,
}

impl Editor {
    pub async fn put_tenant(&self, name: &str, settings: &TenantSettings) -> Result<Put> {
        check_name(name)?;
        settings.check()?;
        let now = now_ms();
        let put_at = |created_at| {
            let edit = Edit::PutTenant {
                created_at,
                settings: to_text(settings),
            };
            Plan::of([edit]).leaving(State::of_tenant(created_at, settings))
        };
        let action = Action::quick("tenant.put", name, Resource::Tenant);
        self.follower.sync().await?;
        self.check_tenant_policy(name, &settings.policy).await?;
        if self.catalog.tenant(name).is_none() {
            let tenant = ChangedTenant {
                id: random_id(),
                name: name.to_owned(),
            };
            match self.create_tenant(tenant, action, put_at(now)).await {
                // Someone else has just created it.
                Err(ChangeError::Store(StoreError::Outdated)) => {}
                created => return created.map(|()| Put::new_at(now)),
            }
        }
        let plan = |tenant: Arc<Tenant>| async move {
            let mut plan = put_at(tenant.created_at);
            // The policy decides who may use what the tenant shares.
            if tenant.settings.policy != settings.policy {
                plan.edits.extend(self.tell_all_mounters(&tenant));
            }
            Ok(plan.answering(Put::replacing(tenant.created_at)))
        };
        let put = self.change(name, action, plan).await?;
        // The sweep goes on with this, and makes up for a failure here.
        if let Some(tenant) = self
            .catalog
            .tenant(name)
            .filter(|_| settings.policy.suspended)
        {
            let _ = tenant.handle.reserved_store().put_off_expiry().await;
        }
        Ok(put)
    }

    pub async fn delete_tenant(&self, name: &str, only_if_empty: bool) -> Result {
        let plan = |tenant: Arc<Tenant>| async move {
            let held = tenant.servers.len() + tenant.keys.len() + tenant.secrets.len();
            if only_if_empty && held > 0 {
                return Err(conflict("the tenant has servers, keys or secrets"));
            }
            self.check_no_policy_names(&[name])?;
            let mut edits = self.tell_all_mounters(&tenant);
            edits.push(Edit::DeleteTenant);
            Ok(Plan::of(edits))
        };
        let action = Action::quick("tenant.delete", name, Resource::Tenant);
        self.change(name, action, plan).await
    }

    pub async fn create_key(
        &self,
        tenant: &str,
        settings: &KeySettings,
        expires_at: Option<i64>,
    ) -> Result<CreatedKey> {
        let (secret, asked) = &ApiKey::generate(settings, expires_at);
        let plan = |tenant: Arc<Tenant>| async move {
            check_room("keys", tenant.keys.len(), tenant.limits.keys)?;
            let row = self.within_key_lifetime(&tenant, settings.role, asked.clone())?;
            let state = State::of_key(settings, row.expires_at);
            let plan = Plan::of([Edit::PutKey(row.clone())]);
            Ok(plan.leaving(state).answering(row))
        };
        let action = Action::quick("key.create", &asked.id, Resource::Key(&asked.id));
        let row = self.change(tenant, action, plan).await?;
        let (_, key) = ApiKey::from_row(row, None).expect("the row was just made");
        Ok(CreatedKey {
            key,
            secret: secret.clone(),
        })
    }

    pub async fn delete_key(&self, tenant: &str, id: &str) -> Result {
        let plan = |tenant: Arc<Tenant>| async move {
            let key = tenant.key(id)?;
            Ok(Plan::of([Edit::DeleteKey(key.id.clone())]))
        };
        let action = Action::quick("key.revoke", id, Resource::Key(id));
        self.change(tenant, action, plan).await
    }

    pub async fn put_secret(&self, tenant: &str, name: &str, value: &str) -> Result<Put> {
        check_name(name)?;
        if value.len() > MAX_SECRET_BYTES {
            let reason = format!("a secret has at most {MAX_SECRET_BYTES} bytes");
            return Err(ChangeError::Invalid(reason.into()));
        }
        let plan = |tenant: Arc<Tenant>| async move {
            let previous = tenant.secrets.get(name);
            let is_new = previous.is_none();
            // Its entity tag is made of this time, so each value has a later one.
            let at = now_ms().max(previous.map_or(0, |secret| secret.updated_at + 1));
            if is_new {
                check_room("secrets", tenant.secrets.len(), tenant.limits.secrets)?;
            }
            let binding = secret_binding(tenant.id, name);
            let row = SecretRow {
                name: name.to_owned(),
                sealed: self.sealer.seal(Purpose::Secret, &binding, &value),
                updated_at: at,
            };
            let plan = Plan::of([Edit::PutSecret(row)]).leaving(State::of_secret(at));
            Ok(plan.answering(Put { is_new, at }))
        };
        let action = Action::quick("secret.put", name, Resource::Secret(name));
        self.change(tenant, action, plan).await
    }

    pub async fn delete_secret(&self, tenant: &str, name: &str) -> Result {
        let plan = |tenant: Arc<Tenant>| async move {
            tenant.secret(name)?;
            Ok(Plan::of([Edit::DeleteSecret(name.to_owned())]))
        };
        let action = Action::quick("secret.delete", name, Resource::Secret(name));
        self.change(tenant, action, plan).await
    }

    pub async fn put_server(
        &self,
        tenant: &str,
        name: &str,
        settings: &ServerSettings,
    ) -> Result<Put> {
        check_name(name)?;
        settings.check()?;
        let plan = |tenant: Arc<Tenant>| async move {
            forbid(tenant.policy.breaches_of_server(&tenant.name, settings))?;
            let full_name = ServerName::new(&tenant.name, name);
            self.check_no_cycle(&full_name, settings)?;
            let previous = tenant.servers.get(name);
            if previous.is_none() {
                check_room("servers", tenant.servers.len(), tenant.limits.servers)?;
            }
            let id = previous.map_or_else(random_id, |server| server.id);
            let put = match previous {
                Some(previous) => Put::replacing(previous.created_at),
                None => Put::new_at(now_ms()),
            };
            let mut edits = vec![Edit::PutServer {
                created_at: put.at,
                id,
                name: name.to_owned(),
                settings: to_text(settings),
            }];
            let earlier = previous.map(|previous| &previous.settings);
            let topics = earlier.map_or(Vec::new(), |earlier| changed_lists(earlier, settings));
            if !topics.is_empty() {
                edits.push(Edit::Announce {
                    server_id: id,
                    topics,
                });
            }
            edits.push(self.tell_mounters_of_settings(&full_name, earlier, settings));
            let state = State::of_server(put.at, settings);
            Ok(Plan::of(edits).leaving(state).answering(put))
        };
        let action = Action::quick("server.put", name, Resource::Server(name));
        self.change(tenant, action, plan).await
    }

    pub async fn delete_server(&self, tenant: &str, name: &str, only_if_empty: bool) -> Result {
        let plan = |tenant: Arc<Tenant>| async move {
            let server = tenant.find_server(name)?;
            if only_if_empty && !server.plugins.is_empty() {
                return Err(conflict("the server has plugins"));
            }
            self.check_no_policy_names(&[&tenant.name, name])?;
            Ok(Plan::of([
                self.tell_mounters(server),
                Edit::DeleteServer(server.id),
            ]))
        };
        let action = Action::quick("server.delete", name, Resource::Server(name));
        self.change(tenant, action, plan).await
    }
}

fn changed_lists(before: &ServerSettings, after: &ServerSettings) -> Vec<Topic> {
    // The rules decide what each caller finds in the lists.
    if before.rules != after.rules {
        return Kind::ALL.map(Topic::List).into();
    }
    let has_other_tools = before.mounts != after.mounts || before.tool_search != after.tool_search;
    Vec::from_iter(has_other_tools.then_some(Topic::List(Kind::Tool)))
}
