//! The connections that take jobs from the store's queues and run them in transactions.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::future::join_all;
use prometheus::HistogramVec;
use tokio::{
    sync::broadcast,
    time::{sleep, timeout},
};

use super::{
    account::{Account, Kind},
    connection::{Location, Tx},
    connections::{Connections, Lent},
    error::{Result, StoreError, cause},
    group::{Member, charge_rest, run_group},
    health::Health,
    hints::Hint,
    job::{Job, Pending, new_job},
    monitor, notify,
    queue::FairQueue,
};
use crate::telemetry::{Family, Metrics};

/// Long enough to store the largest component.
const TRANSACTION_TIMEOUT: Duration = Duration::from_secs(30);
/// For a statement that asks nothing of Postgres but an answer.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(3);
/// A small commit that takes longer is waiting for a standby or a disk that has gone.
const COMMIT_TIMEOUT: Duration = Duration::from_secs(4);
const SMALL_COMMIT_BYTES: usize = 1 << 20;
const EXPIRY_INTERVAL: Duration = Duration::from_millis(250);

/// How the jobs of one of the two queues are run.
#[derive(Clone, Copy)]
struct Service {
    at_once: usize,
    begin: &'static str,
    jobs_per_commit: usize,
}

/// That of the reads and that of the writes.
fn services_at(location: &Location) -> [Service; 2] {
    let service = |at_once, begin, jobs_per_commit| Service {
        at_once,
        begin,
        jobs_per_commit,
    };
    let Location::Postgres(hosts) = location else {
        // SQLite has one writer, so concurrent writes are grouped here to share a sync.
        return [service(4, "BEGIN", 1), service(1, "BEGIN IMMEDIATE", 128)];
    };
    // One connection is the monitor's.
    let all = hosts.max_connections - 1;
    let readers = all.div_ceil(3);
    let read = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";
    // Postgres groups concurrent commits itself. The timeouts keep a frozen node from holding its
    // locks against the others.
    let write = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '3s'; \
                 SET LOCAL lock_timeout = '5s'";
    [service(readers, read, 1), service(all - readers, write, 1)]
}

pub(super) struct ConnectionPool {
    pub location: Location,
    reads: FairQueue,
    writes: FairQueue,
    pub hints: broadcast::Sender<Hint>,
    pub health: Arc<Health>,
    /// Its writes are tried even while all others are refused, and may take long.
    pub heartbeat: Arc<Account>,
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
        self.shared.push(&self.shared.reads, &self.account, job);
        pending
    }

    pub fn write<T, F>(&self, work: F) -> Pending<T>
    where
        T: Send + 'static,
        F: AsyncFnOnce(&mut Tx) -> Result<T> + Send + 'static,
    {
        let (job, pending) = new_job(work);
        self.shared.push(&self.shared.writes, &self.account, job);
        pending
    }
}

impl ConnectionPool {
    pub fn new(location: Location, metrics: &Metrics) -> Self {
        let health = Arc::<Health>::default();
        let sampled = health.clone();
        metrics.sample(move || {
            let up = Family::gauge("berth_store_up", "Whether the store takes writes.");
            vec![up.with(sampled.takes_writes().into())]
        });
        let [reading, writing] = services_at(&location);
        Self {
            location,
            reads: FairQueue::new(Kind::Read, reading.at_once, metrics),
            writes: FairQueue::new(Kind::Write, writing.at_once, metrics),
            hints: broadcast::Sender::new(4096),
            health,
            heartbeat: Account::new(None),
            durations: metrics.histograms(
                "berth_store_duration_seconds",
                "Time of a store transaction.",
                &["kind"],
            ),
        }
    }

    fn push(&self, queue: &FairQueue, account: &Arc<Account>, job: Box<dyn Job>) {
        match self.check_health(queue.kind, account) {
            Ok(()) => queue.push(account, job),
            Err(error) => job.finish(Err(error)),
        }
    }

    fn check_health(&self, kind: Kind, account: &Arc<Account>) -> Result<()> {
        let is_heartbeat = Arc::ptr_eq(account, &self.heartbeat);
        self.health
            .check(if is_heartbeat { Kind::Read } else { kind })
    }

