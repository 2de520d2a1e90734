//! The metrics listener's routes.

use http::StatusCode;

use super::response::{self, Response};
use crate::{
    catalog::Catalog,
    shard::{Lifecycle, Phase},
    telemetry::Metrics,
};

/// A node whose store is down stays ready, since it still serves calls that need no state.
pub async fn probe(
    path: &str,
    metrics: Metrics,
    catalog: &Catalog,
    lifecycle: &Lifecycle,
) -> Response {
    let (status, text) = match (path, lifecycle.phase()) {
        ("/metrics", _) => {
            let text = tokio::task::spawn_blocking(move || metrics.render())
                .await
                .expect("rendering does not panic");
            return response::whole(prometheus::TEXT_FORMAT, text.into());
        }
        ("/healthz", _) => (StatusCode::OK, "ok\n"),
        ("/readyz", Phase::Draining) => (StatusCode::SERVICE_UNAVAILABLE, "draining\n"),
        ("/readyz", _) if catalog.is_stale() => (
            StatusCode::SERVICE_UNAVAILABLE,
            "the store has been out of reach for too long\n",
        ),
        ("/readyz", _) => (StatusCode::OK, "ready\n"),
        _ => (StatusCode::NOT_FOUND, "try /metrics, /healthz or /readyz\n"),
    };
    let mut response = response::whole("text/plain", text.into());
    *response.status_mut() = status;
    response
}
