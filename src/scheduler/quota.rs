//! Counts the use of something finite, such as bytes or connections, against a limit.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

/// An amount in use, and its limit. Nobody waits for a quota: it grants or refuses at once.
#[derive(Default)]
pub struct Quota {
    used: AtomicUsize,
    limit: AtomicUsize,
}

impl Quota {
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self {
            used: AtomicUsize::new(0),
            limit: AtomicUsize::new(limit),
        })
    }

    /// What is reserved stays reserved, even if it is over the new limit.
    pub fn set_limit(&self, limit: usize) {
        self.limit.store(limit, Relaxed);
    }

    pub fn limit(&self) -> usize {
        self.limit.load(Relaxed)
    }

    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    /// Returns `None` if the amount does not fit under the limit.
    pub fn try_reserve(self: &Arc<Self>, amount: usize) -> Option<Reservation> {
        let mut reservation = self.force_reserve(0);
        reservation.try_grow(amount).then_some(reservation)
    }

    /// Counts an amount that is already in use, even if that passes the limit.
    pub fn force_reserve(self: &Arc<Self>, amount: usize) -> Reservation {
        self.used.fetch_add(amount, Relaxed);
        Reservation {
            quota: self.clone(),
            amount,
        }
    }
}

/// A part of a quota, which is given back on drop.
pub struct Reservation {
    quota: Arc<Quota>,
    amount: usize,
}

impl Reservation {
    /// Returns whether the further amount fitted under the limit.
    pub fn try_grow(&mut self, amount: usize) -> bool {
        let within = |used: usize| {
            used.checked_add(amount)
                .filter(|total| *total <= self.quota.limit())
        };
        let granted = self
            .quota
            .used
            .fetch_update(Relaxed, Relaxed, within)
            .is_ok();
        if granted {
            self.amount += amount;
        }
        granted
    }

    pub fn amount(&self) -> usize {
        self.amount
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.quota.used.fetch_sub(self.amount, Relaxed);
    }
}
