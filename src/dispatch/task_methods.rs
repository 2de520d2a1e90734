//! The task methods that only 2025-11-25 has.

use std::collections::HashSet;

use super::{Dispatcher, conversation::task_request_id};
use crate::{
    catalog::{Auth, Caller},
    protocol::{Method, Outbox, Outgoing, Reply, RpcError},
    shard::Phase,
    store::{TaskSelection, Topic},
    subscriptions::{StreamSlot, Watch},
    telemetry::now_ms,
};

const PAGE_SIZE: usize = 100;

impl Dispatcher {
    /// Waits for the task to end, passing its requests for input on to the client meanwhile.
    pub(super) async fn task_result(
        &self,
        caller: &Caller,
        id: String,
        outbox: Option<&Outbox>,
    ) -> Result<Reply, RpcError> {
        let (_slot, watch) = (
            StreamSlot::take(&self.feeds, caller)?,
            Watch::new(&self.feeds, caller.server.id),
        );
        watch.follow([(Topic::Task(id.clone()), 0)].into()).await?;
        let mut asked = HashSet::new();
        loop {
            let task = self.tasks.get(caller, &id).await?;
            match task.outcome {
                Some(outcome) => return outcome.map(|result| Reply::TaskResult { id, result }),
                None if task.status.is_final() => {
                    return Err(RpcError::invalid_params(
                        "the task was cancelled, and has no result",
                    ));
                }
                None => {}
            }
            asked.retain(|key| task.input_requests.0.contains_key(key));
            for (key, request) in task
                .input_requests
                .0
                .iter()
                .filter(|(key, _)| asked.insert((*key).clone()))
            {
                super::needs_stream(outbox)?
                    .send(Outgoing::Request {
                        id: &task_request_id(&id, key),
                        request,
                        task: Some(&id),
                    })
                    .await;
            }
            let until_expiry =
                std::time::Duration::from_millis((task.expires_at - now_ms()).max(1) as u64);
            tokio::select! {
                _ = tokio::time::timeout(until_expiry, watch.next()) => {}
                () = self.lifecycle.reached(Phase::Draining) => return Err(RpcError::unavailable("this node is stopping; ask again")),
            }
        }
    }

    /// On an open server a task's id is its only credential, so none are given out.
    pub(super) async fn list_tasks(
        &self,
        caller: &Caller,
        cursor: Option<String>,
    ) -> Result<Reply, RpcError> {
        if caller.server.settings.auth == Auth::None {
            return Err(RpcError::method_not_found(Method::ListTasks.as_str()));
        }
        let after = cursor.unwrap_or_default();
        if !after.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(RpcError::invalid_params("invalid cursor"));
        }
        let listed = self
            .tasks
            .list(
                caller,
                TaskSelection::Owned {
                    owner: caller.principal.id.clone(),
                    after,
                },
                PAGE_SIZE,
            )
            .await?;
        let tasks: Vec<_> = listed.into_iter().map(|(_, task)| task).collect();
        Ok(Reply::Tasks {
            next_cursor: tasks.get(PAGE_SIZE - 1).map(|last| last.id.clone()),
            tasks,
        })
    }
}
