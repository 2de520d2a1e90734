//! One piece of work for a transaction, and the future through which its caller gets the result.

use std::{
    pin::Pin,
    task::{Context, Poll},
};

use futures_util::future::LocalBoxFuture;
use tokio::sync::oneshot;

use super::{
    connection::Tx,
    error::{Result, StoreError, cause},
};
use crate::telemetry::child_span;

pub(super) trait Job: Send {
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

pub(super) fn new_job<T: Send + 'static>(
    work: impl AsyncFnOnce(&mut Tx) -> Result<T> + Send + 'static,
) -> (Box<dyn Job>, Pending<T>) {
    let (caller, result) = oneshot::channel();
    let job = ClosureJob {
        work: Some(work),
        result: None,
        caller,
    };
    let pending = Pending {
        result,
        _span: child_span("store", "client"),
    };
    (Box::new(job), pending)
}
