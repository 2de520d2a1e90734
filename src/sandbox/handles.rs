//! An instance's WASI handles: streams, pollables, requests, open files and the like.
//!
//! JavaScript's engine leaves several open for each request, and one for each piece of a body. So
//! their number is bounded by the memory that they hold, and hardly by a count.

use std::any::Any;

use wasmtime::component::ResourceTable;
use wasmtime_wasi::p2::{DynInputStream, DynPollable};
use wasmtime_wasi_http::{
    FieldMap,
    p2::{
        body::HostIncomingBody,
        types::{HostFutureIncomingResponse, HostIncomingResponse},
    },
};

use super::{
    fault::Fault,
    memory::{HostUse, InstanceMemory},
};

/// Measuring them cannot be interrupted.
const MAX_HANDLES: usize = 100_000;
/// The most that a handle holds: a set of headers and its index, or two chunks of a request's body.
const LARGE_BYTES: usize = 64 << 10;
/// What has been read ahead of a response is charged with its connection.
const SMALL_BYTES: usize = 256;
/// What any instance has open is covered by its overhead.
const USUAL_BYTES: usize = 8 * LARGE_BYTES;
/// A call of the host opens at most one large handle, so this bounds what is not yet charged.
const CALLS_PER_MEASUREMENT: usize = 32;
/// Beyond this an instance is not kept for another call.
const MANY_HANDLES: usize = 128;

pub(super) struct Handles {
    table: ResourceTable,
    calls: usize,
    /// At the last measurement.
    count: usize,
}

impl Handles {
    pub fn new() -> Self {
        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_HANDLES);
        Self {
            table,
            calls: 0,
            count: 0,
        }
    }

    pub fn are_many(&self) -> bool {
        self.count > MANY_HANDLES
    }

    /// The table, for one call of the host. Such a call cannot trap from here. So at a limit this
    /// sets `fault` and closes them all, and the next use of a handle traps.
    pub fn for_call(
        &mut self,
        memory: &InstanceMemory,
        fault: &mut Option<Fault>,
    ) -> &mut ResourceTable {
        self.calls += 1;
        if self.calls.is_multiple_of(CALLS_PER_MEASUREMENT) {
            let mut bytes = 0;
            self.count = 0;
            for handle in self.table.iter_mut() {
                bytes += bytes_of(handle);
                self.count += 1;
            }
            let bytes = bytes.saturating_sub(USUAL_BYTES);
            if let Err(met) = memory.hold_for_host(HostUse::Handles, bytes) {
                *fault = Some(met);
                self.table = ResourceTable::new();
                self.table.set_max_capacity(0);
            }
        }
        &mut self.table
    }
}

fn bytes_of(handle: &dyn Any) -> usize {
    if handle.is::<DynPollable>() {
        return SMALL_BYTES;
    }
    let response = handle.downcast_ref::<HostIncomingResponse>();
    let headers = response.map(|response| &response.headers);
    if let Some(headers) = headers.or(handle.downcast_ref::<FieldMap>()) {
        // A set with very many names is not walked.
        return match headers.capacity().max(headers.len()) {
            0..=96 => SMALL_BYTES + header_bytes(headers),
            _ => LARGE_BYTES,
        };
    }
    let is_small = handle.is::<DynInputStream>()
        || handle.is::<HostIncomingBody>()
        || matches!(
            handle.downcast_ref(),
            Some(HostFutureIncomingResponse::Consumed)
        );
    if is_small { SMALL_BYTES } else { LARGE_BYTES }
}

fn header_bytes(headers: &FieldMap) -> usize {
    let texts = headers
        .iter()
        .map(|(name, value)| name.as_str().len() + value.len());
    128 * headers.capacity() + texts.sum::<usize>()
}
