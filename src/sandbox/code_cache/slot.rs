//! The places in memory of one component's code, and of one shared module's.

use std::{
    fmt,
    sync::{
        Arc, OnceLock, Weak,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Instant,
};

use dashmap::DashMap;
use parking_lot::Mutex;
use tokio::sync::{OnceCell, watch};
use wasmtime::Module;

use super::files::{CodeFile, Mapped};
use crate::sandbox::{code::Code, load_error::LoadError};

/// Holds one component's code once it is loaded. All plugins with that digest share the slot.
#[derive(Default)]
pub struct CodeSlot {
    pub(super) digest: String,
    pub(super) loaded: OnceLock<Loaded>,
    /// Whether the catalog has asked for it, and so it is being kept ready.
    pub(super) is_in_catalog: AtomicBool,
    pub(super) is_on_disk: AtomicBool,
    /// The latest attempt to load it from the store. Its value is `None` while that goes on.
    pub(super) attempt: Mutex<Option<Attempt>>,
}

pub(super) type Attempt = watch::Receiver<Option<Result<(), Failure>>>;

#[derive(Clone)]
pub(super) struct Failure {
    pub error: LoadError,
    /// Until then the error is given again, so that calls cannot keep a compiler busy.
    pub retry_at: Instant,
}

pub(super) struct Loaded {
    pub code: Code,
    pub shell: CodeFile,
    pub modules: Vec<Arc<ModuleSlot>>,
}

pub(super) type ModuleSlot = OnceCell<Mapped<Module>>;

/// Fills an empty slot with what `load` gives, one loader at a time. Returns whether it is full.
pub(super) async fn fill(
    slot: &ModuleSlot,
    load: impl Future<Output = Result<Option<Mapped<Module>>, LoadError>>,
) -> Result<bool, LoadError> {
    // Only an error leaves the cell empty, so "nothing" is passed as one.
    let load = async || load.await.map_err(Some)?.ok_or(None);
    match slot.get_or_try_init(load).await {
        Ok(_) => Ok(true),
        Err(None) => Ok(false),
        Err(Some(error)) => Err(error),
    }
}

impl CodeSlot {
    pub fn loaded(&self) -> Option<&Code> {
        self.loaded.get().map(|loaded| &loaded.code)
    }

    /// Whether a call could run without waiting for the store or the compiler.
    pub fn is_ready(&self) -> bool {
        self.loaded().is_some() || self.is_on_disk.load(SeqCst)
    }
}

impl fmt::Debug for CodeSlot {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.digest)
    }
}

impl Loaded {
    /// The shell's comes last, so that a shell on disk means that its modules are there too.
    pub fn files(&self) -> impl Iterator<Item = &CodeFile> {
        let modules = self.modules.iter().filter_map(|module| module.get());
        modules.map(|module| &module.file).chain([&self.shell])
    }
}

/// Slots by digest. A slot lives for as long as something else holds it.
pub(super) struct Slots<T>(DashMap<String, Weak<T>>);

impl<T> Slots<T> {
    pub fn new() -> Self {
        Self(DashMap::new())
    }

    pub fn find_or_add(&self, digest: &str, new: impl FnOnce() -> T) -> Arc<T> {
        let mut known = self.0.entry(digest.to_owned()).or_default();
        let slot = known.upgrade().unwrap_or_else(|| Arc::new(new()));
        *known = Arc::downgrade(&slot);
        slot
    }

    /// Forgets the slots that are gone, and returns the digests of the others.
    pub fn sweep(&self) -> Vec<String> {
        self.0.retain(|_, slot| slot.strong_count() > 0);
        self.0.iter().map(|slot| slot.key().clone()).collect()
    }
}
