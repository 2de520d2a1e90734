//! Keeps one tenant's outgoing connections open between requests.

use std::{
    collections::VecDeque,
    future::poll_fn,
    sync::{Arc, Weak},
    task::{Poll, Wake, Waker},
    time::Duration,
};

use http::{
    Request, Response, Uri,
    uri::{Authority, Scheme},
};
use hyper::body::Incoming;
use parking_lot::Mutex;
use tokio::{sync::Notify, time::Instant};
use wasmtime_wasi_http::{Error, WasiBody};

use super::{
    errors::classify,
    links::{Connector, Http1Link, Http2Link, Link, Sent},
};
use crate::{scheduler::current_worker, tenancy::MAX_OUTGOING_REQUESTS};

/// With fewer than its requests can use at once, a busy tenant would keep closing and opening them.
const MAX_IDLE: usize = MAX_OUTGOING_REQUESTS;
const MAX_MULTIPLEXED: usize = 16;
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);

type Destination = (Scheme, Authority);

pub(super) struct Pool {
    connector: Connector,
    kept: Mutex<Kept>,
    alarm: Arc<Alarm>,
}

/// Each list starts with the link that was used longest ago.
#[derive(Default)]
struct Kept {
    idle: VecDeque<Entry<Box<Http1Link>>>,
    multiplexed: VecDeque<Entry<Http2Link>>,
    is_watched: bool,
}

struct Entry<L> {
    destination: Destination,
    link: L,
    /// The worker that has last used an idle link, or that drives a multiplexed one.
    worker: Option<usize>,
    expires_at: Instant,
}

/// Rings when something happens to an idle link: its peer closes it, or it is revoked.
#[derive(Default)]
struct Alarm(Notify);

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.0.notify_one();
    }
}

impl Pool {
    pub fn new(connector: Connector) -> Arc<Self> {
        Arc::new(Self {
            connector,
            kept: Mutex::default(),
            alarm: Arc::default(),
        })
    }

    /// Returns once the response's head has come. No request is sent twice.
    pub async fn send(
        self: &Arc<Self>,
        mut request: Request<WasiBody>,
    ) -> Result<Response<Incoming>, Error> {
        let uri = request.uri().clone();
        let destination = destination_of(&uri).ok_or(Error::HttpProtocolError)?;
        while let Some(link) = self.take(&destination) {
            let mut error = match self.send_on(link, &destination, request).await {
                Ok(response) => return Ok(response),
                Err(error) => error,
            };
            // If the link had closed before any of the request was sent, another can take it.
            request = error
                .take_message()
                .ok_or_else(|| classify(error.error()))?;
            *request.uri_mut() = uri.clone();
        }
        let link = Box::pin(Link::open(&self.connector, &uri)).await?;
        if let Link::Http2(link) = &link {
            self.share(&destination, link);
        }
        let sent = self.send_on(link, &destination, request).await;
        sent.map_err(|error| classify(error.error()))
    }

    async fn send_on(
        self: &Arc<Self>,
        link: Link,
        destination: &Destination,
        request: Request<WasiBody>,
    ) -> Sent {
        let mut link = match link {
            Link::Http1(link) => link,
            Link::Http2(mut link) => return link.try_send_request(request).await,
        };
        let response = link.send(request).await?;
        let destination = destination.clone();
        if link.is_free() {
            // The whole body has come with the head.
            self.put(destination, link);
        } else {
            tokio::spawn(finish(Arc::downgrade(self), destination, link));
        }
        Ok(response)
    }

