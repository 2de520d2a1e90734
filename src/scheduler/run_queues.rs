//! The order in which jobs get turns on the compute threads.
//!
//! Some turns are long, since copying or parsing a large document cannot yield, and very many tenants
//! leave each a very small share. So there is a second lane, on threads of higher priority. It takes
//! only the young jobs of tenants who have used little lately.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Instant,
};

use super::account::CpuAccount;

/// A tenant that has been idle can be this far behind the others. It then goes first for that long,
/// and not just for one turn.
const CREDIT_NANOS: u64 = 40_000_000;
/// A tenant uses little while it keeps to this part of a thread, with `CREDIT_NANOS` as its burst.
const EXPRESS_DIVISOR: u64 = 10;
/// A turn beyond this length would hold up an express thread, so the excess counts many times over.
const LONG_TURN_NANOS: u64 = 5_000_000;
const LONG_TURN_FACTOR: u64 = 20;
/// A tenant that has stopped using much is a light one again after this long at most.
const LONGEST_DEBT_NANOS: u64 = 10_000_000_000;
/// A job is young until it has run for this long, and so long it keeps the head of its tenant's
/// queue. Taking turns between many short calls would finish them all late, each with its instance
/// and its cache lost.
const HEAD_START_NANOS: u64 = 20_000_000;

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
    by_tenant: HashMap<i64, VecDeque<Queued<J>>>,
    /// The virtual time of the latest turn. A tenant that was idle starts near it, so it cannot save
    /// up more than its credit.
    clock: u64,
    started: Instant,
}

impl<J> Queued<J> {
    fn is_young(&self) -> bool {
        self.spent_nanos < HEAD_START_NANOS
    }

    fn is_express(&self, now_nanos: u64) -> bool {
        let repaid_at = self.account.repaid_at_nanos.load(Relaxed);
        self.is_young()
            && repaid_at < now_nanos + CREDIT_NANOS * EXPRESS_DIVISOR
            && !self.account.tenant.is_pressing()
    }
}

impl<J> RunQueues<J> {
    pub fn new() -> Self {
        Self {
            by_tenant: HashMap::new(),
            clock: CREDIT_NANOS,
            started: Instant::now(),
        }
    }

    fn now_nanos(&self) -> u64 {
        self.started.elapsed().as_nanos() as u64
    }

    /// Returns whether the express lane may take it. `is_resumed` says that it has just had a turn.
    pub fn push(&mut self, queued: Queued<J>, is_resumed: bool) -> bool {
        let account = &queued.account;
        account
            .virtual_nanos
            .fetch_max(self.clock - CREDIT_NANOS, Relaxed);
        let is_express = queued.is_express(self.now_nanos());
        let queue = self.by_tenant.entry(account.tenant.id).or_default();
        let position = if is_resumed && queued.is_young() {
            0
        } else if is_express {
            // The tenant's long jobs would hide it from the express lane.
            let last_young = queue.iter().rposition(Queued::is_young);
            last_young.map_or(0, |last| last + 1)
        } else {
            queue.len()
        };
        queue.insert(position, queued);
        is_express
    }

    pub fn pop(&mut self, lane: Lane) -> Option<Queued<J>> {
        let now = self.now_nanos();
        let heads = self.by_tenant.values().map(|jobs| &jobs[0]);
        let first = match lane {
            Lane::Ordinary => heads.min_by_key(|head| {
                let account = &head.account;
                (account.virtual_nanos.load(Relaxed), account.tenant.id)
            }),
            // The job that has run least is the likeliest to end soon.
            Lane::Express => heads
                .filter(|head| head.is_express(now))
                .min_by_key(|head| (head.spent_nanos, head.since)),
        }?;
        if lane == Lane::Ordinary {
            self.clock = self.clock.max(first.account.virtual_nanos.load(Relaxed));
        }
        let tenant_id = first.account.tenant.id;
        let jobs = self.by_tenant.get_mut(&tenant_id)?;
        let first = jobs.pop_front();
        if jobs.is_empty() {
            self.by_tenant.remove(&tenant_id);
        }
        first
    }

    /// Moves a tenant back in both lanes, after a turn of this length.
    pub fn charge(&self, account: &CpuAccount, nanos: u64) {
        account.advance_virtual_time(nanos);
        let counted = nanos + nanos.saturating_sub(LONG_TURN_NANOS) * LONG_TURN_FACTOR;
        let debt = counted * EXPRESS_DIVISOR / u64::from(account.tenant.weight());
        let now = self.now_nanos();
        let repaid_at = account.repaid_at_nanos.load(Relaxed).max(now) + debt;
        account
            .repaid_at_nanos
            .store(repaid_at.min(now + LONGEST_DEBT_NANOS), Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::budget::Party;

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
        queues.charge(&queued.account, nanos);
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

    #[test]
    fn the_express_lane_takes_the_youngest_jobs_of_light_tenants_only() {
        let mut queues = RunQueues::new();
        let [old, long_turn, begun, new] = [0, 1, 2, 3].map(account);
        add_job(&mut queues, &old, HEAD_START_NANOS);
        queues.charge(&long_turn, 8 * LONG_TURN_NANOS);
        add_job(&mut queues, &long_turn, 0);
        add_job(&mut queues, &begun, 1000);
        add_job(&mut queues, &new, 0);
        let served = std::iter::from_fn(|| queues.pop(Lane::Express));
        let served: Vec<_> = served.map(|queued| queued.account.tenant.id).collect();
        assert_eq!(served, [3, 2]);
    }
}
