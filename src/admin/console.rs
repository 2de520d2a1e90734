//! The web console: static files that use the admin API like any other client.

use axum::response::{IntoResponse, Response};
use http::{Method, Uri, header};
use include_dir::{Dir, include_dir};

use super::{ApiError, Result};

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/admin/console");

/// Tenants' text could only run if it became an inline script, and none is allowed.
const POLICY: &str = "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; \
    base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'";

pub async fn serve(method: Method, uri: Uri) -> Result<Response> {
    let name = if uri.path() == "/" {
        Some("index.html")
    } else {
        uri.path().strip_prefix("/console/")
    };
    let file = name
        .and_then(|name| FILES.get_file(name))
        .filter(|_| matches!(method, Method::GET | Method::HEAD));
    let file = file.ok_or_else(|| ApiError::not_found("such route; /openapi.json lists them"))?;
    let content_type = match file
        .path()
        .extension()
        .and_then(|extension| extension.to_str())
    {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/html; charset=utf-8",
    };
    let headers = [
        (header::CONTENT_TYPE, content_type),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-cache"),
    ];
    Ok((headers, file.contents()).into_response())
}
