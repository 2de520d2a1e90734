//! Counts and times the requests of one kind.

use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use parking_lot::Mutex;
use prometheus::proto;
use serde::{Deserialize, Serialize};

use super::{Family, metrics::BUCKETS};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Ok,
    /// A result with `isError`.
    ToolError,
    /// A JSON-RPC error for which the request is to blame, or that a plugin chose.
    Error,
    /// -32603.
    Internal,
    Denied,
    Limited,
    Unavailable,
    Cancelled,
}

impl Outcome {
    pub(super) const NAMES: [&str; 8] = [
        "ok",
        "tool_error",
        "error",
        "internal",
        "denied",
        "limited",
        "unavailable",
        "cancelled",
    ];

    /// Whether berth would not serve the request, or could not.
    pub fn is_refusal(self) -> bool {
        matches!(self, Self::Denied | Self::Limited | Self::Unavailable)
    }

    pub fn as_str(self) -> &'static str {
        Self::NAMES[self as usize]
    }
}

#[derive(Default)]
pub struct Meter {
    outcomes: [AtomicU64; Outcome::NAMES.len()],
    buckets: [AtomicU64; BUCKETS.len() + 1],
    total_micros: AtomicU64,
    pub(super) last_scrape: Mutex<Option<Box<Scraped>>>,
}

/// What the last scrape saw of a meter.
#[derive(Default)]
pub(super) struct Scraped {
    pub totals: Totals,
    /// Its requests, with the older ones counting for less.
    pub activity: f64,
    pub was_named: bool,
    /// Whether some of its counts have ever gone to an `(other)`.
    pub was_folded: bool,
}

/// A meter's numbers at one moment.
#[derive(Clone, Default)]
pub struct Totals {
    outcomes: [u64; Outcome::NAMES.len()],
    buckets: [u64; BUCKETS.len() + 1],
    micros: u64,
    /// Whether some of this has been exported under other labels.
    pub(super) was_folded: bool,
}

impl Meter {
    /// Counts an outcome without a duration.
    pub fn count(&self, outcome: Outcome) {
        self.outcomes[outcome as usize].fetch_add(1, Relaxed);
    }

    pub fn record(&self, outcome: Outcome, duration: Duration) {
        let seconds = duration.as_secs_f64();
        self.count(outcome);
        self.buckets[BUCKETS.partition_point(|bound| *bound < seconds)].fetch_add(1, Relaxed);
        self.total_micros
            .fetch_add(duration.as_micros() as u64, Relaxed);
    }

    pub fn totals(&self) -> Totals {
        let read = |count: &AtomicU64| count.load(Relaxed);
        Totals {
            outcomes: self.outcomes.each_ref().map(read),
            buckets: self.buckets.each_ref().map(read),
            micros: read(&self.total_micros),
            was_folded: false,
        }
    }
}

impl Totals {
    /// The outcomes that have occurred, with their counts.
    pub fn outcomes(&self) -> impl Iterator<Item = (&'static str, u64)> + use<> {
        let counts = Outcome::NAMES.into_iter().zip(self.outcomes);
        counts.filter(|(_, count)| *count > 0)
    }

    pub fn requests(&self) -> u64 {
        self.outcomes.iter().sum()
    }

    pub fn seconds(&self) -> f64 {
        self.micros as f64 / 1e6
    }

    /// Adds what a meter has counted between two moments.
    pub(super) fn add_growth(&mut self, before: &Self, now: &Self) {
        let add = |sums: &mut [u64], before: &[u64], now: &[u64]| {
            for ((sum, before), now) in sums.iter_mut().zip(before).zip(now) {
                *sum += now - before;
            }
        };
        add(&mut self.outcomes, &before.outcomes, &now.outcomes);
        add(&mut self.buckets, &before.buckets, &now.buckets);
        self.micros += now.micros - before.micros;
    }

    /// Adds a series for each outcome that has occurred.
    pub fn count_into(&self, family: &mut Family, labels: &[(&str, &str)]) {
        for (name, count) in self.outcomes() {
            family.add(&[labels, &[("outcome", name)]].concat(), count as f64);
            self.mark_last_series(family);
        }
    }

    pub(super) fn time_into(&self, family: &mut Family, labels: &[(&str, &str)]) {
        family.series(labels).set_histogram(self.histogram());
        self.mark_last_series(family);
    }

    fn mark_last_series(&self, family: &mut Family) {
        if !self.was_folded {
            let last = family.proto.get_metric().len() - 1;
            family.counted_from_zero.push(last);
        }
    }

    pub(super) fn histogram(&self) -> proto::Histogram {
        let mut count = 0;
        let buckets = BUCKETS.iter().zip(self.buckets).map(|(bound, hits)| {
            count += hits;
            let mut bucket = proto::Bucket::default();
            bucket.set_upper_bound(*bound);
            bucket.set_cumulative_count(count);
            bucket
        });
        let mut histogram = proto::Histogram::default();
        histogram.set_bucket(buckets.collect());
        histogram.set_sample_count(self.buckets.iter().sum());
        histogram.set_sample_sum(self.seconds());
        histogram
    }
}
