//! Durable state, private to this plugin on this server and shared by its versions.

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Result;
use crate::raw::kv;
pub use crate::raw::kv::{Entry, WriteError};

/// The most keys that the host lists at once.
pub(crate) const PAGE: usize = 1000;

pub fn get(key: &str) -> Option<Entry> {
    kv::get(key)
}

/// Stores a value, for `ttl` or for good, and returns its version.
pub fn set(key: &str, value: impl AsRef<[u8]>, ttl: Option<Duration>) -> Result<u64, WriteError> {
    kv::set(key, value.as_ref(), ttl.map(millis))
}

/// Like [`set`], if the key is at version `expected`, or is absent where that is `None`.
pub fn compare_and_swap(
    key: &str,
    expected: Option<u64>,
    value: impl AsRef<[u8]>,
    ttl: Option<Duration>,
) -> Result<u64, WriteError> {
    kv::compare_and_swap(key, expected, value.as_ref(), ttl.map(millis))
}

pub fn delete(key: &str) {
    kv::delete(key);
}

/// Every key that starts with `prefix`, in byte order. Pages are fetched as the iterator advances.
pub fn keys(prefix: &str) -> impl Iterator<Item = String> {
    let mut next = Some(None::<String>);
    std::iter::from_fn(move || {
        let page = kv::list_keys(prefix, next.take()?.as_deref());
        next = (page.len() >= PAGE).then(|| page.last().cloned());
        Some(page)
    })
    .flatten()
}

pub fn get_json<T: DeserializeOwned>(key: &str) -> Result<Option<T>> {
    Ok(get(key)
        .map(|entry| serde_json::from_slice(&entry.value))
        .transpose()?)
}

pub fn set_json(key: &str, value: &impl Serialize, ttl: Option<Duration>) -> Result<u64> {
    Ok(set(key, serde_json::to_vec(value)?, ttl)?)
}

/// Changes a JSON value atomically and returns the new one, which does not expire.
/// `change` runs again if another call wrote first.
pub fn update<T: Serialize + DeserializeOwned>(
    key: &str,
    mut change: impl FnMut(Option<T>) -> T,
) -> Result<T> {
    loop {
        let old = get(key);
        let new = change(
            old.as_ref()
                .map(|entry| serde_json::from_slice(&entry.value))
                .transpose()?,
        );
        match compare_and_swap(
            key,
            old.map(|entry| entry.version),
            serde_json::to_vec(&new)?,
            None,
        ) {
            Ok(_) => return Ok(new),
            Err(WriteError::Conflict) => {}
            Err(error) => return Err(error.into()),
        }
    }
}

fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}
