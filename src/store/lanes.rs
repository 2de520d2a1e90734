//! The connections that take jobs from the store's queues and run them in transactions.

use std::{
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Context, Poll},
    time::{Duration, Instant},
};

use futures_util::future::{LocalBoxFuture, join_all};
use prometheus::HistogramVec;
use tokio::sync::{broadcast, oneshot};

use super::{Hint, Location, Result, StoreError, Tx, hints, new_tasks::Batches};
use crate::telemetry::{Family, Metrics, Queue, child_span};

const QUEUE_CAPACITY: usize = 8192;
const READERS: usize = 4;
/// Postgres groups concurrent commits itself. SQLite has one writer, which groups them here.
const POSTGRES_WRITERS: usize = 8;
const SQLITE_GROUP: usize = 128;
/// Long enough to store the largest component.
const TRANSACTION_TIMEOUT: Duration = Duration::from_secs(30);
const PROBE_INTERVAL: Duration = Duration::from_millis(250);

/// The timeouts keep a frozen node from holding its locks against the others.
const POSTGRES_WRITE: &str =
    "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '3s'; SET LOCAL lock_timeout = '10s'";
const POSTGRES_READ: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";

pub(super) trait Job: Send {
    /// Keeps the result, and returns a copy of its error.
    fn run<'a>(&'a mut self, tx: &'a mut Tx) -> LocalBoxFuture<'a, Result<()>>;
    fn finish(self: Box<Self>, committed: Result<()>);
    fn is_abandoned(&self) -> bool;
}

struct Work<F, T> {
    work: Option<F>,
    result: Option<Result<T>>,
    caller: oneshot::Sender<Result<T>>,
}

impl<T: Send, F: AsyncFnOnce(&mut Tx) -> Result<T> + Send> Job for Work<F, T> {
    fn run<'a>(&'a mut self, tx: &'a mut Tx) -> LocalBoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let result = self.work.take().expect("a job runs once")(tx).await;
            self.result
                .insert(result)
                .as_ref()
                .map(drop)
                .map_err(StoreError::clone)
        })
    }

    fn finish(self: Box<Self>, committed: Result<()>) {
        let result = match (self.result, committed) {
            (Some(Err(error)), _) | (_, Err(error)) => Err(error),
            (result, Ok(())) => result.expect("every job of a committed group ran"),
        };
        if let Err(error @ (StoreError::Failed(_) | StoreError::Full)) = &result {
            tracing::error!(%error, "a transaction failed");
        }
        let _ = self.caller.send(result);
    }

    fn is_abandoned(&self) -> bool {
        self.caller.is_closed()
    }
}

/// A queued job's result. Dropping it withdraws a job that has not begun, and leaves one that has to finish.
pub(super) struct Pending<T> {
    result: oneshot::Receiver<Result<T>>,
    _span: tracing::Span,
}

impl<T> Future for Pending<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.result)
            .poll(context)
            .map(|sent| sent.unwrap_or(Err(StoreError::Failed("its thread ended".into()))))
    }
}

type Jobs = Queue<Box<dyn Job>>;

pub(super) struct Lanes {
    pub location: Location,
    pub reads: Arc<Jobs>,
    pub writes: Arc<Jobs>,
    pub hints: broadcast::Sender<Hint>,
    /// While set, jobs fail at once and only the probe tries to connect.
    pub down: Arc<AtomicBool>,
    pub new_tasks: Batches,
    durations: HistogramVec,
}

impl Lanes {
    pub fn new(location: Location, metrics: &Metrics) -> Self {
        let down = Arc::new(AtomicBool::new(false));
        let sampled = down.clone();
        metrics.sample(move || {
            vec![
                Family::gauge("berth_store_up", "Whether the store answers.")
                    .with((!sampled.load(Relaxed)).into()),
            ]
        });
        Self {
            location,
            reads: Queue::new(metrics.queue("store-read", QUEUE_CAPACITY)),
            writes: Queue::new(metrics.queue("store-write", QUEUE_CAPACITY)),
            hints: broadcast::Sender::new(4096),
            down,
            new_tasks: Batches::default(),
            durations: metrics.histograms(
                "berth_store_duration_seconds",
                "Time of a store transaction.",
                &["kind"],
            ),
        }
    }

