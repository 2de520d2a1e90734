//! Waiting for a budget. The party that would hold least goes first, and then the earliest.

use std::{
    sync::{Arc, atomic::Ordering::SeqCst},
    time::{Duration, Instant},
};

use tokio::sync::Notify;

use super::{
    fairness::Leaving,
    holding::{Denied, Holding},
    ledger::{Budget, BudgetMeter, Share, Waiter},
};

/// Room can also appear with no holding being dropped, as when something spare grows old.
const RETRY_INTERVAL: Duration = Duration::from_millis(100);

impl Share {
    /// Waits for at most `deadline`. Whoever calls this has a bound on its number of waiters.
    pub async fn take(
        self: &Arc<Self>,
        amount: usize,
        deadline: Duration,
    ) -> Result<Holding, Denied> {
        let mut holding = self.empty();
        if !self.budget.has_waiters.load(SeqCst)
            && holding.grow_if_admitted(amount, Leaving::IsAwaited)
        {
            return Ok(holding);
        }
        let waiting = tokio::time::timeout(deadline, self.wait_to_grow(&mut holding, amount));
        // Boxed, so that those who need not wait carry no room for the timers.
        match Box::pin(waiting).await {
            Ok(()) => Ok(holding),
            Err(_) => Err(holding.refuse()),
        }
    }

    async fn wait_to_grow(self: &Arc<Self>, holding: &mut Holding, amount: usize) {
        let _measured = Measured::start(&self.budget.meter);
        let _first_of_share = self.line.lock().await;
        let place = Place::join(self, amount);
        while !(place.is_first() && holding.grow_if_admitted(amount, Leaving::IsAwaited)) {
            let _ = tokio::time::timeout(RETRY_INTERVAL, place.0.turn.notified()).await;
        }
    }
}

impl Budget {
    pub(super) fn wake_first_waiter(&self) {
        if self.has_waiters.load(SeqCst)
            && let Some(first) = self.first_waiter()
        {
            first.turn.notify_one();
        }
    }

    /// A waiter that its own limit holds back is passed over.
    fn first_waiter(&self) -> Option<Arc<Waiter>> {
        let load = |waiter: &Waiter| waiter.share.load(waiter.amount);
        let waiters = self.waiters.lock();
        waiters
            .iter()
            .filter(|waiter| waiter.share.used() + waiter.amount <= waiter.share.limit)
            .min_by(|a, b| load(a).total_cmp(&load(b)))
            .cloned()
    }
}

/// A waiter's entry in its budget's list.
struct Place(Arc<Waiter>);

impl Place {
    fn join(share: &Arc<Share>, amount: usize) -> Self {
        let waiter = Arc::new(Waiter {
            share: share.clone(),
            amount,
            turn: Notify::new(),
        });
        let mut waiters = share.budget.waiters.lock();
        waiters.push(waiter.clone());
        share.budget.has_waiters.store(true, SeqCst);
        Self(waiter)
    }

    fn is_first(&self) -> bool {
        let first = self.0.share.budget.first_waiter();
        first.is_some_and(|first| Arc::ptr_eq(&first, &self.0))
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let budget = &self.0.share.budget;
        let mut waiters = budget.waiters.lock();
        waiters.retain(|waiter| !Arc::ptr_eq(waiter, &self.0));
        budget.has_waiters.store(!waiters.is_empty(), SeqCst);
        drop(waiters);
        budget.wake_first_waiter();
    }
}

/// Records a wait, also when the waiter is dropped.
struct Measured<'a> {
    meter: &'a BudgetMeter,
    since: Instant,
}

impl<'a> Measured<'a> {
    fn start(meter: &'a BudgetMeter) -> Self {
        meter.waiting.inc();
        Self {
            meter,
            since: Instant::now(),
        }
    }
}

impl Drop for Measured<'_> {
    fn drop(&mut self) {
        self.meter.waiting.dec();
        self.meter.wait.observe(self.since.elapsed().as_secs_f64());
    }
}
