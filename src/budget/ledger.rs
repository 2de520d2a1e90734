//! Who holds how much of a resource. Taking and giving back are atomic additions, with no lock.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, OnceLock, Weak,
        atomic::{
            AtomicBool, AtomicU64, AtomicUsize,
            Ordering::{Relaxed, SeqCst},
        },
    },
};

use parking_lot::Mutex;
use prometheus::{Histogram, IntCounter, IntGauge};
use tokio::{sync::Notify, time::Instant};

use super::{party::Party, revocation::Revocable};

/// What holds a resource only in case it is needed again, as an idle instance does.
pub trait Spare: Send + Sync {
    /// Drops one such thing. Returns whether there was one.
    fn drop_one(&self, of: SpareOf) -> bool;
}

#[derive(Clone, Copy)]
pub enum SpareOf {
    /// Any party's, if it has not been used lately.
    Unused,
    Party(i64),
    Anyone,
}

#[derive(Clone)]
pub struct BudgetMeter {
    pub(super) waiting: IntGauge,
    pub(super) wait: Histogram,
    pub(super) refused: IntCounter,
    pub(super) revoked: IntCounter,
}

pub struct Budget {
    pub(super) resource: &'static str,
    capacity: AtomicUsize,
    pub(super) used: AtomicUsize,
    /// The part of `used` that has been revoked, and is about to come back.
    pub(super) leaving: AtomicUsize,
    /// The shares that hold something, and some that did lately.
    holders: Mutex<Vec<Weak<Share>>>,
    /// The largest holder, and when it was found.
    pub(super) largest: Mutex<Option<(Weak<Share>, Instant)>>,
    /// Whether all holders had next to nothing, and when that was found.
    pub(super) all_slight: Mutex<Option<(bool, Instant)>>,
    /// The first waiter of each share that has any, in order of arrival.
    pub(super) waiters: Mutex<Vec<Arc<Waiter>>>,
    pub(super) has_waiters: AtomicBool,
    pub(super) gives_allowances: AtomicBool,
    pub(super) spare: OnceLock<Arc<dyn Spare>>,
    pub(super) meter: BudgetMeter,
}

/// One party's way to one budget.
pub struct Share {
    pub(super) budget: Arc<Budget>,
    pub party: Arc<Party>,
    /// The most that it may hold, however much is free.
    pub(super) limit: usize,
    pub(super) used: AtomicUsize,
    pub(super) leaving: AtomicUsize,
    is_listed: AtomicBool,
    pub(super) refused_at: Mutex<Option<Instant>>,
    /// Its holdings that can be revoked, oldest first.
    pub(super) claims: Mutex<BTreeMap<u64, Arc<Claim>>>,
    pub(super) claims_made: AtomicU64,
    /// Its waiters take this in turn, so that only the first of them competes with other parties.
    pub(super) line: tokio::sync::Mutex<()>,
}

/// A budget's view of a holding that it can revoke.
pub(super) struct Claim {
    pub number: u64,
    pub amount: AtomicUsize,
    /// What was counted as leaving when it was revoked. It is written under the lock of `claims`.
    pub revoked_amount: AtomicUsize,
    pub owner: Weak<dyn Revocable>,
}

pub(super) struct Waiter {
    pub share: Arc<Share>,
    pub amount: usize,
    pub turn: Notify,
}

impl Budget {
    pub fn new(resource: &'static str, capacity: usize, meter: BudgetMeter) -> Arc<Self> {
        Arc::new(Self {
            resource,
            capacity: capacity.into(),
            used: 0.into(),
            leaving: 0.into(),
            holders: Mutex::default(),
            largest: Mutex::default(),
            all_slight: Mutex::default(),
            waiters: Mutex::default(),
            has_waiters: false.into(),
            gives_allowances: false.into(),
            spare: OnceLock::new(),
            meter,
        })
    }

    pub fn share(self: &Arc<Self>, party: &Arc<Party>) -> Arc<Share> {
        self.share_up_to(party, usize::MAX)
    }

    pub fn share_up_to(self: &Arc<Self>, party: &Arc<Party>, limit: usize) -> Arc<Share> {
        Arc::new(Share {
            budget: self.clone(),
            party: party.clone(),
            limit,
            used: 0.into(),
            leaving: 0.into(),
            is_listed: false.into(),
            refused_at: Mutex::default(),
            claims: Mutex::default(),
            claims_made: 0.into(),
            line: Default::default(),
        })
    }

    /// Names what is dropped before anything that is in use gets revoked.
    pub fn set_spare(&self, spare: Arc<dyn Spare>) {
        self.spare.get_or_init(|| spare);
    }

    /// For a resource of which one piece of work can need more than an equal part.
    pub fn give_allowances(&self) {
        self.gives_allowances.store(true, Relaxed);
    }

    pub fn capacity(&self) -> usize {
        self.capacity.load(Relaxed)
    }

    /// What is held stays held, until `shed` is called.
    pub fn set_capacity(&self, capacity: usize) {
        self.capacity.store(capacity, Relaxed);
    }

    pub fn used(&self) -> usize {
        self.used.load(SeqCst)
    }

    /// The shares that hold something. Forgets the others.
    pub(super) fn holders(&self) -> Vec<Arc<Share>> {
        let mut list = self.holders.lock();
        let holders = still_holding(&mut list);
        drop(list);
        holders
    }

    /// Adds to `used`, if that stays within `ceiling`.
    pub(super) fn try_add(&self, amount: usize, ceiling: usize) -> bool {
        try_add(&self.used, amount, ceiling)
    }
}

impl Share {
    pub fn used(&self) -> usize {
        self.used.load(SeqCst)
    }

    pub fn resource(&self) -> &'static str {
        self.budget.resource
    }

    /// What it holds, as a fraction of the budget.
    pub fn fraction(&self) -> f64 {
        self.used() as f64 / self.budget.capacity().max(1) as f64
    }

    /// Call this after each addition to `used`.
    pub(super) fn list_as_holder(self: &Arc<Self>) {
        // The load spares most calls a write to memory that the threads share.
        if self.is_listed.load(SeqCst) || self.is_listed.swap(true, SeqCst) {
            return;
        }
        let mut list = self.budget.holders.lock();
        // Pruning instead of growing keeps the list within twice the number of holders.
        if list.len() == list.capacity() {
            let holders = still_holding(&mut list).len();
            list.reserve(holders);
        }
        list.push(Arc::downgrade(self));
    }
}

pub(super) fn try_add(count: &AtomicUsize, amount: usize, ceiling: usize) -> bool {
    let within = |used: usize| used.checked_add(amount).filter(|total| *total <= ceiling);
    count.fetch_update(SeqCst, SeqCst, within).is_ok()
}

fn still_holding(list: &mut Vec<Weak<Share>>) -> Vec<Arc<Share>> {
    let mut shares: Vec<_> = list.drain(..).filter_map(|share| share.upgrade()).collect();
    shares.retain(|share| {
        if share.used() > 0 {
            return true;
        }
        // Cleared before the second look: a share that takes something later lists itself again.
        share.is_listed.store(false, SeqCst);
        share.used() > 0 && !share.is_listed.swap(true, SeqCst)
    });
    list.extend(shares.iter().map(Arc::downgrade));
    shares
}
