//! The directory of compiled code.
//!
//! A file is what wasmtime wrote, followed by a tag: an HMAC over that and the digest that it was
//! compiled from. Machine code runs with the daemon's rights, so nothing is mapped before its tag is
//! checked. A torn write fails the check too, and so files are not synced.

use std::{
    collections::HashSet,
    fs::{self, File},
    hash::{DefaultHasher, Hash, Hasher},
    io::{self, Read, Write},
    os::fd::AsRawFd,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use parking_lot::Mutex;
use ring::hmac;
use tempfile::{NamedTempFile, TempDir, TempPath};
use wasmtime::{Engine, Module, component::Component};

use crate::{
    clock,
    sandbox::{
        compiler::SPLIT_VERSION,
        load_error::{BadComponent, LoadError, describe},
        sources::hash_adapters,
    },
};

const TAG_BYTES: u64 = 32;
const EXTENSION: &str = "cwasm";
/// The start of the names that the tempfile library gives.
const TEMPORARY_PREFIX: &str = ".tmp";
/// A younger file may belong to an upload that is not yet in the catalog.
const UNUSED_FILE_AGE: Duration = Duration::from_secs(600);
/// No compilation lasts this long, so an older temporary file is left from a crash.
const TEMPORARY_FILE_AGE: Duration = Duration::from_secs(6 * 3600);

/// What a file of compiled code holds: a shell or a shared module.
pub(super) trait Artifact: Sized + Send + 'static {
    /// # Safety
    /// The file must hold what this engine's compiler wrote, and must not change afterwards.
    unsafe fn map(engine: &Engine, path: &Path) -> wasmtime::Result<Self>;
}

impl Artifact for Component {
    unsafe fn map(engine: &Engine, path: &Path) -> wasmtime::Result<Self> {
        // SAFETY: the caller promises what wasmtime asks for.
        unsafe { Self::deserialize_file(engine, path) }
    }
}

impl Artifact for Module {
    unsafe fn map(engine: &Engine, path: &Path) -> wasmtime::Result<Self> {
        // SAFETY: as above.
        unsafe { Self::deserialize_file(engine, path) }
    }
}

pub(super) struct Mapped<T> {
    pub artifact: T,
    pub file: CodeFile,
}

pub(super) struct CodeFile {
    pub digest: String,
    path: PathBuf,
    /// Where it is until `keep`, so that a refused upload leaves nothing.
    temporary: Mutex<Option<TempPath>>,
}

impl CodeFile {
    pub fn keep(&self) -> io::Result<()> {
        match self.temporary.lock().take() {
            Some(temporary) => Ok(temporary.persist(&self.path)?),
            None => Ok(()),
        }
    }

    pub fn open(&self) -> io::Result<File> {
        File::open(self.temporary.lock().as_deref().unwrap_or(&self.path))
    }
}

/// Its methods block the thread on the disk.
pub(super) struct CodeFiles {
    pub engine: Engine,
    /// Code fits only a node with the same wasmtime, settings, CPU features, splitting,
    /// adapters and key.
    pub fingerprint: String,
    directory: PathBuf,
    key: hmac::Key,
}

