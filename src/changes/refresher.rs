//! Reads live sources when they are due. One node claims each reading.

use std::{sync::Arc, time::Duration};

use dashmap::DashSet;

use super::{
    editor::Editor,
    readings::{after_failure, is_live},
    resource::PluginPath,
};
use crate::{
    catalog::Tenant,
    clock::now_ms,
    scheduler::Lifecycle,
    store::{Schedule, StoreError},
    vital,
};

const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// Tenants whose sources are being read at once.
const MAX_TENANTS: usize = 64;
/// After so many, a tenant gives its place to others.
const READINGS_PER_TURN: usize = 16;
/// When a reading is due again if its node has died, or does not know its plugin.
const CLAIM_MS: i64 = 300_000;

/// A tenant's sources are read one at a time, so a slow one holds up no other tenant's.
pub struct Refresher {
    editor: Editor,
    lifecycle: Lifecycle,
    busy_tenants: DashSet<i64>,
}

impl Refresher {
    pub fn start(editor: Editor, lifecycle: Lifecycle) {
        let refresher = Arc::new(Self {
            editor,
            lifecycle,
            busy_tenants: DashSet::new(),
        });
        tokio::spawn(vital::task("the refresher", async move {
            loop {
                tokio::time::sleep(POLL_INTERVAL).await;
                // A store that is down has been reported already.
                let _ = refresher.begin_due().await;
            }
        }));
    }

    async fn begin_due(self: &Arc<Self>) -> Result<(), StoreError> {
        if self.lifecycle.is_leaving() {
            return Ok(());
        }
        let store = &self.editor.store;
        // As many again, since the busy ones may be among them.
        let due = store.tenants_with_due_readings(2 * MAX_TENANTS as i64);
        for id in due.await? {
            let Some(tenant) = self.editor.catalog.tenant_by_id(id) else {
                continue;
            };
            if self.busy_tenants.len() < MAX_TENANTS && self.busy_tenants.insert(id) {
                let refresher = self.clone();
                tokio::spawn(async move {
                    let _ = refresher.take_turn(&tenant).await;
                    refresher.busy_tenants.remove(&id);
                });
            }
        }
        Ok(())
    }

    async fn take_turn(&self, tenant: &Tenant) -> Result<(), StoreError> {
        let store = tenant.handle.reserved_store();
        for _ in 0..READINGS_PER_TURN {
            if self.lifecycle.is_leaving() {
                break;
            }
            let until = now_ms() + CLAIM_MS;
            let Some(plugin_id) = store.claim_reading(until).await? else {
                break;
            };
            // Another node may have just changed the plugin.
            self.editor.follower.sync().await?;
            if let Some(tenant) = self.editor.catalog.tenant_by_id(tenant.id) {
                self.read(&tenant, plugin_id, Some(until)).await?;
            }
        }
        Ok(())
    }

    async fn read(
        &self,
        tenant: &Tenant,
        plugin_id: i64,
        due_at: Option<i64>,
    ) -> Result<(), StoreError> {
        let mut servers = tenant.servers.values();
        let found = servers.find_map(|server| Some((server, server.plugin_by_id(plugin_id)?)));
        let Some((server, plugin)) = found else {
            return Ok(());
        };
        let store = tenant.handle.reserved_store();
        if !is_live(plugin.active.as_ref()).await {
            let never = Schedule {
                due_at: None,
                ..after_failure(plugin)
            };
            return store.end_reading(due_at, never, None).await;
        }
        if let Err(refusal) = tenant.policy.check_not_suspended() {
            let reason = Some(refusal.to_string());
            return store
                .end_reading(due_at, after_failure(plugin), reason)
                .await;
        }
        let path = PluginPath {
            tenant: tenant.name.clone(),
            server: server.name.clone(),
            plugin: plugin.name.clone(),
        };
        // It records a failure itself.
        let _ = self.editor.acting_by_itself(tenant).refresh(&path).await;
        Ok(())
    }
}
