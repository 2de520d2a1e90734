//! The task methods that only 2025-11-25 has.

use std::collections::HashSet;

use super::{conversation::task_request_id, listen::Streams, requester::Requester};
use crate::{
    catalog::{Auth, Caller},
    clock,
    protocol::{Method, Outgoing, Reply, RpcError, Unavailable},
    scheduler::Phase,
    store::{TaskSelection, Topic},
    subscriptions::Watch,
    tasks::Tasks,
};

const PAGE_SIZE: usize = 100;

impl Streams {
    /// Waits for the task to end, passing its requests for input on to the client meanwhile.
    pub(super) async fn task_result(
        &self,
        requester: Requester<'_>,
        id: String,
    ) -> Result<Reply, RpcError> {
        let caller = requester.caller;
        let _permit = caller.tenant.handle.stream_permit(&caller.principal)?;
        let watch = Watch::new(&self.feeds, caller);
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
                let message = Outgoing::Request {
                    id: &task_request_id(&id, key),
                    request,
                    task: Some(&id),
                };
                requester.stream()?.send(message).await;
            }
            tokio::select! {
                _ = watch.next() => {}
                () = clock::sleep_until_ms(task.expires_at) => {}
                () = self.lifecycle.reached(Phase::Draining) => {
                    return Err(Unavailable::Stopping.into());
                }
            }
        }
    }
}

/// On an open server a task's id is its only credential, so none are given out.
pub(super) async fn list_tasks(
    tasks: &Tasks,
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
    let selection = TaskSelection::Owned {
        owner: caller.principal.id.clone(),
        after,
    };
    let listed = tasks.list(caller, selection, PAGE_SIZE).await?;
    let tasks: Vec<_> = listed.into_iter().map(|listed| listed.task).collect();
    Ok(Reply::Tasks {
        next_cursor: tasks.get(PAGE_SIZE - 1).map(|last| last.id.clone()),
        tasks,
    })
}
