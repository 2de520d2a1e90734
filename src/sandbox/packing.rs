//! A component as the store keeps it: cut into parts, each compressed.
//!
//! The cuts fall at the ends of large sections. So an interpreter's code is the same part in every
//! plugin that has it, and the parts still add up to the very bytes that the author signed.

use std::io;

use bytes::Bytes;
use wasmparser::{Parser, Payload};

use crate::{
    access::digest,
    store::{PartRow, StoredComponent},
};

const LARGE_SECTION_BYTES: usize = 64 << 10;
/// Each part is a row, written while other changes wait.
const MAX_LARGE_SECTIONS: usize = 64;
pub(super) const COMPRESSION_LEVEL: i32 = 3;

/// It blocks the thread for about a second for each 150 MB.
pub fn pack(component: &[u8]) -> io::Result<Vec<PartRow>> {
    let sections = Parser::new(0)
        .parse_all(component)
        .map_while(Result::ok)
        .filter(|payload| {
            !matches!(
                payload,
                Payload::ModuleSection { .. } | Payload::ComponentSection { .. }
            )
        })
        .filter_map(|payload| payload.as_section())
        .map(|(_, range)| range)
        // The parser reports a code section before it knows that the file holds all of it.
        .filter(|range| range.len() >= LARGE_SECTION_BYTES && range.end <= component.len())
        .take(MAX_LARGE_SECTIONS);
    let mut cuts = vec![0];
    cuts.extend(sections.flat_map(|range| [range.start, range.end]));
    cuts.push(component.len());
    cuts.dedup();
    let part = |bytes: &[u8]| {
        Ok(PartRow {
            digest: digest(bytes),
            bytes: zstd::bulk::compress(bytes, COMPRESSION_LEVEL)?,
        })
    };
    cuts.windows(2)
        .map(|ends| part(&component[ends[0]..ends[1]]))
        .collect()
}

/// Fails unless the bytes have the digest that they are stored under. It blocks the thread.
pub fn unpack(stored: StoredComponent, expected_digest: &str) -> io::Result<Bytes> {
    let component = match stored {
        StoredComponent::Whole(bytes) => bytes,
        StoredComponent::Parts(parts) => {
            let mut bytes = Vec::new();
            for part in parts {
                zstd::stream::copy_decode(part.bytes.as_slice(), &mut bytes)?;
            }
            bytes.into()
        }
    };
    if digest(&component) != expected_digest {
        return Err(io::Error::other(format!(
            "the store's copy of {expected_digest} is damaged"
        )));
    }
    Ok(component)
}
