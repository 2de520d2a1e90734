//! Builds a project as its `berth-plugin.toml` says.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use tokio::process::Command;

use super::mounts::{Mounts, add_mounts};

pub(super) const RECIPE: &str = "berth-plugin.toml";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Recipe {
    command: Vec<String>,
    output: PathBuf,
    #[serde(default)]
    needs: Vec<Need>,
    #[serde(default)]
    files: Mounts,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Need {
    check: Vec<String>,
    /// Text that the check must print.
    #[serde(default)]
    contains: String,
    name: String,
    install: String,
}

/// Returns the component.
pub(super) async fn build(project: &Path) -> Result<Vec<u8>> {
    let file = project.join(RECIPE);
    let text = std::fs::read_to_string(&file)
        .with_context(|| format!("cannot read {}", file.display()))?;
    let mut recipe: Recipe = toml::from_str(&text).with_context(|| file.display().to_string())?;
    for need in &recipe.needs {
        let checked = command(project, &need.check)?.output().await;
        let is_there = checked.is_ok_and(|output| {
            output.status.success()
                && String::from_utf8_lossy(&output.stdout).contains(&need.contains)
        });
        ensure!(
            is_there,
            "the build needs {}. To install it: {}",
            need.name,
            need.install
        );
    }
    let status = command(project, &recipe.command)?
        .status()
        .await
        .with_context(|| format!("cannot run {}", recipe.command[0]))?;
    ensure!(status.success(), "the build failed ({status})");
    let built = project.join(recipe.output);
    let mut component =
        std::fs::read(&built).with_context(|| format!("the build left no {}", built.display()))?;
    for source in recipe.files.values_mut() {
        *source = project.join(&source);
    }
    add_mounts(&mut component, &recipe.files)?;
    Ok(component)
}

fn command(project: &Path, words: &[String]) -> Result<Command> {
    let [program, arguments @ ..] = words else {
        bail!("a command in {RECIPE} is empty")
    };
    let mut command = Command::new(program);
    command
        .args(arguments)
        .current_dir(project)
        .kill_on_drop(true);
    Ok(command)
}
