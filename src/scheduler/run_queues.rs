//! The order in which jobs get turns on the compute threads.
//!
//! Some turns are long, since copying or parsing a large document cannot yield, and very many tenants
//! leave each a very small share. So there is a second lane, on threads of higher priority. It takes
//! only the short jobs of tenants who have used little lately, and those of steady tenants first.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};

use super::account::CpuAccount;
use crate::budget::Standing;

/// A tenant that has been idle can be this far behind the others. It then goes first for that long,
/// and not just for one turn.
const CREDIT_NANOS: u64 = 40_000_000;
/// A tenant uses little while it keeps to this part of a thread, with `CREDIT_NANOS` as its burst.
const EXPRESS_DIVISOR: u32 = 10;
/// A turn beyond this length would hold up an express thread, so the excess counts many times over.
const LONG_TURN: Duration = Duration::from_millis(5);
const LONG_TURN_FACTOR: u32 = 20;
/// On a busy machine any turn can be long by chance. So one is forgiven in this time, with a burst.
const FORGIVEN_AFTER: Duration = Duration::from_secs(2);
const FORGIVEN_BURST: u32 = 3;
/// A tenant that has stopped using much is a light one again after this long at most.
const LONGEST_DEBT: Duration = Duration::from_secs(10);
/// A job is young until it has run for this long, and so long it keeps the head of its tenant's
/// queue. Taking turns between many short calls would finish them all late, each with its instance
/// and its cache lost.
const HEAD_START_NANOS: u64 = 20_000_000;
/// A steady tenant's job keeps the express lane for longer. Among very many tenants, one that had
/// only just stopped being young would wait for seconds in the other.
const STEADY_EXPRESS_NANOS: u64 = 200_000_000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Lane {
    Ordinary,
    Express,
}

pub(super) struct Queued<J> {
    pub job: J,
    pub account: Arc<CpuAccount>,
    /// The time of its turns so far.
    pub spent_nanos: u64,
    pub since: Instant,
}

pub(super) struct RunQueues<J> {
    /// At most one job of each steady and light tenant. These are left to the express threads, since
    /// on a busy machine an ordinary thread would take many times as long over them.
    express_only: VecDeque<Queued<J>>,
    by_tenant: HashMap<i64, VecDeque<Queued<J>>>,
    /// The virtual time of the latest turn. A tenant that was idle starts near it, so it cannot save
    /// up more than its credit.
    clock: u64,
}

impl<J> Queued<J> {
    fn is_young(&self) -> bool {
        self.spent_nanos < HEAD_START_NANOS
    }

    fn is_short(&self) -> bool {
        self.is_young() || (self.spent_nanos < STEADY_EXPRESS_NANOS && is_steady(&self.account))
    }
}

impl<J> RunQueues<J> {
    pub fn new() -> Self {
        Self {
            express_only: VecDeque::new(),
            by_tenant: HashMap::new(),
            clock: CREDIT_NANOS,
        }
    }

    /// Returns whether the express lane may take it. `is_resumed` says that it has just had a turn.
    pub fn push(&mut self, queued: Queued<J>, is_resumed: bool) -> bool {
        let account = &queued.account;
        account
            .virtual_nanos
            .fetch_max(self.clock - CREDIT_NANOS, Relaxed);
        let is_express = queued.is_short() && is_light(account);
        if is_express && is_steady(account) && !self.has_job_of(account) {
            self.express_only.push_back(queued);
            return true;
        }
        let queue = self.by_tenant.entry(account.tenant.id).or_default();
        if is_resumed && queued.is_young() {
            queue.push_front(queued);
        } else {
            queue.push_back(queued);
        }
        is_express
    }

    fn has_job_of(&self, account: &Arc<CpuAccount>) -> bool {
        let is_its = |queued: &Queued<J>| Arc::ptr_eq(&queued.account, account);
        self.by_tenant.contains_key(&account.tenant.id) || self.express_only.iter().any(is_its)
    }

