//! Takes usage to the store in numbered batches, so that each count is added exactly once.

use std::{
    collections::BTreeMap,
    hash::BuildHasher,
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering::Relaxed},
    },
};

use foldhash::{HashMap, HashSet, quality::RandomState};

use super::usage::{Counted, UsageCounter};
use crate::{
    clock::{DAY_MS, MINUTE_MS, now_ms},
    scheduler::Lifecycle,
    store::{
        Counts, NodeRow, Period, Store, StoreError, TRAFFIC_MINUTES, UsageBatch, UsageKey,
        UsageValue,
    },
    telemetry::{Family, Metrics, OTHER},
};

const BATCH_ROWS: usize = 128;

pub(super) struct UsageWriter {
    pub counter: UsageCounter,
    store: Store,
    node: NodeRow,
    lifecycle: Lifecycle,
    unwritten: parking_lot::Mutex<Unwritten>,
    sender: tokio::sync::Mutex<Sender>,
    /// When the first flush began that has not got through, or 0.
    failing_since: Arc<AtomicI64>,
}

#[derive(Default)]
struct Unwritten {
    days: BTreeMap<UsageKey, UsageValue>,
    minutes: BTreeMap<Period, Counts>,
    /// The hashes of the keys that each day of a tenant has had.
    known_keys: HashMap<Period, HashSet<u64>>,
    hasher: RandomState,
}

#[derive(Default)]
struct Sender {
    last_number: i64,
    /// It is sent again as it is, since the store may have committed it.
    unconfirmed: Option<Arc<UsageBatch>>,
}

impl UsageWriter {
    pub fn new(store: Store, node: NodeRow, lifecycle: Lifecycle, metrics: &Metrics) -> Self {
        let failing_since = Arc::<AtomicI64>::default();
        let sampled = failing_since.clone();
        metrics.sample(move || {
            let since = sampled.load(Relaxed);
            let ms = if since == 0 { 0 } else { now_ms() - since };
            let help = "Time for which this node has been trying to write its usage.";
            vec![Family::gauge("berth_usage_unwritten_seconds", help).with(ms as f64 / 1000.0)]
        });
        Self {
            counter: UsageCounter::default(),
            store,
            node,
            lifecycle,
            unwritten: Default::default(),
            sender: Default::default(),
            failing_since,
        }
    }

    /// Writes all that has been counted. Even with nothing to write, it shows that the node lives.
    pub async fn flush(&self) -> Result<(), StoreError> {
        let _ = self
            .failing_since
            .compare_exchange(0, now_ms(), Relaxed, Relaxed);
        self.gather();
        while self.send_batch(None).await? {}
        self.failing_since.store(0, Relaxed);
        Ok(())
    }

    pub async fn flush_tenant(&self, tenant_id: i64) -> Result<(), StoreError> {
        self.gather();
        while self.send_batch(Some(tenant_id)).await? {}
        Ok(())
    }

    fn gather(&self) {
        let mut unwritten = self.unwritten.lock();
        for counted in self.counter.take() {
            unwritten.add(counted);
        }
        let now = now_ms();
        let first_minute = now / MINUTE_MS - TRAFFIC_MINUTES;
        unwritten
            .minutes
            .retain(|minute, _| minute.number > first_minute);
        unwritten
            .known_keys
            .retain(|day, _| day.number >= now / DAY_MS);
    }

    /// Returns whether more may be left.
    async fn send_batch(&self, only_tenant: Option<i64>) -> Result<bool, StoreError> {
        let mut sender = self.sender.lock().await;
        let is_repeat = sender.unconfirmed.is_some();
        if !is_repeat {
            sender.last_number += 1;
            let batch = self.next_batch(sender.last_number, only_tenant);
            if only_tenant.is_some() && batch.days.is_empty() && batch.minutes.is_empty() {
                return Ok(false);
            }
            sender.unconfirmed = Some(Arc::new(batch));
        }
        let batch = sender.unconfirmed.clone().expect("it was just set");
        self.store.add_usage(batch.clone()).await?;
        sender.unconfirmed = None;
        Ok(is_repeat || batch.days.len().max(batch.minutes.len()) == BATCH_ROWS)
    }

    fn next_batch(&self, number: i64, only_tenant: Option<i64>) -> UsageBatch {
        let is_wanted = |period: &Period| only_tenant.is_none_or(|id| id == period.tenant_id);
        let mut unwritten = self.unwritten.lock();
        let Unwritten { days, minutes, .. } = &mut *unwritten;
        let days = days.extract_if(.., |key, _| is_wanted(&key.period));
        let minutes = minutes.extract_if(.., |minute, _| is_wanted(minute));
        UsageBatch {
            node: self.node.clone(),
            is_leaving: self.lifecycle.is_leaving(),
            number,
            days: days.take(BATCH_ROWS).collect(),
            minutes: minutes.take(BATCH_ROWS).collect(),
        }
    }
}

impl Unwritten {
    fn add(&mut self, counted: Counted) {
        let Counted {
            mut key,
            mut value,
            row_limit,
        } = counted;
        *self.minutes.entry(key.period.clone()).or_default() += value.counts;
        key.period.number = key.period.number * MINUTE_MS / DAY_MS;
        if !self.has_room_for(&key, row_limit) {
            key.principal = OTHER.into();
            value.principal_name = None;
            if !self.has_room_for(&key, 2 * row_limit) {
                key.server = OTHER.into();
                key.tool = OTHER.into();
            }
        }
        let row = self.days.entry(key).or_default();
        row.counts += value.counts;
        row.principal_name = value.principal_name.or(row.principal_name.take());
    }

    /// A key that has room once has it for the rest of its day.
    fn has_room_for(&mut self, key: &UsageKey, limit: usize) -> bool {
        let hash = self.hasher.hash_one(key);
        let known = self.known_keys.entry(key.period.clone()).or_default();
        if known.len() < limit {
            known.insert(hash);
        }
        known.contains(&hash)
    }
}
