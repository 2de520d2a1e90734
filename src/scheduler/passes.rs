//! Makes a busy worker take its ready calls in three passes: it reads them all, runs them all, and
//! then writes all their answers.
//!
//! Each pass's code so stays in the CPU's caches, and the kernel's is not run between two calls.
//! A request ends a pass by going to the back of the worker's run queue. If it is alone there, it
//! goes on at once.

use std::{future::poll_fn, task::Poll};

use crate::protocol::Operation;

const PASSES: u32 = 3;
const TOKIO_EVENT_INTERVAL: u32 = 61;

/// How many Tokio tasks a worker polls between two looks for I/O. Tokio's default allows for one
/// poll for each request.
pub(super) const EVENT_INTERVAL: u32 = PASSES * TOKIO_EVENT_INTERVAL;

/// Ends a request's read pass. Only what runs a plugin has enough code to gain from waiting.
pub fn after_reading(operation: &Operation) -> impl Future<Output = ()> + use<> {
    requeue_if(matches!(operation, Operation::Invoke(_)))
}

/// Ends a request's run pass. HTTP/2 and HTTP/3 gather their writes anyway.
pub fn before_writing(version: http::Version) -> impl Future<Output = ()> {
    requeue_if(version <= http::Version::HTTP_11)
}

/// Tokio's `yield_now` would also poll for I/O, a system call that a lone request gains nothing by.
fn requeue_if(mut must_wait: bool) -> impl Future<Output = ()> {
    poll_fn(move |context| {
        if std::mem::take(&mut must_wait) {
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
        Poll::Ready(())
    })
}
