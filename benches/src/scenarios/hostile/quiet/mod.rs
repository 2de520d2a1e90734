//! The quiet tenant, the probes and the operator, in an open loop on a thread of their own.

mod client;
mod work;

use std::{
    net::SocketAddr,
    rc::Rc,
    sync::{Arc, Mutex, MutexGuard},
    time::{Duration, Instant},
};

use anyhow::Result;
use bytes::Bytes;
use futures_util::future::try_join_all;
use serde_json::json;
use tokio::{
    sync::{Semaphore, oneshot},
    task::JoinSet,
};

use self::client::QuietClient;
pub use self::work::Work;
use super::{background::Background, tally::Events};
use crate::{
    client::Endpoint,
    load::{Metronome, within},
    report::percentile_ms,
    servers::Berth,
};

pub const TENANT: &str = "quiet";
/// Uploads go to a second server, so that they do not replace the plugin that is being called.
const UPLOAD_SERVER: &str = "uploads";
/// Work that takes longer is an error.
const TIMEOUT: Duration = Duration::from_secs(10);
/// One piece of work in this many opens a new connection.
const NEW_CONNECTION_EVERY: u32 = 5;

#[derive(Clone)]
pub struct QuietTenant {
    pub endpoint: Endpoint,
    admin_key: String,
    admin_address: SocketAddr,
    metrics_address: SocketAddr,
    demo: Bytes,
}

impl QuietTenant {
    pub async fn create(berth: &Berth, demo: &Bytes, weight: u32) -> Result<Self> {
        let mut admin = berth.admin().await?;
        let endpoint = admin.host(TENANT, json!({"weight": weight}), demo).await?;
        admin.put_server(TENANT, UPLOAD_SERVER).await?;
        Ok(Self {
            endpoint,
            admin_key: admin.create_key(TENANT, "admin").await?,
            admin_address: berth.admin_address,
            metrics_address: berth.metrics_address,
            demo: demo.clone(),
        })
    }
}

#[derive(Clone, Default)]
pub struct Timings {
    /// By kind of work, from when it was due. Work that failed is included.
    latencies: [Vec<Duration>; Work::ALL.len()],
    pub errors: Events,
}

impl Timings {
    pub fn percentile_ms(&self, work: Work, percent: usize) -> f64 {
        percentile_ms(&mut self.latencies[work as usize].clone(), percent)
    }
}

/// One measurement. Its timings can be read at any moment.
#[derive(Clone, Default)]
pub struct Visit(Arc<Mutex<Timings>>);

pub struct Started {
    pub thread: Background,
    /// Each kind of work has been done once, and the measurement begins.
    pub is_warm: oneshot::Receiver<()>,
    /// The time is up, and all work has been answered or has timed out.
    pub has_ended: oneshot::Receiver<()>,
}

impl Visit {
    pub fn timings(&self) -> MutexGuard<'_, Timings> {
        self.0.lock().expect("recording does not panic")
    }

    pub fn start(&self, tenant: &QuietTenant, length: Duration) -> Result<Started> {
        let (warm, is_warm) = oneshot::channel();
        let (ended, has_ended) = oneshot::channel();
        let visit = self.clone();
        let tenant = tenant.clone();
        let thread = Background::start(TENANT, async move || {
            let client = Rc::new(QuietClient::new(tenant));
            for work in Work::ALL {
                let outcome = within(TIMEOUT, client.perform(work, false)).await;
                visit.note_error(work, outcome);
            }
            let _ = warm.send(());
            let loops = Work::ALL.map(|work| visit.repeat(&client, work, length));
            match try_join_all(loops).await {
                Ok(_) => drop(ended.send(())),
                Err(error) => eprintln!("the quiet tenant cannot keep time: {error:#}"),
            }
        })?;
        Ok(Started {
            thread,
            is_warm,
            has_ended,
        })
    }

    async fn repeat(&self, client: &Rc<QuietClient>, work: Work, length: Duration) -> Result<()> {
        let metronome = Metronome::start(work.per_second())?;
        let last_beat = (length.as_secs_f64() * work.per_second()).ceil() as u32;
        let places = Rc::new(Semaphore::new(work.most_at_once()));
        let mut under_way = JoinSet::new();
        let mut beat = 0;
        while beat < last_beat {
            for _ in 0..metronome.beats().await?.min(last_beat - beat) {
                beat += 1;
                let due = metronome.time_of(beat);
                let visit = self.clone();
                let client = client.clone();
                let places = places.clone();
                under_way.spawn_local(async move {
                    let attempt = async {
                        let _place = places.acquire().await?;
                        client.perform(work, beat % NEW_CONNECTION_EVERY == 0).await
                    };
                    let outcome = within(TIMEOUT, attempt).await;
                    visit.record(work, due, outcome);
                });
            }
            while under_way.try_join_next().is_some() {}
        }
        under_way.join_all().await;
        Ok(())
    }

    fn record(&self, work: Work, due: Instant, outcome: Result<()>) {
        self.timings().latencies[work as usize].push(due.elapsed());
        self.note_error(work, outcome);
    }

    fn note_error(&self, work: Work, outcome: Result<()>) {
        if let Err(error) = outcome {
            self.timings().errors.add(error.context(work.name()));
        }
    }
}
