//! The connections that take jobs from the store's queues and run them in transactions.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use futures_util::future::join_all;
use prometheus::HistogramVec;
use tokio::sync::broadcast;

use super::{
    account::{Account, Kind, SLOW_JOB},
    connection::{Location, Tx},
    error::{Result, StoreError, cause},
    hints::Hint,
    job::{Job, Pending, new_job},
    notify,
    queue::{FairQueue, Turn},
};
use crate::telemetry::{Family, Metrics};

/// Long enough to store the largest component.
const TRANSACTION_TIMEOUT: Duration = Duration::from_secs(30);
const PROBE_INTERVAL: Duration = Duration::from_millis(250);
/// No job joins a commit after this long, since all the others in it would wait.
const GROUP_TIME: Duration = Duration::from_millis(10);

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

pub(super) struct ConnectionPool {
    pub location: Location,
    reads: FairQueue,
    writes: FairQueue,
    pub hints: broadcast::Sender<Hint>,
    /// While set, jobs fail at once and only the probe tries to connect.
    down: Arc<AtomicBool>,
    durations: HistogramVec,
}

/// The pool as one account uses it.
#[derive(Clone)]
pub(super) struct PoolClient {
    pub shared: Arc<ConnectionPool>,
    pub account: Arc<Account>,
}

impl PoolClient {
    pub fn read<T, F>(&self, work: F) -> Pending<T>
    where
        T: Send + 'static,
        F: AsyncFnOnce(&mut Tx) -> Result<T> + Send + 'static,
    {
        let (job, pending) = new_job(work);
        self.shared.reads.push(&self.account, job);
        pending
    }

    pub fn write<T, F>(&self, work: F) -> Pending<T>
    where
        T: Send + 'static,
        F: AsyncFnOnce(&mut Tx) -> Result<T> + Send + 'static,
    {
        let (job, pending) = new_job(work);
        self.shared.writes.push(&self.account, job);
        pending
    }
}

/// One of the jobs of a transaction.
struct Member<'a> {
    turn: Turn<'a>,
    job: Box<dyn Job>,
    /// How long it ran, which has been charged to its account.
    time: Duration,
}

impl<'a> Member<'a> {
    fn new((turn, job): (Turn<'a>, Box<dyn Job>)) -> Self {
        Self {
            turn,
            job,
            time: Duration::ZERO,
        }
    }

    async fn run(&mut self, tx: &mut Tx, kind: Kind) -> Result<()> {
        let started = Instant::now();
        tx.bytes = 0;
        let result = self.job.run(tx).await;
        self.turn.bytes = tx.bytes;
        self.time = started.elapsed();
        self.turn.charge(self.time);
        if matches!(kind, Kind::Write) {
            self.turn.account.note_write(self.time);
        }
        result
    }
}

/// Divides the rest of a transaction's time, which is mostly its commit, by the jobs' own times.
fn charge_rest(members: &[Member], total: Duration) {
    let own: Duration = members.iter().map(|member| member.time).sum();
    let rest = total.saturating_sub(own);
    for member in members {
        let part = if own.is_zero() {
            1.0
        } else {
            member.time.div_duration_f64(own)
        };
        member.turn.charge(rest.mul_f64(part));
    }
}

/// The readers and the writers.
fn connections_at(location: &Location) -> [Connections; 2] {
    match location {
        Location::Sqlite(_) => [SQLITE_READERS, SQLITE_WRITERS],
        Location::Postgres(_) => [POSTGRES_READERS, POSTGRES_WRITERS],
    }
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
        let [readers, writers] = connections_at(&location);
        Self {
            location,
            reads: FairQueue::new(Kind::Read, readers.count, metrics),
            writes: FairQueue::new(Kind::Write, writers.count, metrics),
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

    pub async fn run(&self) {
        let [readers, writers] = connections_at(&self.location);
        let writers = (0..writers.count).map(|_| self.serve(&self.writes, "write", writers));
        let readers = (0..readers.count).map(|_| self.serve(&self.reads, "read", readers));
        tokio::join!(
            join_all(writers.chain(readers)),
            self.probe(),
            notify::receive(&self.location, &self.hints)
        );
    }

    /// Runs one connection, which takes jobs from `queue` for as long as the process lives.
    async fn serve(&self, queue: &FairQueue, kind: &str, settings: Connections) {
        let durations = self.durations.with_label_values(&[kind]);
        let mut connection = None;
        loop {
            let mut members = vec![Member::new(queue.pop().await)];
            let started = Instant::now();
            let transaction = tokio::time::timeout(
                TRANSACTION_TIMEOUT,
                self.transact(connection.take(), queue, settings, &mut members),
            );
            // After a failure the connection is dropped, which also rolls back.
            let ended = transaction
                .await
                .unwrap_or_else(|_| Err(StoreError::Unreachable(cause("a transaction timed out"))));
            durations.observe(started.elapsed().as_secs_f64());
            charge_rest(&members, started.elapsed());
            let committed = ended.as_ref().map(drop).map_err(StoreError::clone);
            if let Err(error @ StoreError::Unreachable(_)) = &committed
                && !self.down.swap(true, Relaxed)
            {
                tracing::error!(%error, "the store is down");
            }
            for member in members {
                member.job.finish(committed.clone());
            }
            if let Ok(mut tx) = ended
                && let Ok(Ok(())) =
                    tokio::time::timeout(TRANSACTION_TIMEOUT, notify::send(&mut tx, &self.hints))
                        .await
            {
                connection = Some(tx);
            }
        }
    }

    /// Runs the one job in `members`, and adds those that share its commit.
    async fn transact<'a>(
        &self,
        kept: Option<Tx>,
        queue: &'a FairQueue,
        settings: Connections,
        members: &mut Vec<Member<'a>>,
    ) -> Result<Tx> {
        if self.down.load(Relaxed) {
            return Err(StoreError::Unreachable(cause("waiting for it to return")));
        }
        let mut tx = self.begin(kept, settings.begin).await?;
        if settings.jobs_per_commit > 1 && !queue.is_empty() {
            run_group(&mut tx, queue, settings.jobs_per_commit, members).await?;
        } else if let Err(error) = members[0].run(&mut tx, queue.kind).await {
            tx.hints.clear();
            tx.script("ROLLBACK").await.map_err(|_| error)?;
            return Ok(tx);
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
            self.reads.expire();
            self.writes.expire();
            if self.down.load(Relaxed) && self.location.connect().await.is_ok() {
                self.down.store(false, Relaxed);
                tracing::info!("the store is back");
            }
        }
    }
}

/// Takes each further job only when it can run, so that the queue chooses by the latest times.
async fn run_group<'a>(
    tx: &mut Tx,
    queue: &'a FairQueue,
    max_jobs: usize,
    members: &mut Vec<Member<'a>>,
) -> Result<()> {
    let started = Instant::now();
    loop {
        let member = members.last_mut().expect("a group starts with a job");
        tx.script("SAVEPOINT job").await?;
        match member.run(tx, queue.kind).await {
            Ok(()) => tx.script("RELEASE job").await?,
            Err(error) => tx
                .script("ROLLBACK TO job; RELEASE job")
                .await
                .map_err(|_| error)?,
        }
        // A slow job has written much, which makes the commit slow too.
        let is_slow = member.time > SLOW_JOB || started.elapsed() > GROUP_TIME;
        if is_slow || members.len() == max_jobs {
            return Ok(());
        }
        match queue.try_pop_for_group() {
            Some(next) => members.push(Member::new(next)),
            None => return Ok(()),
        }
    }
}
