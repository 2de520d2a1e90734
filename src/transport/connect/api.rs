//! A caller's own connections, for a program that has the caller's token.

use http::{Method, StatusCode, request::Parts};
use serde_json::json;

use crate::{
    catalog::Caller,
    dispatch::Rejected,
    protocol::{Refusal, RpcError},
    transport::{
        endpoint::{Endpoint, ServerPath},
        peer::Peer,
        response::{self, Response},
    },
};

impl Endpoint {
    pub(super) async fn connections_api(
        &self,
        path: ServerPath<'_>,
        id: Option<&str>,
        head: &Parts,
        peer: &Peer,
    ) -> Response {
        let mut response = match self.admit(path, head, peer).await {
            Ok((caller, _)) => match self.list_or_revoke(&caller, &head.method, id).await {
                Ok(response) => response,
                Err(error) => self.refuse(head, Rejected::from(&caller), error),
            },
            Err(error) => self.refuse(head, Rejected::from(&error), error.refusal.clone().into()),
        };
        self.add_challenge(head, path, &mut response);
        response
    }

    async fn list_or_revoke(
        &self,
        caller: &Caller,
        method: &Method,
        id: Option<&str>,
    ) -> Result<Response, RpcError> {
        let Caller {
            tenant,
            server,
            principal,
        } = caller;
        tenant.handle.check_request_limits(principal)?;
        let delegation = &self.flows.delegation;
        let own = delegation
            .own_connections(tenant, server, &principal.id)
            .await?;
        match (method, id) {
            (&Method::GET, None) => Ok(response::json(json!({"items": own}).to_string())),
            (&Method::DELETE, Some(id)) if own.iter().any(|connection| connection.id == id) => {
                delegation
                    .revoke(tenant, tenant.handle.store(), id, |_| None)
                    .await?;
                Ok(response::empty(StatusCode::NO_CONTENT))
            }
            (&Method::DELETE, Some(_)) => Err(Refusal::UnknownConnection.into()),
            _ => Err(Refusal::UnknownRoute.into()),
        }
    }
}
