//! The metrics listener's routes, and the readiness that a node also reports on its MCP listener.

use std::{
    net::IpAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use http::{HeaderName, StatusCode, request::Parts};
use tokio::{runtime::Handle, sync::Mutex};

use super::response::{self, Response};
use crate::{
    catalog::Follower,
    scheduler::{Lifecycle, Phase, SHORT_WORK_NICENESS, start_runtime},
    telemetry::Metrics,
};

/// Anyone who reaches the listener can scrape. So the renderer rests this many times as long as it
/// has worked.
const REST_FACTOR: u32 = 9;
const LONGEST_REST: Duration = Duration::from_secs(2);

/// Prometheus sends this, and so do the agents that scrape in its place.
const SCRAPE_TIMEOUT: &str = "x-prometheus-scrape-timeout-seconds";

pub const READINESS_PATH: &str = "/readyz";
/// Tells a relay that a ready node hears of no changes just now.
pub const STORE_DOWN: HeaderName = HeaderName::from_static("berth-store-down");
/// The catalog is read four times a second.
const STORE_DOWN_AFTER: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Probes {
    metrics: Metrics,
    lifecycle: Lifecycle,
    /// Says why a process that is serving is not ready all the same.
    obstacle: Arc<dyn Fn() -> Option<&'static str> + Send + Sync>,
    /// A thread of its own, so that a large scrape delays neither probes nor calls.
    renderer: Handle,
    latest_scrape: Arc<Mutex<Option<Scrape>>>,
}

struct Scrape {
    began: Instant,
    scraper: Option<IpAddr>,
    rest_until: Instant,
    text: Bytes,
}

impl Probes {
    pub fn new(
        metrics: Metrics,
        lifecycle: Lifecycle,
        obstacle: impl Fn() -> Option<&'static str> + Send + Sync + 'static,
    ) -> std::io::Result<Self> {
        Ok(Self {
            metrics,
            lifecycle,
            obstacle: Arc::new(obstacle),
            renderer: start_runtime("berth-metrics", SHORT_WORK_NICENESS)?,
            latest_scrape: Arc::default(),
        })
    }

    pub fn of_node(
        metrics: Metrics,
        lifecycle: Lifecycle,
        follower: Arc<Follower>,
    ) -> std::io::Result<Self> {
        Self::new(metrics, lifecycle, move || obstacle_of_node(&follower))
    }

    pub async fn answer(self, head: Parts, address: IpAddr) -> Response {
        let scraper = head.headers.contains_key(SCRAPE_TIMEOUT).then_some(address);
        match head.uri.path() {
            "/metrics" => response::whole(prometheus::TEXT_FORMAT, self.scrape(scraper).await),
            "/healthz" => text(StatusCode::OK, "ok\n"),
            READINESS_PATH => readiness(&self.lifecycle, (self.obstacle)()),
            _ => text(StatusCode::NOT_FOUND, "try /metrics, /healthz or /readyz\n"),
        }
    }

    /// Scrapes that wait together share one rendering, which began after they all arrived. Each
    /// Prometheus has one of its own, since new series depend on what it has seen.
    async fn scrape(self, scraper: Option<IpAddr>) -> Bytes {
        let asked = Instant::now();
        let mut latest = self.latest_scrape.lock_owned().await;
        let is_fit = |scrape: &&Scrape| scrape.began >= asked && scrape.scraper == scraper;
        if let Some(scrape) = latest.as_ref().filter(is_fit) {
            return scrape.text.clone();
        }
        if let Some(scrape) = latest.as_ref() {
            tokio::time::sleep_until(scrape.rest_until.into()).await;
        }
        let rendering = self.renderer.spawn(async move {
            let began = Instant::now();
            let text = Bytes::from(self.metrics.render(scraper));
            let rest = LONGEST_REST.min(began.elapsed() * REST_FACTOR);
            let rest_until = Instant::now() + rest;
            latest
                .insert(Scrape {
                    began,
                    scraper,
                    rest_until,
                    text,
                })
                .text
                .clone()
        });
        rendering.await.expect("rendering does not panic")
    }
}

/// A node whose store is down stays ready for a time, since it still serves calls that need no state.
fn obstacle_of_node(follower: &Follower) -> Option<&'static str> {
    let reason = "the store has been out of reach for too long\n";
    follower.is_stale().then_some(reason)
}

fn readiness(lifecycle: &Lifecycle, obstacle: Option<&'static str>) -> Response {
    let obstacle = match lifecycle.phase() {
        Phase::Starting => Some("warming up\n"),
        Phase::Draining => Some("draining\n"),
        Phase::Serving | Phase::HandedOver => obstacle,
    };
    match obstacle {
        Some(reason) => text(StatusCode::SERVICE_UNAVAILABLE, reason),
        None => text(StatusCode::OK, "ready\n"),
    }
}

pub(super) fn readiness_for_relays(lifecycle: &Lifecycle, follower: &Follower) -> Response {
    let mut response = readiness(lifecycle, obstacle_of_node(follower));
    if follower.snapshot_age() > STORE_DOWN_AFTER {
        response.headers_mut().insert(STORE_DOWN, 1.into());
    }
    response
}

fn text(status: StatusCode, text: &'static str) -> Response {
    let mut response = response::whole("text/plain", text.into());
    *response.status_mut() = status;
    response
}