    pub fn submit<T: Send + 'static>(
        &self,
        queue: &Jobs,
        work: impl AsyncFnOnce(&mut Tx) -> Result<T> + Send + 'static,
    ) -> Pending<T> {
        let (caller, result) = oneshot::channel();
        if let Err(job) = queue.push(Box::new(Work {
            work: Some(work),
            result: None,
            caller,
        })) {
            job.finish(Err(StoreError::Overloaded));
        }
        Pending {
            result,
            _span: child_span("store", "client"),
        }
    }

    pub async fn run(&self) {
        let (writers, group, begin_write, begin_read) = match self.location {
            Location::Sqlite(_) => (1, SQLITE_GROUP, "BEGIN IMMEDIATE", "BEGIN"),
            Location::Postgres(_) => (POSTGRES_WRITERS, 1, POSTGRES_WRITE, POSTGRES_READ),
        };
        let writers = (0..writers).map(|_| self.lane(&self.writes, "write", begin_write, group));
        let readers = (0..READERS).map(|_| self.lane(&self.reads, "read", begin_read, 1));
        tokio::join!(
            join_all(writers.chain(readers)),
            self.probe(),
            hints::receive(&self.location, &self.hints)
        );
    }

    async fn lane(&self, queue: &Jobs, kind: &str, begin: &'static str, group: usize) {
        let (mut connection, durations) = (None, self.durations.with_label_values(&[kind]));
        loop {
            let mut jobs = vec![queue.pop().await];
            jobs.extend(std::iter::from_fn(|| queue.try_pop()).take(group - 1));
            jobs.retain(|job| !job.is_abandoned());
            if jobs.is_empty() {
                continue;
            }
            let started = Instant::now();
            let transaction = tokio::time::timeout(
                TRANSACTION_TIMEOUT,
                self.transact(connection.take(), begin, &mut jobs),
            );
            // After a failure the connection is dropped, which also rolls back.
            let ended = transaction.await.unwrap_or(Err(StoreError::Unreachable(
                "a transaction timed out".into(),
            )));
            durations.observe(started.elapsed().as_secs_f64());
            let committed = ended.as_ref().map(drop).map_err(StoreError::clone);
            if let Err(error @ StoreError::Unreachable(_)) = &committed
                && !self.down.swap(true, Relaxed)
            {
                tracing::error!(%error, "the store is down");
            }
            jobs.into_iter()
                .for_each(|job| job.finish(committed.clone()));
            if let Ok(mut tx) = ended
                && let Ok(Ok(())) =
                    tokio::time::timeout(TRANSACTION_TIMEOUT, hints::send(&mut tx, &self.hints))
                        .await
            {
                connection = Some(tx);
            }
        }
    }

    async fn transact(
        &self,
        kept: Option<Tx>,
        begin: &'static str,
        jobs: &mut [Box<dyn Job>],
    ) -> Result<Tx> {
        if self.down.load(Relaxed) {
            return Err(StoreError::Unreachable("waiting for it to return".into()));
        }
        let mut tx = self.begin(kept, begin).await?;
        if let [only] = jobs {
            if let Err(error) = only.run(&mut tx).await {
                tx.hints.clear();
                tx.script("ROLLBACK").await.map_err(|_| error)?;
                return Ok(tx);
            }
        } else {
            for job in jobs {
                tx.script("SAVEPOINT job").await?;
                match job.run(&mut tx).await {
                    Ok(()) => tx.script("RELEASE job").await?,
                    Err(error) => tx
                        .script("ROLLBACK TO job; RELEASE job")
                        .await
                        .map_err(|_| error)?,
                }
            }
        }
        tx.script("COMMIT").await?;
        Ok(tx)
    }

    /// A kept connection may have died while it was idle, which says nothing of the store.
    async fn begin(&self, kept: Option<Tx>, begin: &'static str) -> Result<Tx> {
        const PATIENCE: Duration = Duration::from_secs(6);
        if let Some(mut tx) = kept {
            match tokio::time::timeout(PATIENCE, tx.script(begin)).await {
                Ok(Ok(())) => return Ok(tx),
                Ok(Err(StoreError::Overloaded)) => return Err(StoreError::Overloaded),
                _ => {}
            }
        }
        let mut tx = self.location.connect().await?;
        tx.script(begin).await?;
        Ok(tx)
    }

    async fn probe(&self) {
        loop {
            tokio::time::sleep(PROBE_INTERVAL).await;
            if self.down.load(Relaxed) && self.location.connect().await.is_ok() {
                self.down.store(false, Relaxed);
                tracing::info!("the store is back");
            }
        }
    }
}
