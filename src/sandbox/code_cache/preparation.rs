//! Gets the code of the catalog's components, if possible before a call needs it.

use std::{
    sync::{Arc, Weak, atomic::Ordering::SeqCst},
    time::{Duration, Instant},
};

use tokio::sync::{OwnedSemaphorePermit, watch};

use super::{
    cache::CodeCache,
    loader::Source,
    slot::{Attempt, CodeSlot, Failure, Loaded},
};
use crate::{budget::Holding, sandbox::load_error::LoadError, tenancy::TenantHandle};

const RETRY_AFTER_BAD_COMPONENT: Duration = Duration::from_secs(600);
const RETRY_AFTER_NODE_ERROR: Duration = Duration::from_secs(10);
const RETRY_AFTER_STORE_ERROR: Duration = Duration::from_secs(1);
const UNWANTED_CHECK_INTERVAL: Duration = Duration::from_secs(5);

impl CodeCache {
    /// The slot of a component of the catalog. If its code is not on this node, this starts to get
    /// it, on the time of `tenant`.
    pub fn slot(self: &Arc<Self>, digest: &str, tenant: &Arc<TenantHandle>) -> Arc<CodeSlot> {
        let slot = self.find_or_add(digest);
        if slot.is_ready() || slot.is_in_catalog.swap(true, SeqCst) {
            return slot;
        }
        // Code on disk is mapped at its first call, so that an idle plugin costs no memory.
        if self.loader.files.has(digest) {
            slot.is_on_disk.store(true, SeqCst);
            return slot;
        }
        let counted = Preparing::new(&self.preparing);
        let preparing = self
            .clone()
            .prepare(Arc::downgrade(&slot), tenant.clone(), counted);
        tokio::spawn(preparing);
        slot
    }

    /// Resolves once the slot is loaded. The work goes on if the caller gives up, for as long as
    /// anything holds the slot.
    pub async fn load(
        self: &Arc<Self>,
        slot: &Arc<CodeSlot>,
        tenant: &Arc<TenantHandle>,
    ) -> Result<(), LoadError> {
        let attempt = self.attempt(slot, tenant, None);
        outcome(attempt).await.map_err(|failure| failure.error)
    }

    /// Resolves once no component is being prepared.
    pub async fn prepared(&self) {
        let _ = self
            .preparing
            .subscribe()
            .wait_for(|count| *count == 0)
            .await;
    }

    /// Changes whenever a slot may have become ready.
    pub fn loads(&self) -> watch::Receiver<()> {
        self.loads.subscribe()
    }

    /// Tries until the slot is loaded, or no plugin has it any more.
    async fn prepare(
        self: Arc<Self>,
        slot: Weak<CodeSlot>,
        tenant: Arc<TenantHandle>,
        counted: Preparing,
    ) {
        let mut counted = Some(counted);
        loop {
            let permit = self.preparations.clone().acquire_owned().await.ok();
            let Some(attempt) = slot
                .upgrade()
                .filter(|slot| slot.loaded().is_none())
                .map(|slot| self.attempt(&slot, &tenant, permit))
            else {
                return;
            };
            let Err(failure) = outcome(attempt).await else {
                return;
            };
            // Waiting will not help, so it must not hold up the node's start.
            if let LoadError::Bad(_) = failure.error {
                counted.take();
            }
            tokio::time::sleep_until(failure.retry_at.into()).await;
        }
    }

    /// Joins the attempt that is under way or has just failed, or else starts one.
    fn attempt(
        self: &Arc<Self>,
        slot: &Arc<CodeSlot>,
        tenant: &Arc<TenantHandle>,
        permit: Option<OwnedSemaphorePermit>,
    ) -> Attempt {
        let is_current = |attempt: &Attempt| match &*attempt.borrow() {
            Some(Err(failure)) => Instant::now() < failure.retry_at,
            Some(Ok(())) => true,
            None => attempt.has_changed().is_ok(),
        };
        let mut latest = slot.attempt.lock();
        if let Some(attempt) = latest.clone().filter(is_current) {
            return attempt;
        }
        let (report, attempt) = watch::channel(None);
        let loading = self
            .clone()
            .load_stored(slot.clone(), tenant.clone(), permit, report);
        tokio::spawn(loading);
        latest.insert(attempt).clone()
    }

