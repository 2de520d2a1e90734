//! Decides whose request an admin request is, before any route sees it.
//!
//! The operator's are served at once, on the control threads. A tenant's administrator is one more of
//! the tenant's clients: its requests count against the tenant, and run on the tenant's time.

use std::sync::Arc;

use axum::{
    body::Body,
    extract::{Request, State},
    middleware::Next,
    response::{IntoResponse, Response},
};
use http_body::Body as _;
use http_body_util::BodyExt;

use super::{Admin, Result, input::MAX_JSON_BYTES};
use crate::{
    access::{ApiKey, KeyHash, bearer_token},
    catalog::AdminKey,
    scheduler::Work,
    tenancy::UNCOUNTED_BYTES,
    transport::Peer,
};

/// A JSON body is in memory as text and as values.
const BODY_COPIES: usize = 4;

pub async fn admit(State(admin): State<Arc<Admin>>, request: Request, next: Next) -> Response {
    let (head, body) = request.into_parts();
    let peer = head
        .extensions
        .get::<Peer>()
        .expect("the listener adds it")
        .clone();
    let token = bearer_token(&head.headers).unwrap_or_default();
    let hash = KeyHash::of(token);
    let is_operator = hash == admin.config.token;
    if is_operator {
        peer.admit_operator();
    }
    let is_stranger = !is_operator && admin.catalog.admin_key(&hash).is_none();
    let was_delayed = is_stranger && peer.delay_if_flooding(&head.headers).await;
    if !was_delayed && (is_operator || ApiKey::looks_like_one(token)) {
        // Catch up with the store, so that this request sees changes made through other nodes.
        admin.follower.sync_briefly().await;
    }
    let request = Request::from_parts(head, body);
    match admin.catalog.admin_key(&hash) {
        Some(key) => serve_tenant(key, peer, request, next).await.into_response(),
        None => next.run(request).await,
    }
}

async fn serve_tenant(key: AdminKey, peer: Peer, request: Request, next: Next) -> Result<Response> {
    let tenant = &key.tenant.handle;
    peer.admit_for(tenant, request.headers())?;
    let buffers = peer.buffers(tenant, &key.principal);
    let declared = request.body().size_hint().upper().unwrap_or(u64::MAX);
    let json_bytes = declared.min(MAX_JSON_BYTES as u64) as usize;
    let memory = tenant.memory().try_take(BODY_COPIES * json_bytes)?;
    let _memory = memory.revocable_through(Arc::downgrade(&buffers.owner));
    let serving = async move {
        buffers.tenant.check_buffers(&buffers.principal)?;
        let (head, body) = next.run(request).await.into_parts();
        if body.size_hint().lower() <= UNCOUNTED_BYTES as u64 {
            return Ok(Response::from_parts(head, body));
        }
        let whole = body
            .collect()
            .await
            .expect("every answer is in memory")
            .to_bytes();
        Ok(Response::from_parts(
            head,
            Body::from(buffers.until_sent(whole.into())),
        ))
    };
    tenant.run(Work::Unbounded, serving).await
}