    pub async fn run(&self) {
        let [reading, writing] = services_at(&self.location);
        let for_reads = &Connections::new(&self.location, &self.health);
        let own = Connections::new(&self.location, &self.health);
        // SQLite's writer keeps its cache only while no other connection writes.
        let for_writes = match self.location {
            Location::Sqlite(_) => &own,
            Location::Postgres(_) => for_reads,
        };
        let writers = (0..writing.at_once).map(|_| self.serve(&self.writes, for_writes, writing));
        let readers = (0..reading.at_once).map(|_| self.serve(&self.reads, for_reads, reading));
        tokio::join!(
            join_all(writers.chain(readers)),
            self.expire_jobs(),
            monitor::run(&self.location, &self.health, &self.hints)
        );
    }

    /// Runs one transaction after another, for as long as the process lives.
    async fn serve<'a>(
        &self,
        queue: &FairQueue,
        connections: &'a Connections<'a>,
        service: Service,
    ) {
        let kind = match queue.kind {
            Kind::Read => "read",
            Kind::Write => "write",
        };
        let durations = self.durations.with_label_values(&[kind]);
        loop {
            let mut members = vec![Member::new(queue.pop().await)];
            let started = Instant::now();
            let transaction = self.transact(connections, queue, service, &mut members);
            let ended = self.within(TRANSACTION_TIMEOUT, transaction).await;
            durations.observe(started.elapsed().as_secs_f64());
            charge_rest(&members, started.elapsed());
            let committed = ended.as_ref().map(drop).map_err(StoreError::clone);
            match &committed {
                Ok(()) => {}
                Err(StoreError::Unreachable(_)) => connections.close_idle(),
                Err(error) => self.note_failure(queue.kind, error),
            }
            for member in members {
                member.job.finish(committed.clone());
            }
            if let Ok(mut lent) = ended {
                let notifying = notify::send(&mut lent.tx, &self.hints);
                if self.within(ANSWER_TIMEOUT, notifying).await.is_ok() {
                    lent.give_back();
                }
            }
        }
    }

    /// Gives `work` up after `limit`, or as soon as the store is found to be down.
    async fn within<T>(&self, limit: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            biased;
            ended = work => ended,
            error = self.health.down() => Err(error),
            () = sleep(limit) => Err(StoreError::Unreachable(cause("it did not answer in time"))),
        }
    }

    fn note_failure(&self, kind: Kind, error: &StoreError) {
        if matches!(kind, Kind::Write) {
            self.health.note_failed_write(error);
        }
    }

    /// Runs the one job in `members`, and adds those that share its commit.
    async fn transact<'a, 'q>(
        &self,
        connections: &'a Connections<'a>,
        queue: &'q FairQueue,
        service: Service,
        members: &mut Vec<Member<'q>>,
    ) -> Result<Lent<'a>> {
        self.check_health(queue.kind, &members[0].turn.account)?;
        let mut lent = begin(connections, service.begin).await?;
        let tx = &mut lent.tx;
        if service.jobs_per_commit > 1 && !queue.is_empty() {
            run_group(tx, queue, service.jobs_per_commit, members).await?;
        } else if let Err(error) = members[0].run(tx, queue.kind).await {
            if matches!(error, StoreError::Unreachable(_)) {
                return Err(error);
            }
            self.note_failure(queue.kind, &error);
            tx.hints.clear();
            tx.script("ROLLBACK").await.map_err(|_| error)?;
            return Ok(lent);
        }
        let is_quick = tx.is_postgres()
            && matches!(queue.kind, Kind::Write)
            && tx.bytes <= SMALL_COMMIT_BYTES
            // Each commit that is given up leaves Postgres a process that waits.
            && self.health.check(Kind::Write).is_ok();
        let limit = if is_quick {
            COMMIT_TIMEOUT
        } else {
            TRANSACTION_TIMEOUT
        };
        let committed = timeout(limit, tx.script("COMMIT")).await;
        committed.map_err(|_| StoreError::Blocked(cause("a commit did not end in time")))??;
        self.health.note_success(queue.kind);
        Ok(lent)
    }

    async fn expire_jobs(&self) {
        loop {
            sleep(EXPIRY_INTERVAL).await;
            self.reads.expire();
            self.writes.expire();
        }
    }
}

/// A kept connection may have died while it was idle, which says nothing of the store.
async fn begin<'a>(connections: &'a Connections<'a>, statement: &str) -> Result<Lent<'a>> {
    loop {
        let mut lent = connections.take().await?;
        let may_be_dead = lent.is_reused && lent.tx.is_postgres();
        let beginning = lent.tx.script(statement);
        if !may_be_dead {
            return beginning.await.map(|()| lent);
        }
        if let Ok(Ok(())) = timeout(ANSWER_TIMEOUT, beginning).await {
            return Ok(lent);
        }
        connections.close_idle();
    }
}