    async fn load_stored(
        self: Arc<Self>,
        slot: Arc<CodeSlot>,
        tenant: Arc<TenantHandle>,
        preparation_permit: Option<OwnedSemaphorePermit>,
        report: watch::Sender<Option<Result<(), Failure>>>,
    ) {
        let digest = &slot.digest;
        let loading = tokio::select! {
            loaded = self.get_stored(digest, &tenant, preparation_permit) => loaded,
            () = unwanted(&slot) => return,
        };
        // The permit is held until the code is in the store, since that reads the component again.
        let (loaded, compile_permit) = match loading {
            Ok(loaded) => loaded,
            Err(error) => {
                tracing::warn!(%error, digest, "cannot load a stored component");
                report.send_replace(Some(Err(failure(error))));
                return;
            }
        };
        self.fill(&slot, loaded);
        self.keep(&slot).await;
        report.send_replace(Some(Ok(())));
        if compile_permit.is_some()
            && let Err(error) = self.share(&slot, &tenant).await
        {
            tracing::warn!(%error, digest, "cannot give compiled code to the store");
        }
    }

    /// Also returns the permit that it took, if the code was not to be found.
    async fn get_stored(
        &self,
        digest: &str,
        tenant: &TenantHandle,
        preparation_permit: Option<OwnedSemaphorePermit>,
    ) -> Result<(Loaded, Option<Holding>), LoadError> {
        let source = Source {
            digest,
            upload: None,
        };
        if let Some(loaded) = self.loader.find(&source).await? {
            return Ok((loaded, None));
        }
        drop(preparation_permit);
        let permit = tenant.compilers().stored_permit().await;
        let permit = permit.ok_or(LoadError::Busy)?;
        // Another node may have compiled it meanwhile.
        let loaded = self.loader.find_or_compile(&source, tenant).await?;
        Ok((loaded, Some(permit)))
    }

    async fn share(&self, slot: &Arc<CodeSlot>, tenant: &TenantHandle) -> Result<(), LoadError> {
        let code = self.code_to_store(tenant, slot, None).await?;
        Ok(self.store.add_code(slot.digest.clone(), code).await?)
    }
}

/// Resolves once no plugin and no caller holds the slot.
async fn unwanted(slot: &Arc<CodeSlot>) {
    loop {
        tokio::time::sleep(UNWANTED_CHECK_INTERVAL).await;
        if Arc::strong_count(slot) == 1 {
            return;
        }
    }
}

async fn outcome(mut attempt: Attempt) -> Result<(), Failure> {
    let ended = attempt.wait_for(Option::is_some).await;
    let reported = ended.ok().and_then(|outcome| outcome.clone());
    // The attempt was given up, as nobody held the slot just then.
    reported.unwrap_or(Err(Failure {
        error: LoadError::Busy,
        retry_at: Instant::now(),
    }))
}

fn failure(error: LoadError) -> Failure {
    let pause = match error {
        LoadError::Bad(_) => RETRY_AFTER_BAD_COMPONENT,
        LoadError::Busy | LoadError::NoMemory | LoadError::Node(_) => RETRY_AFTER_NODE_ERROR,
        LoadError::Store(_) => RETRY_AFTER_STORE_ERROR,
    };
    Failure {
        error,
        retry_at: Instant::now() + pause,
    }
}

/// Counts one component as being prepared, until it is dropped.
struct Preparing(watch::Sender<usize>);

impl Preparing {
    fn new(count: &watch::Sender<usize>) -> Self {
        count.send_modify(|count| *count += 1);
        Self(count.clone())
    }
}

impl Drop for Preparing {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}
