//! Decides when code is loaded, kept, given to the store and deleted.

use std::{
    io,
    path::PathBuf,
    sync::{Arc, Weak, atomic::Ordering::SeqCst},
    time::{Duration, Instant},
};

use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use wasmtime::Engine;

use super::{
    files::CodeFiles,
    loader::{Loader, Source, blocking},
    slot::{Attempt, CodeSlot, Failure, Loaded, Slots},
    transfer,
};
use crate::{
    access::Sealer,
    sandbox::{
        compiler::{Compiler, CompilerConfig, check_header},
        engine::allocation_of,
        linker::new_linker,
        load_error::LoadError,
    },
    scheduler::CompilerPermit,
    store::{CodeRow, NewCode, Store},
    telemetry::{Family, Metrics},
    tenancy::TenantHandle,
};

/// Components that are fetched at once before any call needs them. It is less than the loader
/// allows, so that a call's fetch never queues behind a whole catalog's.
const CONCURRENT_PREPARATIONS: usize = 2;
const RETRY_AFTER_BAD_COMPONENT: Duration = Duration::from_secs(600);
const RETRY_AFTER_NODE_ERROR: Duration = Duration::from_secs(10);
const RETRY_AFTER_STORE_ERROR: Duration = Duration::from_secs(1);
const UNWANTED_CHECK_INTERVAL: Duration = Duration::from_secs(5);

pub struct CodeCacheConfig {
    pub directory: PathBuf,
    /// How much code that no plugin needs may stay in the directory.
    pub spare_bytes: u64,
    pub compiler: CompilerConfig,
}

pub struct CodeCache {
    loader: Loader,
    slots: Slots<CodeSlot>,
    store: Store,
    spare_bytes: u64,
    preparations: Arc<Semaphore>,
    /// The components of the catalog that are not ready, and have not been found unusable.
    preparing: watch::Sender<usize>,
    /// Changes whenever a slot is loaded.
    loads: watch::Sender<()>,
}

impl CodeCache {
    pub fn new(
        engine: &Engine,
        config: CodeCacheConfig,
        store: Store,
        sealer: &Sealer,
        metrics: &Metrics,
    ) -> anyhow::Result<Arc<Self>> {
        let files = CodeFiles::new(engine.clone(), &config.directory, sealer.code_key())?;
        let linker = new_linker(engine).map_err(|error| anyhow::anyhow!("{error:#}"))?;
        let compiler = Compiler {
            config: config.compiler,
            allocation: allocation_of(engine),
            cpu_seconds: metrics.float_counter(
                "berth_compile_cpu_seconds_total",
                "CPU time of the compiler processes.",
            ),
        };
        let (preparing, sampled) = watch::channel(0);
        metrics.sample(move || {
            let help = "Live components whose code this node is fetching or compiling.";
            let gauge = Family::gauge("berth_components_preparing", help);
            vec![gauge.with(*sampled.borrow() as f64)]
        });
        Ok(Arc::new(Self {
            loader: Loader::new(files, linker, compiler, store.clone(), metrics),
            slots: Slots::new(),
            store,
            spare_bytes: config.spare_bytes,
            preparations: Arc::new(Semaphore::new(CONCURRENT_PREPARATIONS)),
            preparing,
            loads: watch::Sender::new(()),
        }))
    }

    fn find_or_add(&self, digest: &str) -> Arc<CodeSlot> {
        self.slots.find_or_add(digest, || CodeSlot {
            digest: digest.to_owned(),
            ..CodeSlot::default()
        })
    }

    /// If two have loaded the same component at once, the first one's code is kept.
    fn fill(&self, slot: &CodeSlot, loaded: Loaded) {
        slot.loaded.get_or_init(|| loaded);
        self.loads.send_replace(());
    }

    /// Deletes the code that no plugin needs, in the store and on disk.
    pub async fn collect(&self) -> anyhow::Result<()> {
        let files = self.loader.files.clone();
        self.store.collect_code(files.fingerprint.clone()).await?;
        let mut needed = self.store.used_modules(files.fingerprint.clone()).await?;
        needed.extend(self.slots.sweep());
        needed.extend(self.loader.modules.sweep());
        let spare_bytes = self.spare_bytes;
        Ok(blocking(move || files.prune(&needed, spare_bytes)).await?)
    }
}

/// Uploads.
impl CodeCache {
    /// Nothing lasts until `keep`, so a refused upload leaves nothing. Dropping the future kills
    /// the compiler.
    pub async fn load_upload(
        &self,
        tenant: &TenantHandle,
        digest: &str,
        bytes: Bytes,
    ) -> Result<Arc<CodeSlot>, LoadError> {
        // Otherwise a core module's digest could find that shared module's code.
        check_header(&bytes)?;
        let slot = self.find_or_add(digest);
        if slot.loaded().is_some() {
            return Ok(slot);
        }
        let source = Source {
            digest,
            upload: Some(bytes),
        };
        self.fill(&slot, self.loader.find_or_compile(&source, tenant).await?);
        Ok(slot)
    }

    /// Keeps a loaded slot's code on disk. A failure only costs a fetch later.
    pub async fn keep(&self, slot: &Arc<CodeSlot>) {
        let slot = slot.clone();
        let kept = blocking(move || {
            let mut files = slot.loaded.get().into_iter().flat_map(Loaded::files);
            files.try_for_each(|file| file.keep())
        });
        if let Err(error) = kept.await {
            tracing::warn!(%error, "cannot keep compiled code");
        }
    }

    /// What the store lacks of a loaded slot's code. `upload` is its component, if that is at hand.
    pub async fn code_to_store(
        &self,
        tenant: &TenantHandle,
        slot: &Arc<CodeSlot>,
        upload: Option<Bytes>,
    ) -> Result<NewCode, LoadError> {
        let loaded = slot.loaded.get().expect("it is loaded");
        let engine = self.loader.files.fingerprint.clone();
        let uses: Vec<_> = loaded.files().map(|file| file.digest.clone()).collect();
        let missing = self
            .store
            .missing_code(engine.clone(), uses.clone())
            .await?;
        let mut rows = Vec::new();
        for file in loaded.files().filter(|file| missing.contains(&file.digest)) {
            let opened = match file.open() {
                // Someone has emptied the directory. Other nodes must compile it themselves.
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                opened => opened?,
            };
            let dictionary = if file.digest == slot.digest {
                let source = Source {
                    digest: &slot.digest,
                    upload: upload.clone(),
                };
                self.loader.bytes_of(&source).await?
            } else {
                Bytes::new()
            };
            let compress = move || transfer::compress(opened, &dictionary);
            rows.push(CodeRow {
                digest: file.digest.clone(),
                bytes: tenant.in_background(compress).await??,
            });
        }
        Ok(NewCode { engine, uses, rows })
    }
}

/// Components that are in the store.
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
    ) -> Result<(Loaded, Option<CompilerPermit>), LoadError> {
        let source = Source {
            digest,
            upload: None,
        };
        if let Some(loaded) = self.loader.find(&source).await? {
            return Ok((loaded, None));
        }
        drop(preparation_permit);
        let permit = tenant.compilers().stored_permit().await;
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
        LoadError::Busy | LoadError::Node(_) => RETRY_AFTER_NODE_ERROR,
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
