//! Claims the tasks that are due, sharing this node's room between tenants.

use std::{collections::HashMap, sync::Arc, time::Duration};

use tokio::{sync::broadcast, task::JoinSet};

use super::Tasks;
use crate::{
    store::{Hint, StoreError},
    telemetry::now_ms,
};

const MAX_RUNNING: usize = 512;
/// A tenant with this many running gets none of the next batch.
const MAX_RUNNING_OF_TENANT: usize = 32;
const BATCH: usize = 32;
/// For tasks whose node has died, and hints that were lost.
const POLL_INTERVAL_MS: i64 = 500;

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
        self.tenants
            .remove(&ended.map_or_else(|panic| panic.id(), |(id, ())| id));
    }
}

impl Tasks {
    /// Ends when the process starts to leave. Steps that are running then may finish.
    pub(super) async fn run_due(self: Arc<Self>, mut hints: broadcast::Receiver<Hint>) {
        let mut running = Running::default();
        while !self.lifecycle.is_leaving() {
            while let Some(ended) = running.steps.try_join_next_with_id() {
                running.forget(ended);
            }
            let is_limited =
                running.steps.len() >= MAX_RUNNING || !running.busy_tenants().is_empty();
            let Ok(due) = self.claim(&mut running).await else {
                self.outlast_outage().await;
                continue;
            };
            let mut wake_at = due.unwrap_or(i64::MAX).min(now_ms() + POLL_INTERVAL_MS);
            while wake_at > now_ms() {
                tokio::select! {
                    () = tokio::time::sleep(Duration::from_millis((wake_at - now_ms()).max(0) as u64)) => break,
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

    /// Leases have run out meanwhile, so their holders get time to renew them or to save.
    async fn outlast_outage(&self) {
        while !self.catalog.store.is_up() {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        tokio::time::sleep(Duration::from_millis(1500)).await;
    }

    /// Starts what is due, and returns when to look again.
    async fn claim(self: &Arc<Self>, running: &mut Running) -> Result<Option<i64>, StoreError> {
        let (store, room) = (
            &self.catalog.store,
            MAX_RUNNING.saturating_sub(running.steps.len()).min(BATCH),
        );
        if room == 0 {
            return Ok(None);
        }
        let due = store.next_task_due(running.busy_tenants()).await?;
        if due.is_none_or(|due| due > now_ms()) {
            return Ok(due);
        }
        let held = self.lifecycle.hold();
        let claimed = store
            .claim_tasks(
                running.busy_tenants(),
                room,
                self.config.lease.as_millis() as i64,
            )
            .await?;
        // With nothing claimed, another node holds the rows and is about to commit.
        let pause = if claimed.is_empty() { 10 } else { 0 };
        for (row, call) in claimed {
            let (tenant_id, tasks, held) = (row.tenant_id, self.clone(), self.lifecycle.hold());
            let step = running.steps.spawn(async move {
                tasks.meters.running.inc();
                tasks.run_step(row, call).await;
                tasks.meters.running.dec();
                drop(held);
            });
            running.tenants.insert(step.id(), tenant_id);
        }
        drop(held);
        Ok(Some(now_ms() + pause))
    }
}
