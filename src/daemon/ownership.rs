//! Decides which of several daemons on one data directory writes `admin.url` and `berth.pid`.
//!
//! The one that holds a lock does, and a hot restart passes the lock on. Any other waits for it.

use std::{
    fs::File,
    os::{fd::AsRawFd, unix::fs::MetadataExt},
    time::Duration,
};

use anyhow::Context;

use super::{
    DataDir,
    sockets::{Descriptors, Inherited},
};

const LOCK_FILE: &str = "owner.lock";
const DESCRIPTOR: &str = "owner";
const RETRY_INTERVAL: Duration = Duration::from_millis(250);

pub(super) struct Ownership {
    data: DataDir,
    admin_url: String,
    /// The lock belongs to the open file, and ends when the last process has closed that.
    file: File,
    is_owner: bool,
}

impl Ownership {
    pub fn claim(
        data: &DataDir,
        admin_url: &str,
        inherited: &mut Inherited,
    ) -> anyhow::Result<Self> {
        let path = data.0.join(LOCK_FILE);
        let opened =
            File::create(&path).with_context(|| format!("cannot write {}", path.display()))?;
        let passed = inherited.take(DESCRIPTOR).map(File::from);
        let mut ownership = Self {
            data: data.clone(),
            admin_url: admin_url.to_owned(),
            file: passed
                .filter(|file| is_same(file, &opened))
                .unwrap_or(opened),
            is_owner: false,
        };
        ownership.try_to_own()?;
        if !ownership.is_owner {
            tracing::warn!(
                "another daemon uses this data directory; admin.url and berth.pid name that one"
            );
        }
        Ok(ownership)
    }

    fn try_to_own(&mut self) -> anyhow::Result<()> {
        // On a file system without locks, each daemon takes itself for the only one.
        if let Err(std::fs::TryLockError::WouldBlock) = self.file.try_lock() {
            return Ok(());
        }
        self.is_owner = true;
        self.data.replace(DataDir::ADMIN_URL, &self.admin_url)?;
        let pid = std::process::id().to_string();
        self.data.replace(DataDir::PID, &pid)
    }

    /// Takes over when the owner has gone. It never resolves.
    pub async fn keep_trying<Never>(&mut self) -> Never {
        while !self.is_owner {
            tokio::time::sleep(RETRY_INTERVAL).await;
            if let Err(error) = self.try_to_own() {
                tracing::warn!(%error, "cannot take over the data directory's files");
            }
        }
        std::future::pending().await
    }

    pub fn descriptors(&self) -> Descriptors {
        Descriptors::from([(DESCRIPTOR, self.file.as_raw_fd())])
    }
}

fn is_same(a: &File, b: &File) -> bool {
    let identity = |file: &File| file.metadata().ok().map(|found| (found.dev(), found.ino()));
    identity(a) == identity(b)
}
