//! The `wasi:filesystem` interfaces, over an instance's tree of files.
//!
//! wasmtime's bindings name its own types for a descriptor and a listing. The table holds berth's
//! under the same numbers.

use std::hash::{DefaultHasher, Hash, Hasher};

use wasmtime::component::{HasData, Linker, Resource, ResourceTable};
use wasmtime_wasi::p2::{
    DynInputStream, DynOutputStream, FsError, FsResult,
    bindings::{
        clocks::wall_clock::Datetime,
        filesystem::{preopens, types::ErrorCode},
        io::error::Error as StreamFailure,
        sync::filesystem::types::{
            self, Advice, Descriptor, DescriptorFlags, DescriptorStat, DescriptorType,
            DirectoryEntry, DirectoryEntryStream, MetadataHashValue, NewTimestamp, OpenFlags,
            PathFlags,
        },
    },
};

use super::{
    streams::{Reader, Writer},
    tree::{Files, Node, join},
};
use crate::clock::now_ms;

type Fd = Resource<Descriptor>;

/// What the interfaces' functions see of an instance while it calls one.
pub struct FilesView<'a> {
    pub files: &'a mut Files,
    pub table: &'a mut ResourceTable,
}

struct HasFiles;

impl HasData for HasFiles {
    type Data<'a> = FilesView<'a>;
}

/// Replaces wasmtime's functions, so the linker must allow shadowing.
pub fn link<T: Send + 'static>(
    linker: &mut Linker<T>,
    view: fn(&mut T) -> FilesView<'_>,
) -> wasmtime::Result<()> {
    types::add_to_linker::<T, HasFiles>(linker, view)?;
    preopens::add_to_linker::<T, HasFiles>(linker, view)
}

struct Open {
    path: String,
    node: Node,
    flags: DescriptorFlags,
}

struct Listing {
    folder: String,
    after: String,
}

fn same_number<A: 'static, B: 'static>(resource: &Resource<A>) -> Resource<B> {
    Resource::new_own(resource.rep())
}

fn type_of(is_folder: bool) -> DescriptorType {
    match is_folder {
        true => DescriptorType::Directory,
        false => DescriptorType::RegularFile,
    }
}

/// The build's files have no time, so that equal builds give equal components.
fn stat(node: &Node) -> DescriptorStat {
    let ms = match node {
        Node::Scratch(entry) => entry.modified_ms() as u64,
        _ => 0,
    };
    let time = Some(Datetime {
        seconds: ms / 1000,
        nanoseconds: (ms % 1000) as u32 * 1_000_000,
    });
    DescriptorStat {
        type_: type_of(node.is_folder()),
        link_count: 1,
        size: node.size() as u64,
        data_access_timestamp: time,
        data_modification_timestamp: time,
        status_change_timestamp: time,
    }
}

fn set_modified(node: &Node, time: NewTimestamp) -> FsResult<()> {
    let Node::Scratch(entry) = node else {
        return Err(ErrorCode::ReadOnly.into());
    };
    match time {
        NewTimestamp::NoChange => {}
        NewTimestamp::Now => entry.set_modified_ms(now_ms()),
        NewTimestamp::Timestamp(time) => {
            let seconds = u32::try_from(time.seconds).map_err(|_| ErrorCode::Overflow)?;
            let ms = i64::from(seconds) * 1000 + i64::from(time.nanoseconds / 1_000_000);
            entry.set_modified_ms(ms);
        }
    }
    Ok(())
}

/// What libc gives as the inode's number.
fn identity(path: &str, node: &Node) -> MetadataHashValue {
    let mut hasher = DefaultHasher::new();
    match node {
        Node::Scratch(entry) => entry.id.hash(&mut hasher),
        _ => path.hash(&mut hasher),
    }
    MetadataHashValue {
        lower: hasher.finish(),
        upper: 0,
    }
}

impl FilesView<'_> {
    fn open(&self, fd: &Fd) -> FsResult<&Open> {
        Ok(self.table.get(&same_number(fd))?)
    }

    fn file(&self, fd: &Fd, needed: DescriptorFlags) -> FsResult<&Node> {
        let open = self.open(fd)?;
        if open.node.is_folder() {
            return Err(ErrorCode::IsDirectory.into());
        }
        if !open.flags.contains(needed) {
            return Err(ErrorCode::BadDescriptor.into());
        }
        Ok(&open.node)
    }

    fn path(&self, folder: &Fd, path: &str) -> FsResult<String> {
        let folder = self.open(folder)?;
        if !folder.node.is_folder() {
            return Err(ErrorCode::NotDirectory.into());
        }
        Ok(join(&folder.path, path)?)
    }

    fn find(&self, folder: &Fd, path: &str) -> FsResult<Node> {
        Ok(self.files.find(&self.path(folder, path)?)?)
    }

    fn writer(&mut self, fd: &Fd, offset: Option<usize>) -> FsResult<Resource<DynOutputStream>> {
        let file = self.file(fd, DescriptorFlags::WRITE)?.writable()?.clone();
        let writer: DynOutputStream = Box::new(Writer { file, offset });
        Ok(self.table.push(writer)?)
    }
}

