//! Compiled code by digest: in memory while a plugin uses it, and on disk across restarts.

use std::{
    collections::HashSet,
    hash::{DefaultHasher, Hash, Hasher},
    io::Write,
    path::PathBuf,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use bytes::Bytes;
use dashmap::DashMap;
use parking_lot::Mutex;
use prometheus::{Histogram, IntCounter};
use tokio::sync::{Notify, OnceCell};
use wasmtime::{
    Engine,
    component::{Component, Linker},
};

use super::{code::Code, host_state::HostState, linker::new_linker, load_error::LoadError};
use crate::{
    protocol::Invalid, scheduler::CompilePool, store::Store, telemetry::Metrics,
    tenancy::TenantHandle,
};

/// A younger file may belong to an upload that the list of stored components missed.
const UNUSED_FILE_AGE: Duration = Duration::from_secs(600);

/// Holds one digest's code once it is loaded. All plugins with that digest share the slot.
pub struct CodeSlot {
    digest: String,
    code: OnceCell<Code>,
}

impl CodeSlot {
    pub fn loaded(&self) -> Option<&Code> {
        self.code.get()
    }
}

/// Where a component's bytes come from, if it has to be compiled.
enum Source<'a> {
    Upload {
        tenant: &'a TenantHandle,
        bytes: Bytes,
    },
    Store,
}

pub struct CodeCache {
    linker: Linker<HostState>,
    /// For the components in the store, which may belong to many tenants.
    compile_pool: CompilePool,
    slots: DashMap<String, Weak<CodeSlot>>,
    /// Slots whose code this node may never have compiled.
    unchecked: Mutex<Vec<Weak<CodeSlot>>>,
    slot_added: Notify,
    directory: PathBuf,
    /// A hash of wasmtime's version, the engine's settings and the CPU's features.
    fingerprint: String,
    store: Store,
    compiled: IntCounter,
    read_from_disk: IntCounter,
    failed: IntCounter,
    compile_seconds: Histogram,
}

impl CodeCache {
    pub fn start(
        engine: &Engine,
        directory: PathBuf,
        store: Store,
        compile_pool: CompilePool,
        metrics: &Metrics,
    ) -> anyhow::Result<Arc<Self>> {
        std::fs::create_dir_all(&directory)?;
        let mut fingerprint = DefaultHasher::new();
        engine
            .precompile_compatibility_hash()
            .hash(&mut fingerprint);
        let help = "Components made ready to run, by where their code came from.";
        let results = ["compiled", "cached", "failed"];
        let [compiled, read_from_disk, failed] =
            metrics.counters("berth_compilations_total", help, "result", results);
        let cache = Arc::new(Self {
            linker: new_linker(engine).map_err(|error| anyhow::anyhow!("{error:#}"))?,
            compile_pool,
            slots: DashMap::new(),
            unchecked: Mutex::default(),
            slot_added: Notify::new(),
            directory,
            fingerprint: format!("{:016x}", fingerprint.finish()),
            store,
            compiled,
            read_from_disk,
            failed,
            compile_seconds: metrics
                .histograms(
                    "berth_compile_duration_seconds",
                    "Time to compile a component.",
                    &[],
                )
                .with_label_values::<&str>(&[]),
        });
        tokio::spawn(cache.clone().compile_ahead());
        Ok(cache)
    }

    /// The slot of a component that is in the store.
    pub fn slot(&self, digest: &str) -> Arc<CodeSlot> {
        let (slot, is_new) = self.find_or_add(digest);
        if is_new {
            self.unchecked.lock().push(Arc::downgrade(&slot));
            self.slot_added.notify_one();
        }
        slot
    }

    fn find_or_add(&self, digest: &str) -> (Arc<CodeSlot>, bool) {
        let mut known = self.slots.entry(digest.to_owned()).or_default();
        if let Some(slot) = known.upgrade() {
            return (slot, false);
        }
        let slot = Arc::new(CodeSlot {
            digest: digest.to_owned(),
            code: OnceCell::new(),
        });
        *known = Arc::downgrade(&slot);
        (slot, true)
    }

    /// Loads an upload. Nothing is written until `save`, so a refused upload leaves nothing.
    pub async fn load_upload(
        self: &Arc<Self>,
        tenant: &TenantHandle,
        digest: &str,
        bytes: Bytes,
    ) -> Result<Arc<CodeSlot>, LoadError> {
        let (slot, _) = self.find_or_add(digest);
        slot.code
            .get_or_try_init(|| self.obtain(digest, Source::Upload { tenant, bytes }))
            .await?;
        Ok(slot)
    }

