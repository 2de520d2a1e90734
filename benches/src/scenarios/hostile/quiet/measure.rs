//! Does the quiet tenant's work in an open loop, and times it.

use std::{
    cell::RefCell,
    rc::Rc,
    time::{Duration, Instant},
};

use anyhow::Result;
use futures_util::future::try_join_all;
use tokio::{sync::Semaphore, task::JoinSet};

use super::{QuietTenant, Timings, Work, client::QuietClient};
use crate::load::{Metronome, within};

/// Work that takes longer is an error.
const TIMEOUT: Duration = Duration::from_secs(10);
/// One piece of work in this many opens a new connection.
const NEW_CONNECTION_EVERY: u32 = 5;

#[derive(Clone)]
pub struct Measurement {
    client: Rc<QuietClient>,
    timings: Rc<RefCell<Timings>>,
}

impl Measurement {
    /// Does each kind of work once, untimed.
    pub async fn warm_up(tenant: QuietTenant) -> Self {
        let measurement = Self {
            client: Rc::new(QuietClient::new(tenant)),
            timings: Rc::default(),
        };
        for work in Work::ALL {
            let outcome = within(TIMEOUT, measurement.client.perform(work, false)).await;
            measurement.note_error(work, outcome);
        }
        measurement
    }

    /// Resolves when the time is up, and all work has been answered or has timed out.
    pub async fn run(self, length: Duration) -> Result<Timings> {
        try_join_all(Work::ALL.map(|work| self.repeat(work, length))).await?;
        Ok(self.timings.take())
    }

    async fn repeat(&self, work: Work, length: Duration) -> Result<()> {
        let metronome = Metronome::start(work.per_second())?;
        let last_beat = (length.as_secs_f64() * work.per_second()).ceil() as u32;
        let places = Rc::new(Semaphore::new(work.most_at_once()));
        let mut under_way = JoinSet::new();
        let mut beat = 0;
        while beat < last_beat {
            for _ in 0..metronome.beats().await?.min(last_beat - beat) {
                beat += 1;
                let due = metronome.time_of(beat);
                let measurement = self.clone();
                let places = places.clone();
                under_way.spawn_local(async move {
                    let attempt = async {
                        let _place = places.acquire().await?;
                        measurement
                            .client
                            .perform(work, beat % NEW_CONNECTION_EVERY == 0)
                            .await
                    };
                    let outcome = within(TIMEOUT, attempt).await;
                    measurement.record(work, due, outcome);
                });
            }
            while under_way.try_join_next().is_some() {}
        }
        under_way.join_all().await;
        Ok(())
    }

    fn record(&self, work: Work, due: Instant, outcome: Result<()>) {
        self.timings.borrow_mut().latencies[work as usize].push(due.elapsed());
        self.note_error(work, outcome);
    }

    fn note_error(&self, work: Work, outcome: Result<()>) {
        if let Err(error) = outcome {
            self.timings
                .borrow_mut()
                .errors
                .add(error.context(work.name()));
        }
    }
}
