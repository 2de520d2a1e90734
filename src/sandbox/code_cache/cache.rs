//! The cache itself: it loads uploads, keeps their code, and deletes what nothing needs.

use std::{io, path::PathBuf, sync::Arc};

use bytes::Bytes;
use tokio::sync::{Semaphore, watch};
use wasmtime::Engine;

use super::{
    files::CodeFiles,
    loader::{Loader, Source, blocking},
    slot::{CodeSlot, Loaded, Slots},
    transfer,
};
use crate::{
    access::Sealer,
    sandbox::{
        code::Code,
        compiler::{Compiler, CompilerConfig, check_header},
        engine::allocation_of,
        linker::new_linker,
        load_error::LoadError,
        sources::SourceKind,
    },
    store::{CodeRow, NewCode, Store},
    telemetry::{Family, Metrics},
    tenancy::TenantHandle,
};

/// Components that are fetched at once before any call needs them. It is less than the loader
/// allows, so that a call's fetch never queues behind a whole catalog's.
const CONCURRENT_PREPARATIONS: usize = 2;
/// Only a snapshot makes a shell this large.
const LARGE_SHELL_BYTES: usize = 4 << 20;

pub struct CodeCacheConfig {
    pub directory: PathBuf,
    /// How much code that no plugin needs may stay in the directory.
    pub spare_bytes: u64,
    pub compiler: CompilerConfig,
}

pub struct CodeCache {
    pub(super) loader: Loader,
    slots: Slots<CodeSlot>,
    pub(super) store: Store,
    spare_bytes: u64,
    pub(super) preparations: Arc<Semaphore>,
    /// The components of the catalog that are not ready, and have not been found unusable.
    pub(super) preparing: watch::Sender<usize>,
    /// Changes whenever a slot is loaded.
    pub(super) loads: watch::Sender<()>,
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
            starter: tokio::runtime::Handle::current(),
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

    pub(super) fn find_or_add(&self, digest: &str) -> Arc<CodeSlot> {
        self.slots.find_or_add(digest, || CodeSlot {
            digest: digest.to_owned(),
            ..CodeSlot::default()
        })
    }

    /// If two have loaded the same component at once, the first one's code is kept.
    pub(super) fn fill(&self, slot: &CodeSlot, loaded: Loaded) {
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

    /// Loads an upload. Nothing lasts until `keep`, so a refused upload leaves nothing. Dropping the future kills
    /// the compiler.
    pub async fn load_upload(
        &self,
        tenant: &TenantHandle,
        digest: &str,
        bytes: Bytes,
    ) -> Result<Arc<CodeSlot>, LoadError> {
        // Otherwise a core module's digest could find that shared module's code.
        if SourceKind::of(&bytes).is_none() {
            check_header(&bytes)?;
        }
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

    /// A loaded slot's code, mapped anew for a single use. wasmtime keeps a finished instance's
    /// pages ready for the next one, and only dropping the code frees them. Returns `None` if
    /// those would be few, or if the file is gone.
    pub async fn copy_for_one_use(&self, slot: &Arc<CodeSlot>) -> Option<Code> {
        let loaded = slot.loaded.get()?;
        let image = loaded.code.component.image_range();
        if image.end.addr() - image.start.addr() < LARGE_SHELL_BYTES {
            return None;
        }
        let files = self.loader.files.clone();
        let held = slot.clone();
        let reopen = move || files.reopen(&held.loaded.get().expect("it is loaded").shell);
        let shell = blocking(reopen).await.ok()?;
        let copy = self.loader.link(shell, loaded.modules.clone()).await;
        copy.ok().map(|copy| copy.code)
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
