//! Shares the store's connections between tenants, by the time that each has had of them.
//!
//! The node's own transactions go first. After them goes the account that has had the least time for
//! its weight. Where there are several connections, one account gets at most half of them, and one
//! is kept for the node.

use std::{
    collections::VecDeque,
    pin::pin,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{
    account::{Account, Kind, LARGE_JOB_BYTES},
    error::StoreError,
    job::Job,
    pacing::Pacing,
};
use crate::{
    protocol::OverLimit,
    telemetry::{Metrics, QueueMeter},
};

const CAPACITY: usize = 8192;
/// An account with this many waiting has a backlog. One without may add a job even to a full queue.
const BACKLOG: usize = 16;
const DEADLINE: Duration = Duration::from_secs(10);
/// An account that has been idle can be this far behind the others, and goes first for that long. A
/// backlog forfeits this, or bursts of many tenants would leave a quiet one less than it asks for.
const CREDIT_NANOS: u64 = 500_000_000;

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
    pacing: Pacing,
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
    began: Instant,
    has_backlog: bool,
    is_bulky: bool,
    /// What the job has sent and received.
    pub bytes: usize,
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
        let has_backlog = own >= BACKLOG;
        if is_full && has_backlog {
            drop(lines);
            return self.refuse(account, job);
        }
        let virtual_nanos = &account.virtual_nanos[self.kind as usize];
        if lines.waiting == 0 {
            // Time that nobody else wanted is not held against it.
            lines.clock = lines.clock.max(virtual_nanos.load(Relaxed) + CREDIT_NANOS);
        }
        let credit = if has_backlog { 0 } else { CREDIT_NANOS };
        virtual_nanos.fetch_max(lines.clock.saturating_sub(credit), Relaxed);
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
            let now = Instant::now();
            if let Some(next) = self.try_pop() {
                return next;
            }
            let next_change = self.lines.lock().next_change(now);
            match next_change {
                Some(time) => _ = tokio::time::timeout_at(time.into(), arrived).await,
                None => arrived.await,
            }
        }
    }

    /// Passes over the jobs whose callers have gone.
    fn try_pop(&self) -> Option<(Turn<'_>, Box<dyn Job>)> {
        std::iter::from_fn(|| self.next(false)).find(|(_, job)| !job.is_abandoned())
    }

    /// A job to share a commit with others. A paced account's would keep them all waiting.
    pub fn try_pop_for_group(&self) -> Option<(Turn<'_>, Box<dyn Job>)> {
        std::iter::from_fn(|| self.next(true)).find(|(_, job)| !job.is_abandoned())
    }

    fn next(&self, is_for_group: bool) -> Option<(Turn<'_>, Box<dyn Job>)> {
        let now = Instant::now();
        let mut guard = self.lines.lock();
        let lines = &mut *guard;
        let virtual_nanos =
            |line: &Line| line.account.virtual_nanos[self.kind as usize].load(Relaxed);
        let lent = lines.lent;
        let pacing = &lines.pacing;
        let line = lines
            .all
            .iter_mut()
            .filter(|line| !line.waiting.is_empty() && self.may_serve(line, lent))
            .filter(|line| !pacing.holds_back(&line.account, now))
            .filter(|line| !(is_for_group && pacing.is_paced(&line.account, now)))
            .min_by_key(|line| (line.account.party.is_some(), virtual_nanos(line)))?;
        let (since, job) = line.waiting.pop_front().expect("it is not empty");
        line.connections += 1;
        lines.waiting -= 1;
        if line.account.party.is_some() {
            lines.lent += 1;
            lines.clock = lines.clock.max(virtual_nanos(line));
        }
        self.meter.left(since);
        let turn = Turn {
            queue: self,
            account: line.account.clone(),
            began: now,
            has_backlog: line.waiting.len() >= BACKLOG,
            is_bulky: lines.pacing.begin(&line.account, now),
            bytes: 0,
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
    /// `None` if no job waits for a time to pass.
    fn next_change(&self, now: Instant) -> Option<Instant> {
        self.pacing.next_change(now).filter(|_| self.waiting > 0)
    }

    fn position(&self, account: &Arc<Account>) -> Option<usize> {
        let is_its = |line: &Line| Arc::ptr_eq(&line.account, account);
        self.all.iter().position(is_its)
    }
}

impl Turn<'_> {
    pub fn charge(&self, time: Duration) {
        self.account.charge(self.queue.kind, time, self.has_backlog);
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
            let others_wait = lines.waiting > 0;
            lines.pacing.pause_after(&self.account, others_wait);
        }
        if self.is_bulky {
            lines.pacing.end_bulky();
        }
        if self.bytes > LARGE_JOB_BYTES {
            self.account.note_large_job(self.bytes);
            if self.account.is_bulky() {
                lines.pacing.rest_after(self.began.elapsed());
            }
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
    use crate::{
        budget::{Party, steady_party},
        store::{
            account::SLOW_JOB,
            job::{Pending, new_job},
        },
    };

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
            turn.charge(time);
        }
        assert_eq!(slow_turns, 10);
    }

    #[test]
    fn an_account_without_a_backlog_goes_first_until_its_credit_is_used() {
        let queue = queue(1);
        let _bursts = [1, 2, 3].map(|id| submit(&queue, &tenant(id), 40));
        let quiet = tenant(4);
        let mut pending = Vec::new();
        let turns = std::iter::repeat_with(|| {
            pending.extend(submit(&queue, &quiet, 1));
            let (turn, _) = queue.try_pop().unwrap();
            turn.charge(Duration::from_millis(10));
            turn.account.tenant_id()
        });
        assert_eq!(turns.take_while(|id| *id == Some(4)).count(), 50);
    }

    #[tokio::test(start_paused = true)]
    async fn a_steady_tenant_has_a_larger_share_only_while_it_has_no_backlog() {
        for (waiting, expected_turns) in [(1, 400), (BACKLOG + 1, 250)] {
            let queue = queue(1);
            let steady = Account::new(Some(steady_party(1).await));
            let _flood = submit(&queue, &tenant(2), 2000);
            let mut pending = submit(&queue, &steady, waiting);
            let turns = std::iter::repeat_with(|| {
                let (turn, _) = queue.try_pop().unwrap();
                turn.charge(Duration::from_millis(10));
                let is_steady = Arc::ptr_eq(&turn.account, &steady);
                pending.extend(submit(&queue, &steady, usize::from(is_steady)));
                is_steady
            });
            let after_credit = turns.skip(500).take(500);
            let steady_turns = after_credit.filter(|is_steady| *is_steady).count();
            assert_eq!(steady_turns, expected_turns);
        }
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
        let now = Instant::now();
        drop(queue.pop().await);
        let until = queue.lines.lock().next_change(now).unwrap();
        let (turn, _) = queue.pop().await;
        assert!(Arc::ptr_eq(&turn.account, &slow) && Instant::now() >= until);
    }

    #[tokio::test]
    async fn bulky_accounts_go_one_at_a_time_and_rest_only_while_others_use_the_store() {
        let queue = queue(8);
        let take_all = || Vec::from_iter(std::iter::from_fn(|| queue.try_pop()));
        let [bulky, quiet] = [1, 2].map(tenant);
        bulky.note_large_job(100 << 20);
        let _own = submit(&queue, &bulky.beside(), 1);
        drop(take_all());
        let _bulk = submit(&queue, &bulky, 100);
        assert_eq!(take_all().len(), 4);

        let _quick = submit(&queue, &quiet, 1);
        drop(take_all());
        let mut running = take_all();
        assert_eq!(running.len(), 1);
        let (mut turn, _) = running.remove(0);
        turn.bytes = 1 << 20;
        turn.began -= Duration::from_millis(10);
        let now = Instant::now();
        drop(turn);
        let _next = queue.pop().await;
        assert!(now.elapsed() >= Duration::from_millis(30));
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
