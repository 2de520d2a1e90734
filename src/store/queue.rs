//! Shares the store's connections between tenants, by the time that each has had of them.
//!
//! The node's own transactions go first. After them goes the account that has had the least time for
//! its weight. Where there are several connections, one account gets at most half of them, and one
//! is kept for the node.
//!
//! A transaction cannot be interrupted. So with one connection, an account whose transactions are
//! slow waits a moment after another's quick one, since that is often followed by more.

use std::{
    collections::VecDeque,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicU8, AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{error::StoreError, job::Job};
use crate::{
    budget::Party,
    protocol::OverLimit,
    telemetry::{Metrics, QueueMeter},
};

const CAPACITY: usize = 8192;
/// An account with fewer waiting than this may add one even to a full queue.
const ALWAYS_QUEUED: usize = 16;
const DEADLINE: Duration = Duration::from_secs(10);
/// An account that has been idle can be this far behind the others, and goes first for that long.
const CREDIT_NANOS: u64 = 40_000_000;
/// A job that takes this long, without its commit, is slow.
pub(super) const SLOW_JOB: Duration = Duration::from_millis(2);
const PAUSE_AFTER_QUICK: Duration = Duration::from_millis(4);
/// Pauses hold a slow account back for at most this long at a time.
const LONGEST_HOLD: Duration = Duration::from_millis(50);

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Read,
    Write,
}

/// On whose behalf transactions run.
pub(super) struct Account {
    /// `None` for what keeps the node itself right, such as following the catalog.
    party: Option<Arc<Party>>,
    pub queue_limit: AtomicUsize,
    spent_nanos: AtomicU64,
    /// Whether each of its latest writes was slow, with the latest in the lowest bit.
    slow_writes: AtomicU8,
    /// For each `Kind`, its time divided by its weight.
    virtual_nanos: [AtomicU64; 2],
}

impl Account {
    pub fn new(party: Option<Arc<Party>>) -> Arc<Self> {
        Arc::new(Self {
            party,
            queue_limit: CAPACITY.into(),
            spent_nanos: 0.into(),
            slow_writes: 0.into(),
            virtual_nanos: Default::default(),
        })
    }

    pub fn spent(&self) -> Duration {
        Duration::from_nanos(self.spent_nanos.load(Relaxed))
    }

    pub fn charge(&self, kind: Kind, time: Duration) {
        let Some(party) = &self.party else { return };
        let nanos = time.as_nanos() as u64;
        self.spent_nanos.fetch_add(nanos, Relaxed);
        self.virtual_nanos[kind as usize].fetch_add(nanos / u64::from(party.weight()), Relaxed);
    }

    pub fn note_write(&self, time: Duration) {
        let earlier = self.slow_writes.load(Relaxed) << 1;
        self.slow_writes
            .store(earlier | u8::from(time > SLOW_JOB), Relaxed);
    }

    /// One slow write may only mean that the thread was descheduled.
    fn is_slow(&self) -> bool {
        self.slow_writes.load(Relaxed) & 0b11 == 0b11
    }

    fn is_tenants(&self) -> bool {
        self.party.as_ref().is_some_and(|party| party.id > 0)
    }
}

/// The jobs of one account, in order of arrival.
struct Line {
    account: Arc<Account>,
    waiting: VecDeque<(Instant, Box<dyn Job>)>,
    connections: usize,
}

#[derive(Default)]
struct Lines {
    /// Only the accounts that wait or are being served.
    all: Vec<Line>,
    waiting: usize,
    /// The connections that serve accounts other than the node's.
    lent: usize,
    /// The virtual time of the latest turn.
    clock: u64,
    pause: Option<Pause>,
}

/// A time in which slow accounts are not served.
struct Pause {
    began: Instant,
    until: Instant,
    /// The tenant whose quick job it follows. Its own slow jobs need not wait.
    tenant_id: i64,
}

impl Pause {
    fn holds_back(&self, account: &Account) -> bool {
        let is_another = account
            .party
            .as_ref()
            .is_some_and(|party| party.id != self.tenant_id);
        is_another && account.is_slow() && Instant::now() < self.until
    }
}

pub(super) struct FairQueue {
    pub kind: Kind,
    connections: usize,
    lines: Mutex<Lines>,
    arrived: Notify,
    meter: QueueMeter,
    /// Counts what tenants are refused for their own backlog, which says nothing of the node.
    tenant_meter: QueueMeter,
}

/// A job that has left the queue. Its account keeps its place in the counts until this is dropped.
pub(super) struct Turn<'a> {
    queue: &'a FairQueue,
    pub account: Arc<Account>,
}

