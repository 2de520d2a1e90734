//! Turns a component's files into shared modules.
//!
//! Each custom section named `berth:files` is a tar archive. It becomes the data of a module that
//! the shell imports and never instantiates. So files are stored, fetched, checked, mapped and
//! collected as code is, and once for all the plugins that have the same ones.

use std::{
    collections::BTreeMap,
    io,
    path::{Component as PathPart, Path},
};

use tar::EntryType;
use wasm_encoder::{
    ComponentImportSection, ComponentSection, ComponentTypeRef, CoreTypeSection, DataSection,
    Module, ModuleType,
};
use wasmparser::{Parser, Payload, Validator, WasmFeatures};

use super::split::{FILES_PREFIX, SharedModule, Split};
use crate::{
    access::digest,
    protocol::json::clip,
    sandbox::{image::write_image, load_error::BadComponent, sources::FILES_SECTION},
};

pub const MAX_MOUNTS: usize = 8;
const MAX_ENTRIES: usize = 100_000;

/// Adds the files of a valid component to its split.
pub(super) fn add_mounts(component: &[u8], split: &mut Split) -> Result<(), BadComponent> {
    let archives = archives(component);
    if archives.is_empty() {
        return Ok(());
    }
    if archives.len() > MAX_MOUNTS {
        let reason = format!("there are over {MAX_MOUNTS} mounts");
        return Err(BadComponent::Files(reason));
    }
    let mut types = CoreTypeSection::new();
    types.ty().module(&ModuleType::new());
    let empty_type = ComponentTypeRef::Module(core_type_count(&split.shell));
    let mut imports = ComponentImportSection::new();
    for archive in archives {
        let files = read_archive(archive)
            .map_err(|error| BadComponent::Files(clip(&error.to_string(), 500).into()))?;
        let bytes = carrier(write_image(&files));
        let digest = digest(&bytes);
        if split.modules.iter().all(|module| module.digest != digest) {
            let name = digest.replacen("sha256:", FILES_PREFIX, 1);
            imports.import(name.as_str(), empty_type);
            let bytes = bytes.into();
            split.modules.push(SharedModule { digest, bytes });
        }
    }
    types.append_to_component(split.shell.to_mut());
    imports.append_to_component(split.shell.to_mut());
    Ok(())
}

/// Only those of the outermost component count.
fn archives(component: &[u8]) -> Vec<&[u8]> {
    let mut found = Vec::new();
    let mut depth = 0;
    for payload in Parser::new(0).parse_all(component).flatten() {
        match payload {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth -= 1,
            Payload::CustomSection(section) if depth == 1 && section.name() == FILES_SECTION => {
                found.push(section.data());
            }
            _ => {}
        }
    }
    found
}

fn core_type_count(shell: &[u8]) -> u32 {
    let mut validator = Validator::new_with_features(WasmFeatures::all());
    let mut types = None;
    // Functions have been validated already, and are skipped here.
    for payload in Parser::new(0).parse_all(shell).flatten() {
        if let Ok(wasmparser::ValidPayload::End(ended)) = validator.payload(&payload) {
            types = Some(ended);
        }
    }
    let types = types.expect("the shell is valid");
    types.as_ref().core_type_count_in_component()
}

fn read_archive(archive: &[u8]) -> io::Result<BTreeMap<String, &[u8]>> {
    let mut files = BTreeMap::new();
    for entry in tar::Archive::new(archive).entries()? {
        let entry = entry?;
        let given = entry.path()?;
        let refuse = |reason: &str| io::Error::other(format!("{given:?} {reason}"));
        let path = plain_path(&given).ok_or_else(|| refuse("is not a plain UTF-8 path"))?;
        if Path::new(&path).starts_with("tmp") {
            return Err(refuse("is in /tmp, which starts empty"));
        }
        match entry.header().entry_type() {
            EntryType::Directory if path.is_empty() => {}
            EntryType::Directory => drop(files.insert(path + "/", &[][..])),
            EntryType::Regular if !path.is_empty() => {
                let rest = archive.get(entry.raw_file_position() as usize..);
                let content = rest.and_then(|rest| rest.get(..entry.size() as usize));
                files.insert(path, content.ok_or_else(|| refuse("is cut off"))?);
            }
            _ => return Err(refuse("is neither a file nor a folder")),
        }
        if files.len() > MAX_ENTRIES {
            let reason = format!("a mount has over {MAX_ENTRIES} files and folders");
            return Err(io::Error::other(reason));
        }
    }
    Ok(files)
}

/// The path's names, joined by slashes. `None` if one of them is `..`.
fn plain_path(path: &Path) -> Option<String> {
    let names = path.components().filter_map(|part| match part {
        PathPart::Normal(name) => Some(name.to_str()),
        PathPart::RootDir | PathPart::CurDir => None,
        PathPart::ParentDir | PathPart::Prefix(_) => Some(None),
    });
    Some(names.collect::<Option<Vec<_>>>()?.join("/"))
}

fn carrier(image: Vec<u8>) -> Vec<u8> {
    let mut data = DataSection::new();
    data.passive(image);
    let mut module = Module::new();
    module.section(&data);
    module.finish()
}
