//! The one tree in which an instance finds its build's files and its `/tmp`.
//!
//! A path here is whole, and has no slash in front. The root's is empty.

use std::sync::Arc;

use wasmtime_wasi::p2::bindings::filesystem::types::ErrorCode;

use super::scratch::{Entry, Scratch};
use crate::sandbox::{image::Image, memory::InstanceMemory};

const TMP: &str = "tmp";
const MAX_PATH_BYTES: usize = 4096;
/// The most that one read returns, since a host function cannot be interrupted.
const MAX_READ_BYTES: usize = 1 << 20;

type Result<T> = std::result::Result<T, ErrorCode>;

pub struct Files {
    /// Where two have the same path, the first counts.
    images: Arc<[Image]>,
    memory: Arc<InstanceMemory>,
    /// Most instances never write a file.
    scratch: Option<Scratch>,
}

#[derive(Clone)]
pub(super) enum Node {
    /// A folder of the build, or `/tmp` itself.
    Folder,
    BuiltFile {
        image: Image,
        index: usize,
    },
    Scratch(Arc<Entry>),
}

impl Node {
    pub fn is_folder(&self) -> bool {
        match self {
            Self::Folder => true,
            Self::BuiltFile { .. } => false,
            Self::Scratch(entry) => entry.is_folder,
        }
    }

    pub fn size(&self) -> usize {
        self.with_bytes(<[u8]>::len)
    }

    /// It is empty only at the end, or if `length` is 0.
    pub fn read(&self, offset: usize, length: usize) -> Vec<u8> {
        self.with_bytes(|bytes| {
            let rest = bytes.get(offset..).unwrap_or_default();
            rest[..rest.len().min(length).min(MAX_READ_BYTES)].to_vec()
        })
    }

    fn with_bytes<T>(&self, read: impl FnOnce(&[u8]) -> T) -> T {
        match self {
            Self::Folder => read(&[]),
            Self::BuiltFile { image, index } => read(image.content(*index)),
            Self::Scratch(entry) => entry.with_bytes(read),
        }
    }

    pub fn writable(&self) -> Result<&Arc<Entry>> {
        match self {
            _ if self.is_folder() => Err(ErrorCode::IsDirectory),
            Self::Scratch(entry) => Ok(entry),
            _ => Err(ErrorCode::ReadOnly),
        }
    }
}

/// The whole path of `path` as seen from `folder`. `..` stops at the root.
pub(super) fn join(folder: &str, path: &str) -> Result<String> {
    if folder.len() + path.len() >= MAX_PATH_BYTES {
        return Err(ErrorCode::NameTooLong);
    }
    let mut names = Vec::new();
    for name in folder.split('/').chain(path.split('/')) {
        match name {
            "" | "." => {}
            ".." => drop(names.pop()),
            name => names.push(name),
        }
    }
    Ok(names.join("/"))
}

fn is_within(path: &str, folder: &str) -> bool {
    let rest = path.strip_prefix(folder);
    rest.is_some_and(|rest| rest.starts_with('/'))
}

impl Files {
    pub(in crate::sandbox) fn new(images: Arc<[Image]>, memory: Arc<InstanceMemory>) -> Self {
        Self {
            images,
            memory,
            scratch: None,
        }
    }

    /// Files that earlier calls left would then soon make a later one fail.
    pub fn is_half_full(&self) -> bool {
        self.scratch.as_ref().is_some_and(Scratch::is_half_full)
    }

    pub(super) fn find(&self, path: &str) -> Result<Node> {
        if path.is_empty() || path == TMP {
            return Ok(Node::Folder);
        }
        if let Some(entry) = self.scratch.as_ref().and_then(|scratch| scratch.get(path)) {
            return Ok(Node::Scratch(entry.clone()));
        }
        let prefix = format!("{path}/");
        for image in self.images.iter() {
            if let Some((index, _)) = image.first_from(path).filter(|(_, found)| *found == path) {
                let image = image.clone();
                return Ok(Node::BuiltFile { image, index });
            }
            let inner = image.first_from(&prefix);
            if inner.is_some_and(|(_, found)| found.starts_with(&prefix)) {
                return Ok(Node::Folder);
            }
        }
        Err(ErrorCode::NoEntry)
    }

    /// The name in `folder` that follows `after`, with a slash at its end if it is a folder's. A
    /// listing so holds nothing but its position.
    pub(super) fn next_name(&self, folder: &str, after: &str) -> Option<String> {
        let prefix = match folder {
            "" => String::new(),
            folder => format!("{folder}/"),
        };
        // `0` follows the slash in ASCII, and so skips all that is in a folder.
        let from = match after.strip_suffix('/') {
            Some(name) => format!("{prefix}{name}0"),
            None => format!("{prefix}{after}\0"),
        };
        let built = self.images.iter().filter_map(|image| {
            let path = image.first_from(&from)?.1;
            let name = path.strip_prefix(&prefix)?.split_inclusive('/').next()?;
            Some(name.to_owned())
        });
        let tmp = folder.is_empty().then(|| format!("{TMP}/"));
        let made = self
            .scratch
            .iter()
            .flat_map(|scratch| scratch.below(folder));
        let made = made
            .filter(|(name, _)| !name.contains('/'))
            .map(|(name, entry)| format!("{name}{}", if entry.is_folder { "/" } else { "" }));
        let others = tmp.into_iter().chain(made);
        built.chain(others.filter(|name| **name > *after)).min()
    }

    /// The scratch space, if something can be put at `path`.
    fn scratch_for(&mut self, path: &str) -> Result<&mut Scratch> {
        if !is_within(path, TMP) {
            return Err(ErrorCode::ReadOnly);
        }
        let (parent, _) = path.rsplit_once('/').expect("it is in a folder");
        if !self.find(parent)?.is_folder() {
            return Err(ErrorCode::NotDirectory);
        }
        let new = || Scratch::new(self.memory.clone());
        Ok(self.scratch.get_or_insert_with(new))
    }

    pub(super) fn create(&mut self, path: &str, is_folder: bool) -> Result<Node> {
        if self.find(path).is_ok() {
            return Err(ErrorCode::Exist);
        }
        let entry = self.scratch_for(path)?.create(path.into(), is_folder)?;
        Ok(Node::Scratch(entry))
    }

    pub(super) fn remove(&mut self, path: &str, is_folder: bool) -> Result<()> {
        self.check_removable(path, is_folder)?;
        self.scratch_for(path)?.remove(path);
        Ok(())
    }

    fn check_removable(&mut self, path: &str, is_folder: bool) -> Result<()> {
        let found = self.find(path)?;
        let scratch = self.scratch_for(path)?;
        match (found.is_folder(), is_folder) {
            (true, false) => Err(ErrorCode::IsDirectory),
            (false, true) => Err(ErrorCode::NotDirectory),
            _ if scratch.below(path).next().is_some() => Err(ErrorCode::NotEmpty),
            _ => Ok(()),
        }
    }

    pub(super) fn rename(&mut self, from: &str, to: &str) -> Result<()> {
        let moved = self.find(from)?;
        self.scratch_for(from)?;
        if from == to {
            return Ok(());
        }
        if is_within(to, from) {
            return Err(ErrorCode::Invalid);
        }
        if self.find(to).is_ok() {
            self.check_removable(to, moved.is_folder())?;
        }
        self.scratch_for(to)?.rename(from, to, MAX_PATH_BYTES)
    }
}
