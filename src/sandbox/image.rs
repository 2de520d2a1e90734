//! An image: the files of one mount, laid out so that a node reads them in place from the file that
//! it maps, and needs no index of its own.
//!
//! It is `MARKER`, the number of entries, the entries in the order of their paths, all the paths,
//! and all the contents. An entry is the start and the end of its path and of its content. Numbers
//! have 32 bits, and count from the marker. A folder needs an entry only if it is empty; its path
//! then ends in a slash.

use std::collections::BTreeMap;

use wasmtime::Module;

const MARKER: &[u8; 16] = b"\0berth-image-1\0\xff";
const NUMBER_BYTES: usize = size_of::<u32>();
const ENTRY_BYTES: usize = 4 * NUMBER_BYTES;
const HEADER_BYTES: usize = MARKER.len() + NUMBER_BYTES;

/// Paths have no slash in front.
pub(super) fn write_image(files: &BTreeMap<String, &[u8]>) -> Vec<u8> {
    let number = |number: usize| (number as u32).to_le_bytes();
    let mut image = MARKER.to_vec();
    image.extend(number(files.len()));
    let mut path_at = HEADER_BYTES + files.len() * ENTRY_BYTES;
    let mut content_at = path_at + files.keys().map(String::len).sum::<usize>();
    for (path, content) in files {
        for (at, bytes) in [(&mut path_at, path.len()), (&mut content_at, content.len())] {
            image.extend(number(*at));
            *at += bytes;
            image.extend(number(*at));
        }
    }
    for path in files.keys() {
        image.extend_from_slice(path.as_bytes());
    }
    for content in files.values() {
        image.extend_from_slice(content);
    }
    image
}

/// An image within the compiled form of the module that carries it.
#[derive(Clone)]
pub(super) struct Image {
    module: Module,
    start: usize,
}

impl Image {
    /// wasmtime keeps a module's data as it is, but does not say where.
    pub fn find(module: &Module) -> Option<Self> {
        let start = memchr::memmem::find(mapped_bytes(module), MARKER)?;
        let module = module.clone();
        Some(Self { module, start })
    }

    /// The index and the path of the first entry that does not sort before `path`.
    pub fn first_from(&self, path: &str) -> Option<(usize, &str)> {
        let count = self.number(MARKER.len());
        let (mut low, mut high) = (0, count);
        while low < high {
            let middle = low.midpoint(high);
            if self.part(middle, 0) < path.as_bytes() {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        let found = (low < count).then(|| self.part(low, 0))?;
        Some((low, str::from_utf8(found).ok()?))
    }

    pub fn content(&self, index: usize) -> &[u8] {
        self.part(index, 2 * NUMBER_BYTES)
    }

    /// The bytes whose start and end are at `offset` in an entry.
    fn part(&self, index: usize, offset: usize) -> &[u8] {
        let at = HEADER_BYTES + index * ENTRY_BYTES + offset;
        &self.bytes()[self.number(at)..self.number(at + NUMBER_BYTES)]
    }

    fn number(&self, at: usize) -> usize {
        let bytes = self.bytes()[at..].first_chunk();
        u32::from_le_bytes(*bytes.expect("the compiler wrote a whole image")) as usize
    }

    fn bytes(&self) -> &[u8] {
        &mapped_bytes(&self.module)[self.start..]
    }
}

fn mapped_bytes(module: &Module) -> &[u8] {
    let range = module.image_range();
    // SAFETY: wasmtime keeps this range mapped, readable and unchanged for as long as the module.
    unsafe { std::slice::from_raw_parts(range.start, range.end.addr() - range.start.addr()) }
}