impl CodeFiles {
    pub fn new(engine: Engine, directory: &Path, key: hmac::Key) -> io::Result<Self> {
        fs::create_dir_all(directory)?;
        let mut settings = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut settings);
        SPLIT_VERSION.hash(&mut settings);
        hash_adapters(&mut settings);
        let keyed = hmac::sign(&key, &settings.finish().to_be_bytes());
        Ok(Self {
            engine,
            fingerprint: hex::encode(&keyed.as_ref()[..8]),
            directory: std::path::absolute(directory)?,
            key,
        })
    }

    fn path(&self, digest: &str) -> PathBuf {
        let hex = digest.trim_start_matches("sha256:");
        let name = format!("{hex}-{}.{EXTENSION}", self.fingerprint);
        self.directory.join(name)
    }

    pub fn has(&self, digest: &str) -> bool {
        self.path(digest).exists()
    }

    /// A folder for a compilation's files.
    pub fn work_folder(&self) -> io::Result<TempDir> {
        TempDir::new_in(&self.directory)
    }

    /// Returns `None` if there is no such file, and fails with `InvalidData` if it fails its check.
    pub fn open<T: Artifact>(&self, digest: &str) -> io::Result<Option<Mapped<T>>> {
        let file = match File::open(self.path(digest)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            opened => opened?,
        };
        // `prune` goes by this. It fails on another user's file, which is then pruned sooner.
        let _ = file.set_modified(SystemTime::now());
        self.check_and_map(digest, &file, None).map(Some)
    }

    /// Maps a file that `write` copies from another node, tag and all, if it passes its check.
    pub fn receive<T: Artifact>(
        &self,
        digest: &str,
        write: impl FnOnce(&File) -> io::Result<()>,
    ) -> io::Result<Mapped<T>> {
        let (file, temporary) = NamedTempFile::new_in(&self.directory)?.into_parts();
        write(&file)?;
        self.check_and_map(digest, &File::open(&temporary)?, Some(temporary))
    }

    /// Maps a file a second time.
    pub fn reopen<T: Artifact>(&self, file: &CodeFile) -> io::Result<Mapped<T>> {
        self.check_and_map(&file.digest, &file.open()?, None)
    }

    /// Tags and maps what this node's compiler has just written.
    pub fn adopt<T: Artifact>(&self, digest: &str, output: &Path) -> Result<Mapped<T>, LoadError> {
        let temporary = NamedTempFile::new_in(&self.directory)?.into_temp_path();
        fs::rename(output, &temporary)?;
        let mut file = File::options().read(true).append(true).open(&temporary)?;
        let tag = hmac::sign(&self.key, &self.tagged_text(digest, &file)?);
        file.write_all(tag.as_ref())?;
        // SAFETY: the compiler wrote it, and berth never changes a file that has its tag.
        let artifact = unsafe { T::map(&self.engine, &temporary) }.map_err(|error| {
            // Such as a lack of descriptors, or a directory that is mounted `noexec`.
            let cause = error.root_cause();
            if cause.is::<io::Error>() || cause.is::<rustix::io::Errno>() {
                return LoadError::from(io::Error::other(describe(&error)));
            }
            BadComponent::Invalid(describe(&error)).into()
        })?;
        Ok(self.mapped(digest, artifact, Some(temporary)))
    }

    pub fn discard(&self, digest: &str) {
        // If it stays, it fails its check again.
        let _ = fs::remove_file(self.path(digest));
    }

    fn check_and_map<T: Artifact>(
        &self,
        digest: &str,
        mut file: &File,
        temporary: Option<TempPath>,
    ) -> io::Result<Mapped<T>> {
        let code_bytes = file.metadata()?.len().saturating_sub(TAG_BYTES);
        let text = self.tagged_text(digest, file.take(code_bytes))?;
        let mut tag = Vec::new();
        file.read_to_end(&mut tag)?;
        if hmac::verify(&self.key, &text, &tag).is_err() {
            return Err(io::Error::new(
                io::ErrorKind::InvalidData,
                "its tag is wrong",
            ));
        }
        // By its descriptor, since its name may mean another file by now.
        let path = PathBuf::from(format!("/proc/self/fd/{}", file.as_raw_fd()));
        // SAFETY: the tag shows that a compiler of this fingerprint wrote it.
        let artifact = unsafe { T::map(&self.engine, &path) }
            .map_err(|error| io::Error::other(describe(&error)))?;
        Ok(self.mapped(digest, artifact, temporary))
    }

    /// What a tag is computed over. It reads the code in pieces, so that none of it stays resident.
    fn tagged_text(&self, digest: &str, mut code: impl Read) -> io::Result<Vec<u8>> {
        let mut hash = ring::digest::Context::new(&ring::digest::SHA256);
        let mut buffer = vec![0; 64 << 10];
        while let read @ 1.. = code.read(&mut buffer)? {
            hash.update(&buffer[..read]);
        }
        let hash = hex::encode(hash.finish());
        Ok(format!("{} {digest} {hash}", self.fingerprint).into_bytes())
    }

    fn mapped<T>(&self, digest: &str, artifact: T, temporary: Option<TempPath>) -> Mapped<T> {
        let file = CodeFile {
            digest: digest.to_owned(),
            path: self.path(digest),
            temporary: temporary.into(),
        };
        Mapped { artifact, file }
    }

    /// Deletes the code of all but the `needed` digests, except for the `spare_bytes` of it that
    /// were used last.
    pub fn prune(&self, needed: &[String], spare_bytes: u64) -> io::Result<()> {
        let needed: HashSet<_> = needed.iter().map(|digest| self.path(digest)).collect();
        let mut unused = Vec::new();
        for entry in fs::read_dir(&self.directory)? {
            let entry = entry?;
            let path = entry.path();
            // A compilation's files come and go meanwhile.
            let Ok(metadata) = entry.metadata() else {
                continue;
            };
            let age = age_of(metadata.modified()?);
            if path.extension().is_some_and(|found| found == EXTENSION) {
                if !needed.contains(&path) {
                    unused.push((age, metadata.len(), path));
                }
            } else if entry
                .file_name()
                .to_string_lossy()
                .starts_with(TEMPORARY_PREFIX)
                && age > TEMPORARY_FILE_AGE
            {
                remove(&path)?;
            }
        }
        unused.sort();
        let mut unused_bytes = 0;
        for (age, bytes, path) in unused {
            unused_bytes += bytes;
            if unused_bytes > spare_bytes && age > UNUSED_FILE_AGE {
                remove(&path)?;
            }
        }
        Ok(())
    }
}

fn age_of(modified: SystemTime) -> Duration {
    let now = SystemTime::UNIX_EPOCH + Duration::from_millis(clock::now_ms() as u64);
    now.duration_since(modified).unwrap_or_default()
}

/// Another process that shares the directory may have been first.
fn remove(path: &Path) -> io::Result<()> {
    let removed = if path.is_dir() {
        fs::remove_dir_all(path)
    } else {
        fs::remove_file(path)
    };
    match removed {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        other => other,
    }
}
