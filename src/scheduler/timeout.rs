//! A timeout for work that nearly always ends at once.

use std::{future::poll_fn, pin::Pin, task::Poll, time::Duration};

/// Like Tokio's timeout, but it sets the timer only if `work` is still pending at its second poll.
/// Most work is done by then, including the reading of a body that has already arrived.
pub fn timeout<F: Future + Unpin>(
    time: Duration,
    mut work: F,
) -> impl Future<Output = Option<F::Output>> {
    let mut is_first_poll = true;
    let mut timer = None;
    poll_fn(move |context| {
        if let Poll::Ready(output) = Pin::new(&mut work).poll(context) {
            return Poll::Ready(Some(output));
        }
        if std::mem::take(&mut is_first_poll) {
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
        timer
            .get_or_insert_with(|| Box::pin(tokio::time::sleep(time)))
            .as_mut()
            .poll(context)
            .map(|()| None)
    })
}
