//! Shares parsed manifests between the plugins that have the same one.

use std::sync::{Arc, Weak};

use dashmap::DashMap;

use super::Manifest;
use crate::{access::sha256, protocol::Invalid};

/// Parsed manifests by content, so that tenants who run the same plugin share its compiled schemas.
#[derive(Clone, Default)]
pub struct ManifestCache(Arc<DashMap<[u8; 32], Weak<Manifest>>>);

impl ManifestCache {
    pub fn parse(&self, text: &str) -> Result<Arc<Manifest>, Invalid> {
        let key = sha256(text.as_bytes());
        if let Some(known) = self.0.get(&key).and_then(|known| known.upgrade()) {
            return Ok(known);
        }
        let manifest = Arc::new(Manifest::parse(text)?);
        self.0.insert(key, Arc::downgrade(&manifest));
        Ok(manifest)
    }

    pub fn forget_unused(&self) {
        self.0.retain(|_, manifest| manifest.strong_count() > 0);
    }
}
