//! Keeps this node's catalog up to date with the store.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::sync::{Notify, broadcast, watch};

use super::{builder::SnapshotBuilder, lookup::Catalog, snapshot::Tenant, switchover::Switchovers};
use crate::{
    access::KeyHash,
    store::{CatalogUpdate, Hint, Store, StoreError, TenantRow},
    vital,
};

const POLL_INTERVAL: Duration = Duration::from_millis(250);
const BRIEF_SYNC_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Follower {
    store: Store,
    builder: Arc<SnapshotBuilder>,
    catalog: Arc<Catalog>,
    max_snapshot_age: Duration,
    sync_wanted: Notify,
    latest_poll: watch::Sender<Poll>,
    /// When the latest poll that succeeded began.
    last_read: Mutex<Instant>,
    is_stale: AtomicBool,
    pub(super) switchovers: Switchovers,
}

/// One reading of the store's changes.
struct Poll {
    began: Instant,
    result: Result<(), StoreError>,
}

/// How far this node has read, as revisions.
#[derive(Default)]
struct Progress {
    read: i64,
    /// The node has had every tenant as it was then. In the middle of a long reading it lacks those
    /// that have changed again, since they come later.
    known: i64,
}

impl Follower {
    /// Resolves once every tenant is loaded.
    pub async fn start(
        store: Store,
        builder: Arc<SnapshotBuilder>,
        catalog: Arc<Catalog>,
        max_snapshot_age: Duration,
    ) -> Result<Arc<Self>, StoreError> {
        let hints = store.hints();
        let none_yet = Poll {
            began: Instant::now(),
            result: Err(StoreError::Overloaded),
        };
        let follower = Arc::new(Self {
            store,
            builder,
            catalog,
            max_snapshot_age,
            sync_wanted: Notify::new(),
            latest_poll: watch::Sender::new(none_yet),
            last_read: Instant::now().into(),
            is_stale: false.into(),
            switchovers: Switchovers::default(),
        });
        tokio::spawn(vital::task("the catalog", follower.clone().follow(hints)));
        follower.sync().await?;
        Ok(follower)
    }

    /// Resolves once this node has every change that was committed before the call.
    pub async fn sync(&self) -> Result<(), StoreError> {
        let asked = Instant::now();
        let mut polls = self.latest_poll.subscribe();
        self.sync_wanted.notify_one();
        let poll = polls.wait_for(|poll| poll.began >= asked).await;
        poll.expect("the follower holds the sender").result.clone()
    }

    /// Syncs if that takes little time. It is for a name that is unknown here, but that another
    /// node may have just created.
    pub async fn sync_briefly(&self) {
        let _ = tokio::time::timeout(BRIEF_SYNC_TIMEOUT, self.sync()).await;
    }

    /// Whether the store has been out of reach for so long that a revocation may have been missed.
    pub fn is_stale(&self) -> bool {
        self.is_stale.load(Relaxed)
    }

    pub fn snapshot_age(&self) -> Duration {
        self.last_read.lock().elapsed()
    }

    async fn follow(self: Arc<Self>, mut hints: broadcast::Receiver<Hint>) {
        let mut progress = Progress::default();
        let mut loads = self.builder.code_cache.loads();
        loop {
            let began = Instant::now();
            let result = self.catch_up(&mut progress).await;
            if result.is_ok() {
                *self.last_read.lock() = began;
            }
            let is_stale = result.is_err() && self.snapshot_age() > self.max_snapshot_age;
            self.is_stale.store(is_stale, Relaxed);
            self.latest_poll.send_replace(Poll { began, result });
            // After a failure there is as much to do at the next poll.
            let _ = self.switch_over().await;
            tokio::select! {
                _ = loads.changed(), if self.switchovers.are_waiting() => {}
                () = catalog_hint(&mut hints) => {}
                () = self.sync_wanted.notified() => {}
                () = tokio::time::sleep(POLL_INTERVAL) => {}
            }
        }
    }

    async fn catch_up(&self, progress: &mut Progress) -> Result<(), StoreError> {
        loop {
            let Progress { read, known } = *progress;
            let update = self.store.catalog_since(read, known).await?;
            let policy = update.default_policy.as_deref();
            let is_new_policy = policy.is_some_and(|text| self.builder.default_policy.set(text));
            if is_new_policy && read > 0 {
                // Every tenant is built again under it.
                *progress = Progress::default();
                continue;
            }
            let CatalogUpdate {
                revision,
                is_partial,
                ..
            } = update;
            self.apply(update).await?;
            progress.read = revision;
            if !is_partial {
                progress.known = revision;
                return Ok(());
            }
        }
    }

    async fn apply(&self, update: CatalogUpdate) -> Result<(), StoreError> {
        if let Some(blocked) = update.blocked {
            self.catalog.set_blocked_digests(blocked);
        }
        for row in update.tenants {
            if row.part.is_none() || self.catalog.tenant(&row.name).is_some() {
                self.rebuild(row);
            } else if let Some(whole) = self.store.tenant_at(row.revision, 0).await? {
                // It could not be read before, so there is nothing to add a part to.
                self.rebuild(whole);
            }
        }
        for name in &update.deleted {
            self.replace(name, None);
            self.catalog.unmark_unreadable(name);
        }
        Ok(())
    }

    fn rebuild(&self, row: TenantRow) {
        let name = row.name.clone();
        let previous = self.catalog.tenant(&name);
        let keys: Vec<_> = row
            .keys
            .iter()
            .filter_map(|key| KeyHash::of_row(key).ok())
            .collect();
        match self.builder.tenant(row, previous.as_deref()) {
            Ok(tenant) => {
                self.replace(&name, Some(&Arc::new(tenant)));
                self.catalog.unmark_unreadable(&name);
            }
            // Settings that only a newer berth understands may restrict something, so the tenant
            // is not served on a guess.
            Err(error) => {
                tracing::error!(
                    %error,
                    tenant = name,
                    "a tenant cannot be read, and is left to other nodes"
                );
                self.catalog
                    .mark_unreadable(&name, keys.into_iter().collect());
                self.replace(&name, None);
            }
        }
    }

    /// Replaces the stand-ins whose successors are ready.
    async fn switch_over(&self) -> Result<(), StoreError> {
        for revision in self.switchovers.due() {
            if let Some(row) = self.store.tenant_at(revision, revision).await? {
                self.rebuild(row);
            }
        }
        for server_id in self.switchovers.unannounced() {
            let mounters = self.catalog.mounters_of_id(server_id);
            match self.store.announce_lists(server_id, mounters).await {
                // `Outdated` means that the server is gone.
                Ok(()) | Err(StoreError::Outdated) => self.switchovers.announced(server_id),
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn replace(&self, name: &str, next: Option<&Arc<Tenant>>) {
        let previous = self.catalog.tenant(name);
        self.catalog.replace(name, next);
        self.switchovers.note(name, next);
        for server in previous.iter().flat_map(|previous| previous.servers.keys()) {
            if !next.is_some_and(|next| next.servers.contains_key(server)) {
                self.builder.forget_server(name, server);
            }
        }
    }
}

/// Also resolves when hints were lost, since one of them may have been about the catalog.
async fn catalog_hint(hints: &mut broadcast::Receiver<Hint>) {
    while hints.recv().await.is_ok_and(|hint| hint != Hint::Catalog) {}
}