impl FairQueue {
    pub fn new(kind: Kind, connections: usize, metrics: &Metrics) -> Self {
        let name = match kind {
            Kind::Read => "store-read",
            Kind::Write => "store-write",
        };
        Self {
            kind,
            connections,
            lines: Mutex::default(),
            arrived: Notify::new(),
            meter: metrics.queue(name, CAPACITY),
            tenant_meter: metrics.queue("tenant-store", 0),
        }
    }

    /// Ends the job with an error if there is no room for it.
    pub fn push(&self, account: &Arc<Account>, job: Box<dyn Job>) {
        let mut lines = self.lines.lock();
        let known = lines.position(account);
        let own = known.map_or(0, |index| lines.all[index].waiting.len());
        let is_full = own >= account.queue_limit.load(Relaxed) || lines.waiting >= CAPACITY;
        if is_full && own >= ALWAYS_QUEUED {
            drop(lines);
            return self.refuse(account, job);
        }
        account.virtual_nanos[self.kind as usize]
            .fetch_max(lines.clock.saturating_sub(CREDIT_NANOS), Relaxed);
        let index = known.unwrap_or_else(|| {
            lines.all.push(Line {
                account: account.clone(),
                waiting: VecDeque::new(),
                connections: 0,
            });
            lines.all.len() - 1
        });
        lines.all[index]
            .waiting
            .push_back((self.meter.entered(), job));
        lines.waiting += 1;
        drop(lines);
        self.arrived.notify_one();
    }

    fn refuse(&self, account: &Account, job: Box<dyn Job>) {
        if account.is_tenants() {
            self.tenant_meter.rejected();
            job.finish(Err(OverLimit::StoreQueue.into()));
        } else {
            self.meter.rejected();
            job.finish(Err(StoreError::Overloaded));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.lines.lock().waiting == 0
    }

    pub async fn pop(&self) -> (Turn<'_>, Box<dyn Job>) {
        loop {
            // Registered before the check, so that two pushes wake two connections.
            let mut arrived = pin!(self.arrived.notified());
            arrived.as_mut().enable();
            if let Some(next) = self.try_pop() {
                return next;
            }
            let pause_end = self.lines.lock().pause_end();
            match pause_end {
                Some(end) => _ = tokio::time::timeout_at(end.into(), arrived).await,
                None => arrived.await,
            }
        }
    }

    /// Passes over the jobs whose callers have gone.
    pub fn try_pop(&self) -> Option<(Turn<'_>, Box<dyn Job>)> {
        std::iter::from_fn(|| self.next()).find(|(_, job)| !job.is_abandoned())
    }

    fn next(&self) -> Option<(Turn<'_>, Box<dyn Job>)> {
        let mut guard = self.lines.lock();
        let lines = &mut *guard;
        let virtual_nanos =
            |line: &Line| line.account.virtual_nanos[self.kind as usize].load(Relaxed);
        let lent = lines.lent;
        let pause = &lines.pause;
        let line = lines
            .all
            .iter_mut()
            .filter(|line| !line.waiting.is_empty() && self.may_serve(line, lent))
            .filter(|line| {
                !pause
                    .as_ref()
                    .is_some_and(|pause| pause.holds_back(&line.account))
            })
            .min_by_key(|line| (line.account.party.is_some(), virtual_nanos(line)))?;
        let (since, job) = line.waiting.pop_front().expect("it is not empty");
        line.connections += 1;
        lines.waiting -= 1;
        if line.account.party.is_some() {
            lines.lent += 1;
            lines.clock = lines.clock.max(virtual_nanos(line));
        }
        if line.account.is_slow() {
            lines.pause = None;
        }
        self.meter.left(since);
        let turn = Turn {
            queue: self,
            account: line.account.clone(),
        };
        Some((turn, job))
    }

    fn may_serve(&self, line: &Line, lent: usize) -> bool {
        self.connections == 1
            || line.account.party.is_none()
            || (line.connections < self.connections / 2 && lent < self.connections - 1)
    }

    /// Refuses the jobs that have waited for too long.
    pub fn expire(&self) {
        let mut expired = Vec::new();
        let mut lines = self.lines.lock();
        // The node's own work, and its upkeep, are worth any wait.
        let of_tenant = |line: &&mut Line| line.account.is_tenants();
        for line in lines.all.iter_mut().filter(of_tenant) {
            let is_late = |(since, _): &mut (Instant, _)| since.elapsed() > DEADLINE;
            while let Some((since, job)) = line.waiting.pop_front_if(is_late) {
                self.meter.left(since);
                expired.push((job, line.account.clone()));
            }
        }
        lines.waiting -= expired.len();
        lines.all.retain(Line::is_active);
        drop(lines);
        for (job, account) in expired {
            self.refuse(&account, job);
        }
    }
}

impl Line {
    fn is_active(&self) -> bool {
        self.connections > 0 || !self.waiting.is_empty()
    }
}

impl Lines {
    /// `None` if no job waits for the end of a pause.
    fn pause_end(&self) -> Option<Instant> {
        self.pause
            .as_ref()
            .filter(|_| self.waiting > 0)
            .map(|pause| pause.until)
    }

