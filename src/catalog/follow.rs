//! Keeps this node's snapshots level with the store.

use std::{
    collections::HashMap,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};

use tokio::sync::broadcast;

use super::{Catalog, Tenant};
use crate::{
    access::Role,
    store::{CatalogUpdate, Hint, StoreError},
};

const POLL_INTERVAL: Duration = Duration::from_millis(250);

impl Catalog {
    /// Resolves once this node has every change that was committed before the call.
    pub async fn sync(&self) -> Result<(), StoreError> {
        let (asked, mut rounds) = (Instant::now(), self.rounds.subscribe());
        self.sync_wanted.notify_one();
        let round = rounds
            .wait_for(|(began, _)| *began >= asked)
            .await
            .expect("the catalog holds the sender");
        round.1.clone()
    }

    /// For a name that is not known here, but that another node may have just created.
    pub async fn sync_briefly(&self) {
        let _ = tokio::time::timeout(Duration::from_secs(1), self.sync()).await;
    }

    /// Whether the store has been out of reach for so long that a revocation may have been missed.
    pub fn is_stale(&self) -> bool {
        self.stale.load(Relaxed)
    }

    pub(super) async fn follow(self: Arc<Self>, mut hints: broadcast::Receiver<Hint>) {
        let mut revision = 0;
        loop {
            let began = Instant::now();
            let caught_up = self.catch_up(&mut revision).await;
            if caught_up.is_ok() {
                *self.last_read.lock() = began;
            }
            self.stale.store(
                self.last_read.lock().elapsed() > self.config.max_snapshot_age
                    && caught_up.is_err(),
                Relaxed,
            );
            self.rounds.send_modify(|round| *round = (began, caught_up));
            let hinted =
                async { while matches!(hints.recv().await, Ok(hint) if hint != Hint::Catalog) {} };
            tokio::select! {
                () = hinted => {}
                () = self.sync_wanted.notified() => {}
                () = tokio::time::sleep(POLL_INTERVAL) => {}
            }
        }
    }

    async fn catch_up(&self, revision: &mut i64) -> Result<(), StoreError> {
        loop {
            let update = self.store.catalog_since(*revision).await?;
            let (reached, is_partial) = (update.revision, update.is_partial);
            self.apply(update);
            *revision = reached;
            if !is_partial {
                return Ok(());
            }
        }
    }

    fn apply(&self, update: CatalogUpdate) {
        if let Some(blocked) = update.blocked {
            self.blocked.store(Arc::new(blocked.into_iter().collect()));
        }
        for row in update.tenants {
            let name = row.name.clone();
            // Settings that only a newer release understands may restrict something, so none are guessed at.
            let tenant = self.assemble_tenant(row, self.tenant(&name).as_deref());
            let tenant = tenant.inspect_err(
                |error| tracing::error!(%error, tenant = name, "a tenant cannot be read, and is not served"),
            );
            self.replace(&name, tenant.ok().map(Arc::new));
        }
        update
            .deleted
            .iter()
            .for_each(|name| self.replace(name, None));
    }

    fn replace(&self, name: &str, next: Option<Arc<Tenant>>) {
        let shard = self.shard(name);
        let mut tenants = HashMap::clone(&shard.load());
        let previous = match &next {
            Some(next) => tenants.insert(name.to_owned(), next.clone()),
            None => tenants.remove(name),
        };
        shard.store(Arc::new(tenants));
        for (hash, _) in next
            .iter()
            .flat_map(|next| &next.keys)
            .filter(|(_, key)| key.settings.role == Role::Admin)
        {
            self.admin_keys.insert(*hash, name.to_owned());
        }
        let Some(previous) = previous else { return };
        for hash in previous.keys.keys().filter(|hash| {
            next.as_ref()
                .is_none_or(|next| !next.keys.contains_key(hash))
        }) {
            self.admin_keys.remove(hash);
        }
        for server in previous.servers.keys().filter(|server| {
            next.as_ref()
                .is_none_or(|next| !next.servers.contains_key(*server))
        }) {
            self.request_meters.forget(name, server);
        }
        previous.superseded.cancel();
    }
}
