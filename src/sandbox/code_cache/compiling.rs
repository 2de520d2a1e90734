//! Takes a component through the compiler: its split, its shell, and the modules that are new.

use std::{io, path::Path, sync::Arc, time::Instant};

use wasmtime::{Module, component::Component};

use super::{
    files::{Artifact, Mapped},
    loader::{Loader, Source, blocking},
    slot::{Loaded, ModuleSlot, fill},
};
use crate::{
    access::digest,
    sandbox::{
        code::shared_modules,
        compiler::{Compilation, Format, Task},
        load_error::{BadComponent, LoadError},
        sources::SourceKind,
    },
    tenancy::TenantHandle,
};

/// Real components compile to about three times their size.
const CODE_BYTES_PER_BYTE: u64 = 16;
const CODE_BYTES_ALLOWANCE: u64 = 2 << 20;

// The files in a compilation's folder, beside those of the shared modules.
const COMPONENT: &str = "component.wasm";
const SHELL: &str = "shell.wasm";
const OUTPUT: &str = "output.cwasm";

impl Loader {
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
        let adapter = SourceKind::of(&bytes).map_or(&[][..], |kind| kind.adapter());
        let input_bytes = (adapter.len() + bytes.len()) as u64;
        let mut work = Work {
            loader: self,
            compilation: Compilation::new(&self.compiler, tenant, folder.path()),
            folder: folder.path(),
            code_bytes: 0,
            max_code_bytes: match source.upload {
                Some(_) => CODE_BYTES_ALLOWANCE + CODE_BYTES_PER_BYTE * input_bytes,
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
