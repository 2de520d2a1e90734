//! Finds idle instances to drop, so that thousands of plugins can share one pool.

use std::{
    sync::{Arc, Weak, atomic::Ordering::SeqCst},
    time::Duration,
};

use parking_lot::Mutex;

use super::Program;

#[derive(Default)]
pub(super) struct IdlePrograms(Mutex<Vec<Weak<Program>>>);

impl IdlePrograms {
    /// Called after a program has gained an idle instance.
    pub fn list(&self, program: &Arc<Program>) {
        if !program.listed.load(SeqCst) && !program.listed.swap(true, SeqCst) {
            self.0.lock().push(Arc::downgrade(program));
        }
    }

    pub fn instances(&self) -> usize {
        self.programs()
            .iter()
            .flat_map(|program| &program.idle)
            .map(|stack| stack.lock().len())
            .sum()
    }

    /// Drops the instance that has been idle longest, of one tenant or of all. Returns whether there was one.
    pub fn evict_oldest(&self, tenant_id: Option<i64>) -> bool {
        let programs = self.programs();
        let stacks = programs
            .iter()
            .filter(|program| {
                tenant_id.is_none_or(|id| id == program.terms.tenancy.account.tenant_id)
            })
            .flat_map(|program| &program.idle);
        let oldest = stacks
            .filter_map(|stack| Some((stack.lock().first()?.0, stack)))
            .min_by_key(|(since, _)| *since);
        let Some((_, stack)) = oldest else {
            return false;
        };
        let mut stack = stack.lock();
        let evicted = (!stack.is_empty()).then(|| stack.remove(0));
        drop(stack);
        drop(evicted);
        true
    }

    pub fn evict_older_than(&self, age: Duration) {
        for program in self.programs() {
            for stack in &program.idle {
                let evicted: Vec<_> = stack
                    .lock()
                    .extract_if(.., |(since, _)| since.elapsed() > age)
                    .collect();
                drop(evicted);
            }
        }
    }

    /// The programs that have idle instances. Forgets the others.
    fn programs(&self) -> Vec<Arc<Program>> {
        let mut list = self.0.lock();
        let mut programs: Vec<_> = list
            .drain(..)
            .filter_map(|program| program.upgrade())
            .collect();
        let has_idle =
            |program: &Program| program.idle.iter().any(|stack| !stack.lock().is_empty());
        let unlisted: Vec<_> = programs
            .extract_if(.., |program| {
                // Cleared first: an instance that arrives after the check then lists its program again.
                program.listed.store(false, SeqCst);
                !has_idle(program) || program.listed.swap(true, SeqCst)
            })
            .collect();
        list.extend(programs.iter().map(Arc::downgrade));
        drop(list);
        drop(unlisted);
        programs
    }
}
