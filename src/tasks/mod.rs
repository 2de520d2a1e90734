//! Durable tasks: rows in the store, whose steps any node may claim and run.

mod allowance;
mod record;
mod runner;
mod step;

use std::{sync::Arc, time::Duration};

use prometheus::{IntCounter, IntGauge};
use record::{Checkpoint, StoredCall};

use crate::{
    access::random_token,
    catalog::{Caller, Catalog, Target},
    invoke::WORKER_BYTES,
    protocol::{Client, InputResponses, RpcError, Task, TaskStatus, json::to_text},
    sandbox::CallContext,
    shard::Lifecycle,
    store::{StoreError, TaskRow, TaskSelection},
    telemetry::{Metrics, Tracer, now_ms},
};

const MIN_TTL: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub struct TaskConfig {
    /// How long a task is kept, from its creation, unless its client asks for less.
    pub ttl: Duration,
    /// How long a silent node keeps a step.
    pub lease: Duration,
}

pub struct Tasks {
    catalog: Arc<Catalog>,
    tracer: Arc<Tracer>,
    lifecycle: Lifecycle,
    config: TaskConfig,
    allowances: allowance::Allowances,
    meters: Meters,
}

struct Meters {
    created: IntCounter,
    ended: [IntCounter; 3],
    running: IntGauge,
    leases_lost: IntCounter,
}

impl Meters {
    fn count_if_final(&self, status: TaskStatus) {
        if status.is_final() {
            self.ended[status as usize - TaskStatus::Completed as usize].inc();
        }
    }
}

/// A call that is to go on as a task.
pub struct NewTask<'a> {
    pub target: &'a Target,
    pub client: &'a Client,
    pub context: &'a CallContext,
    pub arguments: String,
    pub state: Option<String>,
    pub start_after: Duration,
    pub message: Option<String>,
    pub ttl: Option<Duration>,
}

impl Tasks {
    pub fn new(
        catalog: Arc<Catalog>,
        tracer: Arc<Tracer>,
        lifecycle: Lifecycle,
        config: TaskConfig,
        metrics: &Metrics,
    ) -> Arc<Self> {
        let meters = Meters {
            created: metrics.counter("berth_tasks_created_total", "Tasks that this node created."),
            ended: metrics.counters(
                "berth_tasks_ended_total",
                "Tasks that this node ended.",
                "status",
                ["completed", "failed", "cancelled"],
            ),
            running: metrics.gauge(
                "berth_task_steps_running",
                "Task steps that this node is running.",
            ),
            leases_lost: metrics.counter(
                "berth_task_leases_lost_total",
                "Steps whose task was cancelled or taken over meanwhile.",
            ),
        };
        Arc::new(Self {
            catalog,
            tracer,
            lifecycle,
            config,
            allowances: Default::default(),
            meters,
        })
    }

    /// Only once start-up can no longer fail, since that would cut off the steps claimed.
    pub fn start_running(self: &Arc<Self>) {
        tokio::spawn(self.clone().run_due(self.catalog.store.hints()));
    }

    /// Resolves once the task is committed.
    pub async fn create(&self, caller: &Caller, new: NewTask<'_>) -> Result<Task, RpcError> {
        let (now, pin) = (now_ms(), new.target.pin());
        let ttl = new.ttl.map_or(self.config.ttl, |asked| {
            asked.max(MIN_TTL).min(self.config.ttl)
        });
        let row = TaskRow {
            // The time in front keeps the index compact and lists in order. The rest is the secret.
            id: format!("{now:012x}{}", random_token()),
            tenant_id: caller.tenant.id,
            server_id: caller.server.id,
            plugin_id: pin.plugin_id,
            plugin_version: pin.version,
            owner: caller.principal.id.clone(),
            session: new.client.session.clone(),
            tool: new.target.listed_name.clone(),
            status: TaskStatus::Working,
            is_error: false,
            message: new.message,
            due_at: Some(now + new.start_after.as_millis() as i64),
            leased: false,
            fence: 0,
            change: 0,
            created_at: now,
            updated_at: now,
            expires_at: now + ttl.as_millis() as i64,
            checkpoint: to_text(&Checkpoint::starting_from(new.state)),
            outcome: None,
        };
        let call = to_text(&StoredCall {
            tenant: caller.tenant.name.clone(),
            server: caller.server.name.clone(),
            pin,
            arguments: new.arguments,
            identity: caller.principal.identity.clone(),
            client: new.client.clone(),
            meta: new.context.meta.clone(),
            trace: new.context.trace.headers(),
        });
        let _place = caller.tenant.use_store().await?;
        self.allowances
            .take(
                &self.catalog.store,
                &caller.tenant,
                1,
                row.stored_size(&call) as u64,
            )
            .await?;
        self.catalog.store.create_task(row.clone(), call).await?;
        self.meters.created.inc();
        Ok(record::view(row))
    }

