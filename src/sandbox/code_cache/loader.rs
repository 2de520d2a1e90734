//! Gets a component's code from the disk, or else from the store.

use std::{io, sync::Arc};

use bytes::Bytes;
use prometheus::{Histogram, IntCounter};
use tokio::sync::Semaphore;
use wasmtime::{
    Module,
    component::{Component, Linker},
};

use super::{
    files::{Artifact, CodeFiles, Mapped},
    slot::{Loaded, ModuleSlot, Slots, fill},
    transfer,
};
use crate::{
    sandbox::{
        code::{Code, shared_modules},
        compiler::Compiler,
        host_state::HostState,
        load_error::LoadError,
        packing::unpack,
    },
    store::Store,
    telemetry::Metrics,
};

/// Files being checked or fetched at once. A fetch holds a component in memory.
const CONCURRENT_READS: usize = 4;
/// A component to load.
pub(super) struct Source<'a> {
    pub digest: &'a str,
    /// `None` if it is to be read from the store.
    pub upload: Option<Bytes>,
}

#[derive(Clone, Copy)]
enum Origin {
    Disk,
    Store,
    Compiler,
}

/// Counters in the order of `Origin`, and then one of failures.
pub(super) struct Loads([IntCounter; 4]);

impl Loads {
    fn new(metrics: &Metrics, name: &str, help: &str) -> Self {
        let results = ["cached", "fetched", "compiled", "failed"];
        Self(metrics.counters(name, help, "result", results))
    }

    fn count(&self, origin: Origin) {
        self.0[origin as usize].inc();
    }

    pub fn count_compilation<T>(&self, result: &Result<T, LoadError>) {
        let [.., failed] = &self.0;
        match result {
            Ok(_) => self.count(Origin::Compiler),
            Err(_) => failed.inc(),
        }
    }
}

pub(super) struct Loader {
    pub files: Arc<CodeFiles>,
    pub modules: Slots<ModuleSlot>,
    linker: Arc<Linker<HostState>>,
    pub compiler: Compiler,
    store: Store,
    reads: Semaphore,
    pub component_loads: Loads,
    pub module_loads: Loads,
    rejected: IntCounter,
    pub compile_seconds: Histogram,
}

impl Loader {
    pub fn new(
        files: CodeFiles,
        linker: Linker<HostState>,
        compiler: Compiler,
        store: Store,
        metrics: &Metrics,
    ) -> Self {
        let durations = metrics.histograms(
            "berth_compile_duration_seconds",
            "Time to compile a component.",
            &[],
        );
        Self {
            files: Arc::new(files),
            modules: Slots::new(),
            linker: Arc::new(linker),
            compiler,
            store,
            reads: Semaphore::new(CONCURRENT_READS),
            component_loads: Loads::new(
                metrics,
                "berth_compilations_total",
                "Components made ready to run, by where their code came from.",
            ),
            module_loads: Loads::new(
                metrics,
                "berth_module_loads_total",
                "Shared modules made ready to run, by where their code came from.",
            ),
            rejected: metrics.counter(
                "berth_code_rejected_total",
                "Compiled code, on disk or in the store, that failed its check.",
            ),
            compile_seconds: durations.with_label_values::<&str>(&[]),
        }
    }

    /// Returns `None` if any of the code has to be compiled.
    pub async fn find(&self, source: &Source<'_>) -> Result<Option<Loaded>, LoadError> {
        let found = self.find_file::<Component>(source.digest, Some(source));
        let Some((shell, origin)) = found.await? else {
            return Ok(None);
        };
        let mut modules = Vec::new();
        for digest in shared_modules(&shell.artifact) {
            let slot = self.modules.find_or_add(&digest, ModuleSlot::new);
            if !fill(&slot, self.find_module(&digest)).await? {
                return Ok(None);
            }
            modules.push(slot);
        }
        let loaded = self.link(shell, modules).await?;
        self.component_loads.count(origin);
        Ok(Some(loaded))
    }

