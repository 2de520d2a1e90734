//! Gets a component's code from the disk, else from the store, else from the compiler.

use std::{io, path::Path, sync::Arc, time::Instant};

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
    access::digest,
    sandbox::{
        code::{Code, shared_modules},
        compiler::{Compilation, Compiler, Format, Task},
        host_state::HostState,
        load_error::{BadComponent, LoadError},
        packing::unpack,
    },
    store::Store,
    telemetry::Metrics,
    tenancy::TenantHandle,
};

/// Files being checked or fetched at once. A fetch holds a component in memory.
const CONCURRENT_READS: usize = 4;
/// Real components compile to about three times their size.
const CODE_BYTES_PER_BYTE: u64 = 16;
const CODE_BYTES_ALLOWANCE: u64 = 2 << 20;

// The files in a compilation's folder, beside those of the shared modules.
const COMPONENT: &str = "component.wasm";
const SHELL: &str = "shell.wasm";
const OUTPUT: &str = "output.cwasm";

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
struct Loads([IntCounter; 4]);

impl Loads {
    fn new(metrics: &Metrics, name: &str, help: &str) -> Self {
        let results = ["cached", "fetched", "compiled", "failed"];
        Self(metrics.counters(name, help, "result", results))
    }

    fn count(&self, origin: Origin) {
        self.0[origin as usize].inc();
    }

    fn count_compilation<T>(&self, result: &Result<T, LoadError>) {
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
    compiler: Compiler,
    store: Store,
    reads: Semaphore,
    component_loads: Loads,
    module_loads: Loads,
    rejected: IntCounter,
    compile_seconds: Histogram,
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

    async fn find_module(&self, digest: &str) -> Result<Option<Mapped<Module>>, LoadError> {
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

    /// Compiles on the tenant's time. Dropping the future kills the compiler.
    pub async fn find_or_compile(
        &self,
        source: &Source<'_>,
        tenant: &TenantHandle,
    ) -> Result<Loaded, LoadError> {
        if let Some(loaded) = self.find(source).await? {
            return Ok(loaded);
        }
        let started = Instant::now();
        let loaded = self.split_and_compile(source, tenant).await;
        self.compile_seconds
            .observe(started.elapsed().as_secs_f64());
        self.component_loads.count_compilation(&loaded);
        loaded
    }

    async fn split_and_compile(
        &self,
        source: &Source<'_>,
        tenant: &TenantHandle,
    ) -> Result<Loaded, LoadError> {
        let folder = self.files.work_folder()?;
        let bytes = self.bytes_of(source).await?;
        let mut work = Work {
            loader: self,
            compilation: Compilation::new(&self.compiler, tenant, folder.path()),
            folder: folder.path(),
            code_bytes: 0,
            max_code_bytes: match source.upload {
                Some(_) => CODE_BYTES_ALLOWANCE + CODE_BYTES_PER_BYTE * bytes.len() as u64,
                // It has been accepted, perhaps by a release that had no such limit.
                None => u64::MAX,
            },
        };
        let input = folder.path().join(COMPONENT);
        blocking(move || std::fs::write(input, bytes)).await?;
        let shell = work.shell(source.digest).await?;
        let mut modules = Vec::new();
        for digest in shared_modules(&shell.artifact) {
            modules.push(work.module(&digest).await?);
        }
        self.link(shell, modules).await
    }

    async fn link(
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

    async fn on_files<T, E>(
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

/// A component on its way through the compiler.
struct Work<'a> {
    loader: &'a Loader,
    compilation: Compilation<'a>,
    folder: &'a Path,
    code_bytes: u64,
    /// It ties what a tenant can put on the nodes' disks to what it may store.
    max_code_bytes: u64,
}

impl Work<'_> {
    async fn shell(&mut self, digest: &str) -> Result<Mapped<Component>, LoadError> {
        let split = Task::Split {
            input: COMPONENT.into(),
            shell: SHELL.into(),
        };
        self.compilation.run(&split).await?;
        self.compilation
            .run(&compile_task(Format::Component, SHELL))
            .await?;
        self.take_output(digest).await
    }

    async fn module(&mut self, digest: &str) -> Result<Arc<ModuleSlot>, LoadError> {
        let slot = self.loader.modules.find_or_add(digest, ModuleSlot::new);
        // Whoever comes second waits for the slot. So a turn is waited for outside it, where
        // another tenant can take over.
        while !fill(&slot, self.try_module(digest)).await? {
            self.compilation.wait_to_run_long().await?;
        }
        Ok(slot)
    }

    /// Returns `None` if the compiler had to give way.
    async fn try_module(&mut self, name: &str) -> Result<Option<Mapped<Module>>, LoadError> {
        if let Some(module) = self.loader.find_module(name).await? {
            return Ok(Some(module));
        }
        // Other tenants will run this code. So its source is not taken on the word of a process
        // that has read the rest of this tenant's component.
        let path = self.folder.join(name);
        let found = blocking(move || std::fs::read(path).map(|bytes| digest(&bytes))).await?;
        if found != name {
            return Err(
                io::Error::other("the compiler wrote a module under a wrong digest").into(),
            );
        }
        let compiled = match self
            .compilation
            .try_run(&compile_task(Format::Module, name))
            .await
        {
            Ok(false) => return Ok(None),
            Ok(true) => self.take_output(name).await,
            Err(error) => Err(error),
        };
        self.loader.module_loads.count_compilation(&compiled);
        compiled.map(Some)
    }

    async fn take_output<T: Artifact>(&mut self, digest: &str) -> Result<Mapped<T>, LoadError> {
        let output = self.folder.join(OUTPUT);
        self.code_bytes += output.metadata()?.len();
        if self.code_bytes > self.max_code_bytes {
            return Err(BadComponent::CodeSize(self.max_code_bytes).into());
        }
        self.loader
            .on_files(digest, move |files, digest| files.adopt(digest, &output))
            .await
    }
}

fn compile_task(format: Format, input: &str) -> Task {
    Task::Compile {
        format,
        input: input.into(),
        output: OUTPUT.into(),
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
