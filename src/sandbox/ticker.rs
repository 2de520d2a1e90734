//! The clock that makes running guests yield.

use std::{
    future::poll_fn,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    thread::{self, Thread},
    time::Duration,
};

use crate::vital;

const TICK: Duration = Duration::from_millis(1);
const QUIET_TICKS_BEFORE_PARKING: u32 = 50;

#[derive(Default)]
struct State {
    running: AtomicUsize,
    parked: AtomicBool,
}

pub(super) struct Ticker {
    state: Arc<State>,
    thread: Thread,
}

impl Ticker {
    pub fn start(engine: wasmtime::Engine) -> std::io::Result<Self> {
        let state = Arc::new(State::default());
        let shared = state.clone();
        let thread = thread::Builder::new()
            .name("berth-epoch".into())
            .spawn(vital::thread("the epoch", move || {
                let mut quiet = 0;
                loop {
                    thread::sleep(TICK);
                    engine.increment_epoch();
                    quiet = if shared.running.load(SeqCst) == 0 {
                        quiet + 1
                    } else {
                        0
                    };
                    if quiet >= QUIET_TICKS_BEFORE_PARKING {
                        // Either this sees a guest that starts now, or that guest sees the flag.
                        shared.parked.store(true, SeqCst);
                        if shared.running.load(SeqCst) == 0 {
                            thread::park();
                        }
                        shared.parked.store(false, SeqCst);
                        quiet = 0;
                    }
                }
            }))?;
        Ok(Self {
            state,
            thread: thread.thread().clone(),
        })
    }

    /// Keeps the clock going while `guest` is being polled.
    pub fn during<F: Future>(&self, mut guest: Pin<&mut F>) -> impl Future<Output = F::Output> {
        poll_fn(move |context| {
            self.state.running.fetch_add(1, SeqCst);
            if self.state.parked.load(SeqCst) {
                self.thread.unpark();
            }
            let poll = guest.as_mut().poll(context);
            self.state.running.fetch_sub(1, SeqCst);
            poll
        })
    }
}
