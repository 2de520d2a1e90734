//! Passes a call's arguments and its result through the server's filter plugins.

use std::sync::Arc;

use super::{Call, WORKER_BYTES, outcome};
use crate::{
    catalog::{FilterStage, Target},
    protocol::{
        Payload, Raw, RpcError,
        json::{self, to_text},
    },
    sandbox::{Fault, Outcome, Step},
    shard::{leave_worker, run_fairly},
};

const MAX_ARGUMENT_DEPTH: usize = 120;

/// What a filter made of a message.
enum Verdict {
    Pass,
    Arguments(String),
    Result(Payload),
}

impl Call<'_> {
    pub async fn filter_arguments(&self, mut arguments: String) -> Result<String, RpcError> {
        let filters = self.filters(FilterStage::Request)?;
        if !filters.is_empty() {
            let _place = Box::pin(self.enter()).await?;
            for filter in filters {
                if let Verdict::Arguments(rewritten) =
                    Box::pin(self.ask(filter, FilterStage::Request, &arguments)).await?
                {
                    arguments = rewritten;
                }
            }
        }
        Ok(arguments)
    }

    /// For a result that no step made, and that so has no place yet.
    pub async fn filter_stored_result(&self, payload: Payload) -> Result<Payload, RpcError> {
        let _place = self.enter().await?;
        self.filter_result(payload).await
    }

    pub(super) async fn filter_result(&self, mut payload: Payload) -> Result<Payload, RpcError> {
        for filter in self.filters(FilterStage::Result)? {
            if let Verdict::Result(rewritten) =
                Box::pin(self.ask(filter, FilterStage::Result, &payload.to_json())).await?
            {
                payload = rewritten;
            }
        }
        Ok(payload)
    }

    fn filters(&self, stage: FilterStage) -> Result<&[Arc<Target>], RpcError> {
        self.offer.filters(stage).map_err(|name| {
            RpcError::internal(format!(
                "the server's filter {name} is not a plugin that filters"
            ))
        })
    }

    /// A filter that fails refuses the message.
    async fn ask(
        &self,
        filter: &Arc<Target>,
        stage: FilterStage,
        message: &str,
    ) -> Result<Verdict, RpcError> {
        self.catalog
            .check_not_blocked(&filter.runner.digest)
            .map_err(|reason| RpcError::refused(403, reason))?;
        let (method, member) =
            [("filter/request", "arguments"), ("filter/result", "result")][stage as usize];
        let arguments = format!(r#"{{"name":{},"{member}":{message}}}"#, to_text(self.name));
        let step = Step {
            method: method.into(),
            name: self.kind.method().as_str().into(),
            arguments,
            state: None,
            responses: None,
        };
        let (running, context, kind) = (filter.clone(), self.context.clone(), self.kind);
        let work = async move {
            let program = &running.runner.program;
            let text = match program
                .step(&step, &context, program.limits().timeout)
                .await?
            {
                Ok(Outcome::Complete(text)) => text,
                Ok(_) => return Err(Fault::Invalid("a filter must finish in one step".into())),
                Err(failure) => {
                    return Ok(Err(RpcError::from_plugin(
                        failure.code,
                        &failure.message,
                        failure.data.as_deref(),
                    )));
                }
            };
            Ok(Ok(match stage {
                _ if text.trim() == "null" => Verdict::Pass,
                FilterStage::Request => Verdict::Arguments(checked_arguments(text).await?),
                FilterStage::Result => {
                    Verdict::Result(outcome::payload(&running, kind, &text).await?)
                }
            }))
        };
        let (verdict, spent) = run_fairly(
            &self.catalog.compute,
            &self.caller.tenant.account,
            &filter.cost,
            Box::pin(work),
        )
        .await;
        filter
            .runner
            .program
            .journal()
            .count(spent, true, verdict.is_err());
        verdict.unwrap_or_else(|fault| {
            filter.runner.program.report(&fault, &self.context);
            let message = format!(
                "the filter {} failed, so the message is refused",
                filter.runner.plugin
            );
            Err(match fault {
                Fault::NoInstance | Fault::Store(_) => RpcError::unavailable(message),
                _ => RpcError::internal(format!("{message}: {fault}")),
            })
        })
    }
}

async fn checked_arguments(text: String) -> Result<String, Fault> {
    if text.len() > WORKER_BYTES {
        leave_worker().await;
    }
    let is_object = !json::nests_deeper_than(&text, MAX_ARGUMENT_DEPTH)
        && Raw::parse(&text).is_ok_and(Raw::is_object);
    if is_object {
        Ok(text)
    } else {
        Err(Fault::Invalid(
            "the new arguments are not a JSON object".into(),
        ))
    }
}
