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

use super::{Code, LoadError, SandboxConfig, compiler::Compiler, engine, guest::Guest};
use crate::{store::Store, telemetry::Metrics};

/// A younger file may belong to an upload that the list of stored components missed.
const UNUSED_FILE_AGE: Duration = Duration::from_secs(600);

/// One digest's code, loaded on first use.
pub struct Shelf {
    pub digest: String,
    code: OnceCell<Code>,
}

impl Shelf {
    pub fn loaded(&self) -> Option<&Code> {
        self.code.get()
    }
}

pub struct Library {
    linker: Linker<Guest>,
    compiler: Compiler,
    shelves: DashMap<String, Weak<Shelf>>,
    /// Shelves whose code this node may never have compiled.
    unchecked: Mutex<Vec<Weak<Shelf>>>,
    shelf_added: Notify,
    cache_dir: PathBuf,
    /// Stands for wasmtime's version, the engine's settings and the CPU's features.
    fingerprint: String,
    store: Store,
    loads: [IntCounter; 3],
    compile_seconds: Histogram,
}

impl Library {
    pub(super) fn start(
        engine: &Engine,
        config: &SandboxConfig,
        store: Store,
        metrics: &Metrics,
    ) -> anyhow::Result<Arc<Self>> {
        std::fs::create_dir_all(&config.cache_dir)?;
        let mut fingerprint = DefaultHasher::new();
        engine
            .precompile_compatibility_hash()
            .hash(&mut fingerprint);
        let help = "Components made ready to run, by where their code came from.";
        let library = Arc::new(Self {
            linker: engine::linker(engine).map_err(|error| anyhow::anyhow!("{error:#}"))?,
            compiler: Compiler::start(config.workers.min(8), metrics)?,
            shelves: DashMap::new(),
            unchecked: Mutex::default(),
            shelf_added: Notify::new(),
            cache_dir: config.cache_dir.clone(),
            fingerprint: format!("{:016x}", fingerprint.finish()),
            store,
            loads: metrics.counters(
                "berth_compilations_total",
                help,
                "result",
                ["compiled", "cached", "failed"],
            ),
            compile_seconds: metrics
                .histograms(
                    "berth_compile_duration_seconds",
                    "Time to compile a component.",
                    &[],
                )
                .with_label_values::<&str>(&[]),
        });
        tokio::spawn(library.clone().compile_ahead());
        Ok(library)
    }

    /// The shelf of a component that is in the store.
    pub fn shelf(&self, digest: &str) -> Arc<Shelf> {
        let (shelf, is_new) = self.find_or_add(digest);
        if is_new {
            self.unchecked.lock().push(Arc::downgrade(&shelf));
            self.shelf_added.notify_one();
        }
        shelf
    }

    fn find_or_add(&self, digest: &str) -> (Arc<Shelf>, bool) {
        let mut known = self.shelves.entry(digest.to_owned()).or_default();
        if let Some(shelf) = known.upgrade() {
            return (shelf, false);
        }
        let shelf = Arc::new(Shelf {
            digest: digest.to_owned(),
            code: OnceCell::new(),
        });
        *known = Arc::downgrade(&shelf);
        (shelf, true)
    }

    /// Loads an upload. Nothing is written until `keep`, so a refused upload leaves nothing.
    pub async fn load_upload(
        self: &Arc<Self>,
        digest: &str,
        bytes: Bytes,
    ) -> Result<Arc<Shelf>, LoadError> {
        let (shelf, _) = self.find_or_add(digest);
        shelf
            .code
            .get_or_try_init(|| self.obtain(digest, Some(bytes)))
            .await?;
        Ok(shelf)
    }

    pub async fn load<'a>(self: &Arc<Self>, shelf: &'a Arc<Shelf>) -> Result<&'a Code, LoadError> {
        if shelf.loaded().is_none() {
            // A task of its own, so that a caller who gives up does not waste the compilation.
            let (library, shelf) = (self.clone(), shelf.clone());
            let loading = tokio::spawn(async move {
                shelf
                    .code
                    .get_or_try_init(|| library.obtain(&shelf.digest, None))
                    .await?;
                library.keep(&shelf).await;
                Ok::<_, LoadError>(())
            });
            loading
                .await
                .map_err(|error| LoadError::Invalid(error.to_string()))??;
        }
        Ok(shelf.loaded().expect("it was just loaded"))
    }

    async fn obtain(
        self: &Arc<Self>,
        digest: &str,
        upload: Option<Bytes>,
    ) -> Result<Code, LoadError> {
        let [compiled, cached, failed] = &self.loads;
        let (library, path) = (self.clone(), self.path(digest));
        if let Ok(Some(code)) = tokio::task::spawn_blocking(move || library.read_cached(path)).await
        {
            cached.inc();
            return Ok(code);
        }
        let bytes = match upload {
            Some(bytes) => bytes,
            None => self.store.component(digest.to_owned()).await?.into(),
        };
        let (library, started) = (self.clone(), Instant::now());
        let code = self
            .compiler
            .run(move || Code::compile(&library.linker, &bytes))
            .await?;
        self.compile_seconds
            .observe(started.elapsed().as_secs_f64());
        if code.is_ok() { compiled } else { failed }.inc();
        code
    }

    fn read_cached(&self, path: PathBuf) -> Option<Code> {
        if !path.exists() {
            return None;
        }
        // SAFETY: only `keep` writes here, with what this engine compiled, and it never rewrites a file.
        match unsafe { Component::deserialize_file(self.linker.engine(), &path) } {
            Ok(component) => Code::link(&self.linker, component).ok(),
            Err(error) => {
                tracing::warn!(%error, path = %path.display(), "discarding unreadable compiled code");
                let _ = std::fs::remove_file(path);
                None
            }
        }
    }

    /// Writes a shelf's code to the disk cache. A failure only costs a compilation later.
    pub async fn keep(&self, shelf: &Shelf) {
        let Some(code) = shelf.loaded() else { return };
        let (component, path) = (code.component.clone(), self.path(&shelf.digest));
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

    /// Runs other heavy work on a tenant's upload where compilation runs.
    pub async fn in_background<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, LoadError> {
        self.compiler.run(job).await
    }

    /// Compiles, one at a time, what was uploaded through another node or by another release.
    async fn compile_ahead(self: Arc<Self>) {
        loop {
            self.shelf_added.notified().await;
            let unchecked = std::mem::take(&mut *self.unchecked.lock());
            for shelf in unchecked.iter().filter_map(Weak::upgrade) {
                if !self.path(&shelf.digest).exists()
                    && let Err(error) = self.load(&shelf).await
                {
                    tracing::warn!(%error, digest = shelf.digest, "cannot compile a stored component");
                }
            }
        }
    }

    /// Deletes old files that hold no stored component's code for this engine. Blocks.
    pub fn prune(&self, stored_digests: &HashSet<String>) -> std::io::Result<()> {
        self.shelves.retain(|_, shelf| shelf.strong_count() > 0);
        let needed: HashSet<_> = stored_digests
            .iter()
            .map(|digest| self.path(digest))
            .collect();
        for file in std::fs::read_dir(&self.cache_dir)? {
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
        self.cache_dir.join(format!(
            "{}-{}.cwasm",
            digest.trim_start_matches("sha256:"),
            self.fingerprint
        ))
    }
}
