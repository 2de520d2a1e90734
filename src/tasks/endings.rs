//! Puts a task's steps, and how it ended, down to its owner.

use std::{sync::Arc, time::Duration};

use super::service::Tasks;
use crate::{
    access::Principal,
    accounting::{Account, CallRecord, RecordLimits},
    catalog::{Hop, Plugin, Server, Tenant},
    clock::now_ms,
    protocol::{Method, RpcError, TaskStatus},
    sandbox::CallNotes,
    store::{CallRow, Counts, TaskRow},
    telemetry::{Failure, Outcome, Reason},
};

/// What is known of the step, if any, with which a task has ended.
#[derive(Default)]
pub(super) struct LastStep {
    pub notes: Arc<CallNotes>,
    pub trace_id: Option<String>,
    pub error: Option<RpcError>,
    /// The other tenants that it has entered, if the tool is mounted.
    pub hosts: Vec<Owner>,
}

impl LastStep {
    /// Why it has failed its task, which it has left as this row.
    pub fn failure(&self, row: &TaskRow) -> Option<Failure> {
        let apparent = match row.status {
            TaskStatus::Completed if !row.is_error => return None,
            TaskStatus::Completed => RpcError::apparent_failure(None),
            TaskStatus::Failed => match &self.error {
                Some(error) => error.failure(),
                None => {
                    Reason::BadRequest.because("its client gave no usable answer to a question")
                }
            },
            TaskStatus::Cancelled => Reason::Cancelled.because("the task was cancelled"),
            TaskStatus::Working | TaskStatus::InputRequired => {
                Reason::Cancelled.because(&format!("the task expired as {}", row.status.as_str()))
            }
        };
        Some(self.notes.explain(apparent))
    }
}

/// A task's owner at its server, as far as they still exist.
pub(super) struct Owner {
    tenant: Arc<Tenant>,
    server: Arc<Server>,
    principal: Principal,
    tool: String,
}

impl Owner {
    /// The same in each other tenant on the way to a mounted tool.
    pub fn at_hops(row: &TaskRow, hops: &[Hop]) -> Vec<Self> {
        let mut hosts: Vec<Self> = Vec::new();
        for Hop { caller, name, .. } in hops {
            let id = caller.tenant.id;
            if id != row.tenant_id && hosts.iter().all(|host| host.tenant.id != id) {
                hosts.push(Self {
                    tenant: caller.tenant.clone(),
                    server: caller.server.clone(),
                    principal: Principal::remembered(row.owner.clone(), None),
                    tool: name.clone(),
                });
            }
        }
        hosts
    }

    fn plugin(&self, id: i64) -> Option<&Arc<Plugin>> {
        let mut servers = self.tenant.servers.values();
        servers.find_map(|server| server.plugin_by_id(id))
    }

    fn account(&self) -> Account<'_> {
        Account {
            tenant_id: self.tenant.id,
            tenant: &self.tenant.name,
            server: &self.server.name,
            principal: Some(&self.principal),
            limits: RecordLimits::of(&self.tenant.limits),
        }
    }
}

impl Tasks {
    pub(super) fn owner_of(&self, row: &TaskRow) -> Option<Owner> {
        let tenant = self.catalog.tenant_by_id(row.tenant_id)?;
        let mut servers = tenant.servers.values();
        let server = servers.find(|server| server.id == row.server_id)?.clone();
        let principal = Principal::remembered(row.owner.clone(), row.owner_name.clone());
        Some(Owner {
            tenant,
            server,
            principal,
            tool: row.tool.clone(),
        })
    }

    pub(super) fn count_time(&self, owner: &Owner, notes: &CallNotes) {
        let counts = Counts {
            cpu_micros: notes.cpu_micros(owner.tenant.id),
            ..Counts::default()
        };
        self.accounting.count(&owner.account(), &owner.tool, counts);
    }

    /// For a task that has been deleted.
    pub fn note_expiry(&self, row: &TaskRow) {
        if !row.status.is_final() {
            self.account_for_end(row, "expired", &LastStep::default());
        }
    }

    /// For a row that has just been saved.
    pub(super) fn note_if_ended(&self, row: &TaskRow, step: &LastStep) {
        self.meters.count_if_final(row.status);
        if row.status.is_final() {
            self.account_for_end(row, row.status.as_str(), step);
        }
    }

    fn account_for_end(&self, row: &TaskRow, task_status: &'static str, step: &LastStep) {
        let Some(owner) = self.owner_of(row) else {
            return;
        };
        for (number, side) in [&owner].into_iter().chain(&step.hosts).enumerate() {
            self.account_at(side, number, row, task_status, step);
        }
    }

    /// `number` is 0 for the tenant that has the task.
    fn account_at(
        &self,
        owner: &Owner,
        number: usize,
        row: &TaskRow,
        task_status: &'static str,
        step: &LastStep,
    ) {
        let account = owner.account();
        let failure = step.failure(row);
        let counts = Counts {
            errors: failure.is_some().into(),
            bytes_out: row.outcome.as_ref().map_or(0, String::len) as i64,
            ..Counts::default()
        };
        self.accounting.count(&account, &owner.tool, counts);
        if failure.is_none() && !account.limits.samples() {
            return;
        }
        let plugin = owner.plugin(row.plugin_id);
        let call = CallRecord {
            id: &CallRow::id_in_tenant(&row.id, number),
            began_at: row.created_at,
            duration: Duration::from_millis((now_ms() - row.created_at).max(0) as u64),
            method: Some(Method::CallTool),
            tool: Some(&owner.tool),
            plugin: plugin.map(|plugin| plugin.name.as_str()),
            version: Some(row.plugin_version),
            outcome: match row.status {
                TaskStatus::Completed if row.is_error => Outcome::ToolError,
                TaskStatus::Completed => Outcome::Ok,
                TaskStatus::Failed => step
                    .error
                    .as_ref()
                    .map_or(Outcome::Error, RpcError::outcome),
                _ => Outcome::Cancelled,
            },
            failure,
            trace_id: step.trace_id.clone(),
            task_status: Some(task_status),
            notes: Some(&step.notes),
        };
        self.accounting.record(&account, call);
    }
}
