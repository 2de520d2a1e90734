//! Lets a worker's other tasks go first.

use std::{future::poll_fn, task::Poll};

/// Goes to the back of the run queue. Tokio's `yield_now` would also poll for I/O, a system call that a lone request
/// would pay for nothing.
pub fn requeue() -> impl Future<Output = ()> {
    let mut has_waited = false;
    poll_fn(move |context| {
        if std::mem::replace(&mut has_waited, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
}
