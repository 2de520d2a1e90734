//! Hands a notification of the server's to the host.

use crate::{
    berth::plugin::host::{self, Level},
    catalog::is_uri,
    json::Members,
    wire::RequestId,
};

/// `request` is the one on whose stream the notification came.
pub fn pass_on(method: &str, params: &str, request: &RequestId) {
    let params = Members::of(params);
    match method {
        "notifications/progress" if params.get("progressToken") == Some(request.as_json()) => {
            if let Some(progress) = params.read("progress") {
                let message = params.string("message");
                host::progress(progress, params.read("total"), message.as_deref());
            }
        }
        "notifications/message" => {
            let data = params.get("data").unwrap_or("null");
            host::log(level(&params), params.string("logger").as_deref(), data);
        }
        "notifications/resources/updated" => {
            if let Some(uri) = params.string("uri").filter(|uri| is_uri(uri)) {
                host::resource_updated(&uri);
            }
        }
        "notifications/tools/list_changed"
        | "notifications/prompts/list_changed"
        | "notifications/resources/list_changed" => host::catalog_changed(),
        _ => {}
    }
}

fn level(params: &Members) -> Level {
    match params.string("level").as_deref() {
        Some("debug") => Level::Debug,
        Some("notice") => Level::Notice,
        Some("warning") => Level::Warning,
        Some("error") => Level::Error,
        Some("critical") => Level::Critical,
        Some("alert") => Level::Alert,
        Some("emergency") => Level::Emergency,
        _ => Level::Info,
    }
}
