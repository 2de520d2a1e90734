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

use super::{
    connection::{Location, Tx},
    error::{Result, StoreError, cause},
    hints::Hint,
    notify,
};
use crate::telemetry::{Family, Metrics, Queue, child_span};

const QUEUE_CAPACITY: usize = 8192;

/// Long enough to store the largest component.
const TRANSACTION_TIMEOUT: Duration = Duration::from_secs(30);
const PROBE_INTERVAL: Duration = Duration::from_millis(250);

/// The connections that serve one of the two queues.
#[derive(Clone, Copy)]
struct Connections {
    count: usize,
    begin: &'static str,
    jobs_per_commit: usize,
}

const SQLITE_READERS: Connections = Connections {
    count: 4,
    begin: "BEGIN",
    jobs_per_commit: 1,
};
/// SQLite has one writer, so concurrent writes are grouped here to share a sync.
const SQLITE_WRITERS: Connections = Connections {
    count: 1,
    begin: "BEGIN IMMEDIATE",
    jobs_per_commit: 128,
};
const POSTGRES_READERS: Connections = Connections {
    count: 4,
    begin: "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
    jobs_per_commit: 1,
};
/// Postgres groups concurrent commits itself. The timeouts keep a frozen node from holding its
/// locks against the others.
const POSTGRES_WRITERS: Connections = Connections {
    count: 8,
    begin: "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '3s'; \
            SET LOCAL lock_timeout = '10s'",
    jobs_per_commit: 1,
};

trait Job: Send {
    /// Runs inside a transaction. It keeps its result until `finish`, and returns a copy of any
    /// error.
    fn run<'a>(&'a mut self, tx: &'a mut Tx) -> LocalBoxFuture<'a, Result<()>>;
    fn finish(self: Box<Self>, committed: Result<()>);
    fn is_abandoned(&self) -> bool;
}

struct ClosureJob<F, T> {
    work: Option<F>,
    result: Option<Result<T>>,
    caller: oneshot::Sender<Result<T>>,
}

impl<T: Send, F: AsyncFnOnce(&mut Tx) -> Result<T> + Send> Job for ClosureJob<F, T> {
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
        if let Err(error @ (StoreError::Failed(_) | StoreError::Full(_))) = &result {
            tracing::error!(%error, "a transaction failed");
        }
        let _ = self.caller.send(result);
    }

    fn is_abandoned(&self) -> bool {
        self.caller.is_closed()
    }
}

/// A queued job's result. Dropping it withdraws a job that has not begun, and leaves one that has
/// to finish.
pub(super) struct Pending<T> {
    result: oneshot::Receiver<Result<T>>,
    _span: tracing::Span,
}

impl<T> Future for Pending<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.result)
            .poll(context)
            .map(|sent| sent.unwrap_or_else(|_| Err(StoreError::Failed(cause("its thread ended")))))
    }
}

type Jobs = Queue<Box<dyn Job>>;

pub(super) struct ConnectionPool {
    pub location: Location,
    reads: Arc<Jobs>,
    writes: Arc<Jobs>,
    pub hints: broadcast::Sender<Hint>,
    /// While set, jobs fail at once and only the probe tries to connect.
    down: Arc<AtomicBool>,

    durations: HistogramVec,
}

impl ConnectionPool {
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

            durations: metrics.histograms(
                "berth_store_duration_seconds",
                "Time of a store transaction.",
                &["kind"],
            ),
        }
    }

    pub fn is_up(&self) -> bool {
        !self.down.load(Relaxed)
    }

    pub fn read<T, F>(&self, work: F) -> Pending<T>
    where
        T: Send + 'static,
        F: AsyncFnOnce(&mut Tx) -> Result<T> + Send + 'static,
    {
        Self::submit(&self.reads, work)
    }

    pub fn write<T, F>(&self, work: F) -> Pending<T>
    where
        T: Send + 'static,
        F: AsyncFnOnce(&mut Tx) -> Result<T> + Send + 'static,
    {
        Self::submit(&self.writes, work)
    }

    fn submit<T: Send + 'static>(
        queue: &Jobs,
        work: impl AsyncFnOnce(&mut Tx) -> Result<T> + Send + 'static,
    ) -> Pending<T> {
        let (caller, result) = oneshot::channel();
        if let Err(job) = queue.push(Box::new(ClosureJob {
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
        let (writers, readers) = match self.location {
            Location::Sqlite(_) => (SQLITE_WRITERS, SQLITE_READERS),
            Location::Postgres(_) => (POSTGRES_WRITERS, POSTGRES_READERS),
        };
        let writers = (0..writers.count).map(|_| self.serve(&self.writes, "write", writers));
        let readers = (0..readers.count).map(|_| self.serve(&self.reads, "read", readers));
        tokio::join!(
            join_all(writers.chain(readers)),
            self.probe(),
            notify::receive(&self.location, &self.hints)
        );
    }

    /// Runs one connection, which takes jobs from `queue` for as long as the process lives.
    async fn serve(&self, queue: &Jobs, kind: &str, settings: Connections) {
        let Connections {
            begin,
            jobs_per_commit,
            ..
        } = settings;
        let durations = self.durations.with_label_values(&[kind]);
        let mut connection = None;
        loop {
            let mut jobs = vec![queue.pop().await];
            jobs.extend(std::iter::from_fn(|| queue.try_pop()).take(jobs_per_commit - 1));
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
            let ended = transaction
                .await
                .unwrap_or_else(|_| Err(StoreError::Unreachable(cause("a transaction timed out"))));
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
                    tokio::time::timeout(TRANSACTION_TIMEOUT, notify::send(&mut tx, &self.hints))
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
            return Err(StoreError::Unreachable(cause("waiting for it to return")));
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
        const BEGIN_TIMEOUT: Duration = Duration::from_secs(6);
        if let Some(mut tx) = kept {
            match tokio::time::timeout(BEGIN_TIMEOUT, tx.script(begin)).await {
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