    /// Someone else's task is as unknown as one that never was.
    pub async fn get(&self, caller: &Caller, id: &str) -> Result<Task, RpcError> {
        let _place = caller.tenant.use_store().await?;
        let row = self
            .catalog
            .store
            .task(caller.server.id, id.to_owned())
            .await?;
        let row = row
            .filter(|row| row.owner == caller.principal.id)
            .ok_or_else(unknown_task)?;
        if row.checkpoint.len() + row.outcome.as_ref().map_or(0, String::len) > WORKER_BYTES {
            return Ok(self
                .catalog
                .compute
                .run(&caller.tenant.account, async { record::view(row) })
                .await);
        }
        Ok(record::view(row))
    }

    /// Answers to questions that are not open are ignored.
    pub async fn answer(
        &self,
        caller: &Caller,
        id: &str,
        responses: InputResponses,
    ) -> Result<(), RpcError> {
        if responses
            .values()
            .map(|response| response.bytes())
            .sum::<usize>()
            > record::MAX_ANSWER_BYTES
        {
            return Err(record::answers_too_large());
        }
        self.edit_own(caller, id, |row| {
            row.status == TaskStatus::InputRequired && record::answer(row, responses)
        })
        .await
        .map(drop)
    }

    /// Fails a task whose client has refused to give the input that it waits for.
    pub async fn give_up(
        &self,
        caller: &Caller,
        id: &str,
        error: RpcError,
    ) -> Result<(), RpcError> {
        let edit = move |row: &mut TaskRow| {
            (row.status == TaskStatus::InputRequired)
                .then(|| record::fail(row, &error))
                .is_some()
        };
        self.edit_own(caller, id, edit).await.map(drop)
    }

    /// Also returns whether the task had already ended.
    pub async fn cancel(&self, caller: &Caller, id: &str) -> Result<(Task, bool), RpcError> {
        let (row, cancelled) = self.edit_own(caller, id, cancel).await?;
        Ok((record::view(row), !cancelled))
    }

    /// For an administrator, whoever owns the task. `audit` is actor, action and subject.
    pub async fn cancel_any(
        &self,
        server_id: i64,
        id: String,
        audit: [String; 3],
    ) -> Result<Option<TaskRow>, StoreError> {
        let edited = self
            .catalog
            .store
            .edit_task(server_id, id, Some(audit), cancel)
            .await?;
        Ok(edited.map(|(row, cancelled)| self.counted(row, cancelled).0))
    }

    pub async fn list(
        &self,
        caller: &Caller,
        selection: TaskSelection,
        limit: usize,
    ) -> Result<Vec<(i64, Task)>, RpcError> {
        let _place = caller.tenant.use_store().await?;
        let rows = self
            .catalog
            .store
            .tasks(caller.server.id, selection, limit as i64)
            .await?;
        Ok(rows
            .into_iter()
            .map(|row| (row.change, record::view(row)))
            .collect())
    }

    pub fn tidy(&self) {
        self.allowances.forget_unused();
    }

    async fn edit_own(
        &self,
        caller: &Caller,
        id: &str,
        edit: impl FnOnce(&mut TaskRow) -> bool + Send + 'static,
    ) -> Result<(TaskRow, bool), RpcError> {
        let (owner, _place) = (
            caller.principal.id.clone(),
            caller.tenant.use_store().await?,
        );
        let edited = self
            .catalog
            .store
            .edit_task(caller.server.id, id.to_owned(), None, move |row| {
                row.owner == owner && edit(row)
            })
            .await?;
        let (row, saved) = edited
            .filter(|(row, _)| row.owner == caller.principal.id)
            .ok_or_else(unknown_task)?;
        Ok(self.counted(row, saved))
    }

    fn counted(&self, row: TaskRow, saved: bool) -> (TaskRow, bool) {
        if saved {
            self.meters.count_if_final(row.status);
        }
        (row, saved)
    }
}

fn cancel(row: &mut TaskRow) -> bool {
    let was_running = !row.status.is_final();
    if was_running {
        row.message = None;
        record::finish(row, TaskStatus::Cancelled);
    }
    was_running
}

fn unknown_task() -> RpcError {
    RpcError::invalid_params("unknown task: it has expired, or never existed")
}
