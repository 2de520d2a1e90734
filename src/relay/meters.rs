//! The relay's own metrics.

use prometheus::{IntCounter, IntGauge};

use super::carried::Carried;
use crate::telemetry::Metrics;

/// How the relay answered a request.
#[derive(Clone, Copy)]
pub(super) enum Outcome {
    Answered,
    NoNode,
    Broken,
    Refused,
}

/// Why a stream ended.
#[derive(Clone, Copy)]
pub(super) enum Reason {
    Client,
    Finished,
    Refused,
    Timeout,
    Stopping,
    Overload,
}

pub(super) struct Meters {
    /// By `Outcome`.
    pub requests: [IntCounter; 4],
    pub retries: IntCounter,
    /// By `Carried::kind`.
    pub streams: [IntGauge; 3],
    pub waiting: IntGauge,
    pub reconnects: IntCounter,
    /// By `Reason`.
    pub ended: [IntCounter; 6],
}

impl Meters {
    pub fn new(metrics: &Metrics) -> Self {
        let streams = metrics.gauges(
            "berth_relay_streams",
            "Streams that the relay carries.",
            &["kind"],
        );
        Self {
            requests: metrics.counters(
                "berth_relay_requests_total",
                "Requests, by whether a node answered them.",
                "outcome",
                ["answered", "no_node", "broken", "refused"],
            ),
            retries: metrics.counter(
                "berth_relay_retries_total",
                "Further attempts to get a new request to a node.",
            ),
            streams: Carried::KINDS.map(|kind| streams.with_label_values(&[kind])),
            waiting: metrics.gauge("berth_relay_streams_waiting", "Streams that have no node."),
            reconnects: metrics.counter(
                "berth_relay_reconnects_total",
                "Streams that were opened again at a node.",
            ),
            ended: metrics.counters(
                "berth_relay_streams_ended_total",
                "Streams that have ended, by the reason.",
                "reason",
                [
                    "client", "finished", "refused", "timeout", "stopping", "overload",
                ],
            ),
        }
    }
}

/// Counts in a gauge until it is dropped.
pub(super) struct Counted<'a>(&'a IntGauge);

impl<'a> Counted<'a> {
    pub fn in_gauge(gauge: &'a IntGauge) -> Self {
        gauge.inc();
        Self(gauge)
    }
}

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.dec();
    }
}
