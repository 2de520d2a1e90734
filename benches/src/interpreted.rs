//! The plugin of `sdks/` in Python and in TypeScript, built as an author would.

use std::{fs, path::Path};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use tokio::process::Command;

use crate::bench::Bench;

/// A part of the tool's description, and so of the snapshot of the plugin's memory. It is long enough
/// not to be in the files that plugins share.
const MARKER: &[u8] = b"the text that it is given";

pub struct Interpreted {
    pub language: &'static str,
    pub component: Vec<u8>,
    markers: Vec<usize>,
}

impl Interpreted {
    pub async fn both(bench: &Bench<'_>) -> Result<[Self; 2]> {
        let folder = prepared(bench).await?;
        Ok([
            Self::read(folder, "Python")?,
            Self::read(folder, "TypeScript")?,
        ])
    }

    fn read(folder: &Path, language: &'static str) -> Result<Self> {
        let component = fs::read(folder.join(language.to_lowercase()).join("plugin.wasm"))?;
        let windows = component.windows(MARKER.len()).enumerate();
        let markers: Vec<_> = windows
            .filter_map(|(offset, window)| (window == MARKER).then_some(offset))
            .collect();
        ensure!(!markers.is_empty(), "the {language} plugin has no marker");
        Ok(Self {
            language,
            component,
            markers,
        })
    }

    /// A plugin with the same interpreter and another snapshot, whose tool has another description.
    pub fn variant(&self, number: usize) -> Vec<u8> {
        let patch = format!("{number:0width$}", width = MARKER.len());
        let mut component = self.component.clone();
        for &offset in &self.markers {
            component[offset..offset + MARKER.len()].copy_from_slice(patch.as_bytes());
        }
        component
    }
}

/// The folder that `sdks/prepare` has filled. That is done once in a run.
pub async fn prepared<'a>(bench: &Bench<'a>) -> Result<&'a Path> {
    let once = &bench.options.sdk_folder;
    Ok(once
        .get_or_try_init(|| prepare(bench, "sdks"))
        .await?
        .path())
}

/// A new folder, filled by the script `prepare` in the benchmark's folder of this name.
pub async fn prepare(bench: &Bench<'_>, name: &str) -> Result<TempDir> {
    let script = format!("{}/{name}/prepare", env!("CARGO_MANIFEST_DIR"));
    let folder = TempDir::with_prefix(format!("berth-bench-{name}-"))?;
    let status = Command::new(&script)
        .arg(&bench.options.berth)
        .arg(folder.path())
        .stdout(bench.new_log()?)
        .stderr(bench.new_log()?)
        .kill_on_drop(true)
        .status()
        .await
        .with_context(|| format!("cannot start {script}"))?;
    ensure!(
        status.success(),
        "{script} ended with {status}; it needs Python 3.11+ and Node.js 22.12+"
    );
    Ok(folder)
}
