//! Bytes that count against a share of memory for as long as they are kept.

use std::sync::Arc;

use bytes::Bytes;

use crate::budget::{Denied, Holding, Revocable, Share};

/// A share of memory, and what to cut off when some of it is taken back.
#[derive(Clone)]
pub(super) struct Memory {
    pub share: Arc<Share>,
    pub owner: Arc<dyn Revocable>,
}

pub(super) struct Buffer {
    bytes: Vec<u8>,
    holding: Holding,
    /// The holding refers to it only weakly.
    _owner: Arc<dyn Revocable>,
}

impl Memory {
    pub fn buffer(&self) -> Buffer {
        let owner = Arc::downgrade(&self.owner);
        Buffer {
            bytes: Vec::new(),
            holding: self.share.empty().revocable_through(owner),
            _owner: self.owner.clone(),
        }
    }

    pub fn copy(&self, bytes: &[u8]) -> Result<Bytes, Denied> {
        let mut buffer = self.buffer();
        buffer.extend(bytes)?;
        Ok(buffer.into_bytes())
    }
}

impl Buffer {
    pub fn extend(&mut self, bytes: &[u8]) -> Result<(), Denied> {
        if !bytes.is_empty() {
            self.holding.try_grow(bytes.len())?;
            self.bytes.extend_from_slice(bytes);
        }
        Ok(())
    }

    pub fn into_bytes(self) -> Bytes {
        Bytes::from_owner(self)
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
