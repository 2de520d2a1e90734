//! The jobs that share one transaction, and what each is charged for it.

use std::time::{Duration, Instant};

use super::{
    account::{Kind, SLOW_JOB},
    connection::Tx,
    error::Result,
    job::Job,
    queue::{FairQueue, Turn},
};

/// No job joins a commit after this long, since all the others in it would wait.
const GROUP_TIME: Duration = Duration::from_millis(10);

/// One of the jobs of a transaction.
pub(super) struct Member<'a> {
    pub turn: Turn<'a>,
    pub job: Box<dyn Job>,
    /// How long it ran, which has been charged to its account.
    time: Duration,
}

impl<'a> Member<'a> {
    pub fn new((turn, job): (Turn<'a>, Box<dyn Job>)) -> Self {
        Self {
            turn,
            job,
            time: Duration::ZERO,
        }
    }

    pub async fn run(&mut self, tx: &mut Tx, kind: Kind) -> Result<()> {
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
pub(super) fn charge_rest(members: &[Member], total: Duration) {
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

/// Takes each further job only when it can run, so that the queue chooses by the latest times.
pub(super) async fn run_group<'a>(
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
