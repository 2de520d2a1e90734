//! Instances that wait to be reused, and their eviction, which lets thousands of plugins share one
//! pool.

use std::{
    collections::{HashMap, VecDeque},
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use super::{affinity::Affinity, instance::Instance, user_tokens::UserDigest};
use crate::{
    budget::{Spare, SpareOf},
    clock,
};

/// An instance that has been idle for this long gives way to anyone.
const UNUSED_AFTER: Duration = Duration::from_secs(1);
/// How many programs one search for such an instance looks at.
const MAX_LOOKS: usize = 16;

struct Idle {
    since: Instant,
    affinity: Affinity,
    user: Option<UserDigest>,
    instance: Box<Instance>,
}

/// One program's idle instances.
pub(super) struct IdleInstances {
    tenant_id: i64,
    /// A stack for each worker, so that they do not contend.
    stacks: Box<[Mutex<Vec<Idle>>]>,
    /// Whether the `IdleIndex` has this in its list.
    is_listed: AtomicBool,
    /// When a step last found none.
    missed_at: Mutex<Option<Instant>>,
}

impl IdleInstances {
    pub fn new(tenant_id: i64, workers: usize) -> Arc<Self> {
        let stacks = (0..workers).map(|_| Mutex::default()).collect();
        Arc::new(Self {
            tenant_id,
            stacks,
            is_listed: false.into(),
            missed_at: Mutex::default(),
        })
    }

    /// Notes that a step has found none, and returns how long ago the one before it did.
    pub fn note_miss(&self) -> Duration {
        let before = self.missed_at.lock().replace(clock::instant());
        before.map_or(Duration::MAX, clock::elapsed)
    }

    fn longest_wait(&self) -> Option<Duration> {
        let oldest = |stack: &Mutex<Vec<Idle>>| Some(stack.lock().first()?.since);
        self.stacks
            .iter()
            .filter_map(oldest)
            .min()
            .map(clock::elapsed)
    }

    /// Takes the instance that this worker used last, or else another worker's.
    pub fn take(
        &self,
        worker: usize,
        affinity: Affinity,
        user: Option<UserDigest>,
    ) -> Option<Box<Instance>> {
        let (before, from_own) = self.stacks.split_at(worker);
        let idle = from_own.iter().chain(before).find_map(|stack| {
            let mut stack = stack.lock();
            let position = stack
                .iter()
                .rposition(|idle| idle.affinity == affinity && idle.user == user)?;
            Some(stack.remove(position))
        })?;
        Some(idle.instance).filter(|instance| !instance.is_revoked())
    }

    /// An instance that has run for a `user` serves no other.
    pub fn put(
        self: &Arc<Self>,
        worker: usize,
        instance: Box<Instance>,
        user: Option<UserDigest>,
        index: &IdleIndex,
    ) {
        let idle = Idle {
            since: clock::instant(),
            affinity: instance.affinity(),
            user,
            instance,
        };
        self.stacks[worker].lock().push(idle);
        // The load spares most calls a write to memory that the workers share.
        if !self.is_listed.load(SeqCst) && !self.is_listed.swap(true, SeqCst) {
            index.0.lock().add(self);
        }
    }

    fn take_idle_for(&self, age: Duration) -> Option<Idle> {
        self.stacks.iter().find_map(|stack| {
            let mut stack = stack.lock();
            (clock::elapsed(stack.first()?.since) >= age).then(|| stack.remove(0))
        })
    }

    fn stays_listed(&self) -> bool {
        // Cleared first: an instance that arrives after the check then lists its program again.
        self.is_listed.store(false, SeqCst);
        let has_instances = self.stacks.iter().any(|stack| !stack.lock().is_empty());
        has_instances && !self.is_listed.swap(true, SeqCst)
    }
}

/// The programs of this node that have idle instances.
#[derive(Default)]
pub(super) struct IdleIndex(Mutex<Rounds>);

/// Evictions go round the tenants, and round each tenant's programs, so none walks them all.
#[derive(Default)]
struct Rounds {
    /// The keys of `programs`, each once.
    tenants: VecDeque<i64>,
    programs: HashMap<i64, VecDeque<Weak<IdleInstances>>>,
}

impl Rounds {
    fn add(&mut self, program: &Arc<IdleInstances>) {
        let programs = self.programs.entry(program.tenant_id).or_insert_with(|| {
            self.tenants.push_back(program.tenant_id);
            VecDeque::new()
        });
        programs.push_back(Arc::downgrade(program));
    }

    /// The tenant's next program that has an idle instance. Forgets those before it.
    fn next_of(&mut self, tenant_id: i64) -> Option<Arc<IdleInstances>> {
        let programs = self.programs.get_mut(&tenant_id)?;
        let program = std::iter::from_fn(|| programs.pop_front())
            .filter_map(|program| program.upgrade())
            .find(|program| program.stays_listed())?;
        programs.push_back(Arc::downgrade(&program));
        Some(program)
    }

    fn next(&mut self) -> Option<Arc<IdleInstances>> {
        loop {
            let tenant_id = self.tenants.pop_front()?;
            if let Some(program) = self.next_of(tenant_id) {
                self.tenants.push_back(tenant_id);
                return Some(program);
            }
            self.programs.remove(&tenant_id);
        }
    }

    /// Makes the program that `next` has just given the next again.
    fn step_back(&mut self) {
        self.tenants.rotate_right(1);
        let programs = self.programs.get_mut(&self.tenants[0]);
        programs.expect("the tenant is listed").rotate_right(1);
    }
}

impl IdleIndex {
    pub fn instances(&self) -> usize {
        self.programs()
            .iter()
            .flat_map(|program| &program.stacks)
            .map(|stack| stack.lock().len())
            .sum()
    }

    /// Whether a new instance deserves the place of an idle one, if its program has needed one again
    /// after `interval`.
    ///
    /// When more programs are in use than the pool holds, keeping every new instance would evict each
    /// before its next call. This way some stay, and the others start and end in a slot that is warm.
    pub fn has_place_for(&self, interval: Duration) -> bool {
        let mut rounds = self.0.lock();
        let Some(rival) = rounds.next() else {
            return true;
        };
        let gives_way = rival.longest_wait().is_none_or(|wait| wait >= interval);
        if gives_way {
            rounds.step_back();
        }
        gives_way
    }

    pub fn evict_older_than(&self, age: Duration) {
        for program in self.programs() {
            while program.take_idle_for(age).is_some() {}
        }
    }

    /// The programs that have idle instances. Forgets the others.
    fn programs(&self) -> Vec<Arc<IdleInstances>> {
        let mut rounds = self.0.lock();
        let listed = std::mem::take(&mut *rounds)
            .programs
            .into_values()
            .flatten();
        let programs: Vec<_> = listed
            .filter_map(|program| program.upgrade())
            .filter(|program| program.stays_listed())
            .collect();
        programs.iter().for_each(|program| rounds.add(program));
        programs
    }
}

impl Spare for IdleIndex {
    /// Freeing an instance is slow, so it happens outside the locks.
    fn drop_one(&self, of: SpareOf) -> bool {
        let next = || match of {
            SpareOf::Party(tenant_id) => self.0.lock().next_of(tenant_id),
            SpareOf::Unused | SpareOf::Anyone => self.0.lock().next(),
        };
        let age = match of {
            SpareOf::Unused => UNUSED_AFTER,
            SpareOf::Party(_) | SpareOf::Anyone => Duration::ZERO,
        };
        std::iter::from_fn(next)
            .take(MAX_LOOKS)
            .any(|program| program.take_idle_for(age).is_some())
    }
}
