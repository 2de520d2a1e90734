//! Quotas and rates that hold across the cluster. A request is judged in memory, and a loop in the
//! background exchanges counts with the store.

use std::{sync::Arc, time::Duration};

use dashmap::{DashMap, DashSet};
use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    time::{Instant, sleep, timeout_at},
};

use super::{
    counters::{QUOTA_PREFIX, Quota, Rate, Span},
    usage::storable,
};
use crate::{
    access::Principal,
    catalog::Tenant,
    clock::now_ms,
    protocol::OverLimit,
    store::{CounterChange, CounterRow, Store, StoreError},
};

/// How often rates are exchanged.
const TICK: Duration = Duration::from_millis(250);
/// A quota that is not urgent is exchanged at one in so many ticks.
const TICKS_PER_QUOTA: u64 = 8;
const LONGEST_WAIT: Duration = Duration::from_secs(1);
const BATCH_ROWS: usize = 128;
const TENANT_RATE: &str = "rate";

pub struct ClusterLimits {
    store: Store,
    /// By id. Only the tenants that have such a limit are here.
    tenants: DashMap<i64, Arc<Mutex<Counters>>>,
    /// The tenants whose quotas cannot wait for their turn.
    urgent: DashSet<i64>,
    has_urgent: Notify,
    exchanged: Notify,
    /// Held for a whole exchange, since a count that two of them took would be added twice.
    exchanging: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Counters {
    tenant: String,
    /// That of the latest snapshot by which a call was judged.
    revision: i64,
    /// In the order of `Span::ALL`.
    quotas: [Quota; 2],
    /// By their names in the store.
    rates: HashMap<String, Rate>,
}

/// One call's part of its tenant's quotas.
pub struct QuotaUse(Arc<Mutex<Counters>>);

impl QuotaUse {
    /// For a call that was refused after all.
    pub fn give_back(self) {
        let mut counters = self.0.lock();
        for quota in counters.quotas.iter_mut().filter(|quota| quota.used() > 0) {
            quota.unconfirmed -= 1;
        }
    }
}

impl ClusterLimits {
    /// Starts from the stored counts, so that a restart gives no tenant a new overshoot.
    pub(super) async fn load(store: Store) -> Result<Self, StoreError> {
        let tenants = DashMap::<i64, Arc<Mutex<Counters>>>::new();
        for row in store.shared_counters(QUOTA_PREFIX).await? {
            let counters = tenants.entry(row.tenant_id).or_default();
            let mut counters = counters.lock();
            for (span, quota) in Span::ALL.into_iter().zip(&mut counters.quotas) {
                quota.move_to(span, now_ms());
            }
            counters.hear(0, &row);
        }
        Ok(Self {
            store,
            tenants,
            urgent: DashSet::new(),
            has_urgent: Notify::new(),
            exchanged: Notify::new(),
            exchanging: Default::default(),
        })
    }

    fn counters_of(&self, tenant: &Tenant) -> Arc<Mutex<Counters>> {
        match self.tenants.get(&tenant.id) {
            Some(counters) => counters.clone(),
            None => self.tenants.entry(tenant.id).or_default().clone(),
        }
    }

    /// The principal's comes first, so that its excess does not use up the tenant's.
    pub fn check_rates(&self, tenant: &Tenant, principal: &Principal) -> Result<(), OverLimit> {
        let of_principal = tenant.limits.cluster_principal_requests_per_second;
        let of_tenant = tenant.limits.cluster_requests_per_second;
        if of_principal == 0 && of_tenant == 0 {
            return Ok(());
        }
        let counters = self.counters_of(tenant);
        let allows = |name: String, limit| {
            let mut counters = counters.lock();
            counters
                .rates
                .entry(name)
                .or_default()
                .allows(limit, now_ms())
        };
        if of_principal > 0 && !allows(format!("rate:{}", storable(&principal.id)), of_principal) {
            return Err(OverLimit::ClusterPrincipalRate(of_principal));
        }
        if of_tenant > 0 && !allows(TENANT_RATE.into(), of_tenant) {
            return Err(OverLimit::ClusterRate(of_tenant));
        }
        Ok(())
    }

    pub fn has_quota(tenant: &Tenant) -> bool {
        Span::ALL
            .iter()
            .any(|span| span.limit_in(&tenant.limits) > 0)
    }

    pub async fn take_from_quotas(&self, tenant: &Tenant) -> Result<QuotaUse, OverLimit> {
        let counters = self.counters_of(tenant);
        let deadline = Instant::now() + LONGEST_WAIT;
        loop {
            // It is made first, so that an exchange which ends during the attempt wakes it.
            let exchanged = self.exchanged.notified();
            let may_wait = Instant::now() < deadline && self.store.is_up();
            let attempt = counters.lock().try_take(tenant, may_wait)?;
            if attempt.is_urgent {
                self.urgent.insert(tenant.id);
                self.has_urgent.notify_one();
            }
            if attempt.is_admitted {
                return Ok(QuotaUse(counters));
            }
            let _ = timeout_at(deadline, exchanged).await;
        }
    }

