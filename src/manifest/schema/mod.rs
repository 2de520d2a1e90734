//! A tenant's JSON Schema. Compiling it and checking against it are on the tenant's time and memory,
//! and stop at the call's deadline.

mod compiled;
mod dialects;
mod document;
mod enforceable;
mod loose;
mod meter;
mod pattern;
#[cfg(test)]
mod tests;
mod walk;

use std::{
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use arc_swap::ArcSwapOption;
pub use compiled::{CompiledSchema, MAX_PATTERNS};
pub use loose::loosen;
pub use meter::Pace;
use meter::{Stop, metered};
use serde_json::Value;

use crate::{
    budget::{Denied, Holding, Revocable, Revocation},
    protocol::{Invalid, json::weigh},
    scheduler::{Pacer, Slice, Work, leave_worker_for, leaves_worker},
    tenancy::{SlicesPermit, TenantHandle},
};

/// A check first runs where it is. If it takes longer than this, it starts again in slices.
const FIRST_ATTEMPT: Duration = Duration::from_micros(250);
/// A large document is on a compute thread already, and merely reading its strings takes longer.
/// It gets about twice what a plain schema needs for a table of its size, within these bounds.
const FIRST_ATTEMPT_PER_BYTE: Duration = Duration::from_nanos(12);
const SHORTEST_IF_LARGE: Duration = Duration::from_millis(2);
const LONGEST_IF_LARGE: Duration = Duration::from_millis(5);
/// The library indexes a document before it reads it, which cannot be paused.
const INDEX_BYTES_PER_TOKEN: usize = 32;
const MAX_FIRST_ATTEMPT_TOKENS: usize = 16 << 10;
const MAX_FIRST_ATTEMPT_TOKENS_IF_LARGE: usize = 128 << 10;

/// Whose work a check is, and when it must end.
#[derive(Clone, Copy)]
pub struct Allowance<'a> {
    pub tenant: &'a TenantHandle,
    pub deadline: Instant,
}

#[derive(Debug)]
pub enum CheckError {
    Invalid(Invalid),
    Deadline,
    Denied(Denied),
}

impl From<Stop> for CheckError {
    fn from(stop: Stop) -> Self {
        match stop {
            Stop::OutOfTime => Self::Deadline,
            Stop::TooDeep => {
                Self::Invalid("checking it follows too many references at once".into())
            }
            Stop::TooCostly => {
                Self::Invalid("one of its names or strings is too long for its pattern".into())
            }
        }
    }
}

/// It is compiled on first use, and again after the node has needed the memory.
#[derive(Default)]
pub struct Schema(Arc<Slot>);

#[derive(Default)]
struct Slot(ArcSwapOption<Kept>);

struct Kept {
    schema: CompiledSchema,
    /// Tenants with the same manifest share its schemas. The one that compiled it is charged.
    _memory: Holding,
}

impl Revocable for Slot {
    fn revoke(&self, _: &'static str) {
        self.0.store(None);
    }
}

impl Schema {
    /// `source` is asked for only if the schema is not compiled.
    pub(super) async fn check<'a>(
        &self,
        source: impl FnOnce() -> &'a Value,
        text: &str,
        allowance: Allowance<'_>,
    ) -> Result<(), CheckError> {
        if let Some(verdict) = self.check_quickly(text) {
            return verdict;
        }
        let checking = self.check_in_slices(source(), text, allowance.tenant);
        let timed = Box::pin(tokio::time::timeout_at(allowance.deadline.into(), checking));
        timed.await.unwrap_or(Err(CheckError::Deadline))
    }

    fn check_quickly(&self, text: &str) -> Option<Result<(), CheckError>> {
        let (time, tokens) = if leaves_worker(Work::ScanJson { bytes: text.len() }) {
            let time = FIRST_ATTEMPT_PER_BYTE.saturating_mul(text.len() as u32);
            let time = time.clamp(SHORTEST_IF_LARGE, LONGEST_IF_LARGE);
            (time, MAX_FIRST_ATTEMPT_TOKENS_IF_LARGE)
        } else {
            (FIRST_ATTEMPT, MAX_FIRST_ATTEMPT_TOKENS)
        };
        if text.len() > tokens && most_tokens(text) > tokens {
            return None;
        }
        let kept = self.0.0.load();
        match kept.as_ref()?.schema.check(text, Pace::Within(time)) {
            Ok(verdict) => Some(verdict.map_err(CheckError::Invalid)),
            Err(Stop::OutOfTime) => None,
            Err(stop) => Some(Err(stop.into())),
        }
    }

    async fn check_in_slices(
        &self,
        source: &Value,
        text: &str,
        tenant: &TenantHandle,
    ) -> Result<(), CheckError> {
        leave_worker_for(Work::Unbounded).await;
        let permit = tenant.slices_permit().await;
        let kept = match self.0.0.load_full() {
            Some(kept) => kept,
            None => self.compile(source.clone(), tenant, &permit).await?,
        };
        let bytes = text.len() + INDEX_BYTES_PER_TOKEN * most_tokens(text);
        let text = text.to_owned();
        let checking = move |pacer| kept.schema.check(&text, Pace::Sliced(pacer));
        let verdict = run_in_slices(tenant, &permit, bytes, checking).await??;
        verdict.map_err(CheckError::Invalid)
    }

    async fn compile(
        &self,
        source: Value,
        tenant: &TenantHandle,
        permit: &SlicesPermit,
    ) -> Result<Arc<Kept>, CheckError> {
        let compiling = move |pacer| metered(Pace::Sliced(pacer), || CompiledSchema::new(&source));
        let compiled = run_in_slices(tenant, permit, 0, compiling).await??;
        let schema = compiled.map_err(CheckError::Invalid)?;
        let memory = tenant.memory().try_take(schema.memory_bytes);
        let owner: Weak<Slot> = Arc::downgrade(&self.0);
        let kept = Arc::new(Kept {
            _memory: memory.map_err(CheckError::Denied)?.revocable_through(owner),
            schema,
        });
        self.0.0.store(Some(kept.clone()));
        Ok(kept)
    }
}

/// Charges the tenant for `bytes` of memory, or for what the job turns out to use if that is more.
async fn run_in_slices<T: Send + 'static>(
    tenant: &TenantHandle,
    permit: &SlicesPermit,
    bytes: usize,
    job: impl FnOnce(Pacer) -> T + Send + 'static,
) -> Result<T, CheckError> {
    let revocation = Arc::<Revocation>::default();
    let memory = tenant
        .memory()
        .try_take(bytes)
        .map_err(CheckError::Denied)?;
    let mut memory = memory.revocable(&revocation);
    let started = tenant.in_slices(permit, job);
    let mut job = started.map_err(|_| CheckError::Denied(Denied("threads")))?;
    loop {
        match job.run_slice().await {
            Slice::Finished(output) => return Ok(output),
            Slice::Paused { .. } if revocation.is_revoked() => {
                return Err(CheckError::Denied(Denied("memory")));
            }
            Slice::Paused { touched } if touched > memory.amount() => {
                let more = touched - memory.amount();
                memory.try_grow(more).map_err(CheckError::Denied)?;
            }
            Slice::Paused { .. } => {}
        }
    }
}

/// Each token follows one of these marks. Marks within strings are counted too.
fn most_tokens(text: &str) -> usize {
    1 + weigh(text, |byte| {
        let separates = (byte == b',') | (byte == b':');
        let opens = (byte == b'[') | (byte == b'{');
        u8::from(separates) + 2 * u8::from(opens)
    })
}
