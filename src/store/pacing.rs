//! When a job must wait although a connection is free.
//!
//! A transaction cannot be interrupted, and a large one also takes the disk and a core from all that
//! runs beside it. So two kinds of account are held back for the sake of the others:
//!
//! - With one connection, a slow account pauses after another's quick job, since that is often
//!   followed by more.
//! - While other tenants use the store, bulky accounts run one job at a time between them, and rest
//!   after each large one.

use std::time::{Duration, Instant};

use super::account::Account;

const PAUSE_AFTER_QUICK: Duration = Duration::from_millis(4);
/// Pauses hold a slow account back for at most this long at a time.
const LONGEST_HOLD: Duration = Duration::from_millis(50);
/// A rest is this many times as long as the job before it.
const REST_FACTOR: u32 = 3;
const LONGEST_REST: Duration = Duration::from_millis(300);
/// The store counts as shared for this long after a job of a tenant that is not bulky.
const SHARED_FOR: Duration = Duration::from_secs(2);
/// During a long job, an account can stop being bulky and the store can stop being shared.
const RECHECK_AFTER: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(super) struct Pacing {
    pause: Option<Pause>,
    bulky_jobs: usize,
    rest_until: Option<Instant>,
    /// The last two tenants that began a job while they were not bulky, and when. The latest is first.
    light_tenants: [Option<(i64, Instant)>; 2],
}

/// A time in which slow accounts are not served.
struct Pause {
    began: Instant,
    until: Instant,
    /// The tenant whose quick job it follows. Its own slow jobs need not wait.
    tenant_id: i64,
}

impl Pacing {
    pub fn holds_back(&self, account: &Account, now: Instant) -> bool {
        let is_paused = self.pause.as_ref().is_some_and(|pause| {
            let party = account.party.as_ref();
            now < pause.until && party.is_some_and(|party| party.id != pause.tenant_id)
        });
        let is_resting = self.bulky_jobs > 0 || self.rest_until.is_some_and(|end| now < end);
        (is_paused && account.is_slow()) || (is_resting && self.is_paced(account, now))
    }

    /// Whether it is bulky while another tenant uses the store.
    pub fn is_paced(&self, account: &Account, now: Instant) -> bool {
        let is_another = |&(tenant_id, at): &(i64, Instant)| {
            Some(tenant_id) != account.tenant_id() && now < at + SHARED_FOR
        };
        self.light_tenants.iter().flatten().any(is_another) && account.is_bulky()
    }

    /// The next time at which an account may stop being held back.
    pub fn next_change(&self, now: Instant) -> Option<Instant> {
        let ends = [
            self.pause.as_ref().map(|pause| pause.until),
            self.rest_until,
            (self.bulky_jobs > 0).then_some(now + RECHECK_AFTER),
        ];
        ends.into_iter().flatten().filter(|end| now < *end).min()
    }

    /// Returns whether the job is a bulky account's. If so, `end_bulky` must follow.
    pub fn begin(&mut self, account: &Account, now: Instant) -> bool {
        if account.is_slow() {
            self.pause = None;
        }
        let is_bulky = account.is_bulky();
        if is_bulky {
            self.bulky_jobs += 1;
        } else if let Some(tenant_id) = account.tenant_id() {
            let latest = self.light_tenants[0].replace((tenant_id, now));
            if latest.is_some_and(|(latest_id, _)| latest_id != tenant_id) {
                self.light_tenants[1] = latest;
            }
        }
        is_bulky
    }

    pub fn end_bulky(&mut self) {
        self.bulky_jobs -= 1;
    }

    pub fn rest_after(&mut self, time: Duration) {
        let until = Instant::now() + LONGEST_REST.min(time * REST_FACTOR);
        self.rest_until = self.rest_until.max(Some(until));
    }

    pub fn pause_after(&mut self, account: &Account, others_wait: bool) {
        let Some(party) = account.party.as_ref().filter(|_| !account.is_slow()) else {
            return;
        };
        let now = Instant::now();
        let current = self.pause.take().filter(|_| others_wait);
        let began = current.map_or(now, |pause| pause.began);
        self.pause = Some(Pause {
            began,
            until: (now + PAUSE_AFTER_QUICK).min(began + LONGEST_HOLD),
            tenant_id: party.id,
        });
    }
}
