//! Makes one tenant's changes on this node take turns, so that they seldom have to be planned
//! again.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use dashmap::DashMap;
use tokio::sync::{Mutex, OwnedMutexGuard};

use super::error::{ChangeError, Result};

const LOCK_TIMEOUT: Duration = Duration::from_secs(120);

/// Each kind has its own lock, so that a revocation never waits for a plugin.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum ChangeKind {
    Quick,
    RunsPlugin,
}

/// The locks, by tenant id and kind.
#[derive(Default)]
pub struct ChangeLocks(DashMap<(i64, ChangeKind), Weak<Mutex<()>>>);

impl ChangeLocks {
    pub(super) async fn lock(
        &self,
        tenant_id: i64,
        kind: ChangeKind,
    ) -> Result<OwnedMutexGuard<()>> {
        let locking = self.find_or_add(tenant_id, kind).lock_owned();
        let locked = tokio::time::timeout(LOCK_TIMEOUT, locking).await;
        locked.map_err(|_| {
            ChangeError::Busy("earlier changes of this tenant are still being made".into())
        })
    }

    fn find_or_add(&self, tenant_id: i64, kind: ChangeKind) -> Arc<Mutex<()>> {
        // Only the changes under way have locks, so this walk is short.
        self.0.retain(|_, lock| lock.strong_count() > 0);
        let mut known = self.0.entry((tenant_id, kind)).or_default();
        let lock = known.upgrade().unwrap_or_default();
        *known = Arc::downgrade(&lock);
        lock
    }
}
