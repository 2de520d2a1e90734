//! The templates, SDKs and builders that are part of the binary, so that none needs a published
//! package.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use include_dir::{Dir, DirEntry, include_dir};
use ring::digest::{self, SHA256};

pub(super) static TEMPLATES: Dir = include_dir!("$CARGO_MANIFEST_DIR/plugins/templates");
pub(super) static WIT: Dir = include_dir!("$CARGO_MANIFEST_DIR/plugins/wit");
pub(super) static PYTHON_SDK: Dir = include_dir!("$CARGO_MANIFEST_DIR/plugins/sdk/python");
pub(super) static TYPESCRIPT_SDK: Dir = include_dir!("$CARGO_MANIFEST_DIR/plugins/sdk/typescript");
static SERVERS: Dir = include_dir!("$CARGO_MANIFEST_DIR/plugins/servers");

/// Writes the builders into `cache`, once for each version of them. Returns their folder, which is
/// laid out as `plugins/` is.
pub(super) fn unpack_builders(cache: &Path) -> Result<PathBuf> {
    let parts = [
        ("wit", &WIT),
        ("sdk/python", &PYTHON_SDK),
        ("sdk/typescript", &TYPESCRIPT_SDK),
        ("servers", &SERVERS),
    ];
    let mut hash = digest::Context::new(&SHA256);
    for (_, part) in parts {
        add_to_hash(part, &mut hash);
    }
    let folder = cache.join(format!("sources-{}", &hex::encode(hash.finish())[..16]));
    if folder.exists() {
        return Ok(folder);
    }
    let staging = tempfile::tempdir_in(cache)?;
    for (name, part) in parts {
        let target = staging.path().join(name);
        std::fs::create_dir_all(&target)?;
        part.extract(target)?;
    }
    match std::fs::rename(staging.path(), &folder) {
        // Another build may have been first.
        Err(error) if !folder.exists() => {
            Err(error).with_context(|| format!("cannot create {}", folder.display()))
        }
        _ => Ok(folder),
    }
}

fn add_to_hash(folder: &Dir, hash: &mut digest::Context) {
    for entry in folder.entries() {
        hash.update(entry.path().as_os_str().as_encoded_bytes());
        match entry {
            DirEntry::Dir(inner) => add_to_hash(inner, hash),
            DirEntry::File(file) => hash.update(file.contents()),
        }
    }
}
