//! Counts the large requests and answers that are held for a tenant's clients.
//!
//! They count twice: in the node's memory, and in a budget of the tenant's own, which its principals
//! share. So a principal that does not read its answers is refused, and cut off, before the others.

use std::sync::Arc;

use bytes::Bytes;

use super::{handle::TenantHandle, limits::UNCOUNTED_BYTES};
use crate::{
    access::Principal,
    budget::{Holding, Revocable},
    protocol::{CountsBytes, OverLimit, Refusal, Unavailable},
};

/// What one request holds its buffers through.
#[derive(Clone)]
pub struct Buffers {
    pub tenant: Arc<TenantHandle>,
    pub principal: Arc<Principal>,
    /// Cuts the request off.
    pub owner: Arc<dyn Revocable>,
}

/// Counts bytes until it is dropped.
pub struct Buffer {
    of_principal: Holding,
    of_tenant: Holding,
    /// The holdings refer to it only weakly.
    _owner: Arc<dyn Revocable>,
}

impl Buffers {
    pub fn empty(&self) -> Buffer {
        let of_principal = self.tenant.buffer_shares().find_or_add(&self.principal.id);
        let owner = || Arc::downgrade(&self.owner);
        Buffer {
            of_principal: of_principal.empty().revocable_through(owner()),
            of_tenant: self.tenant.memory().empty().revocable_through(owner()),
            _owner: self.owner.clone(),
        }
    }

    /// Counts an answer until the socket has taken it. It exists already, so it is never refused.
    pub fn until_sent(&self, bytes: Vec<u8>) -> Bytes {
        if bytes.len() <= UNCOUNTED_BYTES {
            return bytes.into();
        }
        let mut buffer = self.empty();
        buffer.of_principal.force_grow(bytes.len());
        buffer.of_tenant.displace(bytes.len());
        Bytes::from_owner(CountedBytes {
            bytes,
            _buffer: buffer,
        })
    }
}

impl CountsBytes for Buffers {
    fn counted(&self, text: String) -> Bytes {
        self.until_sent(text.into_bytes())
    }
}

impl Buffer {
    pub fn grow_to(&mut self, bytes: usize) -> Result<(), Refusal> {
        let more = bytes.saturating_sub(self.of_tenant.amount());
        if more == 0 {
            return Ok(());
        }
        self.of_principal
            .try_grow(more)
            .map_err(|_| OverLimit::LargeRequests)?;
        Ok(self.of_tenant.try_grow(more).map_err(Unavailable::from)?)
    }
}

struct CountedBytes {
    bytes: Vec<u8>,
    _buffer: Buffer,
}

impl AsRef<[u8]> for CountedBytes {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
