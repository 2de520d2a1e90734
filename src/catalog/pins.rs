//! Finds the plugin version that a call began on, when the call goes on later or on another node.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    builder::{ServerScope, SnapshotBuilder},
    caller::Caller,
    release::{Release, Target, UNREADABLE_MANIFEST},
    routes::Hop,
    snapshot::Plugin,
};
use crate::{
    protocol::{Kind, RpcError},
    scheduler::Work,
    store::StoreError,
};

const MAX_RETIRED_RELEASES: usize = 32;

/// Names a target within one plugin version. It is stored in tasks and sealed in `requestState`.
#[derive(Clone, Serialize, Deserialize)]
pub struct VersionPin {
    pub plugin_id: i64,
    pub version: i64,
    pub name: String,
    /// For a mounted tool, the ids of the servers on the way to it, with its own last.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub via: Vec<i64>,
}

impl Target {
    pub fn pin(&self, hops: &[Hop]) -> VersionPin {
        VersionPin {
            plugin_id: self.runner.plugin_id,
            version: self.runner.version,
            name: self.name().to_owned(),
            via: hops.iter().map(|hop| hop.caller.server.id).collect(),
        }
    }
}

impl SnapshotBuilder {
    /// Returns `None` if the plugin, the version or the name is gone.
    pub async fn pinned_target(
        &self,
        caller: &Caller,
        pin: &VersionPin,
        kind: Kind,
    ) -> Result<Option<Arc<Target>>, RpcError> {
        let Some(plugin) = caller.server.plugin_by_id(pin.plugin_id) else {
            return Ok(None);
        };
        let Some(release) = self.any_release(caller, plugin, pin.version).await? else {
            return Ok(None);
        };
        let is_parsed = release.contents.get().is_some();
        let name = pin.name.clone();
        let find = async move {
            let contents = release.contents().map_err(|_| UNREADABLE_MANIFEST)?;
            Ok(contents.target(kind, &name).cloned())
        };
        if is_parsed {
            return find.await;
        }
        caller.tenant.handle.run(Work::Unbounded, find).await
    }

    /// A live release, or one that is built from the store for the calls that still need it.
    async fn any_release(
        &self,
        caller: &Caller,
        plugin: &Plugin,
        version: i64,
    ) -> Result<Option<Arc<Release>>, StoreError> {
        let live = plugin
            .releases()
            .chain(plugin.all_served())
            .find(|release| release.row.version == version);
        let known = live
            .cloned()
            .or_else(|| plugin.retired.lock().get(&version).cloned());
        if known.is_some() {
            return Ok(known);
        }
        let store = caller.tenant.handle.store();
        let Some(row) = store.version(plugin.id, version).await? else {
            return Ok(None);
        };
        let server = ServerScope::of(&caller.tenant, &caller.server);
        let release = self.release(&server, plugin, row, None);
        let mut retired = plugin.retired.lock();
        if retired.len() >= MAX_RETIRED_RELEASES {
            retired.clear();
        }
        Ok(Some(retired.entry(version).or_insert(release).clone()))
    }
}