impl preopens::Host for FilesView<'_> {
    fn get_directories(&mut self) -> wasmtime::Result<Vec<(Fd, String)>> {
        let root = self.table.push(Open {
            path: String::new(),
            node: Node::Folder,
            flags: DescriptorFlags::READ | DescriptorFlags::MUTATE_DIRECTORY,
        })?;
        Ok(vec![(same_number(&root), "/".into())])
    }
}

impl types::Host for FilesView<'_> {
    fn convert_error_code(&mut self, error: FsError) -> wasmtime::Result<types::ErrorCode> {
        Ok(error.downcast()?.into())
    }

    fn filesystem_error_code(
        &mut self,
        failure: Resource<StreamFailure>,
    ) -> wasmtime::Result<Option<types::ErrorCode>> {
        let code = self.table.get(&failure)?.downcast_ref::<ErrorCode>();
        Ok(code.map(|code| (*code).into()))
    }
}

impl types::HostDescriptor for FilesView<'_> {
    fn open_at(
        &mut self,
        folder: Fd,
        _: PathFlags,
        path: String,
        how: OpenFlags,
        flags: DescriptorFlags,
    ) -> FsResult<Fd> {
        let path = self.path(&folder, &path)?;
        let must_create = how.contains(OpenFlags::CREATE | OpenFlags::EXCLUSIVE);
        let node = match self.files.find(&path) {
            Ok(node) if !must_create => node,
            Err(code) if !how.contains(OpenFlags::CREATE) => return Err(code.into()),
            _ => self.files.create(&path, false)?,
        };
        if how.contains(OpenFlags::DIRECTORY) && !node.is_folder() {
            return Err(ErrorCode::NotDirectory.into());
        }
        if how.contains(OpenFlags::TRUNCATE) {
            node.writable()?.resize(0)?;
        } else if flags.contains(DescriptorFlags::WRITE) {
            node.writable()?;
        }
        Ok(same_number(&self.table.push(Open { path, node, flags })?))
    }

    fn drop(&mut self, fd: Fd) -> wasmtime::Result<()> {
        self.table.delete::<Open>(same_number(&fd))?;
        Ok(())
    }

    fn read(&mut self, fd: Fd, length: u64, offset: u64) -> FsResult<(Vec<u8>, bool)> {
        let file = self.file(&fd, DescriptorFlags::READ)?;
        let bytes = file.read(offset as usize, length as usize);
        let is_at_end = offset as usize + bytes.len() >= file.size();
        Ok((bytes, is_at_end))
    }

    fn read_via_stream(&mut self, fd: Fd, offset: u64) -> FsResult<Resource<DynInputStream>> {
        let reader: DynInputStream = Box::new(Reader {
            file: self.file(&fd, DescriptorFlags::READ)?.clone(),
            offset: offset as usize,
        });
        Ok(self.table.push(reader)?)
    }

    fn write(&mut self, fd: Fd, bytes: Vec<u8>, offset: u64) -> FsResult<u64> {
        let file = self.file(&fd, DescriptorFlags::WRITE)?.writable()?;
        file.write(offset as usize, &bytes)?;
        Ok(bytes.len() as u64)
    }

    fn write_via_stream(&mut self, fd: Fd, offset: u64) -> FsResult<Resource<DynOutputStream>> {
        self.writer(&fd, Some(offset as usize))
    }

    fn append_via_stream(&mut self, fd: Fd) -> FsResult<Resource<DynOutputStream>> {
        self.writer(&fd, None)
    }

    fn set_size(&mut self, fd: Fd, size: u64) -> FsResult<()> {
        let file = self.file(&fd, DescriptorFlags::WRITE)?.writable()?;
        Ok(file.resize(size as usize)?)
    }

    fn read_directory(&mut self, fd: Fd) -> FsResult<Resource<DirectoryEntryStream>> {
        let listing = Listing {
            folder: self.path(&fd, "")?,
            after: String::new(),
        };
        Ok(same_number(&self.table.push(listing)?))
    }

    fn create_directory_at(&mut self, folder: Fd, path: String) -> FsResult<()> {
        self.files.create(&self.path(&folder, &path)?, true)?;
        Ok(())
    }

    fn remove_directory_at(&mut self, folder: Fd, path: String) -> FsResult<()> {
        Ok(self.files.remove(&self.path(&folder, &path)?, true)?)
    }

    fn unlink_file_at(&mut self, folder: Fd, path: String) -> FsResult<()> {
        Ok(self.files.remove(&self.path(&folder, &path)?, false)?)
    }

    fn rename_at(&mut self, folder: Fd, from: String, to_folder: Fd, to: String) -> FsResult<()> {
        let from = self.path(&folder, &from)?;
        let to = self.path(&to_folder, &to)?;
        Ok(self.files.rename(&from, &to)?)
    }

    fn stat(&mut self, fd: Fd) -> FsResult<DescriptorStat> {
        Ok(stat(&self.open(&fd)?.node))
    }

    fn stat_at(&mut self, folder: Fd, _: PathFlags, path: String) -> FsResult<DescriptorStat> {
        Ok(stat(&self.find(&folder, &path)?))
    }

    fn get_flags(&mut self, fd: Fd) -> FsResult<DescriptorFlags> {
        Ok(self.open(&fd)?.flags)
    }

    fn get_type(&mut self, fd: Fd) -> FsResult<DescriptorType> {
        Ok(type_of(self.open(&fd)?.node.is_folder()))
    }

    fn set_times(&mut self, fd: Fd, _: NewTimestamp, modified: NewTimestamp) -> FsResult<()> {
        set_modified(&self.open(&fd)?.node, modified)
    }

    fn set_times_at(
        &mut self,
        folder: Fd,
        _: PathFlags,
        path: String,
        _: NewTimestamp,
        modified: NewTimestamp,
    ) -> FsResult<()> {
        set_modified(&self.find(&folder, &path)?, modified)
    }

    fn metadata_hash(&mut self, fd: Fd) -> FsResult<MetadataHashValue> {
        let open = self.open(&fd)?;
        Ok(identity(&open.path, &open.node))
    }

    fn metadata_hash_at(
        &mut self,
        folder: Fd,
        _: PathFlags,
        path: String,
    ) -> FsResult<MetadataHashValue> {
        let path = self.path(&folder, &path)?;
        Ok(identity(&path, &self.files.find(&path)?))
    }

    fn is_same_object(&mut self, a: Fd, b: Fd) -> wasmtime::Result<bool> {
        Ok(self.metadata_hash(a)?.lower == self.metadata_hash(b)?.lower)
    }

    /// Nothing is a link.
    fn readlink_at(&mut self, folder: Fd, path: String) -> FsResult<String> {
        self.find(&folder, &path)?;
        Err(ErrorCode::Invalid.into())
    }

    fn link_at(&mut self, _: Fd, _: PathFlags, _: String, _: Fd, _: String) -> FsResult<()> {
        Err(ErrorCode::Unsupported.into())
    }

    fn symlink_at(&mut self, _: Fd, _: String, _: String) -> FsResult<()> {
        Err(ErrorCode::Unsupported.into())
    }

    // With no disk behind the files, these three have nothing to do.

    fn advise(&mut self, _: Fd, _: u64, _: u64, _: Advice) -> FsResult<()> {
        Ok(())
    }

    fn sync(&mut self, _: Fd) -> FsResult<()> {
        Ok(())
    }

    fn sync_data(&mut self, _: Fd) -> FsResult<()> {
        Ok(())
    }
}

impl types::HostDirectoryEntryStream for FilesView<'_> {
    fn read_directory_entry(
        &mut self,
        stream: Resource<DirectoryEntryStream>,
    ) -> FsResult<Option<DirectoryEntry>> {
        let listing: &mut Listing = self.table.get_mut(&same_number(&stream))?;
        let Some(name) = self.files.next_name(&listing.folder, &listing.after) else {
            return Ok(None);
        };
        let entry = DirectoryEntry {
            type_: type_of(name.ends_with('/')),
            name: name.trim_end_matches('/').to_owned(),
        };
        listing.after = name;
        Ok(Some(entry))
    }

    fn drop(&mut self, stream: Resource<DirectoryEntryStream>) -> wasmtime::Result<()> {
        self.table.delete::<Listing>(same_number(&stream))?;
        Ok(())
    }
}
