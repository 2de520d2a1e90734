//! The filters that a tenant's policy names. They are another tenant's plugins, but run in instances
//! of this one's, so that it pays for them and shares none.

use std::sync::Arc;

use arc_swap::ArcSwapOption;

use super::{
    lookup::Catalog,
    policy::FilterPath,
    release::{Release, Runner, Target},
    rollout::Track,
    snapshot::Tenant,
};
use crate::{
    manifest::FilterStage,
    protocol::{RpcError, Unavailable},
    scheduler::Work,
    telemetry::Meter,
};

/// Made on first use, and again when an owner's release has changed.
#[derive(Default)]
pub(super) struct BorrowedFilters(ArcSwapOption<Vec<Borrowed>>);

struct Borrowed {
    original: Arc<Release>,
    stages: Vec<FilterStage>,
    target: Arc<Target>,
}

impl Catalog {
    /// In the order in which they run. One that is missing refuses every message.
    pub async fn policy_filters(
        &self,
        tenant: &Tenant,
        stage: FilterStage,
    ) -> Result<Vec<Arc<Target>>, RpcError> {
        let paths = tenant.policy.filters();
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let originals = paths.iter().map(|path| self.served_release(path));
        let originals: Vec<_> = originals.collect::<Result<_, _>>()?;
        let is_current = |known: &Arc<Vec<Borrowed>>| {
            let known = known.iter().map(|one| Arc::as_ptr(&one.original));
            known.eq(originals.iter().map(Arc::as_ptr))
        };
        let borrowed = match tenant.borrowed_filters.0.load_full().filter(is_current) {
            Some(known) => known,
            None => {
                let mut all = Vec::new();
                for (path, original) in paths.iter().zip(originals) {
                    all.push(
                        borrow(tenant, original)
                            .await
                            .ok_or_else(|| missing(path))?,
                    );
                }
                let all = Arc::new(all);
                tenant.borrowed_filters.0.store(Some(all.clone()));
                all
            }
        };
        let of_stage = borrowed.iter().filter(|one| one.stages.contains(&stage));
        let mut targets: Vec<_> = of_stage.map(|one| one.target.clone()).collect();
        if stage == FilterStage::Result {
            targets.reverse();
        }
        Ok(targets)
    }

    /// Whether the path names a plugin whose active version filters.
    pub async fn is_filter(&self, path: &FilterPath) -> bool {
        match (self.tenant(&path.tenant), self.served_release(path)) {
            (Some(owner), Ok(release)) => borrow(&owner, release).await.is_some(),
            _ => false,
        }
    }

    fn served_release(&self, path: &FilterPath) -> Result<Arc<Release>, RpcError> {
        let find = || {
            let (_, server) = self.server(&path.tenant, &path.server)?;
            let plugin = server.plugins.get(&path.plugin)?;
            plugin.served(Track::Active).cloned()
        };
        find().ok_or_else(|| missing(path))
    }
}

fn missing(path: &FilterPath) -> RpcError {
    Unavailable::Filter(path.to_string()).into()
}

/// `None` if the release does not filter.
async fn borrow(tenant: &Tenant, original: Arc<Release>) -> Option<Borrowed> {
    let theirs = &original.runner;
    let runner = Runner {
        plugin: theirs.plugin.clone(),
        plugin_id: theirs.plugin_id,
        version: theirs.version,
        digest: theirs.digest.clone(),
        program: theirs.program.lent_to(tenant.handle.clone()),
        meter: Meter::default(),
        upstream: Default::default(),
    };
    let release = Release {
        row: original.row.clone(),
        runner: Arc::new(runner),
        settings: original.settings.clone(),
        meters: original.meters.clone(),
        manifests: original.manifests.clone(),
        contents: Default::default(),
    };
    let reading = async move {
        let contents = release.contents().ok()?;
        let stages = contents.manifest.filters.clone();
        (!stages.is_empty()).then(|| Borrowed {
            original,
            stages,
            target: contents.plugin_itself.clone(),
        })
    };
    tenant.handle.run(Work::Unbounded, reading).await
}
