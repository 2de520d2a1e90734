//! What a tenant's work holds while it uses something shared. Each is given back on drop.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;

use crate::scheduler::{Permit, Reservation};

/// The right to have one job running in slices.
pub struct SlicesPermit(pub(super) Arc<Permit>);

/// The right to keep one stream open, or one call waiting between its steps.
pub struct StreamPermit {
    pub(super) _of_principal: PrincipalStream,
    pub(super) _of_tenant: Reservation,
    pub(super) _of_node: Reservation,
}

/// The right to go on reading an upstream's response between two steps of a call.
pub struct KeptResponsePermit {
    pub(super) _of_caller: PrincipalStream,
    pub(super) _of_tenant: PrincipalStream,
}

/// A tenant's open streams, by principal.
#[derive(Default)]
pub(super) struct PrincipalStreams(Mutex<HashMap<String, u64>>);

impl PrincipalStreams {
    /// Returns `None` if the principal already has `limit` streams.
    pub fn try_open(self: &Arc<Self>, principal: &str, limit: u64) -> Option<PrincipalStream> {
        let mut counts = self.0.lock();
        let open = counts.get(principal).copied().unwrap_or(0);
        if open >= limit {
            return None;
        }
        counts.insert(principal.to_owned(), open + 1);
        Some(PrincipalStream {
            streams: self.clone(),
            principal: principal.to_owned(),
        })
    }
}

pub(super) struct PrincipalStream {
    streams: Arc<PrincipalStreams>,
    principal: String,
}

impl Drop for PrincipalStream {
    fn drop(&mut self) {
        let mut counts = self.streams.0.lock();
        let open = counts.get_mut(&self.principal).expect("it was counted");
        *open -= 1;
        if *open == 0 {
            counts.remove(&self.principal);
        }
        // An idle tenant should not keep the room of its busiest hour.
        if counts.is_empty() {
            counts.shrink_to_fit();
        }
    }
}