    pub async fn find_module(&self, digest: &str) -> Result<Option<Mapped<Module>>, LoadError> {
        let Some((module, origin)) = self.find_file(digest, None).await? else {
            return Ok(None);
        };
        self.module_loads.count(origin);
        Ok(Some(module))
    }

    /// `component` is given for a shell, whose frame in the store refers to it.
    async fn find_file<T: Artifact>(
        &self,
        digest: &str,
        component: Option<&Source<'_>>,
    ) -> Result<Option<(Mapped<T>, Origin)>, LoadError> {
        let _permit = self.reads.acquire().await;
        let opening = self.on_files(digest, |files, digest| files.open(digest));
        match opening.await {
            Ok(Some(mapped)) => return Ok(Some((mapped, Origin::Disk))),
            Ok(None) => {}
            Err(error) => {
                self.reject(digest, "disk", error)?;
                self.files.discard(digest);
            }
        }
        let engine = &self.files.fingerprint;
        let Some(frame) = self.store.code(engine.clone(), digest.to_owned()).await? else {
            return Ok(None);
        };
        let dictionary = match component {
            Some(component) => self.bytes_of(component).await?,
            None => Bytes::new(),
        };
        let receiving = self.on_files(digest, move |files, digest| {
            files.receive(digest, |file| transfer::expand(&frame, &dictionary, file))
        });
        match receiving.await {
            Ok(mapped) => Ok(Some((mapped, Origin::Store))),
            Err(error) => {
                self.reject(digest, "store", error)?;
                let discarding = self.store.discard_code(engine.clone(), digest.to_owned());
                discarding.await?;
                Ok(None)
            }
        }
    }

    /// Counts code that has failed its check. Any other error is given back.
    fn reject(&self, digest: &str, place: &str, error: io::Error) -> io::Result<()> {
        if error.kind() != io::ErrorKind::InvalidData {
            return Err(error);
        }
        self.rejected.inc();
        tracing::warn!(%error, digest, place, "discarding compiled code that failed its check");
        Ok(())
    }

    pub async fn bytes_of(&self, source: &Source<'_>) -> Result<Bytes, LoadError> {
        if let Some(bytes) = &source.upload {
            return Ok(bytes.clone());
        }
        let stored = self.store.component(source.digest.to_owned()).await?;
        let unpacking = self.on_files(source.digest, |_, digest| unpack(stored, digest));
        Ok(unpacking.await?)
    }

    pub async fn link(
        &self,
        shell: Mapped<Component>,
        modules: Vec<Arc<ModuleSlot>>,
    ) -> Result<Loaded, LoadError> {
        let linker = self.linker.clone();
        blocking(move || {
            let module = |digest: &str| {
                let mut mapped = modules.iter().filter_map(|slot| slot.get());
                let found = mapped.find(|module| module.file.digest == digest)?;
                Some(&found.artifact)
            };
            Ok(Loaded {
                code: Code::link(&linker, shell.artifact, module)?,
                shell: shell.file,
                modules,
            })
        })
        .await
    }

    pub async fn on_files<T, E>(
        &self,
        digest: &str,
        work: impl FnOnce(&CodeFiles, &str) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E>
    where
        T: Send + 'static,
        E: From<io::Error> + Send + 'static,
    {
        let files = self.files.clone();
        let digest = digest.to_owned();
        blocking(move || work(&files, &digest)).await
    }
}

/// Runs work that blocks its thread. The callers' permits bound how much of it runs at once.
pub(super) async fn blocking<T, E>(
    work: impl FnOnce() -> Result<T, E> + Send + 'static,
) -> Result<T, E>
where
    T: Send + 'static,
    E: From<io::Error> + Send + 'static,
{
    let finished = tokio::task::spawn_blocking(work).await;
    finished.map_err(io::Error::from)?
}
