//! What a server's call keeps between its steps.
//!
//! It is compressed into the step's state, as `ID:BASE64`. If it is too large for that, it is in the
//! plugin's key-value store, which a server has no other use for, and the state is
//! `ID#PARTS#DIGEST`. The state is sealed, so the digest shows that the parts are what the host wrote.

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD as BASE64};
use serde::{Deserialize, Serialize};

use super::{dialogue::Dialogue, request::Round};
use crate::{
    access::digest,
    protocol::Invalid,
    sandbox::{
        bindings::kv::{Host, WriteError},
        capabilities::http::Recorded,
        fault::Fault,
        host_state::HostState,
        packing::COMPRESSION_LEVEL,
    },
    scheduler::{Work, leave_worker_for},
};

const MAX_INLINE_BYTES: usize = 96 << 10;
const PART_BYTES: usize = 1 << 20;
/// Of responses and answers together, before compression.
const MAX_BYTES: usize = 16 << 20;
const KEPT_MS: u64 = 3_600_000;

#[derive(Serialize, Deserialize)]
pub(super) enum Saved {
    /// The server's result asked for input.
    Round(Round),
    /// Its handler is waiting for an answer. `responses` is `None` if they were too large to keep.
    Waiting {
        dialogue: Dialogue,
        responses: Option<Vec<Recorded>>,
    },
}

/// The id under which an instance may be parked for the step that has this state.
pub(super) fn call_id(state: &str) -> Option<u64> {
    state.split([':', '#']).next()?.parse().ok()
}

/// The keys under which a state is stored.
fn keys(state: &str) -> impl Iterator<Item = String> {
    let mut fields = state.split('#');
    let id = fields.next().unwrap_or_default();
    let parts = fields.next().unwrap_or_default();
    (0..parts.parse().unwrap_or(0)).map(move |part: usize| format!("berth/call/{id}/{part}"))
}

/// Responses that do not fit are left out, since the parked instance can do without them.
pub(super) async fn save(
    host: &mut HostState,
    id: u64,
    mut saved: Saved,
) -> wasmtime::Result<String> {
    loop {
        let reason = match try_save(host, id, &saved).await? {
            Ok(state) => return Ok(state),
            Err(reason) => reason,
        };
        match &mut saved {
            Saved::Waiting { responses, .. } if responses.is_some() => *responses = None,
            _ => {
                return Err(
                    Fault::Unresumable(format!("its state cannot be kept: {reason}")).into(),
                );
            }
        }
    }
}

/// The inner error names the limit that was met.
async fn try_save(
    host: &mut HostState,
    id: u64,
    saved: &Saved,
) -> wasmtime::Result<Result<String, String>> {
    leave_worker_for(Work::Unbounded).await;
    let bytes = postcard::to_allocvec(saved)?;
    if bytes.len() > MAX_BYTES {
        return Ok(Err(format!("it is over {MAX_BYTES} bytes")));
    }
    let packed = zstd::bulk::compress(&bytes, COMPRESSION_LEVEL)?;
    drop(bytes);
    if packed.len() <= MAX_INLINE_BYTES {
        return Ok(Ok(format!("{id}:{}", BASE64.encode(packed))));
    }
    let parts = packed.chunks(PART_BYTES);
    let state = format!("{id}#{}#{}", parts.len(), digest(&packed));
    for (key, part) in keys(&state).zip(parts) {
        let written = host.kv().set(key, part.to_vec(), Some(KEPT_MS)).await?;
        if let Err(WriteError::OverLimit(limit)) = written {
            discard(host, &state).await;
            return Ok(Err(limit));
        }
    }
    Ok(Ok(state))
}

pub(super) async fn load(host: &mut HostState, state: &str) -> wasmtime::Result<Saved> {
    let damaged = || Fault::Invalid(Invalid::from("its state is damaged"));
    let inline = state.split_once(':').filter(|_| !state.contains('#'));
    let inline = inline.map_or("", |(_, text)| text);
    let mut packed = BASE64.decode(inline).map_err(|_| damaged())?;
    for key in keys(state) {
        let gone = || Fault::Unresumable("it has gone on already, or waited over an hour".into());
        packed.extend(host.kv().get(key).await?.ok_or_else(gone)?.value);
    }
    leave_worker_for(Work::Unbounded).await;
    if state.contains('#') && !state.ends_with(&digest(&packed)) {
        return Err(damaged().into());
    }
    let bytes = zstd::bulk::decompress(&packed, MAX_BYTES).map_err(|_| damaged())?;
    Ok(postcard::from_bytes(&bytes).map_err(|_| damaged())?)
}

/// Frees what a state has in the store, once a later step has ended.
pub(super) async fn discard(host: &mut HostState, state: &str) {
    for key in keys(state) {
        // It expires anyway, and the step's result must not be lost for it.
        let _ = host.kv().delete(key).await;
    }
}
