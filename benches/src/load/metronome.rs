//! A kernel timer. tokio's rounds to a millisecond, which is longer than the latencies being
//! measured.

use std::{
    os::fd::OwnedFd,
    time::{Duration, Instant},
};

use anyhow::Result;
use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, timerfd_create, timerfd_settime,
};
use tokio::io::{Interest, unix::AsyncFd};

pub struct Metronome {
    timer: AsyncFd<OwnedFd>,
    start: Instant,
    period: Duration,
}

impl Metronome {
    pub fn start(beats_per_second: f64) -> Result<Self> {
        let period = Duration::try_from_secs_f64(beats_per_second.recip())?;
        let timer = timerfd_create(
            TimerfdClockId::Monotonic,
            TimerfdFlags::NONBLOCK | TimerfdFlags::CLOEXEC,
        )?;
        // SAFETY: an `OwnedFd` stays open and the same for as long as the `AsyncFd` owns it.
        let timer = unsafe { AsyncFd::register_with_interest(timer, Interest::READABLE) }?;
        let schedule = Itimerspec {
            it_value: period.try_into()?,
            it_interval: period.try_into()?,
        };
        let start = Instant::now();
        timerfd_settime(&timer, TimerfdTimerFlags::empty(), &schedule)?;
        Ok(Self {
            timer,
            start,
            period,
        })
    }

    /// Waits for a beat, and returns how many have passed since the last call.
    pub async fn beats(&self) -> Result<u32> {
        let mut count = [0; 8];
        self.timer
            .async_io(Interest::READABLE, |timer| {
                Ok(rustix::io::read(timer, &mut count)?)
            })
            .await?;
        Ok(u64::from_ne_bytes(count).try_into()?)
    }

    pub fn time_of(&self, beat: u32) -> Instant {
        self.start + self.period * beat
    }
}