    fn pause_after(&mut self, account: &Account) {
        let Some(party) = account.party.as_ref().filter(|_| !account.is_slow()) else {
            return;
        };
        let now = Instant::now();
        let current = self.pause.take().filter(|_| self.waiting > 0);
        let began = current.map_or(now, |pause| pause.began);
        self.pause = Some(Pause {
            began,
            until: (now + PAUSE_AFTER_QUICK).min(began + LONGEST_HOLD),
            tenant_id: party.id,
        });
    }

    fn position(&self, account: &Arc<Account>) -> Option<usize> {
        let is_its = |line: &Line| Arc::ptr_eq(&line.account, account);
        self.all.iter().position(is_its)
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let mut lines = self.queue.lines.lock();
        let index = lines.position(&self.account).expect("it is being served");
        lines.all[index].connections -= 1;
        lines.lent -= usize::from(self.account.party.is_some());
        if !lines.all[index].is_active() {
            lines.all.remove(index);
        }
        if self.queue.connections == 1 {
            lines.pause_after(&self.account);
        }
        // A job that was held back by its account's count may go now.
        if lines.waiting > 0 {
            self.queue.arrived.notify_one();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::job::{Pending, new_job};

    fn queue(connections: usize) -> FairQueue {
        FairQueue::new(Kind::Write, connections, &Metrics::default())
    }

    fn tenant(id: i64) -> Arc<Account> {
        Account::new(Some(Party::new(id, "")))
    }

    fn submit(queue: &FairQueue, account: &Arc<Account>, count: usize) -> Vec<Pending<()>> {
        let submit_one = |_| {
            let (job, pending) = new_job(async |_| Ok(()));
            queue.push(account, job);
            pending
        };
        (0..count).map(submit_one).collect()
    }

    #[test]
    fn turns_follow_the_time_that_jobs_take_and_not_their_number() {
        let queue = queue(1);
        let [slow, quick] = [1, 2].map(tenant);
        let _pending = [&slow, &quick].map(|account| submit(&queue, account, 200));
        let mut slow_turns = 0;
        for _ in 0..110 {
            let (turn, _) = queue.try_pop().unwrap();
            let is_slow = Arc::ptr_eq(&turn.account, &slow);
            slow_turns += u32::from(is_slow);
            let time = Duration::from_millis(if is_slow { 10 } else { 1 });
            turn.account.charge(Kind::Write, time);
        }
        assert_eq!(slow_turns, 10);
    }

    #[test]
    fn a_tenant_gets_half_of_the_connections_and_one_is_left_for_the_node() {
        let queue = queue(8);
        let take_all = || Vec::from_iter(std::iter::from_fn(|| queue.try_pop()));
        let _first = submit(&queue, &tenant(1), 100);
        let of_first = take_all();
        let _second = submit(&queue, &tenant(2), 100);
        let of_second = take_all();
        let _own = submit(&queue, &Account::new(None), 1);
        assert_eq!(
            [of_first.len(), of_second.len(), take_all().len()],
            [4, 3, 1]
        );
    }

    #[tokio::test]
    async fn a_slow_account_is_served_after_a_pause() {
        let queue = queue(1);
        let [slow, quick] = [1, 2].map(tenant);
        (0..2).for_each(|_| slow.note_write(2 * SLOW_JOB));
        let _pending = [&quick, &slow].map(|account| submit(&queue, account, 1));
        drop(queue.pop().await);
        let until = queue.lines.lock().pause_end().unwrap();
        let (turn, _) = queue.pop().await;
        assert!(Arc::ptr_eq(&turn.account, &slow) && Instant::now() >= until);
    }

    #[tokio::test]
    async fn a_queue_that_others_have_filled_still_takes_a_quiet_tenants_job() {
        let queue = queue(1);
        let mut flood = submit(&queue, &tenant(1), CAPACITY + 1);
        let refused = flood.pop().unwrap().await;
        assert!(matches!(refused, Err(StoreError::OverLimit(_))));
        let _quiet = submit(&queue, &tenant(2), 1);
        assert_eq!(queue.lines.lock().waiting, CAPACITY + 1);
    }
}