    /// It prefers an idle link of this worker's, which need not be moved.
    fn take(&self, destination: &Destination) -> Option<Link> {
        let mut kept = self.kept.lock();
        let Kept {
            idle, multiplexed, ..
        } = &mut *kept;
        multiplexed.retain(|entry| !entry.link.is_closed());
        let worker = current_worker();
        if let Some(position) = multiplexed.iter().position(|one| one.leads_to(destination)) {
            let mut entry = multiplexed.remove(position)?;
            entry.expires_at = Instant::now() + IDLE_TIMEOUT;
            // A link that a compute thread has opened is driven by a thread of lower priority. So the
            // first request on a worker opens another.
            let must_replace = entry.worker.is_none() && worker.is_some();
            entry.worker = entry.worker.or(worker);
            let link = (!must_replace).then(|| Link::Http2(entry.link.clone()));
            multiplexed.push_back(entry);
            return link;
        }
        let is_own = |one: &Entry<Box<Http1Link>>| one.worker == worker;
        let own = idle
            .iter()
            .rposition(|one| is_own(one) && one.leads_to(destination));
        let position = own.or_else(|| idle.iter().rposition(|one| one.leads_to(destination)))?;
        Some(Link::Http1(idle.remove(position)?.link))
    }

    fn put(self: &Arc<Self>, destination: Destination, mut link: Box<Http1Link>) {
        let mut kept = self.kept.lock();
        // Under the lock, so that the link is in the list by the time that its alarm is heard.
        link.drive(&self.alarm.clone().into());
        if link.is_free() {
            push_within(&mut kept.idle, MAX_IDLE, Entry::new(destination, link));
            self.keep_watch(&mut kept);
        }
    }

    /// It replaces any other to that destination, which then ends with its requests.
    fn share(self: &Arc<Self>, destination: &Destination, link: &Http2Link) {
        let mut kept = self.kept.lock();
        kept.multiplexed.retain(|one| !one.leads_to(destination));
        let entry = Entry::new(destination.clone(), link.clone());
        push_within(&mut kept.multiplexed, MAX_MULTIPLEXED, entry);
        self.keep_watch(&mut kept);
    }

    fn keep_watch(self: &Arc<Self>, kept: &mut Kept) {
        if !std::mem::replace(&mut kept.is_watched, true) {
            tokio::spawn(watch(Arc::downgrade(self), self.alarm.clone()));
        }
    }

    /// Drops the links that have closed or expired. Returns when the next expires, if any is left.
    fn sweep(&self) -> Option<Instant> {
        let now = Instant::now();
        let alarm = Waker::from(self.alarm.clone());
        let mut kept = self.kept.lock();
        kept.idle.retain_mut(|entry| {
            entry.link.drive(&alarm);
            entry.link.is_free() && entry.expires_at > now
        });
        kept.multiplexed.retain(|entry| entry.expires_at > now);
        let of_idle = kept.idle.front().map(|entry| entry.expires_at);
        let of_multiplexed = kept.multiplexed.front().map(|entry| entry.expires_at);
        let next = of_idle.into_iter().chain(of_multiplexed).min();
        kept.is_watched = next.is_some();
        next
    }
}

impl<L> Entry<L> {
    fn new(destination: Destination, link: L) -> Self {
        Self {
            destination,
            link,
            worker: current_worker(),
            expires_at: Instant::now() + IDLE_TIMEOUT,
        }
    }

    fn leads_to(&self, destination: &Destination) -> bool {
        self.destination == *destination
    }
}

fn destination_of(uri: &Uri) -> Option<Destination> {
    Some((uri.scheme()?.clone(), uri.authority()?.clone()))
}

fn push_within<T>(list: &mut VecDeque<T>, limit: usize, item: T) {
    if list.len() == limit {
        list.pop_front();
    }
    list.push_back(item);
}

/// Runs while the pool has any link.
async fn watch(pool: Weak<Pool>, alarm: Arc<Alarm>) {
    while let Some(next) = pool.upgrade().and_then(|pool| pool.sweep()) {
        let _ = tokio::time::timeout_at(next, alarm.0.notified()).await;
    }
}

/// Drives a link whose bodies are still under way, since the guest may not wait for them meanwhile.
/// The link closes if the response is dropped first.
async fn finish(pool: Weak<Pool>, destination: Destination, mut link: Box<Http1Link>) {
    let ending = poll_fn(|context| {
        link.drive(context.waker());
        if link.is_free() || link.is_closed() {
            return Poll::Ready(());
        }
        Poll::Pending
    });
    ending.await;
    if let Some(pool) = pool.upgrade() {
        pool.put(destination, link);
    }
}
