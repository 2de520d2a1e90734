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
        compiler::{Compiler, CompilerConfig},
        engine::allocation_of,
        linker::new_linker,
        load_error::LoadError,
    },
    store::{CodeRow, NewCode, Store},
    telemetry::{Family, Metrics},
    tenancy::TenantHandle,
};

/// Components that are fetched at once before any call needs them. It is less than the loader
/// allows, so that a call's fetch never queues behind a whole catalog's.
const CONCURRENT_PREPARATIONS: usize = 2;
const RETRY_AFTER_BAD_COMPONENT: Duration = Duration::from_secs(600);
const RETRY_AFTER_NODE_ERROR: Duration = Duration::from_secs(30);
const RETRY_AFTER_OVERLOAD: Duration = Duration::from_secs(1);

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
        let slot = self.find_or_add(digest);
        let source = Source {
            digest,
            upload: Some(bytes),
        };
        let load = async || match self.loader.find(&source).await? {
            Some(loaded) => Ok(loaded),
            None => self.loader.compile(&source, tenant).await,
        };
        slot.loaded.get_or_try_init(load).await?;
        self.loads.send_replace(());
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
        if slot.is_ready() || slot.is_stored.swap(true, SeqCst) {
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

    /// Resolves once the slot is loaded. The work goes on if the caller gives up.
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
        let source = Source {
            digest,
            upload: None,
        };
        // It is held until the code is in the store, since that reads the component again.
        let mut stored_permit = None;
        let load = async || {
            let found = self.loader.find(&source).await?;
            drop(preparation_permit);
            if let Some(loaded) = found {
                return Ok(loaded);
            }
            stored_permit = Some(tenant.compilers().stored_permit().await);
            // Another node may have compiled it meanwhile.
            match self.loader.find(&source).await? {
                Some(loaded) => Ok(loaded),
                None => self.loader.compile(&source, &tenant).await,
            }
        };
        if let Err(error) = slot.loaded.get_or_try_init(load).await {
            tracing::warn!(%error, digest, "cannot load a stored component");
            report.send_replace(Some(Err(failure(error))));
            return;
        }
        self.keep(&slot).await;
        report.send_replace(Some(Ok(())));
        self.loads.send_replace(());
        if stored_permit.is_some()
            && let Err(error) = self.share(&slot, &tenant).await
        {
            tracing::warn!(%error, digest, "cannot give compiled code to the store");
        }
    }

    async fn share(&self, slot: &Arc<CodeSlot>, tenant: &TenantHandle) -> Result<(), LoadError> {
        let code = self.code_to_store(tenant, slot, None).await?;
        Ok(self.store.add_code(slot.digest.clone(), code).await?)
    }
}

async fn outcome(mut attempt: Attempt) -> Result<(), Failure> {
    let ended = attempt.wait_for(Option::is_some).await;
    let reported = ended.ok().and_then(|outcome| outcome.clone());
    reported.unwrap_or_else(|| Err(failure(io::Error::other("loading panicked").into())))
}

fn failure(error: LoadError) -> Failure {
    let pause = match error {
        LoadError::Bad(_) => RETRY_AFTER_BAD_COMPONENT,
        LoadError::Node(_) => RETRY_AFTER_NODE_ERROR,
        LoadError::Busy | LoadError::Store(_) => RETRY_AFTER_OVERLOAD,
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
