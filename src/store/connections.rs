//! Keeps connections between transactions, and makes do with fewer when Postgres has no more.

use std::{
    cell::{Cell, RefCell},
    time::{Duration, Instant},
};

use tokio::sync::Notify;

use super::{
    connection::{Location, Tx},
    error::{Result, StoreError},
    health::Health,
};

/// After Postgres has refused a connection, this node keeps to fewer for this long.
const RESTRAINT: Duration = Duration::from_secs(30);
/// How long a job then waits for one of those.
const WAIT: Duration = Duration::from_secs(3);
/// A node that has none at all asks again this often.
const RETRY_INTERVAL: Duration = Duration::from_millis(100);
/// A connection that has been idle for this long is closed, so that other nodes can have it.
const IDLE_TIME: Duration = Duration::from_secs(60);

/// It is used on the store's thread alone.
pub(super) struct Connections<'a> {
    location: &'a Location,
    health: &'a Health,
    /// The most recently used is last.
    idle: RefCell<Vec<Idle>>,
    /// Those that are in use or being opened.
    lent: Cell<usize>,
    ceiling: Cell<Option<Ceiling>>,
    returned: Notify,
}

/// The most connections that may be open, for a time.
#[derive(Clone, Copy)]
struct Ceiling {
    connections: usize,
    until: Instant,
    generation: u64,
}

struct Idle {
    tx: Tx,
    since: Instant,
    generation: u64,
}

/// A connection that is in use. If it is dropped, it is closed, which also rolls back.
pub(super) struct Lent<'a> {
    pub tx: Tx,
    /// Whether it has served before, and so may have died since.
    pub is_reused: bool,
    place: Place<'a>,
}

struct Place<'a> {
    of: &'a Connections<'a>,
    generation: u64,
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.of.lent.update(|lent| lent - 1);
        self.of.returned.notify_one();
    }
}

impl Lent<'_> {
    pub fn give_back(self) {
        let Place { of, generation } = self.place;
        let mut idle = of.idle.borrow_mut();
        if idle.len() + of.lent.get() <= of.ceiling() {
            idle.push(Idle {
                tx: self.tx,
                since: Instant::now(),
                generation,
            });
        }
    }
}

impl<'a> Connections<'a> {
    pub fn new(location: &'a Location, health: &'a Health) -> Self {
        Self {
            location,
            health,
            idle: RefCell::default(),
            lent: Cell::new(0),
            ceiling: Cell::new(None),
            returned: Notify::new(),
        }
    }

    pub async fn take(&'a self) -> Result<Lent<'a>> {
        let deadline = Instant::now() + WAIT;
        loop {
            self.close_stale();
            if let Some(idle) = self.idle.borrow_mut().pop() {
                return Ok(Lent {
                    tx: idle.tx,
                    is_reused: true,
                    place: self.place(),
                });
            }
            if self.lent.get() < self.ceiling() {
                match self.open().await {
                    // Those that are open may still work. If none does, the monitor ends this wait.
                    Err(StoreError::NoConnection(_) | StoreError::Unreachable(_))
                        if Instant::now() < deadline =>
                    {
                        tokio::time::sleep(RETRY_INTERVAL).await;
                        continue;
                    }
                    opened => return opened,
                }
            }
            let waiting = tokio::time::timeout_at(deadline.into(), self.returned.notified());
            waiting.await.map_err(|_| StoreError::Overloaded)?;
        }
    }

    /// When one has died while it was idle, the others most likely have too.
    pub fn close_idle(&self) {
        self.idle.borrow_mut().clear();
    }

    fn close_stale(&self) {
        let generation = self.health.generation();
        let is_fresh =
            |idle: &Idle| idle.generation == generation && idle.since.elapsed() < IDLE_TIME;
        self.idle.borrow_mut().retain(is_fresh);
    }

    async fn open(&'a self) -> Result<Lent<'a>> {
        let place = self.place();
        match self.location.connect().await {
            Ok(tx) => Ok(Lent {
                tx,
                is_reused: false,
                place,
            }),
            Err(error) => {
                if matches!(
                    error,
                    StoreError::NoConnection(_) | StoreError::Unreachable(_)
                ) {
                    self.lower_ceiling(&error);
                }
                Err(error)
            }
        }
    }

    /// Halving leaves room for the other nodes, and for a process that is starting.
    fn lower_ceiling(&self, error: &StoreError) {
        if self.ceiling() == usize::MAX {
            let half = (self.idle.borrow().len() + self.lent.get()).div_ceil(2);
            let ceiling = Ceiling {
                connections: half.max(2),
                until: Instant::now() + RESTRAINT,
                generation: self.health.generation(),
            };
            tracing::warn!(%error, keeping = ceiling.connections, "cannot open a connection");
            self.ceiling.set(Some(ceiling));
        }
    }

    fn ceiling(&self) -> usize {
        let holds = |ceiling: &Ceiling| {
            Instant::now() < ceiling.until && ceiling.generation == self.health.generation()
        };
        let ceiling = self.ceiling.get().filter(holds);
        ceiling.map_or(usize::MAX, |ceiling| ceiling.connections)
    }

    fn place(&'a self) -> Place<'a> {
        self.lent.update(|lent| lent + 1);
        Place {
            of: self,
            generation: self.health.generation(),
        }
    }
}
