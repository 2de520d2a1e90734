//! The process's clock, by which things expire and idle streams are kept alive.
//!
//! Deadlines and CPU time are measured on the system's clock directly, since they bound real work.

use std::{
    sync::OnceLock,
    time::{Duration, Instant, SystemTime, UNIX_EPOCH},
};

use futures_util::future::BoxFuture;

pub const MINUTE_MS: i64 = 60_000;
pub const DAY_MS: i64 = 24 * 60 * MINUTE_MS;

/// A source of time. Its three methods must advance together.
pub trait Clock: Send + Sync + 'static {
    fn system_time(&self) -> SystemTime;

    fn instant(&self) -> Instant;

    /// Resolves once `duration` has passed, counted from this call and not from the first poll.
    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()>;
}

pub struct SystemClock;

impl Clock for SystemClock {
    fn system_time(&self) -> SystemTime {
        SystemTime::now()
    }

    fn instant(&self) -> Instant {
        Instant::now()
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        Box::pin(tokio::time::sleep(duration))
    }
}

static CLOCK: OnceLock<Box<dyn Clock>> = OnceLock::new();

/// Chooses the process's clock. It panics if the time has been read before.
pub fn install(clock: Box<dyn Clock>) {
    let installed = CLOCK.set(clock);
    assert!(installed.is_ok(), "the process already has a clock");
}

fn clock() -> &'static dyn Clock {
    CLOCK.get_or_init(|| Box::new(SystemClock)).as_ref()
}

/// Milliseconds since 1970, the unit of every stored time.
pub fn now_ms() -> i64 {
    let since_1970 = clock().system_time().duration_since(UNIX_EPOCH);
    since_1970.unwrap_or_default().as_millis() as i64
}

/// A time that never goes back, for measuring ages within this process.
pub fn instant() -> Instant {
    clock().instant()
}

pub fn elapsed(since: Instant) -> Duration {
    instant().saturating_duration_since(since)
}

pub fn sleep(duration: Duration) -> BoxFuture<'static, ()> {
    clock().sleep(duration)
}

/// Sleeps until a stored time. It sleeps at least a millisecond, so that a loop cannot spin.
pub fn sleep_until_ms(at: i64) -> BoxFuture<'static, ()> {
    sleep(Duration::from_millis((at - now_ms()).max(1) as u64))
}

/// A stored time as RFC 3339.
pub fn format_time(ms: i64) -> String {
    humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_millis(ms as u64)).to_string()
}
