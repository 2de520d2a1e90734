//! A tenant's API keys and secrets. Neither is ever read back.

use axum::Json;
use http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{
    ApiError, Result, Routes,
    authority::TenantScope,
    etag::Tagged,
    input::{Filtered, JsonBody, Page, Paging, Search, created_or_ok},
};
use crate::{
    access::{ApiKey, KeyRole, KeySettings},
    changes::State,
    clock::{format_time, now_ms},
};

const MAX_KEY_TEXT_BYTES: usize = 8 << 10;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_keys, create_key))
        .routes(routes!(get_key, delete_key))
        .routes(routes!(list_secrets))
        .routes(routes!(get_secret, put_secret, delete_secret))
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
struct NewKey {
    name: String,
    role: KeyRole,
    /// For servers' rules.
    scopes: Vec<String>,
    groups: Vec<String>,
    /// RFC 3339, in UTC.
    expires_at: Option<String>,
    expires_in_seconds: Option<u32>,
}

#[derive(Serialize, ToSchema)]
struct KeyView {
    id: String,
    /// Shown once, when the key is made.
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<String>,
    name: String,
    role: KeyRole,
    scopes: Vec<String>,
    groups: Vec<String>,
    created_at: String,
    expires_at: Option<String>,
}

fn view(key: &ApiKey) -> KeyView {
    let KeySettings {
        name,
        role,
        scopes,
        groups,
    } = key.settings.clone();
    let expires_at = key.principal.expires_at.map(format_time);
    KeyView {
        id: key.id.clone(),
        key: None,
        name,
        role,
        scopes,
        groups,
        created_at: format_time(key.created_at),
        expires_at,
    }
}

/// List a tenant's keys.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/keys", params(Paging, Search), responses((status = OK, body = Page<KeyView>)))]
async fn list_keys(
    scope: TenantScope,
    Filtered(paging, search): Filtered<Search>,
) -> Json<Page<KeyView>> {
    let keys = scope.tenant.keys.values();
    let found = keys.filter(|key| search.finds(&key.settings.name) || search.finds(&key.id));
    paging.of_all(found.map(|key| (&key.id, key)), |_, key| view(key))
}

/// Make a key.
#[utoipa::path(post, path = "/v1/tenants/{tenant}/keys", request_body = NewKey, responses((status = CREATED, body = KeyView)))]
async fn create_key(
    scope: TenantScope,
    JsonBody(new): JsonBody<NewKey>,
) -> Result<(StatusCode, Json<KeyView>)> {
    let NewKey {
        name,
        role,
        scopes,
        groups,
        expires_at,
        expires_in_seconds,
    } = new;
    if name.len()
        + scopes
            .iter()
            .chain(&groups)
            .map(|text| text.len() + 1)
            .sum::<usize>()
        > MAX_KEY_TEXT_BYTES
    {
        return Err(ApiError::invalid(format!(
            "a key's name, scopes and groups have at most {MAX_KEY_TEXT_BYTES} bytes together"
        )));
    }
    let expires_at = match (expires_at, expires_in_seconds) {
        (Some(_), Some(_)) => {
            return Err(ApiError::invalid(
                "give expires_at or expires_in_seconds, not both",
            ));
        }
        (Some(time), None) => {
            let time = humantime::parse_rfc3339_weak(&time)
                .map_err(|error| ApiError::invalid(format!("expires_at: {error}")))?;
            Some(
                time.duration_since(std::time::UNIX_EPOCH)
                    .map_or(0, |since| since.as_millis() as i64),
            )
        }
        (None, seconds) => seconds.map(|seconds| now_ms() + i64::from(seconds) * 1000),
    };
    let settings = KeySettings {
        name,
        role,
        scopes,
        groups,
    };
    let created = scope
        .editor()
        .create_key(&scope.tenant.name, &settings, expires_at)
        .await?;
    let mut view = view(&created.key);
    view.key = Some(created.secret);
    Ok((StatusCode::CREATED, Json(view)))
}

/// Show a key.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/keys/{key}", responses((status = OK, body = KeyView)))]
async fn get_key(scope: TenantScope) -> Result<Json<KeyView>> {
    Ok(Json(view(scope.tenant.key(scope.part("key"))?)))
}

/// Revoke a key: at once on this node, and within a second on the others.
#[utoipa::path(delete, path = "/v1/tenants/{tenant}/keys/{key}", responses((status = NO_CONTENT)))]
async fn delete_key(scope: TenantScope) -> Result<StatusCode> {
    scope
        .editor()
        .delete_key(&scope.tenant.name, scope.part("key"))
        .await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
struct NewSecret {
    value: String,
}

#[derive(Serialize, ToSchema)]
struct SecretView {
    name: String,
    updated_at: String,
    /// For `If-Match`.
    etag: String,
}

fn secret_view(name: &str, updated_at: i64) -> SecretView {
    SecretView {
        name: name.to_owned(),
        updated_at: format_time(updated_at),
        etag: State::of_secret(updated_at).etag(),
    }
}

/// List the names of a tenant's secrets.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/secrets", params(Paging, Search), responses((status = OK, body = Page<SecretView>)))]
async fn list_secrets(
    scope: TenantScope,
    Filtered(paging, search): Filtered<Search>,
) -> Json<Page<SecretView>> {
    let found = scope
        .tenant
        .secrets
        .iter()
        .filter(|(name, _)| search.finds(name));
    paging.of_all(found, |name, secret| secret_view(name, secret.updated_at))
}

/// Show when a secret was last set.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/secrets/{secret}", responses((status = OK, body = SecretView)))]
async fn get_secret(scope: TenantScope) -> Result<Tagged<SecretView>> {
    let name = scope.part("secret");
    let view = secret_view(name, scope.tenant.secret(name)?.updated_at);
    Ok(Tagged(view.etag.clone(), view))
}

/// Set a secret. Plugins get the new value from their next call on.
#[utoipa::path(put, path = "/v1/tenants/{tenant}/secrets/{secret}", request_body = NewSecret, responses((status = OK, body = SecretView), (status = CREATED, body = SecretView)))]
async fn put_secret(
    scope: TenantScope,
    JsonBody(new): JsonBody<NewSecret>,
) -> Result<(StatusCode, Tagged<SecretView>)> {
    let name = scope.part("secret");
    let put = scope
        .editor()
        .put_secret(&scope.tenant.name, name, &new.value)
        .await?;
    let view = secret_view(name, put.at);
    Ok((created_or_ok(put.is_new), Tagged(view.etag.clone(), view)))
}

/// Delete a secret.
#[utoipa::path(delete, path = "/v1/tenants/{tenant}/secrets/{secret}", responses((status = NO_CONTENT)))]
async fn delete_secret(scope: TenantScope) -> Result<StatusCode> {
    scope
        .editor()
        .delete_secret(&scope.tenant.name, scope.part("secret"))
        .await?;
    Ok(StatusCode::NO_CONTENT)
}
