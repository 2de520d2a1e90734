//! Instances that wait to be reused, and their eviction, which lets thousands of plugins share one
//! pool.

use std::{
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use super::{instance::Instance, memory::Reclaim};
use crate::clock;

struct Idle {
    since: Instant,
    instance: Box<Instance>,
}

/// One program's idle instances.
pub(super) struct IdleInstances {
    tenant_id: i64,
    /// A stack for each worker, so that they do not contend.
    stacks: Box<[Mutex<Vec<Idle>>]>,
    /// Whether the `IdleIndex` has this in its list.
    is_listed: AtomicBool,
}

impl IdleInstances {
    pub fn new(tenant_id: i64, workers: usize) -> Arc<Self> {
        let stacks = (0..workers).map(|_| Mutex::default()).collect();
        Arc::new(Self {
            tenant_id,
            stacks,
            is_listed: false.into(),
        })
    }

    /// Takes the instance that this worker used last, or else another worker's.
    pub fn take(&self, worker: usize) -> Option<Box<Instance>> {
        let (before, from_own) = self.stacks.split_at(worker);
        let idle = from_own
            .iter()
            .chain(before)
            .find_map(|stack| stack.lock().pop())?;
        Some(idle.instance)
    }

    pub fn put(self: &Arc<Self>, worker: usize, instance: Box<Instance>, index: &IdleIndex) {
        let since = clock::instant();
        self.stacks[worker].lock().push(Idle { since, instance });
        // The load spares most calls a write to memory that the workers share.
        if !self.is_listed.load(SeqCst) && !self.is_listed.swap(true, SeqCst) {
            index.0.lock().push(Arc::downgrade(self));
        }
    }

    fn is_empty(&self) -> bool {
        self.stacks.iter().all(|stack| stack.lock().is_empty())
    }
}

/// The programs of this node that have idle instances.
#[derive(Default)]
pub(super) struct IdleIndex(Mutex<Vec<Weak<IdleInstances>>>);

impl IdleIndex {
    pub fn instances(&self) -> usize {
        self.programs()
            .iter()
            .flat_map(|program| &program.stacks)
            .map(|stack| stack.lock().len())
            .sum()
    }

    /// Drops the instance that has been idle longest, of one tenant or of all. Returns whether
    /// there was one.
    pub fn evict_oldest(&self, tenant_id: Option<i64>) -> bool {
        let programs = self.programs();
        let stacks = programs
            .iter()
            .filter(|program| tenant_id.is_none_or(|id| id == program.tenant_id))
            .flat_map(|program| &program.stacks);
        let oldest = stacks
            .filter_map(|stack| Some((stack.lock().first()?.since, stack)))
            .min_by_key(|(since, _)| *since);
        let Some((_, stack)) = oldest else {
            return false;
        };
        let mut stack = stack.lock();
        let evicted = (!stack.is_empty()).then(|| stack.remove(0));
        // Freeing an instance is slow, so it happens outside the lock.
        drop(stack);
        drop(evicted);
        true
    }

    pub fn evict_older_than(&self, age: Duration) {
        for program in self.programs() {
            for stack in &program.stacks {
                let evicted: Vec<_> = stack
                    .lock()
                    .extract_if(.., |idle| clock::elapsed(idle.since) > age)
                    .collect();
                drop(evicted);
            }
        }
    }

    /// The programs that have idle instances. Forgets the others.
    fn programs(&self) -> Vec<Arc<IdleInstances>> {
        let mut list = self.0.lock();
        let mut programs: Vec<_> = list
            .drain(..)
            .filter_map(|program| program.upgrade())
            .collect();

        let unlisted: Vec<_> = programs
            .extract_if(.., |program| {
                // Cleared first: an instance that arrives after the check then lists its program
                // again.
                program.is_listed.store(false, SeqCst);
                program.is_empty() || program.is_listed.swap(true, SeqCst)
            })
            .collect();
        list.extend(programs.iter().map(Arc::downgrade));
        drop(list);
        drop(unlisted);
        programs
    }
}

impl Reclaim for IdleIndex {
    fn reclaim(&self, tenant_id: i64) -> bool {
        self.evict_oldest(Some(tenant_id))
    }
}
