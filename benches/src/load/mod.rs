//! The ways to drive clients, and what is counted while they run.

pub mod closed;
mod metronome;
pub mod open;

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, Result, ensure};

pub use self::metronome::Metronome;
use crate::client::Outcome;

/// How long a server may keep the benchmark waiting for what should be prompt.
pub const TIMEOUT: Duration = Duration::from_secs(60);

/// One timer around a whole run, because one for each call would slow the generator.
pub async fn within<T>(limit: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(limit, work)
        .await
        .ok()
        .with_context(|| format!("no answer within {limit:.0?}"))?
}

#[derive(Default)]
pub struct Tally {
    /// Of the calls that were served.
    pub latencies: Vec<Duration>,
    /// By HTTP status.
    pub refusals: BTreeMap<u16, usize>,
    pub refusals_without_retry_after: usize,
}

impl Tally {
    fn record(&mut self, outcome: Outcome, latency: Duration) {
        match outcome {
            Outcome::Served => self.latencies.push(latency),
            Outcome::Refused {
                status,
                has_retry_after,
            } => {
                *self.refusals.entry(status).or_default() += 1;
                self.refusals_without_retry_after += usize::from(!has_retry_after);
            }
        }
    }

    fn absorb(&mut self, other: Self) {
        self.latencies.extend(other.latencies);
        for (status, count) in other.refusals {
            *self.refusals.entry(status).or_default() += count;
        }
        self.refusals_without_retry_after += other.refusals_without_retry_after;
    }

    pub fn served(&self) -> usize {
        self.latencies.len()
    }

    pub fn refused(&self) -> usize {
        self.refusals.values().sum()
    }

    /// Refusals are cheap, so a run with any would flatter the server.
    pub fn ensure_all_served(&self) -> Result<()> {
        ensure!(
            self.refusals.is_empty(),
            "calls were refused, by status: {:?}",
            self.refusals
        );
        ensure!(
            self.served() > 0,
            "no call was made; give the run more seconds"
        );
        Ok(())
    }
}

/// One run of a crowd.
pub struct Run {
    pub tally: Tally,
    pub calls_per_second: f64,
}
