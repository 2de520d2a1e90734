//! Changes to tenants, their keys, secrets and servers, and to the blocked digests.

use super::{ChangeError, Changed, Editor, Intent, check_room};
use crate::{
    access::{ApiKey, KeySettings, Purpose, random_id},
    catalog::{ServerSettings, TenantSettings, check_name, secret_binding},
    protocol::{Kind, json::to_text},
    store::{Edit, SecretRow, StoreError, Topic},
    telemetry::now_ms,
};

const MAX_SECRET_BYTES: usize = 64 << 10;

impl Editor {
    /// Returns whether the tenant is new.
    pub async fn put_tenant(&self, name: &str, settings: &TenantSettings) -> Changed<bool> {
        check_name(name)
            .and(settings.limits.check())
            .map_err(ChangeError::Invalid)?;
        let edits = || {
            vec![Edit::PutTenant {
                settings: to_text(settings),
            }]
        };
        self.catalog.sync().await?;
        if self.catalog.tenant(name).is_none() {
            match self
                .commit(
                    Some((random_id(), name.to_owned())),
                    None,
                    edits(),
                    &Intent::quick("tenant.put", name),
                )
                .await
            {
                Err(StoreError::Outdated) => {}
                created => return Ok(created.map(|()| true)?),
            }
        }
        self.change(name, Intent::quick("tenant.put", name), |_| async {
            Ok((edits(), false))
        })
        .await
    }

    pub async fn delete_tenant(&self, name: &str) -> Changed {
        self.change(name, Intent::quick("tenant.delete", name), |_| async {
            Ok((vec![Edit::DeleteTenant], ()))
        })
        .await
    }

    /// Returns the key's id and its secret.
    pub async fn create_key(
        &self,
        tenant: &str,
        settings: &KeySettings,
        expires_at: Option<i64>,
    ) -> Changed<(String, String)> {
        let (secret, row) = &ApiKey::generate(settings, expires_at);
        self.change(
            tenant,
            Intent::quick("key.create", &row.id),
            |tenant| async move {
                check_room("keys", tenant.keys.len(), tenant.limits.keys)?;
                Ok((
                    vec![Edit::PutKey(row.clone())],
                    (row.id.clone(), secret.clone()),
                ))
            },
        )
        .await
    }

    pub async fn delete_key(&self, tenant: &str, id: &str) -> Changed {
        self.change(
            tenant,
            Intent::quick("key.revoke", id),
            |tenant| async move {
                let key = tenant
                    .keys
                    .values()
                    .find(|key| key.id == id)
                    .ok_or_else(|| ChangeError::NotFound(format!("key {id}")))?;
                Ok((vec![Edit::DeleteKey(key.id.clone())], ()))
            },
        )
        .await
    }

    /// Returns whether the secret is new.
    pub async fn put_secret(&self, tenant: &str, name: &str, value: &str) -> Changed<bool> {
        check_name(name).map_err(ChangeError::Invalid)?;
        if value.len() > MAX_SECRET_BYTES {
            return Err(ChangeError::Invalid(format!(
                "a secret has at most {MAX_SECRET_BYTES} bytes"
            )));
        }
        self.change(
            tenant,
            Intent::quick("secret.put", name),
            |tenant| async move {
                let is_new = !tenant.secrets.contains_key(name);
                if is_new {
                    check_room("secrets", tenant.secrets.len(), tenant.limits.secrets)?;
                }
                let sealed = self.catalog.sealer.seal(
                    Purpose::Secret,
                    &secret_binding(tenant.id, name),
                    &value,
                );
                Ok((
                    vec![Edit::PutSecret(SecretRow {
                        name: name.to_owned(),
                        sealed,
                        updated_at: now_ms(),
                    })],
                    is_new,
                ))
            },
        )
        .await
    }

    pub async fn delete_secret(&self, tenant: &str, name: &str) -> Changed {
        self.change(
            tenant,
            Intent::quick("secret.delete", name),
            |tenant| async move {
                tenant
                    .secrets
                    .get(name)
                    .ok_or_else(|| ChangeError::NotFound(format!("secret {name}")))?;
                Ok((vec![Edit::DeleteSecret(name.to_owned())], ()))
            },
        )
        .await
    }

    /// Returns whether the server is new.
    pub async fn put_server(
        &self,
        tenant: &str,
        name: &str,
        settings: &ServerSettings,
    ) -> Changed<bool> {
        check_name(name)
            .and(settings.check())
            .map_err(ChangeError::Invalid)?;
        self.change(
            tenant,
            Intent::quick("server.put", name),
            |tenant| async move {
                let previous = tenant.servers.get(name);
                if previous.is_none() {
                    check_room("servers", tenant.servers.len(), tenant.limits.servers)?;
                }
                let id = previous.map_or_else(random_id, |server| server.id);
                let mut edits = vec![Edit::PutServer {
                    id,
                    name: name.to_owned(),
                    settings: to_text(settings),
                }];
                if previous.is_some_and(|previous| previous.settings.rules != settings.rules) {
                    edits.push(Edit::Announce {
                        server_id: id,
                        topics: Kind::ALL.map(Topic::List).into(),
                    });
                }
                Ok((edits, previous.is_none()))
            },
        )
        .await
    }

    pub async fn delete_server(&self, tenant: &str, name: &str) -> Changed {
        let plan = |tenant: std::sync::Arc<super::Tenant>| async move {
            Ok((vec![Edit::DeleteServer(tenant.find_server(name)?.id)], ()))
        };
        self.change(tenant, Intent::quick("server.delete", name), plan)
            .await
    }

    pub async fn block(&self, digest: &str, reason: &str) -> Changed {
        let is_hex = |hex: &str| {
            hex.len() == 64
                && hex
                    .bytes()
                    .all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
        };
        if !digest.strip_prefix("sha256:").is_some_and(is_hex) || reason.contains(char::is_control)
        {
            return Err(ChangeError::Invalid(
                "a digest is sha256: and 64 lower-case hex digits, and a reason is one line".into(),
            ));
        }
        let edit = Edit::Block {
            digest: digest.to_owned(),
            reason: reason.to_owned(),
        };
        Ok(self
            .commit(
                None,
                None,
                vec![edit],
                &Intent::quick("digest.block", digest),
            )
            .await?)
    }

    pub async fn unblock(&self, digest: &str) -> Changed {
        self.catalog.sync().await?;
        if self.catalog.check_not_blocked(digest).is_ok() {
            return Err(ChangeError::NotFound(format!("block on {digest}")));
        }
        Ok(self
            .commit(
                None,
                None,
                vec![Edit::Unblock(digest.to_owned())],
                &Intent::quick("digest.unblock", digest),
            )
            .await?)
    }
}
