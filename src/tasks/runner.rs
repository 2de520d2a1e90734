//! Claims the tasks that are due, sharing this node's room between tenants.

use std::{collections::HashMap, sync::Arc, time::Duration};

use tokio::{sync::broadcast, task::JoinSet};

use super::service::Tasks;
use crate::{
    catalog::{Catalog, Follower},
    clock::now_ms,
    invoke::StepServices,
    scheduler::Lifecycle,
    store::{Hint, Store, StoreError},
    telemetry::Tracer,
};

const MAX_RUNNING: usize = 512;
/// A tenant with this many running gets none of the next batch.
const MAX_RUNNING_OF_TENANT: usize = 32;
const BATCH: usize = 32;
/// For tasks whose node has died, and hints that were lost.
const POLL_INTERVAL_MS: i64 = 500;

pub struct TaskRunner {
    pub tasks: Arc<Tasks>,
    /// For leases, which must be renewed and ended however busy their tenant is.
    pub store: Store,
    pub catalog: Arc<Catalog>,
    pub follower: Arc<Follower>,
    pub step_services: Arc<StepServices>,
    pub tracer: Arc<Tracer>,
    pub lifecycle: Lifecycle,
    /// How long a silent node keeps a step.
    pub lease: Duration,
}

#[derive(Default)]
struct Running {
    steps: JoinSet<()>,
    tenants: HashMap<tokio::task::Id, i64>,
}

impl Running {
    fn busy_tenants(&self) -> Vec<i64> {
        let mut counts = HashMap::<i64, usize>::new();
        self.tenants
            .values()
            .for_each(|tenant| *counts.entry(*tenant).or_default() += 1);
        counts
            .into_iter()
            .filter(|(_, count)| *count >= MAX_RUNNING_OF_TENANT)
            .map(|(tenant, _)| tenant)
            .collect()
    }

    fn forget(&mut self, ended: Result<(tokio::task::Id, ()), tokio::task::JoinError>) {
        let id = match ended {
            Ok((id, ())) => id,
            Err(panic) => panic.id(),
        };
        self.tenants.remove(&id);
    }
}

impl TaskRunner {
    /// Call this only once start-up can no longer fail, since that would cut off the steps claimed.
    pub fn start(self) {
        let hints = self.store.hints();
        tokio::spawn(Arc::new(self).run_due(hints));
    }

    /// Ends when the process starts to leave. Steps that are running then may finish.
    async fn run_due(self: Arc<Self>, mut hints: broadcast::Receiver<Hint>) {
        let mut running = Running::default();
        while !self.lifecycle.is_leaving() {
            while let Some(ended) = running.steps.try_join_next_with_id() {
                running.forget(ended);
            }
            let is_limited =
                running.steps.len() >= MAX_RUNNING || !running.busy_tenants().is_empty();
            let Ok(due) = self.claim(&mut running).await else {
                self.wait_for_store().await;
                continue;
            };
            let mut wake_at = due.unwrap_or(i64::MAX).min(now_ms() + POLL_INTERVAL_MS);
            while wake_at > now_ms() {
                let pause = Duration::from_millis((wake_at - now_ms()).max(0) as u64);
                tokio::select! {
                    () = tokio::time::sleep(pause) => break,
                    hint = hints.recv() => if let Ok(Hint::TaskDue(at)) = hint {
                        wake_at = wake_at.min(at);
                    },
                    Some(ended) = running.steps.join_next_with_id() => {
                        running.forget(ended);
                        if is_limited {
                            break;
                        }
                    }
                }
            }
        }
        running.steps.detach_all();
    }

    /// Waits until the store is back, and then a little more. Leases have run out meanwhile, so
    /// their holders get time to renew them or to save.
    async fn wait_for_store(&self) {
        while !self.store.is_up() {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        tokio::time::sleep(Duration::from_millis(1500)).await;
    }

    /// Starts what is due, and returns when to look again.
    async fn claim(self: &Arc<Self>, running: &mut Running) -> Result<Option<i64>, StoreError> {
        let store = &self.store;
        let room = MAX_RUNNING.saturating_sub(running.steps.len()).min(BATCH);
        if room == 0 {
            return Ok(None);
        }
        let due = store.next_task_due(running.busy_tenants()).await?;
        if due.is_none_or(|due| due > now_ms()) {
            return Ok(due);
        }
        let _exit_token = self.lifecycle.delay_exit();
        let claimed = store
            .claim_tasks(running.busy_tenants(), room, self.lease.as_millis() as i64)
            .await?;
        // With nothing claimed, another node holds the rows and is about to commit.
        let pause = if claimed.is_empty() { 10 } else { 0 };
        for task in claimed {
            let tenant_id = task.row.tenant_id;
            let runner = self.clone();
            let exit_token = self.lifecycle.delay_exit();
            let step = running.steps.spawn(async move {
                runner.tasks.meters.running.inc();
                runner.run_step(task).await;
                runner.tasks.meters.running.dec();
                drop(exit_token);
            });
            running.tenants.insert(step.id(), tenant_id);
        }

        Ok(Some(now_ms() + pause))
    }
}
