//! The metrics listener's routes.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use http::StatusCode;
use tokio::{runtime::Handle, sync::Mutex};

use super::response::{self, Response};
use crate::{
    catalog::Follower,
    scheduler::{Lifecycle, Phase},
    telemetry::Metrics,
};

/// Anyone who reaches the listener can scrape. So the renderer rests this many times as long as it
/// has worked.
const REST_FACTOR: u32 = 9;
const LONGEST_REST: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Probes {
    pub metrics: Metrics,
    pub follower: Arc<Follower>,
    pub lifecycle: Lifecycle,
    /// A thread of its own, so that a large scrape delays neither probes nor calls.
    pub renderer: Handle,
    pub latest_scrape: Arc<Mutex<Option<Scrape>>>,
}

pub struct Scrape {
    began: Instant,
    rest_until: Instant,
    text: Bytes,
}

impl Probes {
    pub async fn answer(self, path: &str) -> Response {
        match path {
            "/metrics" => response::whole(prometheus::TEXT_FORMAT, self.scrape().await),
            "/healthz" => text(StatusCode::OK, "ok\n"),
            "/readyz" => self.readiness(),
            _ => text(StatusCode::NOT_FOUND, "try /metrics, /healthz or /readyz\n"),
        }
    }

    /// Scrapes that wait together share one rendering, which began after they all arrived.
    async fn scrape(self) -> Bytes {
        let asked = Instant::now();
        let mut latest = self.latest_scrape.lock_owned().await;
        if let Some(scrape) = latest.as_ref().filter(|scrape| scrape.began >= asked) {
            return scrape.text.clone();
        }
        if let Some(scrape) = latest.as_ref() {
            tokio::time::sleep_until(scrape.rest_until.into()).await;
        }
        let rendering = self.renderer.spawn(async move {
            let began = Instant::now();
            let text = Bytes::from(self.metrics.render());
            let rest = LONGEST_REST.min(began.elapsed() * REST_FACTOR);
            let rest_until = Instant::now() + rest;
            latest
                .insert(Scrape {
                    began,
                    rest_until,
                    text,
                })
                .text
                .clone()
        });
        rendering.await.expect("rendering does not panic")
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