    pub fn pop(&mut self, lane: Lane) -> Option<Queued<J>> {
        let queues = self.by_tenant.values();
        match lane {
            Lane::Ordinary => {
                let virtual_nanos = |account: &CpuAccount| account.virtual_nanos.load(Relaxed);
                let account = queues
                    .map(|jobs| &jobs[0].account)
                    .min_by_key(|account| (virtual_nanos(account), account.tenant.id))?;
                self.clock = self.clock.max(virtual_nanos(account));
                self.remove(account.tenant.id, |_| true)
            }
            Lane::Express if !self.express_only.is_empty() => self.express_only.pop_front(),
            Lane::Express => {
                // The job that has run least is the likeliest to end soon.
                let order = |queued: &&Queued<J>| {
                    let standing = queued.account.tenant.standing();
                    (standing, queued.spent_nanos, queued.since)
                };
                let first = queues
                    .filter(|jobs| is_light(&jobs[0].account))
                    .filter_map(|jobs| jobs.iter().find(|queued| queued.is_short()))
                    .min_by_key(order)?;
                self.remove(first.account.tenant.id, Queued::is_short)
            }
        }
    }

    /// Takes out the first such job of a tenant.
    pub fn remove(
        &mut self,
        tenant_id: i64,
        is_wanted: impl Fn(&Queued<J>) -> bool,
    ) -> Option<Queued<J>> {
        let jobs = self.by_tenant.get_mut(&tenant_id)?;
        let removed = jobs.remove(jobs.iter().position(is_wanted)?);
        if jobs.is_empty() {
            self.by_tenant.remove(&tenant_id);
        }
        removed
    }
}

/// Moves a tenant back, after a turn of this length.
pub(super) fn charge_turn(account: &CpuAccount, lane: Lane, time: Duration) {
    // On a crowded node a light tenant has more than an equal share. If that counted in the ordinary
    // lane, its long jobs would never get a turn.
    if lane == Lane::Ordinary {
        account.advance_virtual_time(time.as_nanos() as u64);
    }
    let mut counted = time;
    if time > LONG_TURN && !forgive_long_turn(account) {
        counted += (time - LONG_TURN) * LONG_TURN_FACTOR;
    }
    let debt = counted * EXPRESS_DIVISOR / account.tenant.weight();
    account.turn_debt.add(debt, LONGEST_DEBT);
}

fn is_steady(account: &CpuAccount) -> bool {
    account.tenant.standing() == Standing::Steady
}

fn is_light(account: &CpuAccount) -> bool {
    let burst = Duration::from_nanos(CREDIT_NANOS) * EXPRESS_DIVISOR;
    account.turn_debt.level() < burst && !account.tenant.is_pressing()
}

