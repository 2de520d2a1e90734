//! Hot restart: starts this program again with the listening sockets, and waits until it serves.

use std::{
    io::Write,
    os::fd::{AsRawFd, BorrowedFd, OwnedFd},
    time::Duration,
};

use anyhow::{Context, bail, ensure};
use rustix::io::{FdFlags, fcntl_setfd};
use sd_notify::NotifyState;
use tokio::{io::AsyncReadExt, net::unix::pipe, process::Command};

use super::sockets::{Descriptors, HANDOVER_VARIABLE, Inherited};

const START_TIMEOUT: Duration = Duration::from_secs(120);
/// Leaves the successor time for the rest of its start.
pub(super) const MAX_WARMUP: Duration = Duration::from_secs(90);

/// What a process writes once it serves. Releases that do not keep the `Lifeline` write `1`.
const READY: u8 = b'2';

#[derive(Clone, Copy)]
pub(super) struct Successor {
    pub id: u32,
    pub keeps_lifeline: bool,
}

/// On an error the new process has ended, and this one should carry on.
pub(super) async fn start_successor(mut descriptors: Descriptors) -> anyhow::Result<Successor> {
    ensure!(
        std::process::id() != 1,
        "this is process 1, whose exit would end its successor too; replace the container instead"
    );
    let (reader, writer) = std::io::pipe()?;
    descriptors.insert("ready", writer.as_raw_fd());
    // By the name that this was started with, so that a replaced file or link is what runs.
    let mut arguments = std::env::args_os().collect::<Vec<_>>().into_iter();
    let mut command = Command::new(arguments.next().context("the program has no name")?);
    command
        .args(arguments)
        .env(HANDOVER_VARIABLE, serde_json::to_string(&descriptors)?);
    // SAFETY: the closure only calls fcntl, on descriptors that stay open until `spawn` returns.
    unsafe {
        command.pre_exec(move || {
            Ok(descriptors.values().try_for_each(|number| {
                fcntl_setfd(BorrowedFd::borrow_raw(*number), FdFlags::empty())
            })?)
        });
    }
    let mut child = command.spawn().context("cannot start the new process")?;
    drop(writer);
    let mut ready = pipe::Receiver::from_owned_fd(reader.into())?;
    if let (Ok(Ok(written)), Some(id)) = (
        tokio::time::timeout(START_TIMEOUT, ready.read_u8()).await,
        child.id(),
    ) {
        return Ok(Successor {
            id,
            keeps_lifeline: written == READY,
        });
    }
    let _ = child.start_kill();
    bail!(
        "the new process did not become ready ({})",
        child.wait().await?
    )
}

/// Tells systemd, and then the process that this one replaces, that this one now serves.
pub(super) fn announce_ready(predecessor: Option<OwnedFd>) {
    let state = [NotifyState::MainPid(std::process::id()), NotifyState::Ready];
    if let Err(error) = sd_notify::notify(&state) {
        tracing::warn!(%error, "cannot notify systemd");
    }
    if let Some(pipe) = predecessor {
        // The write fails only if the predecessor has died, and then nobody is waiting.
        let _ = std::fs::File::from(pipe).write_all(&[READY]);
    }
}

/// Tells the processes that linger whether any of their successors still serves.
///
/// Each successor inherits both ends of one pipe, and only the process that serves keeps the writing
/// end. So the reading end closes when that one has gone, however many hand-overs ago it began.
pub(super) struct Lifeline {
    reader: OwnedFd,
    writer: OwnedFd,
}

impl Lifeline {
    const READER: &str = "lifeline_reader";
    const WRITER: &str = "lifeline_writer";

    pub fn open(inherited: &mut Inherited) -> std::io::Result<Self> {
        let ends = inherited
            .take(Self::READER)
            .zip(inherited.take(Self::WRITER));
        if let Some((reader, writer)) = ends {
            return Ok(Self { reader, writer });
        }
        let (reader, writer) = std::io::pipe()?;
        Ok(Self {
            reader: reader.into(),
            writer: writer.into(),
        })
    }

    pub fn descriptors(&self) -> Descriptors {
        Descriptors::from([
            (Self::READER, self.reader.as_raw_fd()),
            (Self::WRITER, self.writer.as_raw_fd()),
        ])
    }

    /// Call this after the hand-over. It resolves once no successor serves.
    pub async fn broken(self) {
        drop(self.writer);
        let mut reader = pipe::Receiver::from_owned_fd(self.reader).expect("it is a pipe");
        // Nothing is ever written.
        let _ = reader.read_u8().await;
    }
}
