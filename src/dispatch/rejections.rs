//! Counts and records the requests that are turned away before they can be dispatched.

use std::time::Duration;

use http::HeaderMap;

use super::{
    authenticate::AuthError,
    record::{Recorder, audit_entry, with_expiry},
};
use crate::{
    access::Principal,
    accounting::{Account, CallRecord, RecordLimits, new_call_id},
    catalog::{Caller, Server},
    clock::now_ms,
    protocol::{Method, Refusal, RpcError},
    store::Counts,
    telemetry::{Outcome, Trace},
};

/// What is known of such a request.
#[derive(Clone, Copy, Default)]
pub struct Rejected<'a> {
    /// The names of the tenant and the server that it asked for. Neither need exist.
    pub names: Option<(&'a str, &'a str)>,
    /// Present if the answer shows that the server exists.
    pub server: Option<&'a Server>,
    /// Whose credential it has, even if that was not accepted.
    pub principal: Option<&'a Principal>,
    pub is_authenticated: bool,
    pub method: Option<Method>,
    pub headers: Option<&'a HeaderMap>,
}

impl<'a> From<&'a Caller> for Rejected<'a> {
    fn from(caller: &'a Caller) -> Self {
        Self {
            names: Some((&caller.tenant.name, &caller.server.name)),
            server: Some(&caller.server),
            principal: Some(&caller.principal),
            is_authenticated: true,
            ..Self::default()
        }
    }
}

impl<'a> From<&'a AuthError> for Rejected<'a> {
    fn from(error: &'a AuthError) -> Self {
        Self {
            server: error.server.as_deref(),
            principal: error.principal.as_deref(),
            ..Self::default()
        }
    }
}

impl Recorder {
    /// Gives the error the id of its record, if it gets one.
    pub fn reject(&self, request: Rejected, error: &mut RpcError) {
        let Rejected {
            server,
            principal,
            method,
            ..
        } = request;
        let meters = server.map_or(&self.unknown_server, |server| &server.meters);
        let meter = match method {
            Some(method) => meters.method(method as usize, method.as_str()),
            None => meters.unknown_method(),
        };
        let outcome = error.outcome();
        meter.count(outcome);
        if outcome == Outcome::Denied
            && let Some(audit) = &self.audit
        {
            let principal = principal.map(|principal| principal.id.as_str());
            audit.record(&audit_entry(meters, principal, method, outcome));
        }
        // Clients try GET and DELETE as a matter of course, to learn what a server offers.
        if !matches!(error.refusal(), Some(Refusal::MethodNotAllowed(_))) {
            self.account_for(request, error);
        }
    }

    fn account_for(&self, request: Rejected, error: &mut RpcError) {
        let Some((tenant, server)) = request.names else {
            return;
        };
        let Some(tenant) = self.catalog.tenant(tenant) else {
            return;
        };
        let account = Account {
            tenant_id: tenant.id,
            tenant: &tenant.name,
            server,
            principal: request.principal,
            limits: RecordLimits::of(&tenant.limits),
        };
        // The users of a whole issuer must not take up the rows of the tenant's own.
        let counted = Account {
            principal: request
                .principal
                .filter(|one| request.is_authenticated || one.key.is_some()),
            server: if tenant.servers.contains_key(server) {
                server
            } else {
                ""
            },
            ..account
        };
        let refused = Counts {
            refused: 1,
            ..Counts::default()
        };
        self.accounting.count(&counted, "", refused);

        let mut trace = Trace::default();
        if let Some(headers) = request.headers {
            trace.incoming.fill_from(headers);
        }
        let began_at = now_ms();
        let id = new_call_id(began_at);
        let call = CallRecord {
            id: &id,
            began_at,
            duration: Duration::ZERO,
            method: request.method,
            tool: None,
            plugin: None,
            version: None,
            outcome: error.outcome(),
            failure: Some(with_expiry(error.failure(), request.principal)),
            trace_id: trace.id(),
            task_status: None,
            notes: None,
        };
        self.accounting.record(&account, call);
        // Otherwise the id would tell a stranger which tenants exist.
        if request.server.is_some() && account.limits.keeps_records() {
            error.add_call_id(&id);
        }
    }
}
