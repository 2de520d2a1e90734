//! What clients and administrators do with tasks: create, read, answer and cancel them.

use std::{sync::Arc, time::Duration};

use super::{
    endings::LastStep,
    meters::TaskMeters,
    quotas::{Growth, TaskQuotas},
    record::{self, Checkpoint, StoredCall},
};
use crate::{
    access::random_token,
    accounting::Accounting,
    catalog::{Caller, Catalog, VersionPin},
    clock::now_ms,
    delegation::Delegation,
    protocol::{
        Client, InputResponses, RpcError, Task, TaskStatus, Unavailable,
        json::{clip, to_text},
    },
    sandbox::CallContext,
    scheduler::Work,
    store::{
        AuditRecord, Backlog, CallRow, EditedTask, StoreError, TaskRow, TaskSelection, TenantStore,
    },
    telemetry::Metrics,
    tenancy::UNCOUNTED_BYTES,
};

const MIN_TTL: Duration = Duration::from_secs(1);

pub struct Tasks {
    /// How long a task is kept, from its creation, unless its client asks for less.
    ttl: Duration,
    delegation: Arc<Delegation>,
    pub(super) catalog: Arc<Catalog>,
    pub(super) accounting: Arc<Accounting>,
    pub(super) quotas: TaskQuotas,
    pub(super) meters: TaskMeters,
}

pub struct CancelledTask {
    pub task: Task,
    /// Whether it had already ended, and so stays as it was.
    pub was_final: bool,
}

pub struct ListedTask {
    pub task: Task,
    /// The number of its latest change in the server's feed.
    pub change: i64,
}

