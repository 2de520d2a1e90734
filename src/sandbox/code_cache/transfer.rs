//! A file of compiled code as the store keeps it: one Zstandard frame.
//!
//! A shell's file is mostly the snapshot of its memory, which the store has already, in the
//! component. So the component is the frame's dictionary, and the frame holds little but the
//! differences. A shared module's frame has no dictionary.

use std::{
    fs::File,
    io::{self, Read},
};

use zstd::stream::{read::Decoder, write::Encoder};

use crate::sandbox::{compiler::CODE_WRITE_BYTES, packing::COMPRESSION_LEVEL};

/// A match can reach back 256 MiB, which covers the largest component that is allowed by default.
const WINDOW_LOG: u32 = 28;
/// A frame is not yet authenticated when it is expanded.
const MAX_FILE_BYTES: u64 = 4 << 30;

pub(super) fn compress(mut file: File, dictionary: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = Encoder::with_ref_prefix(Vec::new(), COMPRESSION_LEVEL, dictionary)?;
    // This also keeps both sides' buffers to the size of the file.
    encoder.set_pledged_src_size(Some(file.metadata()?.len()))?;
    if !dictionary.is_empty() {
        encoder.long_distance_matching(true)?;
        encoder.window_log(WINDOW_LOG)?;
    }
    io::copy(&mut file, &mut encoder)?;
    encoder.finish()
}

/// Fails with `InvalidData` if the frame is damaged.
pub(super) fn expand(frame: &[u8], dictionary: &[u8], mut file: &File) -> io::Result<()> {
    let mut decoder = Decoder::with_ref_prefix(frame, dictionary)?;
    decoder.window_log_max(WINDOW_LOG)?;
    let mut writer = io::BufWriter::with_capacity(CODE_WRITE_BYTES, &mut file);
    let copied = io::copy(&mut decoder.take(MAX_FILE_BYTES), &mut writer);
    match copied.and_then(|_| io::Write::flush(&mut writer)) {
        // Only the disk's errors have a number.
        Err(error) if error.raw_os_error().is_none() => {
            Err(io::Error::new(io::ErrorKind::InvalidData, error))
        }
        other => other,
    }
}
