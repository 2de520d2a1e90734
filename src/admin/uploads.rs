//! The routes that take a component.

use std::{sync::Arc, time::Duration};

use axum::{Extension, Json, body::Body};
use bytes::Bytes;
use http::HeaderMap;
use http_body::Body as _;
use http_body_util::BodyExt;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, timeout_at};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{
    Admin, ApiError, Result, Routes,
    authority::{Administrator, TenantScope, current_tenant},
    etag::Tagged,
    input::QueryParams,
    views::{Offers, PluginView},
};
use crate::{
    access::Permission,
    budget::Holding,
    changes::{Actor, Upload},
    scheduler::Permit,
    tenancy::TenantHandle,
    transport::Peer,
};

/// A component is in memory whole, as its parts, and as its code.
const COPIES: usize = 3;
const BODY_TIMEOUT: Duration = Duration::from_secs(300);
const MAX_SIGNATURE_BYTES: usize = 256;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(inspect_component))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub(super) struct UploadOptions {
    /// Stage the version for this percentage of callers, and leave the active one in place.
    stage: Option<i64>,
    /// Add the origins that an OpenAPI document or a URL names to `allowed_hosts`.
    #[serde(default)]
    grant: bool,
}

/// Upload a component, an OpenAPI document or a remote server's URL. It is tried before it goes live.
#[utoipa::path(
    put, path = "/v1/tenants/{tenant}/servers/{server}/plugins/{plugin}",
    params(UploadOptions, ("Berth-Signature" = Option<String>, Header, description = "What `cosign sign-blob` printed for the component.")),
    request_body(content(("application/wasm"), ("application/json"), ("application/yaml"), ("text/uri-list"))), responses((status = OK, body = PluginView)),
)]
pub(super) async fn upload_plugin(
    scope: TenantScope,
    QueryParams(options): QueryParams<UploadOptions>,
    Extension(peer): Extension<Peer>,
    headers: HeaderMap,
    body: Body,
) -> Result<Tagged<PluginView>> {
    scope.server()?;
    let signature = headers
        .get("berth-signature")
        .map(read_signature)
        .transpose()?;
    let (component, held) = receive(scope.admin(), &scope.tenant.handle, &peer, body).await?;
    let scope = scope.current()?;
    let upload = Upload {
        component,
        signature,
        stage: options.stage,
        grants: options.grant,
    };
    let editor = scope.editor();
    editor.check_upload_is_expected(&scope.tenant, &scope.plugin_path())?;
    let compiled = editor.compile_upload(&scope.tenant, upload).await?;
    // A client that leaves stops the compiler. But what follows goes to its end, so that a version
    // which is committed also has its code kept.
    let finishing = tokio::spawn(async move {
        let _held = held;
        let plugin = editor.add_version(&scope.plugin_path(), compiled).await?;
        let mut view = PluginView::of(&scope, plugin.clone()).await?;
        if options.grant {
            let earlier = scope.plugin().ok();
            let mut granted = plugin.settings.allowed_hosts.clone();
            granted.retain(|origin| !earlier.is_some_and(|one| one.settings.allows(origin)));
            view.1.granted = Some(granted);
        }
        Ok(view)
    });
    finishing.await?
}

/// What an upload holds until it has ended.
struct Held {
    _transfer: Permit,
    _memory: Holding,
    _place: Holding,
}

/// Takes one of the node's places only once the component has arrived, so that a slow sender holds
/// nothing but its own tenant's permit and what it has sent.
async fn receive(
    admin: &Admin,
    tenant: &TenantHandle,
    peer: &Peer,
    mut body: Body,
) -> Result<(Bytes, Held)> {
    let limit = admin.config.max_upload_bytes;
    let declared = body.size_hint().lower();
    if declared > limit as u64 {
        return Err(ApiError::BodyTooLarge(limit));
    }
    let transfer = tenant.transfer_permit().await?;
    let owner = peer.owner();
    let mut memory = tenant
        .memory()
        .empty()
        .revocable_through(Arc::downgrade(&owner));
    let mut component = Vec::with_capacity(declared as usize);
    let deadline = Instant::now() + BODY_TIMEOUT;
    loop {
        let next_byte_by = deadline.min(Instant::now() + admin.config.request_timeout);
        let chunk = match timeout_at(next_byte_by, body.frame()).await {
            Ok(Some(Ok(frame))) => frame.into_data().unwrap_or_default(),
            Ok(None) => break,
            Ok(Some(Err(_))) => return Err(ApiError::BodyBrokeOff),
            Err(_) => return Err(ApiError::BodyTimeout),
        };
        if component.len() + chunk.len() > limit {
            return Err(ApiError::BodyTooLarge(limit));
        }
        memory.try_grow(COPIES * chunk.len())?;
        component.extend_from_slice(&chunk);
    }
    let held = Held {
        _place: tenant.upload_place().await?,
        _transfer: transfer,
        _memory: memory,
    };
    Ok((component.into(), held))
}

fn read_signature(header: &http::HeaderValue) -> Result<String> {
    match header.to_str() {
        Ok(text) if text.len() <= MAX_SIGNATURE_BYTES => Ok(text.to_owned()),
        _ => Err(ApiError::invalid(
            "Berth-Signature is not a Base64 signature",
        )),
    }
}

#[derive(Serialize, ToSchema)]
struct Inspection {
    digest: String,
    size: usize,
    offers: Offers,
    /// The interfaces that it needs.
    imports: Vec<String>,
    warnings: Vec<String>,
}

/// Check a component as an upload would, without settings, and store nothing.
#[utoipa::path(post, path = "/v1/inspect", request_body(content_type = "application/wasm"), responses((status = OK, body = Inspection)))]
async fn inspect_component(
    administrator: Administrator,
    Extension(peer): Extension<Peer>,
    body: Body,
) -> Result<Json<Inspection>> {
    let Administrator {
        admin, identity, ..
    } = &administrator;
    let is_operator = identity.permits_everywhere(Permission::Release);
    let mut tenant = admin.editor.unstored_tenant()?;
    let mut authority = None;
    if !is_operator {
        let mut own = admin.own_tenants(identity).into_iter();
        let payer = own.find(|tenant| identity.permits(tenant, Permission::Release, None));
        tenant = payer.ok_or_else(|| administrator.deny(ApiError::RoleForbids))?;
        authority = Some(administrator.authority_in(&tenant, Permission::Release, None)?);
    }
    let (component, _held) = receive(admin, &tenant.handle, &peer, body).await?;
    if let Some(authority) = &authority {
        tenant = current_tenant(admin, &tenant, authority)?;
    }
    let size = component.len();
    let editor = admin.editor.acting_as(Actor {
        authority,
        ..Actor::default()
    });
    let found = editor.inspect(&tenant, component, is_operator).await?;
    let warnings = [found.manifest.warnings(""), found.skipped_functions].concat();
    Ok(Json(Inspection {
        digest: found.digest,
        size,
        offers: Offers::of(&found.manifest, ""),
        imports: found.imports,
        warnings,
    }))
}
