//! The metrics listener's routes.

use std::sync::Arc;

use http::StatusCode;

use super::response::{self, Response};
use crate::{
    catalog::Follower,
    scheduler::{Lifecycle, Phase},
    telemetry::Metrics,
};

#[derive(Clone)]
pub struct Probes {
    pub metrics: Metrics,
    pub follower: Arc<Follower>,
    pub lifecycle: Lifecycle,
}

impl Probes {
    pub async fn answer(self, path: &str) -> Response {
        match path {
            "/metrics" => {
                let rendering = tokio::task::spawn_blocking(move || self.metrics.render());
                let text = rendering.await.expect("rendering does not panic");
                response::whole(prometheus::TEXT_FORMAT, text.into())
            }
            "/healthz" => text(StatusCode::OK, "ok\n"),
            "/readyz" => self.readiness(),
            _ => text(StatusCode::NOT_FOUND, "try /metrics, /healthz or /readyz\n"),
        }
    }

    /// A node whose store is down stays ready for a time, since it still serves calls that need no
    /// state.
    fn readiness(&self) -> Response {
        match self.lifecycle.phase() {
            Phase::Starting => return text(StatusCode::SERVICE_UNAVAILABLE, "warming up\n"),
            Phase::Draining => return text(StatusCode::SERVICE_UNAVAILABLE, "draining\n"),
            Phase::Serving | Phase::HandedOver => {}
        }
        if self.follower.is_stale() {
            return text(
                StatusCode::SERVICE_UNAVAILABLE,
                "the store has been out of reach for too long\n",
            );
        }
        text(StatusCode::OK, "ready\n")
    }
}

fn text(status: StatusCode, text: &'static str) -> Response {
    let mut response = response::whole("text/plain", text.into());
    *response.status_mut() = status;
    response
}