    pub async fn load<'a>(
        self: &Arc<Self>,
        slot: &'a Arc<CodeSlot>,
    ) -> Result<&'a Code, LoadError> {
        if slot.loaded().is_none() {
            // A task of its own, so that a caller who gives up does not waste the compilation.
            let cache = self.clone();
            let slot = slot.clone();
            let loading = tokio::spawn(async move {
                slot.code
                    .get_or_try_init(|| cache.obtain(&slot.digest, Source::Store))
                    .await?;
                cache.save(&slot).await;
                Ok::<_, LoadError>(())
            });
            loading
                .await
                .map_err(|error| LoadError::Invalid(Invalid::new(error)))??;
        }
        Ok(slot.loaded().expect("it was just loaded"))
    }

    async fn obtain(self: &Arc<Self>, digest: &str, source: Source<'_>) -> Result<Code, LoadError> {
        let cache = self.clone();
        let path = self.path(digest);
        if let Ok(Some(code)) = tokio::task::spawn_blocking(move || cache.read_cached(path)).await {
            self.read_from_disk.inc();
            return Ok(code);
        }
        let (bytes, uploader) = match source {
            Source::Upload { tenant, bytes } => (bytes, Some(tenant)),
            Source::Store => (self.store.component(digest.to_owned()).await?.into(), None),
        };
        let cache = self.clone();
        let compile = move || Code::compile(&cache.linker, &bytes);
        let started = Instant::now();
        let code = match uploader {
            Some(tenant) => tenant.compile(compile).await?,
            None => self.compile_pool.run(compile).await?,
        };
        self.compile_seconds
            .observe(started.elapsed().as_secs_f64());
        match code {
            Ok(_) => self.compiled.inc(),
            Err(_) => self.failed.inc(),
        }
        code
    }

    fn read_cached(&self, path: PathBuf) -> Option<Code> {
        if !path.exists() {
            return None;
        }
        // SAFETY: only `save` writes here, with what this engine compiled, and it never rewrites a
        // file.
        match unsafe { Component::deserialize_file(self.linker.engine(), &path) } {
            Ok(component) => Code::link(&self.linker, component).ok(),
            Err(error) => {
                tracing::warn!(
                    %error,
                    path = %path.display(),
                    "discarding unreadable compiled code"
                );
                let _ = std::fs::remove_file(path);
                None
            }
        }
    }

    /// Writes a slot's code to the disk cache. A failure only costs a compilation later.
    pub async fn save(&self, slot: &CodeSlot) {
        let Some(code) = slot.loaded() else { return };
        let component = code.component.clone();
        let path = self.path(&slot.digest);
        let written = tokio::task::spawn_blocking(move || {
            if !path.exists() {
                let mut file =
                    tempfile::NamedTempFile::new_in(path.parent().expect("it is in the cache"))?;
                file.write_all(&component.serialize().map_err(std::io::Error::other)?)?;
                file.as_file().sync_all()?;
                file.persist(path)?;
            }
            Ok::<_, std::io::Error>(())
        });
        if let Ok(Err(error)) = written.await {
            tracing::warn!(%error, "cannot cache compiled code");
        }
    }

    /// Compiles, one at a time, what was uploaded through another node or by another release.
    async fn compile_ahead(self: Arc<Self>) {
        loop {
            self.slot_added.notified().await;
            let unchecked = std::mem::take(&mut *self.unchecked.lock());
            for slot in unchecked.iter().filter_map(Weak::upgrade) {
                if !self.path(&slot.digest).exists()
                    && let Err(error) = self.load(&slot).await
                {
                    tracing::warn!(
                        %error,
                        digest = slot.digest,
                        "cannot compile a stored component"
                    );
                }
            }
        }
    }

    /// Deletes old files that hold no stored component's code for this engine.
    /// It blocks the thread on the disk.
    pub fn prune(&self, stored_digests: &HashSet<String>) -> std::io::Result<()> {
        self.slots.retain(|_, slot| slot.strong_count() > 0);
        let needed: HashSet<_> = stored_digests
            .iter()
            .map(|digest| self.path(digest))
            .collect();
        for file in std::fs::read_dir(&self.directory)? {
            let (path, age) = file.and_then(|file| {
                Ok((
                    file.path(),
                    file.metadata()?.modified()?.elapsed().unwrap_or_default(),
                ))
            })?;
            if !needed.contains(&path) && age > UNUSED_FILE_AGE {
                std::fs::remove_file(path)?;
            }
        }
        Ok(())
    }

    fn path(&self, digest: &str) -> PathBuf {
        self.directory.join(format!(
            "{}-{}.cwasm",
            digest.trim_start_matches("sha256:"),
            self.fingerprint
        ))
    }
}
