//! Lets code that cannot return halfway, such as a library's recursion, take turns like a step.
//!
//! The code gets a thread of its own, but runs only while a compute thread lends it a turn and
//! waits. So its time is charged and shared like any other, and it stops when it gets no more turns.

use std::{
    cell::Cell,
    future::poll_fn,
    io,
    sync::Arc,
    task::Poll,
    time::{Duration, Instant},
};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, TryRecvError, bounded};
use futures_util::task::AtomicWaker;

use super::{
    account::CpuAccount,
    affinity::unpin_thread,
    threads::{COMPUTE_NICENESS, STACK_BYTES, page_faults, set_niceness},
};

const SLICE: Duration = Duration::from_micros(750);
/// A compute thread waits this long for a slice, and then serves others while it goes on.
const LONGEST_WAIT: Duration = Duration::from_millis(2);

thread_local! {
    static LENT_TIME: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

/// How long this thread has waited for slices, since it last asked. Its CPU time leaves that out.
pub(super) fn take_lent_time() -> Duration {
    LENT_TIME.take()
}

/// The job's side. It calls `pause_if_due` often.
pub struct Pacer {
    turns: Receiver<()>,
    pauses: Sender<usize>,
    lender: Arc<AtomicWaker>,
    slice_began: Instant,
}

/// Nobody waits for the job any more.
pub struct Abandoned;

impl Pacer {
    pub fn pause_if_due(&mut self) -> Result<(), Abandoned> {
        if self.slice_began.elapsed() < SLICE {
            return Ok(());
        }
        let touched = page_faults() * rustix::param::page_size();
        self.pauses.send(touched).map_err(|_| Abandoned)?;
        self.lender.wake();
        self.turns.recv().map_err(|_| Abandoned)?;
        self.slice_began = Instant::now();
        Ok(())
    }
}

/// The side of whoever waits for the job. Dropping it abandons the job at its next pause.
pub struct Sliced<T> {
    turns: Sender<()>,
    pauses: Receiver<usize>,
    output: Receiver<T>,
    lender: Arc<AtomicWaker>,
    account: Arc<CpuAccount>,
}

pub enum Slice<T> {
    /// The job has made this many bytes of memory resident since it began.
    Paused {
        touched: usize,
    },
    Finished(T),
}

impl<T: Send + 'static> Sliced<T> {
    pub fn start(
        account: &Arc<CpuAccount>,
        job: impl FnOnce(Pacer) -> T + Send + 'static,
    ) -> io::Result<Self> {
        let (turns, turns_of_job) = bounded(1);
        let (pauses_of_job, pauses) = bounded(1);
        let (output_of_job, output) = bounded(1);
        let lender = Arc::new(AtomicWaker::new());
        let ended = Ended(Some(pauses_of_job.clone()), lender.clone());
        let mut pacer = Pacer {
            turns: turns_of_job,
            pauses: pauses_of_job,
            lender: lender.clone(),
            slice_began: Instant::now(),
        };
        let run = move || {
            let _ended = ended;
            set_niceness(None, COMPUTE_NICENESS);
            unpin_thread();
            if pacer.turns.recv().is_ok() {
                pacer.slice_began = Instant::now();
                let _ = output_of_job.send(job(pacer));
            }
        };
        std::thread::Builder::new()
            .name("berth-sliced".into())
            .stack_size(STACK_BYTES)
            .spawn(run)?;
        Ok(Self {
            turns,
            pauses,
            output,
            lender,
            account: account.clone(),
        })
    }

    /// Lends the job this turn. It must be awaited on a compute thread.
    pub async fn run_slice(&mut self) -> Slice<T> {
        let _ = self.turns.send(());
        let began = Instant::now();
        let paused = self.pauses.recv_timeout(LONGEST_WAIT);
        LENT_TIME.set(LENT_TIME.get() + began.elapsed());
        let paused = match paused {
            Ok(touched) => Some(touched),
            Err(RecvTimeoutError::Disconnected) => None,
            Err(RecvTimeoutError::Timeout) => self.wait_apart().await,
        };
        match paused {
            Some(touched) => {
                tokio::task::yield_now().await;
                Slice::Paused { touched }
            }
            None => Slice::Finished(self.output.try_recv().expect("the job does not panic")),
        }
    }

    /// Waits without a thread, and so charges the time itself.
    async fn wait_apart(&self) -> Option<usize> {
        let began = Instant::now();
        let pausing = poll_fn(|context| {
            self.lender.register(context.waker());
            match self.pauses.try_recv() {
                Err(TryRecvError::Empty) => Poll::Pending,
                paused => Poll::Ready(paused.ok()),
            }
        });
        let paused = pausing.await;
        let time = began.elapsed();
        self.account.charge(time);
        self.account.advance_virtual_time(time.as_nanos() as u64);
        paused
    }
}

/// Tells the lender that the job's thread has ended, by closing the channel of pauses.
struct Ended(Option<Sender<usize>>, Arc<AtomicWaker>);

impl Drop for Ended {
    fn drop(&mut self) {
        self.0 = None;
        self.1.wake();
    }
}