    pub(super) async fn run(&self) {
        for tick in 0.. {
            let mut next_tick = std::pin::pin!(sleep(TICK));
            loop {
                tokio::select! {
                    biased;
                    () = &mut next_tick => break,
                    () = self.has_urgent.notified() => {}
                }
                let mut urgent = Vec::new();
                self.urgent.retain(|id| {
                    urgent.push(*id);
                    false
                });
                // A store that fails is tried again at the next tick, and not at the next call.
                if self.exchange(urgent, true).await.is_err() {
                    next_tick.await;
                    break;
                }
            }
            let _ = self.exchange(self.all(), tick % TICKS_PER_QUOTA == 0).await;
        }
    }

    pub(super) async fn flush(&self) -> Result<(), StoreError> {
        self.exchange(self.all(), true).await
    }

    fn all(&self) -> Vec<i64> {
        self.tenants.iter().map(|entry| *entry.key()).collect()
    }

    /// If it fails, the quotas' counts stay to be sent again. Those of rates are of no use later.
    async fn exchange(&self, tenant_ids: Vec<i64>, with_quotas: bool) -> Result<(), StoreError> {
        let _exchanging = self.exchanging.lock().await;
        let mut changes = Vec::new();
        for id in tenant_ids {
            if let Some(counters) = self.tenants.get(&id) {
                counters.lock().take_changes(id, with_quotas, &mut changes);
            }
        }
        for batch in changes.chunks(BATCH_ROWS) {
            for total in self.store.add_to_counters(batch.to_vec()).await? {
                let mut sent = batch.iter().map(|change| &change.row);
                let sent =
                    sent.find(|row| row.tenant_id == total.tenant_id && row.name == total.name);
                if let (Some(counters), Some(sent)) = (self.tenants.get(&total.tenant_id), sent) {
                    counters.lock().hear(sent.value, &total);
                }
            }
            self.exchanged.notify_waiters();
        }
        Ok(())
    }

    pub(super) fn forget_unused(&self) {
        let now = now_ms();
        self.tenants.retain(|_, counters| {
            let is_held = Arc::strong_count(counters) > 1;
            let mut counters = counters.lock();
            counters.rates.retain(|_, rate| !rate.is_idle(now));
            let has_quota = counters.quotas.iter().any(|quota| quota.ends_at > now);
            is_held || has_quota || !counters.rates.is_empty()
        });
    }
}

struct Attempt {
    is_admitted: bool,
    is_urgent: bool,
}

impl Counters {
    /// Both quotas count every call, so that one which is set later is right too.
    fn try_take(&mut self, tenant: &Tenant, may_wait: bool) -> Result<Attempt, OverLimit> {
        let now = now_ms();
        if tenant.revision > self.revision {
            self.revision = tenant.revision;
            self.tenant = tenant.name.clone();
            self.quotas.iter_mut().for_each(Quota::compare_with_usage);
        }
        let limits = Span::ALL.map(|span| span.limit_in(&tenant.limits));
        let mut exceeded = None;
        let mut must_wait = false;
        for ((span, quota), limit) in Span::ALL.into_iter().zip(&mut self.quotas).zip(limits) {
            quota.move_to(span, now);
            quota.mark_used();
            if limit > 0 && quota.used() >= limit as i64 {
                exceeded = Some(OverLimit::Quota {
                    name: span.limit_name(),
                    limit,
                    ends_at: quota.ends_at,
                });
            }
            must_wait |= limit > 0 && may_wait && quota.must_wait(limit);
        }
        if let Some(exceeded) = exceeded {
            return Err(exceeded);
        }
        let mut is_urgent = false;
        for (quota, limit) in self.quotas.iter_mut().zip(limits) {
            quota.unconfirmed += i64::from(!must_wait);
            is_urgent |= limit > 0 && quota.is_urgent(limit);
        }
        Ok(Attempt {
            is_admitted: !must_wait,
            is_urgent,
        })
    }

    fn take_changes(&mut self, id: i64, with_quotas: bool, changes: &mut Vec<CounterChange>) {
        let rates = self.rates.iter_mut();
        changes.extend(rates.filter_map(|(name, rate)| rate.take_change(id, name)));
        if with_quotas {
            let quotas = self.quotas.iter_mut();
            changes.extend(quotas.filter_map(|quota| quota.take_change(id, &self.tenant)));
        }
    }

    fn hear(&mut self, sent: i64, total: &CounterRow) {
        if let Some(rate) = self.rates.get_mut(&total.name) {
            rate.hear(total.value);
        }
        for quota in self
            .quotas
            .iter_mut()
            .filter(|quota| quota.name == total.name)
        {
            quota.hear(sent, total.value);
        }
    }
}
