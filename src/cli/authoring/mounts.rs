//! Adds read-only files to a component, as one tar archive for each mount.

use std::{
    collections::BTreeMap,
    fs::File,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use tar::{EntryType, Header};
use walkdir::WalkDir;
use wasm_encoder::{ComponentSection, CustomSection};

use crate::sandbox::{FILES_SECTION, MAX_MOUNTS};

/// Folders, or single files, by where the plugin finds them.
pub(super) type Mounts = BTreeMap<PathBuf, PathBuf>;

pub(super) fn add_mounts(component: &mut Vec<u8>, mounts: &Mounts) -> Result<()> {
    ensure!(
        mounts.len() <= MAX_MOUNTS,
        "a plugin has at most {MAX_MOUNTS} mounts of files"
    );
    for (point, source) in mounts {
        let section = CustomSection {
            name: FILES_SECTION.into(),
            data: archive(point, source)
                .with_context(|| {
                    format!("cannot mount {} at {}", source.display(), point.display())
                })?
                .into(),
        };
        section.append_to_component(component);
    }
    Ok(())
}

/// It has no times, owners or modes, so that the same files give the same bytes.
fn archive(point: &Path, source: &Path) -> Result<Vec<u8>> {
    let point = point.strip_prefix("/").ok();
    let point = point.context("a mount point starts with a slash")?;
    ensure!(!point.starts_with("tmp"), "/tmp starts empty");
    let mut archive = tar::Builder::new(Vec::new());
    for entry in WalkDir::new(source).follow_links(true).sort_by_file_name() {
        let entry = entry?;
        let parts = point.iter().chain(entry.path().strip_prefix(source)?);
        let path: PathBuf = parts.collect();
        let mut header = Header::new_gnu();
        if entry.file_type().is_file() {
            header.set_size(entry.metadata()?.len());
            archive.append_data(&mut header, path, File::open(entry.path())?)?;
        } else if entry.file_type().is_dir() && !path.as_os_str().is_empty() {
            header.set_entry_type(EntryType::Directory);
            header.set_size(0);
            archive.append_data(&mut header, path, std::io::empty())?;
        }
    }
    Ok(archive.into_inner()?)
}
