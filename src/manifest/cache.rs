//! Shares manifests between the plugins that have the same one.

use std::{
    hash::BuildHasher,
    sync::{Arc, Weak},
};

use dashmap::DashMap;

use super::Manifest;
use crate::{access::sha256, protocol::Invalid};

/// Manifests by content, so that tenants who run the same plugin share its text and its compiled
/// schemas.
#[derive(Clone, Default)]
pub struct ManifestCache(Arc<Known>);

#[derive(Default)]
struct Known {
    hasher: foldhash::quality::RandomState,
    texts: DashMap<u64, Weak<String>>,
    parsed: DashMap<[u8; 32], Weak<Manifest>>,
}

impl ManifestCache {
    /// The copy of this text that other plugins have, if any does.
    pub fn share_text(&self, text: Arc<String>) -> Arc<String> {
        let key = self.0.hasher.hash_one(&text);
        let mut entry = self.0.texts.entry(key).or_default();
        if let Some(known) = entry.upgrade().filter(|known| *known == text) {
            return known;
        }
        *entry = Arc::downgrade(&text);
        text
    }

    pub fn parse(&self, text: &str) -> Result<Arc<Manifest>, Invalid> {
        let key = sha256(text.as_bytes());
        if let Some(known) = self.0.parsed.get(&key).and_then(|known| known.upgrade()) {
            return Ok(known);
        }
        let manifest = Arc::new(Manifest::parse(text)?);
        self.0.parsed.insert(key, Arc::downgrade(&manifest));
        Ok(manifest)
    }

    pub fn forget_unused(&self) {
        let Known { texts, parsed, .. } = &*self.0;
        texts.retain(|_, text| text.strong_count() > 0);
        parsed.retain(|_, manifest| manifest.strong_count() > 0);
    }
}
