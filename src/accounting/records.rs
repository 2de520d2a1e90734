//! Makes the records of calls, and writes them in batches.

use std::{collections::VecDeque, hash::BuildHasher, time::Duration};

use foldhash::{HashMap, quality::FixedState};
use prometheus::IntCounter;

use super::{
    account::Account,
    record_queue::{RecordQueue, bytes_of},
    usage::{MAX_TOOL_BYTES, storable},
};
use crate::{
    clock::{DAY_MS, now_ms},
    protocol::{Method, json::clip},
    sandbox::CallNotes,
    store::{CallRow, Store, StoreError},
    telemetry::{Failure, Metrics, Outcome},
};

/// A batch is one transaction, for which tenants may have to wait.
const BATCH_BYTES: usize = 128 << 10;
/// A node trims a tenant's records each time that it has added this part of the limit.
const TRIMS_PER_LIMIT: usize = 10;
const STRANGERS: i64 = 0;
const SAMPLED: i64 = 1;

/// It sorts by time, like a task's id.
pub fn new_call_id(at: i64) -> String {
    let random = hex::encode(rand::random::<[u8; 6]>());
    CallRow::id_prefix(at) + &random
}

/// How one request or one task ended.
pub struct CallRecord<'a> {
    pub id: &'a str,
    pub began_at: i64,
    pub duration: Duration,
    pub method: Option<Method>,
    pub tool: Option<&'a str>,
    pub plugin: Option<&'a str>,
    pub version: Option<i64>,
    pub outcome: Outcome,
    /// `None` for a sampled call.
    pub failure: Option<Failure>,
    pub trace_id: Option<String>,
    pub task_status: Option<&'static str>,
    pub notes: Option<&'a CallNotes>,
}

pub(super) struct CallRecords {
    store: Store,
    node: String,
    queue: RecordQueue,
    writing: tokio::sync::Mutex<Writing>,
    written: IntCounter,
    dropped: IntCounter,
}

impl CallRecord<'_> {
    /// What one tenant is told of a call of a mounted tool. Each learns the reason for a failure, but
    /// nothing of another's plugins or of what they reached.
    fn told_to(mut self, tenant_id: i64) -> Self {
        let Some(notes) = self.notes else {
            return self;
        };
        if !notes.has_failed_in(tenant_id) {
            let detail = "it failed in another tenant, whose record of this call says more";
            self.failure = self.failure.map(|failure| failure.reason.because(detail));
        }
        if !notes.is_owner(tenant_id) {
            self.plugin = None;
            self.version = None;
            self.notes = None;
        }
        self
    }
}

#[derive(Default)]
struct Writing {
    /// Taken from the queue, and not yet confirmed by the store.
    rows: VecDeque<CallRow>,
    /// By tenant id: how many more may be written before its records are trimmed.
    until_trim: HashMap<i64, usize>,
    /// By tenant id: the limit to trim to.
    to_trim: HashMap<i64, u32>,
}

impl CallRecords {
    pub fn new(store: Store, node: String, metrics: &Metrics) -> Self {
        Self {
            store,
            node,
            queue: RecordQueue::default(),
            writing: Default::default(),
            written: metrics.counter(
                "berth_call_records_written_total",
                "Call records that this node has stored.",
            ),
            dropped: metrics.counter(
                "berth_call_records_dropped_total",
                "Call records that were lost to a full queue or a failed write.",
            ),
        }
    }

    pub fn add(&self, account: &Account, call: CallRecord) {
        if !account.limits.keeps_records() {
            return;
        }
        let source = match (account.principal, &call.failure) {
            (None, _) => STRANGERS,
            (_, None) => SAMPLED,
            (Some(principal), _) => FixedState::default().hash_one(&principal.id) as i64,
        };
        let row = || self.row(account, source, call.told_to(account.tenant_id));
        if !self
            .queue
            .push(account.tenant_id, source, account.limits.records, row)
        {
            self.dropped.inc();
        }
    }

    fn row(&self, account: &Account, source: i64, call: CallRecord) -> CallRow {
        let principal = account.principal;
        let failure = call.failure.as_ref();
        CallRow {
            id: call.id.to_owned(),
            tenant_id: account.tenant_id,
            source,
            at: call.began_at,
            expires_at: now_ms() + i64::from(account.limits.record_days) * DAY_MS,
            tenant: account.tenant.to_owned(),
            server: storable(clip(account.server, MAX_TOOL_BYTES)),
            method: call.method.map(|method| method.as_str().to_owned()),
            tool: call.tool.map(|tool| storable(clip(tool, MAX_TOOL_BYTES))),
            principal: principal.map(|principal| storable(&principal.id)),
            principal_name: principal.and_then(|one| one.name()).map(storable),
            plugin: call.plugin.map(str::to_owned),
            version: call.version,
            node: self.node.clone(),
            duration_micros: call.duration.as_micros() as i64,
            outcome: call.outcome.as_str().to_owned(),
            reason: failure.map(|failure| failure.reason.as_str().to_owned()),
            trace_id: call.trace_id,
            task_status: call.task_status.map(str::to_owned),
            detail: failure.map(|failure| storable(&failure.detail)),
            logs: call.notes.and_then(CallNotes::lines),
        }
    }

    /// Writes what waits. What the store cannot take now is kept for the next time.
    pub async fn flush(&self) -> Result<(), StoreError> {
        let mut writing = self.writing.lock().await;
        // The queue is emptied only once the last rows are written, so that its bounds hold.
        self.write(&mut writing).await?;
        for (tenant_id, waiting) in self.queue.take() {
            // Its first records here are trimmed after too, in case no process ever writes many.
            let left = writing.until_trim.entry(tenant_id).or_default();
            let allowance = waiting.limit as usize / TRIMS_PER_LIMIT;
            *left = allowance.min(*left).saturating_sub(waiting.rows.len());
            if *left == 0 {
                *left = allowance;
                writing.to_trim.insert(tenant_id, waiting.limit);
            }
            writing.rows.extend(waiting.rows);
        }
        self.write(&mut writing).await
    }

    async fn write(&self, writing: &mut Writing) -> Result<(), StoreError> {
        while !writing.rows.is_empty() {
            let mut bytes = 0;
            let has_room = |row: &&CallRow| {
                let had_room = bytes < BATCH_BYTES;
                bytes += bytes_of(row);
                had_room
            };
            let batch: Vec<_> = writing.rows.iter().take_while(has_room).cloned().collect();
            let count = batch.len();
            match self.store.add_call_records(batch).await {
                Ok(()) => self.written.inc_by(count as u64),
                // It would fail again, and hold up all the others.
                Err(StoreError::Failed(error)) => {
                    tracing::warn!(%error, count, "the store refused call records");
                    self.dropped.inc_by(count as u64);
                }
                Err(error) => return Err(error),
            }
            writing.rows.drain(..count);
        }
        writing.rows.shrink_to_fit();
        for (tenant_id, limit) in writing.to_trim.clone() {
            self.store
                .trim_call_records(tenant_id, limit.into())
                .await?;
            writing.to_trim.remove(&tenant_id);
        }
        Ok(())
    }

    pub async fn forget_tenants(&self, is_gone: impl Fn(i64) -> bool) {
        let mut writing = self.writing.lock().await;
        writing.until_trim.retain(|id, _| !is_gone(*id));
    }
}
