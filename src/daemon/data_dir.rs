//! The data directory's files.

use std::{
    fs::DirBuilder,
    io::{ErrorKind, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use anyhow::Context;

#[derive(Clone)]
pub struct DataDir(pub PathBuf);

impl DataDir {
    pub const ADMIN_TOKEN: &str = "admin.token";
    pub const ADMIN_URL: &str = "admin.url";
    pub const MASTER_KEY: &str = "master.key";
    pub const PID: &str = "berth.pid";

    pub fn create(path: &Path) -> anyhow::Result<Self> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(path)
            .with_context(|| format!("cannot create {}", path.display()))?;
        Ok(Self(path.to_owned()))
    }

    pub fn sqlite_file(&self) -> PathBuf {
        self.0.join("berth.db")
    }

    pub fn code_cache(&self) -> PathBuf {
        self.0.join("code")
    }

    /// `None` if there is no such file.
    pub fn read(&self, name: &str) -> anyhow::Result<Option<String>> {
        match std::fs::read_to_string(self.0.join(name)) {
            Ok(text) => Ok(Some(text.trim_start_matches('\u{feff}').trim().to_owned())),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => {
                Err(error).with_context(|| format!("cannot read {}", self.0.join(name).display()))
            }
        }
    }

    /// Of two processes that start together, the first to finish writing decides.
    pub fn read_or_generate(
        &self,
        name: &str,
        generate: impl FnOnce() -> String,
    ) -> anyhow::Result<String> {
        if let Some(text) = self.read(name)? {
            return Ok(text);
        }
        match self
            .staged(&generate())?
            .persist_noclobber(self.0.join(name))
        {
            Err(refused) if refused.error.kind() != ErrorKind::AlreadyExists => {
                return Err(refused.error.into());
            }
            _ => std::fs::File::open(&self.0)?.sync_all()?,
        }
        self.read(name)?
            .with_context(|| format!("{name} has vanished"))
    }

    pub fn replace(&self, name: &str, text: &str) -> anyhow::Result<()> {
        self.staged(text)?.persist(self.0.join(name))?;
        Ok(())
    }

    /// Has mode 0600, and appears whole or not at all.
    fn staged(&self, text: &str) -> anyhow::Result<tempfile::NamedTempFile> {
        let write = || {
            let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
            writeln!(file, "{text}")?;
            file.as_file().sync_all().map(|()| file)
        };
        write().with_context(|| format!("cannot write in {}", self.0.display()))
    }
}

/// After a hot restart the file names the successor, and stays.
pub(super) fn remove_own_pid(file: &Path) {
    let own = std::process::id().to_string();
    if std::fs::read_to_string(file).is_ok_and(|pid| pid.trim() == own) {
        let _ = std::fs::remove_file(file);
    }
}