/// Counts a long turn, and returns whether the tenant has had few enough of them.
fn forgive_long_turn(account: &CpuAccount) -> bool {
    let burst = FORGIVEN_AFTER * FORGIVEN_BURST;
    account.long_turns.add(FORGIVEN_AFTER, burst)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::budget::{Party, steady_party};

    fn account(id: i64) -> Arc<CpuAccount> {
        CpuAccount::new(Party::new(id, ""))
    }

    fn add_job(queues: &mut RunQueues<()>, account: &Arc<CpuAccount>, spent_nanos: u64) {
        let queued = Queued {
            job: (),
            account: account.clone(),
            spent_nanos,
            since: Instant::now(),
        };
        queues.push(queued, false);
    }

    /// Gives a turn of a fixed length, so that no clock is involved. Returns whose it was.
    fn take_turn(queues: &mut RunQueues<()>, nanos: u64) -> i64 {
        let queued = queues.pop(Lane::Ordinary).unwrap();
        let tenant_id = queued.account.tenant.id;
        charge_turn(&queued.account, Lane::Ordinary, Duration::from_nanos(nanos));
        queues.push(queued, false);
        tenant_id
    }

    #[test]
    fn turns_follow_weight_and_not_the_number_of_jobs() {
        let mut queues = RunQueues::new();
        let [crowd, heavy] = [0, 1].map(account);
        heavy.tenant.set_weight(3);
        for account in [&crowd; 16].into_iter().chain([&heavy]) {
            add_job(&mut queues, account, 0);
        }
        let mut turns = [0; 2];
        for _ in 0..400 {
            turns[take_turn(&mut queues, 3000) as usize] += 1;
        }
        assert_eq!(turns, [100, 300]);
    }

    #[test]
    fn a_tenant_that_was_idle_goes_first_until_its_credit_is_used() {
        let mut queues = RunQueues::new();
        (1..=4).for_each(|id| add_job(&mut queues, &account(id), 0));
        (0..1000).for_each(|_| _ = take_turn(&mut queues, 1_000_000));
        add_job(&mut queues, &account(0), 0);
        let in_a_row = std::iter::repeat_with(|| take_turn(&mut queues, 1_000_000))
            .take_while(|id| *id == 0)
            .count();
        assert!((40..=42).contains(&in_a_row), "{in_a_row}");
    }

    #[tokio::test(start_paused = true)]
    async fn a_tenant_that_has_been_heavy_for_a_moment_is_held_up_in_neither_lane() {
        let mut queues = RunQueues::new();
        let [quiet, spinner] = [0, 1].map(account);
        add_job(&mut queues, &spinner, HEAD_START_NANOS);
        charge_turn(&quiet, Lane::Express, LONGEST_DEBT);
        add_job(&mut queues, &quiet, HEAD_START_NANOS);
        add_job(&mut queues, &quiet, 0);
        assert!(queues.pop(Lane::Express).is_none());

        tokio::time::advance(LONGEST_DEBT).await;
        assert_eq!(queues.pop(Lane::Express).unwrap().spent_nanos, 0);
        assert_eq!(take_turn(&mut queues, 1000), 0);
    }

    #[tokio::test(start_paused = true)]
    async fn in_the_express_lane_a_steady_tenant_goes_ahead_of_a_surge() {
        let mut queues = RunQueues::new();
        let steady = CpuAccount::new(steady_party(0).await);
        (1..100).for_each(|id| add_job(&mut queues, &account(id), 0));
        for spent_nanos in [STEADY_EXPRESS_NANOS, HEAD_START_NANOS] {
            add_job(&mut queues, &steady, spent_nanos);
        }
        let mut pop = || queues.pop(Lane::Express).unwrap().spent_nanos;
        assert_eq!([pop(), pop()], [HEAD_START_NANOS, 0]);
    }

    #[tokio::test(start_paused = true)]
    async fn only_one_job_of_a_steady_tenant_is_kept_from_the_ordinary_lane() {
        let mut queues = RunQueues::new();
        let steady = CpuAccount::new(steady_party(0).await);
        (0..3).for_each(|_| add_job(&mut queues, &steady, 0));
        let mut count = |lane| std::iter::from_fn(|| queues.pop(lane)).count();
        assert_eq!([count(Lane::Ordinary), count(Lane::Express)], [2, 1]);
    }

    #[tokio::test(start_paused = true)]
    async fn the_express_lane_takes_the_youngest_jobs_of_light_tenants_only() {
        let mut queues = RunQueues::new();
        let [old, long_turns, begun, new] = [0, 1, 2, 3].map(account);
        add_job(&mut queues, &old, HEAD_START_NANOS);
        (0..5).for_each(|_| charge_turn(&long_turns, Lane::Express, 2 * LONG_TURN));
        add_job(&mut queues, &long_turns, 0);
        charge_turn(&new, Lane::Express, 6 * LONG_TURN);
        add_job(&mut queues, &begun, 1000);
        add_job(&mut queues, &new, 0);
        let served = std::iter::from_fn(|| queues.pop(Lane::Express));
        let served: Vec<_> = served.map(|queued| queued.account.tenant.id).collect();
        assert_eq!(served, [3, 2]);
    }
}