/// A call that is to go on as a task.
pub struct NewTask<'a> {
    pub pin: VersionPin,
    /// As the client named it.
    pub tool: &'a str,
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
        ttl: Duration,
        delegation: Arc<Delegation>,
        catalog: Arc<Catalog>,
        accounting: Arc<Accounting>,
        metrics: &Metrics,
    ) -> Arc<Self> {
        Arc::new(Self {
            ttl,
            delegation,
            catalog,
            accounting,
            quotas: TaskQuotas::default(),
            meters: TaskMeters::new(metrics),
        })
    }

    /// Resolves once the task is committed.
    pub async fn create(&self, caller: &Caller, new: NewTask<'_>) -> Result<Task, RpcError> {
        let now = now_ms();
        let pin = new.pin;
        let ttl = new
            .ttl
            .map_or(self.ttl, |asked| asked.max(MIN_TTL).min(self.ttl));
        let row = TaskRow {
            // The id starts with the time, so that inserts stay together in the index and tasks are
            // listed in order of creation. The random rest makes it unguessable.
            id: CallRow::id_prefix(now) + &random_token(),
            tenant_id: caller.tenant.id,
            server_id: caller.server.id,
            plugin_id: pin.plugin_id,
            plugin_version: pin.version,
            owner: caller.principal.id.clone(),
            owner_name: caller
                .principal
                .name()
                .map(|name| clip(name, 256).replace('\0', "")),
            session: new.client.session.clone(),
            tool: new.tool.to_owned(),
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
        let bytes = new.arguments.len();
        let call = StoredCall {
            tenant: caller.tenant.name.clone(),
            server: caller.server.name.clone(),
            pin,
            arguments: new.arguments,
            identity: caller.principal.identity.clone(),
            hop_identities: new.context.hop_identities.clone(),
            client: new.client.clone(),
            meta: new.context.meta.clone(),
            trace: new.context.trace.headers(),
        };
        let writing = async move { to_text(&call) };
        let call = caller
            .tenant
            .handle
            .run(Work::ScanJson { bytes }, writing)
            .await;
        let growth = Growth {
            tasks: 1,
            bytes: row.stored_size(&call) as u64,
        };
        let store = caller.tenant.handle.store();
        self.quotas.reserve(store, &caller.tenant, growth).await?;
        store.create_task(row.clone(), call).await?;
        self.meters.created.inc();
        record::view(row)
    }

    /// Someone else's task is as unknown as one that never was.
    pub async fn get(&self, caller: &Caller, id: &str) -> Result<Task, RpcError> {
        let tenant = &caller.tenant.handle;
        tenant.check_buffers(&caller.principal)?;
        let row = tenant.store().task(caller.server.id, id.to_owned()).await?;
        let row = row
            .filter(|row| row.owner == caller.principal.id)
            .ok_or_else(unknown_task)?;
        if !row.status.is_final() {
            let mounted = self
                .catalog
                .caller_at_plugin(caller, &row.tool, row.plugin_id);
            let (at_owner, tool) = match &mounted {
                Some((at_owner, tool)) => (at_owner, tool),
                None => (caller, &row.tool),
            };
            self.delegation
                .renew_for_task(at_owner, row.plugin_id, tool);
        }
        let bytes = row.checkpoint.len() + row.outcome.as_ref().map_or(0, String::len);
        // The task can be fetched again, so it is refused when there is no room to send it.
        let memory = (bytes > UNCOUNTED_BYTES).then(|| tenant.memory().try_take(2 * bytes));
        let memory = memory.transpose().map_err(Unavailable::from)?;
        let view = async { record::view(row) };
        let mut task = tenant.run(Work::ScanJson { bytes }, view).await?;
        if let (Some(Ok(payload)), Some(memory)) = (&mut task.outcome, memory) {
            payload.hold(memory);
        }
        tenant.check_buffers(&caller.principal)?;
        Ok(task)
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
        let answer = |row: &mut TaskRow| {
            // A task whose link has expired goes on by itself, and the answer has come too late.
            row.status == TaskStatus::InputRequired
                && !row.leased
                && record::answer(row, responses).unwrap_or(false)
        };
        let edited = self.edit_own(caller, id, answer).await?;
        // An answer that was not taken because the checkpoint cannot be read must not pass for taken.
        if !edited.was_saved && edited.row.status == TaskStatus::InputRequired {
            let bytes = edited.row.checkpoint.len();
            let reading = async move { Checkpoint::of(&edited.row).map(drop) };
            return caller
                .tenant
                .handle
                .run(Work::ScanJson { bytes }, reading)
                .await;
        }
        Ok(())
    }

    /// Fails a task whose client has refused to give the input that it waits for.
    pub async fn give_up(
        &self,
        caller: &Caller,
        id: &str,
        error: RpcError,
    ) -> Result<(), RpcError> {
        let edit = move |row: &mut TaskRow| {
            let is_waiting = row.status == TaskStatus::InputRequired;
            if is_waiting {
                record::fail(row, &error);
            }
            is_waiting
        };
        self.edit_own(caller, id, edit).await.map(drop)
    }

    pub async fn cancel(&self, caller: &Caller, id: &str) -> Result<CancelledTask, RpcError> {
        let edited = self.edit_own(caller, id, cancel).await?;
        Ok(CancelledTask {
            task: record::view(edited.row)?,
            was_final: !edited.was_saved,
        })
    }

    /// Cancels a task for an administrator, whoever owns it.
    pub async fn cancel_any(
        &self,
        store: &TenantStore,
        server_id: i64,
        id: String,
        audit: AuditRecord,
    ) -> Result<Option<TaskRow>, StoreError> {
        let edited = store.edit_task(server_id, id, Some(audit), cancel).await?;
        Ok(edited
            .inspect(|edited| self.count(edited))
            .map(|edited| edited.row))
    }

    pub async fn list(
        &self,
        caller: &Caller,
        selection: TaskSelection,
        limit: usize,
    ) -> Result<Vec<ListedTask>, RpcError> {
        let store = caller.tenant.handle.store();
        let rows = store
            .tasks(caller.server.id, selection, limit as i64)
            .await?;
        let listed = |row: TaskRow| {
            Ok(ListedTask {
                change: row.change,
                task: record::view(row)?,
            })
        };
        rows.into_iter().map(listed).collect()
    }

    pub fn show_backlog(&self, backlog: Backlog) {
        let overdue_ms = backlog.oldest_due_at.map_or(0, |at| now_ms() - at);
        self.meters.due.set(backlog.steps);
        self.meters.overdue_seconds.set(overdue_ms / 1000);
    }

    pub fn forget_unused(&self) {
        self.quotas.forget_unused();
    }

    async fn edit_own(
        &self,
        caller: &Caller,
        id: &str,
        edit: impl FnOnce(&mut TaskRow) -> bool + Send + 'static,
    ) -> Result<EditedTask, RpcError> {
        let owner = caller.principal.id.clone();
        let edit_if_owned = move |row: &mut TaskRow| row.owner == owner && edit(row);
        let store = caller.tenant.handle.store();
        let edited = store
            .edit_task(caller.server.id, id.to_owned(), None, edit_if_owned)
            .await?;
        let edited = edited
            .filter(|edited| edited.row.owner == caller.principal.id)
            .ok_or_else(unknown_task)?;
        self.count(&edited);
        Ok(edited)
    }

    fn count(&self, edited: &EditedTask) {
        if edited.was_saved {
            self.note_if_ended(&edited.row, &LastStep::default());
        }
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
    RpcError::not_found("unknown task: it has expired, or never existed")
}
