//! Stands for `berth:plugin/kv` outside wasm. It has no limits on size.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::state::current;
pub use crate::raw::bindings::berth::plugin::kv::{Entry, WriteError};

#[derive(Default)]
pub(super) struct Store {
    /// Each with the time at which it expires.
    entries: BTreeMap<String, (Entry, Option<Instant>)>,
    last_version: u64,
}

pub fn get(key: &str) -> Option<Entry> {
    let (entry, expiry) = current(|state| state.store.entries.get(key).cloned())?;
    expiry
        .is_none_or(|expiry| expiry > Instant::now())
        .then_some(entry)
}

pub fn set(key: &str, value: &[u8], ttl_ms: Option<u64>) -> Result<u64, WriteError> {
    let expiry = ttl_ms.and_then(|ms| Instant::now().checked_add(Duration::from_millis(ms)));
    current(|state| {
        state.store.last_version += 1;
        let version = state.store.last_version;
        let entry = Entry {
            value: value.into(),
            version,
        };
        state.store.entries.insert(key.into(), (entry, expiry));
        Ok(version)
    })
}

pub fn compare_and_swap(
    key: &str,
    expected: Option<u64>,
    value: &[u8],
    ttl_ms: Option<u64>,
) -> Result<u64, WriteError> {
    if get(key).map(|entry| entry.version) != expected {
        return Err(WriteError::Conflict);
    }
    set(key, value, ttl_ms)
}

pub fn delete(key: &str) {
    current(|state| state.store.entries.remove(key));
}

pub fn list_keys(prefix: &str, after: Option<&str>) -> Vec<String> {
    let keys: Vec<String> = current(|state| state.store.entries.keys().cloned().collect());
    keys.into_iter()
        .filter(|key| key.starts_with(prefix) && Some(key.as_str()) > after && get(key).is_some())
        .take(crate::kv::PAGE)
        .collect()
}
