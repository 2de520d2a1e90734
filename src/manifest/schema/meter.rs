//! Counts the work of the schema library as it goes, and stops it.
//!
//! The library can be neither paused nor cancelled. But it reads documents through berth's own
//! types, which call `tick`. That waits for the next turn, or unwinds the library's stack.

use std::{
    cell::{Cell, RefCell},
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    time::{Duration, Instant},
};

use crate::scheduler::Pacer;

/// The clock is read after this many ticks.
const TICKS_PER_LOOK: usize = 256;
/// A read that may go through a value's text counts one more tick for each so many bytes of it.
const BYTES_PER_TICK: usize = 4 << 10;
/// References can chain as deep as the schema is long, at each level of the document.
const MAX_STACK_BYTES: usize = 16 << 20;

pub enum Pace {
    /// On a thread that others wait for, and for at most this long.
    Within(Duration),
    Sliced(Pacer),
}

/// Why the library did not finish.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stop {
    OutOfTime,
    TooDeep,
    /// A piece of work that could not be paused would take too long.
    TooCostly,
}

struct Run {
    pace: Pace,
    /// The first look, so that a short run never reads the clock.
    began: Option<Instant>,
}

thread_local! {
    static RUN: RefCell<Option<Run>> = const { RefCell::new(None) };
    static TICKS_LEFT: Cell<usize> = const { Cell::new(0) };
    static STACK_BASE: Cell<usize> = const { Cell::new(0) };
}

pub fn metered<T>(pace: Pace, work: impl FnOnce() -> T) -> Result<T, Stop> {
    TICKS_LEFT.set(TICKS_PER_LOOK);
    STACK_BASE.set(stack_position());
    RUN.set(Some(Run { pace, began: None }));
    let result = stoppable(work);
    RUN.set(None);
    STACK_BASE.set(0);
    result
}

pub fn stoppable<T>(work: impl FnOnce() -> T) -> Result<T, Stop> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|payload| match payload.downcast() {
        Ok(stop) => *stop,
        Err(panic) => resume_unwind(panic),
    })
}

/// Unlike a panic, this prints nothing.
pub fn stop(reason: Stop) -> ! {
    resume_unwind(Box::new(reason))
}

#[inline]
pub fn tick() {
    tick_for(0);
}

/// Call this before a read that may go through so many bytes.
#[inline]
pub fn tick_for(bytes: usize) {
    let base = STACK_BASE.get();
    if base != 0 && base.abs_diff(stack_position()) > MAX_STACK_BYTES {
        stop(Stop::TooDeep);
    }
    match TICKS_LEFT.get().saturating_sub(1 + bytes / BYTES_PER_TICK) {
        0 => look(),
        left => TICKS_LEFT.set(left),
    }
}

/// Pauses or stops if that is due. It does nothing outside `metered`.
pub fn look() {
    let may_go_on = RUN.with_borrow_mut(|run| {
        let Some(run) = run else { return true };
        TICKS_LEFT.set(TICKS_PER_LOOK);
        match &mut run.pace {
            Pace::Within(time) => run.began.get_or_insert_with(Instant::now).elapsed() <= *time,
            Pace::Sliced(pacer) => pacer.pause_if_due().is_ok(),
        }
    });
    if !may_go_on {
        stop(Stop::OutOfTime);
    }
}

/// Call this before work that cannot be paused and is too long for a thread that others wait for.
pub fn require_slices() {
    if RUN.with_borrow(|run| {
        matches!(
            run,
            Some(Run {
                pace: Pace::Within(_),
                ..
            })
        )
    }) {
        stop(Stop::OutOfTime);
    }
}

fn stack_position() -> usize {
    let marker = 0u8;
    std::hint::black_box(&raw const marker).addr()
}
