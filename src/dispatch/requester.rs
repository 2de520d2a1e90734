//! Who sent a request, and what a plugin that serves it is told of them.

use std::sync::Arc;

use futures_util::FutureExt;

use super::record::Record;
use crate::{
    catalog::{Caller, Hop},
    protocol::{Client, LogLevel, Meta, Outbox, Refusal},
    sandbox::{CallContext, Reporter},
    subscriptions::Interests,
};

#[derive(Clone, Copy)]
pub(super) struct Requester<'a> {
    pub caller: &'a Caller,
    pub client: &'a Client,
    /// The request's stream, if the client accepts one.
    pub outbox: Option<&'a Outbox>,
}

impl<'a> Requester<'a> {
    pub fn stream(self) -> Result<&'a Outbox, Refusal> {
        self.outbox.ok_or(Refusal::NeedsStream)
    }

    pub fn call_context(self, meta: Meta, hops: &[Hop], record: &mut Record) -> Arc<CallContext> {
        let reporter = self.outbox.map(|outbox| Reporter {
            outbox: outbox.clone(),
            progress_token: meta.progress_token,
            log_level: self.log_level(meta.log_level).boxed().shared(),
            last_progress: None.into(),
        });
        let context = Arc::new(CallContext {
            identity: Some(self.caller.principal.identity.clone()),
            hop_identities: hops
                .iter()
                .map(|hop| hop.caller.principal.identity.clone())
                .collect(),
            client_capabilities: self.client.capabilities.clone(),
            meta: meta.json,
            reporter,
            trace: record.trace.clone(),
            ..CallContext::default()
        });
        record.notes = Some(context.notes.clone());
        context
    }

    /// A session keeps its level in the store. Without a session, each request names its own.
    fn log_level(
        self,
        of_request: Option<LogLevel>,
    ) -> impl Future<Output = Option<LogLevel>> + use<> {
        let tenant = self.caller.tenant.handle.clone();
        let server_id = self.caller.server.id;
        let session = self.client.session.clone();
        async move {
            let Some(session) = session else {
                return of_request;
            };
            let interests = Interests::load(&tenant, server_id, &session).await;
            Some(
                interests
                    .unwrap_or_default()
                    .level
                    .unwrap_or(LogLevel::Info),
            )
        }
    }
}
