//! What this node knows of the store. Work that is bound to fail is refused at once.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tokio::sync::watch;

use super::{
    account::Kind,
    error::{Result, StoreError},
};

/// It holds the error that has put the store in its state, or `None` while it is up. After
/// `Unreachable` all work is refused, after `Blocked` writes are, and after any other nothing is: on a
/// full disk, a deletion may help.
#[derive(Default)]
pub(super) struct Health {
    trouble: watch::Sender<Option<StoreError>>,
    /// Rises when the connections made so far may be dead, or to an old primary.
    generation: AtomicU64,
    /// Transactions that have been committed, for each `Kind`.
    successes: [AtomicU64; 2],
}

impl Health {
    pub fn takes_writes(&self) -> bool {
        self.trouble.borrow().is_none()
    }

    pub fn is_down(&self) -> bool {
        is_down(&self.trouble.borrow())
    }

    pub fn check(&self, kind: Kind) -> Result<()> {
        match (&*self.trouble.borrow(), kind) {
            (Some(error @ StoreError::Unreachable(_)), _)
            | (Some(error @ StoreError::Blocked(_)), Kind::Write) => Err(error.clone()),
            _ => Ok(()),
        }
    }

    /// Resolves, with the reason, once the store is down.
    pub async fn down(&self) -> StoreError {
        let mut trouble = self.trouble.subscribe();
        let found = trouble
            .wait_for(is_down)
            .await
            .expect("this holds the sender");
        found.clone().expect("it is down")
    }

    pub fn generation(&self) -> u64 {
        self.generation.load(Relaxed)
    }

    pub fn distrust_connections(&self) {
        self.generation.fetch_add(1, Relaxed);
    }

    pub fn successes(&self, kind: Kind) -> u64 {
        self.successes[kind as usize].load(Relaxed)
    }

    pub fn note_success(&self, kind: Kind) {
        self.successes[kind as usize].fetch_add(1, Relaxed);
    }

    /// Only the monitor decides this. One broken or refused connection is not enough.
    pub fn note_unreachable(&self, error: &StoreError) {
        if matches!(error, StoreError::Unreachable(_)) && !self.is_down() {
            tracing::error!(%error, "the store is down");
            self.distrust_connections();
            self.trouble.send_replace(Some(error.clone()));
        }
    }

    pub fn note_reachable(&self) {
        if self.is_down() {
            self.note_writable();
        }
    }

    /// Most errors say nothing of the next write.
    pub fn note_failed_write(&self, error: &StoreError) {
        if matches!(error, StoreError::Blocked(_) | StoreError::Full(_)) {
            self.note_unwritable(error.clone());
        }
    }

    pub fn note_unwritable(&self, error: StoreError) {
        if self.check(Kind::Write).is_err() {
            return;
        }
        if self.takes_writes() {
            tracing::error!(%error, "writes to the store are failing");
        }
        let error = match error {
            StoreError::Unreachable(cause) => StoreError::Failed(cause),
            other => other,
        };
        self.trouble.send_replace(Some(error));
    }

    pub fn note_writable(&self) {
        if !self.takes_writes() {
            tracing::info!("the store is back");
            self.trouble.send_replace(None);
        }
    }
}

fn is_down(trouble: &Option<StoreError>) -> bool {
    matches!(trouble, Some(StoreError::Unreachable(_)))
}
