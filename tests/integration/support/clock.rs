//! A daemon whose clock a test can move forward, so that no test waits for something to expire.
//!
//! The `berth` binary knows only the system's clock. So this test executable starts itself again,
//! and there runs the same program with another clock.

use std::{
    io::{Read, Write},
    os::{
        fd::{AsFd, OwnedFd},
        unix::net::UnixStream,
    },
    process::ExitCode,
    time::{Instant, SystemTime},
};

use berth::internals::Clock;
use futures_util::future::BoxFuture;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::Command,
    sync::watch,
};

use super::*;

const ARGUMENTS_VARIABLE: &str = "ARGUMENTS_OF_BERTH";

/// The system's clock, plus an offset.
#[derive(Clone)]
struct ShiftedClock(watch::Sender<Duration>);

impl Clock for ShiftedClock {
    fn system_time(&self) -> SystemTime {
        SystemTime::now() + *self.0.borrow()
    }

    fn instant(&self) -> Instant {
        Instant::now() + *self.0.borrow()
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        let clock = self.clone();
        let mut shifts = self.0.subscribe();
        let deadline = self.instant() + duration;
        Box::pin(async move {
            while let Some(left) = deadline.checked_duration_since(clock.instant()) {
                let _ = tokio::time::timeout(left, shifts.changed()).await;
            }
        })
    }
}

/// The test's end of the socket that is the daemon's standard input.
pub struct ClockControl(tokio::net::UnixStream);

impl ClockControl {
    /// Turns a command that runs this executable into one that runs berth with these arguments.
    pub fn attach(command: &mut Command, arguments: &[&str]) -> Self {
        let (ours, theirs) = UnixStream::pair().unwrap();
        ours.set_nonblocking(true).unwrap();
        command
            .args([
                "--exact",
                "support::clock::daemon",
                "--ignored",
                "--nocapture",
                "--quiet",
            ])
            .env(ARGUMENTS_VARIABLE, json!(arguments).to_string())
            // A test's thread has a smaller stack than a program's main thread.
            .env("RUST_MIN_STACK", (8 << 20).to_string())
            .stdin(OwnedFd::from(theirs));
        Self(tokio::net::UnixStream::from_std(ours).unwrap())
    }

    /// Resolves once the daemon's clock has moved.
    pub async fn advance(&mut self, by: Duration) {
        self.0.write_u64(by.as_millis() as u64).await.unwrap();
        self.0.read_u8().await.unwrap();
    }
}

#[test]
#[ignore = "the entry point of a daemon that other tests start"]
fn daemon() {
    let Ok(arguments) = std::env::var(ARGUMENTS_VARIABLE) else {
        return;
    };
    let arguments: Vec<String> = serde_json::from_str(&arguments).unwrap();
    let offset = watch::Sender::new(Duration::ZERO);
    let clock = ShiftedClock(offset.clone());
    let stdin = std::io::stdin().as_fd().try_clone_to_owned().unwrap();
    let mut control = UnixStream::from(stdin);
    std::thread::spawn(move || {
        let mut ms = [0; 8];
        while control.read_exact(&mut ms).is_ok() {
            offset.send_modify(|offset| *offset += Duration::from_millis(u64::from_be_bytes(ms)));
            control.write_all(&[0]).unwrap();
        }
    });
    let arguments = ["berth".to_owned()].into_iter().chain(arguments);
    let arguments: Vec<_> = arguments.map(Into::into).collect();
    let ended = berth::run(&arguments, Box::new(clock));
    assert_eq!(ended, ExitCode::SUCCESS);
}
