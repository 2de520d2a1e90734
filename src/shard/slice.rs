//! Decides where a call runs: on its I/O worker while it is brief, on a compute thread otherwise.

use std::{
    cell::{Cell, RefCell},
    future::poll_fn,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicU8, Ordering::Relaxed},
    },
    task::{Context, Poll},
    time::{Duration, Instant},
};

use super::{Account, Compute, current_worker};

/// What one call may take of a worker. It is measured, since an epoch tick can fall anywhere.
const SLICE: Duration = Duration::from_micros(750);
/// From here on the hop to a compute thread costs a small part of the call.
const LONG_RUN: Duration = Duration::from_micros(400);
/// While tenants share a worker, each may have `SLICE` times its weight of every window.
const WINDOW: Duration = Duration::from_millis(4);
const SHARED_FOR: Duration = Duration::from_secs(1);

thread_local! {
    static LEDGER: RefCell<Ledger> = RefCell::new(Ledger::new());
    static WANTS_TO_LEAVE: Cell<bool> = const { Cell::new(false) };
}

/// How many of a tool's latest runs in a row were long.
#[derive(Default)]
pub struct Cost(AtomicU8);

impl Cost {
    /// One long run may only mean that the thread was descheduled.
    const KNOWN_LONG: u8 = 2;

    fn note(&self, spent: Duration) {
        let before = self.0.load(Relaxed);
        let after = if spent >= LONG_RUN {
            (before + 1).min(Self::KNOWN_LONG)
        } else {
            0
        };
        if after != before {
            self.0.store(after, Relaxed);
        }
    }
}

/// Who used this worker in the current window.
struct Ledger {
    window_start: Instant,
    spent: Vec<(i64, Duration)>,
    last_tenant: Option<i64>,
    shared_until: Instant,
}

impl Ledger {
    fn new() -> Self {
        Self {
            window_start: Instant::now(),
            spent: Vec::new(),
            last_tenant: None,
            shared_until: Instant::now(),
        }
    }

    fn charge(&mut self, tenant: i64, time: Duration, now: Instant) {
        if now > self.window_start + WINDOW {
            self.window_start = now;
            self.spent.clear();
        }
        if self
            .last_tenant
            .replace(tenant)
            .is_some_and(|last| last != tenant)
        {
            self.shared_until = now + SHARED_FOR;
        }
        match self.spent.iter_mut().find(|(id, _)| *id == tenant) {
            Some((_, spent)) => *spent += time,
            None => self.spent.push((tenant, time)),
        }
    }

    fn is_over_share(&self, account: &Account) -> bool {
        let allowed = (SLICE * account.share()).min(WINDOW / 2);
        self.spent
            .iter()
            .any(|(id, spent)| *id == account.tenant_id && *spent > allowed)
            && Instant::now() < self.shared_until.min(self.window_start + WINDOW)
    }
}

/// Work that charges its tenant for the time that it is polled.
struct Metered<F> {
    work: Pin<Box<F>>,
    account: Arc<Account>,
    spent: Duration,
}

impl<F: Future> Future for Metered<F> {
    type Output = (F::Output, Duration);

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let started = Instant::now();
        let poll = self.work.as_mut().poll(context);
        let now = Instant::now();
        self.spent += now - started;
        self.account.charge(now - started);
        if current_worker().is_some() {
            LEDGER.with_borrow_mut(|ledger| {
                ledger.charge(self.account.tenant_id, now - started, now)
            });
        }
        poll.map(|output| (output, self.spent))
    }
}

/// Runs a tenant's work, and returns its output with the time that it took of a thread.
/// It is boxed so that it can change threads halfway.
pub async fn run_fairly<F>(
    compute: &Compute,
    account: &Arc<Account>,
    cost: &Cost,
    work: Pin<Box<F>>,
) -> (F::Output, Duration)
where
    F: Future<Output: Send> + Send + 'static,
{
    let mut work = Metered {
        work,
        account: account.clone(),
        spent: Duration::ZERO,
    };
    let starts_here = current_worker().is_some()
        && cost.0.load(Relaxed) < Cost::KNOWN_LONG
        && !LEDGER.with_borrow(|ledger| ledger.is_over_share(account));
    let mut finished = None;
    if starts_here {
        finished =
            poll_fn(
                |context| match (Pin::new(&mut work).poll(context), WANTS_TO_LEAVE.take()) {
                    (Poll::Pending, wants_to_leave) if wants_to_leave || work.spent >= SLICE => {
                        Poll::Ready(None)
                    }
                    (poll, _) => poll.map(Some),
                },
            )
            .await;
    }
    let (output, spent) = match finished {
        Some(finished) => finished,
        None => {
            // Noted now, for the calls that start before this one ends.
            if work.spent >= SLICE {
                cost.note(work.spent);
            }
            Box::pin(compute.run(account, work)).await
        }
    };
    cost.note(spent);
    (output, spent)
}

/// Moves work under `run_fairly` to a compute thread, before a part that cannot yield.
pub async fn leave_worker() {
    poll_fn(|context| {
        if current_worker().is_none() {
            return Poll::Ready(());
        }
        WANTS_TO_LEAVE.set(true);
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}
