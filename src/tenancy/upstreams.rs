//! Keeps a slow upstream from taking all of its tenant's call permits.
//!
//! A plugin that passes calls on may have only as many under way as its tenant has places left. So
//! one dead upstream fills half of them, the next half of the rest, and some are always free.

use std::{
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use tokio::sync::Notify;

use crate::scheduler::{Quota, Reservation};

/// The calls of one plugin that passes its calls on.
pub struct Upstream {
    running: AtomicUsize,
    waiting: Arc<Quota>,
    call_ended: Notify,
}

impl Default for Upstream {
    fn default() -> Self {
        Self {
            running: 0.into(),
            waiting: Quota::new(0),
            call_ended: Notify::new(),
        }
    }
}

/// The right to pass one call on.
pub struct UpstreamPermit {
    upstream: Arc<Upstream>,
    place: Option<Reservation>,
}

impl Upstream {
    /// `places` are those of all the tenant's upstreams. The first call always has one.
    pub(super) fn try_enter(self: &Arc<Self>, places: &Arc<Quota>) -> Option<UpstreamPermit> {
        let one_more = |running: usize| {
            let left = places.limit().saturating_sub(places.used());
            (running < left.max(1)).then_some(running + 1)
        };
        self.running.fetch_update(Relaxed, Relaxed, one_more).ok()?;
        Some(UpstreamPermit {
            upstream: self.clone(),
            place: Some(places.force_reserve(1)),
        })
    }

    /// Waits in a queue of the plugin's own, so that it fills none that others need.
    pub(super) async fn enter(
        self: &Arc<Self>,
        places: &Arc<Quota>,
        queue_length: usize,
        timeout: Duration,
    ) -> Option<UpstreamPermit> {
        self.waiting.set_limit(queue_length);
        let _waiting = self.waiting.try_reserve(1)?;
        let entering = async {
            loop {
                let mut call_ended = pin!(self.call_ended.notified());
                call_ended.as_mut().enable();
                if let Some(permit) = self.try_enter(places) {
                    return permit;
                }
                call_ended.await;
            }
        };
        tokio::time::timeout(timeout, entering).await.ok()
    }
}

impl Drop for UpstreamPermit {
    fn drop(&mut self) {
        // Whoever is woken must find the place free.
        self.place = None;
        self.upstream.running.fetch_sub(1, Relaxed);
        self.upstream.call_ended.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_stalled_upstream_leaves_places_for_the_next() {
        let places = Quota::new(16);
        let fill = || {
            let upstream = Arc::<Upstream>::default();
            Vec::from_iter(std::iter::from_fn(|| upstream.try_enter(&places)))
        };
        let stalled = [fill(), fill(), fill()];
        assert_eq!(stalled.each_ref().map(Vec::len), [8, 4, 2]);
        drop(stalled);
        assert_eq!(fill().len(), 8);
    }
}
