//! `completion/complete`, which is always a single step.

use super::{invocation::CallHandler, record::Record, requester::Requester};
use crate::{
    invoke::Call,
    protocol::{Completion, Meta, Payload, PayloadKind, Reply, RpcError},
    sandbox::{StepInput, StepResult},
};

const NO_VALUES: &str = r#"{"completion":{"values":[]}}"#;

impl CallHandler {
    pub(super) async fn complete(
        &self,
        requester: Requester<'_>,
        completion: Completion,
        meta: Meta,
        record: &mut Record<'_>,
    ) -> Result<Reply, RpcError> {
        let Completion {
            kind,
            name,
            arguments,
        } = completion;
        let caller = requester.caller;
        let index = caller.index().await?;
        let target = index
            .target(kind, &name)
            .filter(|_| caller.access().allows(kind, &name));
        let target = target.ok_or_else(|| {
            RpcError::not_found("params.ref names no prompt or resource template of this server")
        })?;
        record.set_target(target, &name);
        let Some(completer) = index.completer(target) else {
            let payload = Payload::parse(PayloadKind::Completion, NO_VALUES);
            return Ok(Reply::Payload(payload.expect("it is a completion")));
        };
        let call = Call {
            step_services: &self.step_services,
            caller,
            index,
            context: requester.call_context(meta, &[], record),
            kind: PayloadKind::Completion,
            name: &name,
            hops: &[],
        };
        let mut step = StepInput {
            method: call.kind.method().as_str().to_owned(),
            name: target.name().to_owned(),
            arguments: call.filter_arguments(arguments).await?,
            ..StepInput::default()
        };
        // It goes without those that are missing.
        let _ = call.get_user_tokens(completer).await;
        let timeout = completer.runner.program.limits().timeout;
        match call.step(completer, &mut step, timeout).await? {
            StepResult::Complete(payload) => Ok(Reply::Payload(payload)),
            _ => unreachable!("any other result is a fault in a completion"),
        }
    }
}
