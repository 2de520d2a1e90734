//! An instance's `/tmp`. It counts as the instance's memory.

use std::{
    collections::BTreeMap,
    ops::Bound,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use parking_lot::Mutex;
use wasmtime_wasi::p2::bindings::filesystem::types::ErrorCode;

use crate::{
    clock::now_ms,
    sandbox::memory::{HostUse, InstanceMemory},
};

const MAX_BYTES: usize = 32 << 20;
/// What a file or folder takes beside its content. It so also bounds their number.
const ENTRY_BYTES: usize = 8 << 10;

type Result<T> = std::result::Result<T, ErrorCode>;

pub(super) struct Scratch {
    /// By whole path, such as `tmp/a/b`.
    entries: BTreeMap<String, Arc<Entry>>,
    space: Arc<Space>,
    last_id: u64,
}

struct Space {
    used: AtomicUsize,
    memory: Arc<InstanceMemory>,
}

/// A file or folder. It takes space until it is both deleted and closed.
pub(super) struct Entry {
    pub id: u64,
    pub is_folder: bool,
    content: Mutex<Content>,
    space: Arc<Space>,
}

struct Content {
    bytes: Vec<u8>,
    modified_ms: i64,
}

impl Space {
    fn take(&self, bytes: usize) -> Result<()> {
        let used = self.used.load(Relaxed).saturating_add(bytes);
        if used > MAX_BYTES || self.memory.hold_for_host(HostUse::Scratch, used).is_err() {
            return Err(ErrorCode::InsufficientSpace);
        }
        self.used.store(used, Relaxed);
        Ok(())
    }

    fn give_back(&self, bytes: usize) {
        self.used.fetch_sub(bytes, Relaxed);
    }
}

impl Scratch {
    pub fn new(memory: Arc<InstanceMemory>) -> Self {
        let used = AtomicUsize::new(0);
        Self {
            entries: BTreeMap::new(),
            space: Arc::new(Space { used, memory }),
            last_id: 0,
        }
    }

    pub fn is_half_full(&self) -> bool {
        self.space.used.load(Relaxed) > MAX_BYTES / 2
    }

    pub fn get(&self, path: &str) -> Option<&Arc<Entry>> {
        self.entries.get(path)
    }

    /// All that is in a folder, at any depth, by its path from there.
    pub fn below(&self, folder: &str) -> impl Iterator<Item = (&str, &Arc<Entry>)> {
        let prefix = format!("{folder}/");
        let from = (Bound::Included(prefix.clone()), Bound::Unbounded);
        let entries = self.entries.range(from);
        entries.map_while(move |(path, entry)| Some((path.strip_prefix(&prefix)?, entry)))
    }

    pub fn create(&mut self, path: String, is_folder: bool) -> Result<Arc<Entry>> {
        self.space.take(ENTRY_BYTES)?;
        self.last_id += 1;
        let entry = Arc::new(Entry {
            id: self.last_id,
            is_folder,
            content: Mutex::new(Content {
                bytes: Vec::new(),
                modified_ms: now_ms(),
            }),
            space: self.space.clone(),
        });
        self.entries.insert(path, entry.clone());
        Ok(entry)
    }

    pub fn remove(&mut self, path: &str) {
        self.entries.remove(path);
    }

    /// Moves a file, or a folder with all that is in it.
    pub fn rename(&mut self, from: &str, to: &str, max_path_bytes: usize) -> Result<()> {
        let inner = self.below(from).map(|(rest, _)| format!("/{rest}"));
        let suffixes: Vec<_> = inner.chain([String::new()]).collect();
        if suffixes
            .iter()
            .any(|suffix| to.len() + suffix.len() > max_path_bytes)
        {
            return Err(ErrorCode::NameTooLong);
        }
        for suffix in suffixes {
            if let Some(entry) = self.entries.remove(&format!("{from}{suffix}")) {
                self.entries.insert(format!("{to}{suffix}"), entry);
            }
        }
        Ok(())
    }
}

impl Entry {
    pub fn size(&self) -> usize {
        self.content.lock().bytes.len()
    }

    pub fn modified_ms(&self) -> i64 {
        self.content.lock().modified_ms
    }

    pub fn set_modified_ms(&self, time: i64) {
        self.content.lock().modified_ms = time;
    }

    pub fn with_bytes<T>(&self, read: impl FnOnce(&[u8]) -> T) -> T {
        read(&self.content.lock().bytes)
    }

    pub fn resize(&self, size: usize) -> Result<()> {
        let mut content = self.content.lock();
        let old_size = content.bytes.len();
        if size < old_size {
            self.space.give_back(old_size - size);
            content.bytes.truncate(size);
            content.bytes.shrink_to_fit();
        } else {
            self.space.take(size - old_size)?;
            content.bytes.resize(size, 0);
        }
        content.modified_ms = now_ms();
        Ok(())
    }

    pub fn write(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        let end = offset.saturating_add(bytes.len());
        self.resize(end.max(self.size()))?;
        self.content.lock().bytes[offset..end].copy_from_slice(bytes);
        Ok(())
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.space.give_back(ENTRY_BYTES + self.size());
    }
}
