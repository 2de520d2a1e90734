//! Lets the like jobs of one server share a transaction, if they wait for a connection together.
//!
//! A batch is open until its transaction begins. So it costs a lone job no delay, and a job that joins
//! it sees all that was committed before it joined.

use std::{
    any::{Any, TypeId},
    collections::HashMap,
    sync::Arc,
};

use futures_util::{FutureExt, future::Shared};
use parking_lot::Mutex;

use super::{account::Kind, connection::Tx, error::Result, job::Pending, pool::PoolClient};

/// A batch is one transaction, for which other tenants may have to wait.
const MAX_BYTES: usize = 1 << 20;

/// A job that can be done together with others of its type.
pub(super) trait Batched: Sized + Send + 'static {
    /// What the batch gives to each of its jobs.
    type Output: Clone + Send + Sync + 'static;
    const KIND: Kind;
    const MAX_JOBS: usize;

    fn bytes(&self) -> usize;

    async fn run(tx: &mut Tx, server_id: i64, jobs: Vec<Self>) -> Result<Self::Output>;
}

/// `None` once its transaction has taken the jobs, or has failed without doing so.
type Jobs<T> = Arc<Mutex<Option<Vec<T>>>>;

struct Batch<T: Batched> {
    jobs: Jobs<T>,
    bytes: usize,
    done: futures_util::future::WeakShared<Pending<T::Output>>,
}

trait AnyBatch: Any + Send {
    fn is_open(&self) -> bool;
}

impl<T: Batched> AnyBatch for Batch<T> {
    fn is_open(&self) -> bool {
        self.jobs.lock().is_some()
    }
}

/// By server and type of job, so that a server that was just deleted fails only its own.
#[derive(Default)]
pub(super) struct OpenBatches(Mutex<HashMap<(i64, TypeId), Box<dyn AnyBatch>>>);

/// Closes a batch whose transaction is dropped without having run.
struct CloseOnDrop<T>(Jobs<T>);

impl<T> CloseOnDrop<T> {
    fn take(self) -> Vec<T> {
        self.0.lock().take().unwrap_or_default()
    }
}

impl<T> Drop for CloseOnDrop<T> {
    fn drop(&mut self) {
        self.0.lock().take();
    }
}

impl OpenBatches {
    /// Adds a job to its server's open batch, or begins one. Returns its place in the batch, and the
    /// batch's result.
    pub fn join<T: Batched>(
        &self,
        pool: &PoolClient,
        server_id: i64,
        job: T,
    ) -> (usize, Shared<Pending<T::Output>>) {
        let key = (server_id, TypeId::of::<T>());
        let bytes = job.bytes();
        let mut batches = self.0.lock();
        let open = batches
            .get_mut(&key)
            .map(|batch| &mut **batch as &mut dyn Any);
        if let Some(batch) = open.and_then(|batch| batch.downcast_mut::<Batch<T>>())
            && let Some(jobs) = batch.jobs.lock().as_mut()
            && jobs.len() < T::MAX_JOBS
            && batch.bytes + bytes <= MAX_BYTES
            && let Some(done) = batch.done.upgrade()
        {
            batch.bytes += bytes;
            jobs.push(job);
            return (jobs.len() - 1, done);
        }
        batches.retain(|_, batch| batch.is_open());
        let jobs = Arc::new(Mutex::new(Some(vec![job])));
        let open = CloseOnDrop(jobs.clone());
        let work = async move |tx: &mut Tx| T::run(tx, server_id, open.take()).await;
        let pending = match T::KIND {
            Kind::Read => pool.read(work),
            Kind::Write => pool.write(work),
        };
        let done = pending.shared();
        let batch = Batch {
            jobs,
            bytes,
            done: done.downgrade().expect("it has not been polled"),
        };
        batches.insert(key, Box::new(batch));
        (0, done)
    }
}
