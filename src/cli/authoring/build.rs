//! `berth build`: runs what a project's `berth-plugin.toml` says.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use bytesize::ByteSize;
use serde::Deserialize;
use tokio::process::Command;

use crate::cli::output::say;

#[derive(clap::Args)]
pub struct Build {
    /// The project's folder.
    #[arg(default_value = ".")]
    pub(super) folder: PathBuf,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Recipe {
    command: Vec<String>,
    output: PathBuf,
    #[serde(default)]
    needs: Vec<Need>,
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

impl Build {
    /// Returns the component's path.
    pub async fn run(&self) -> Result<PathBuf> {
        let file = self.folder.join("berth-plugin.toml");
        let text = std::fs::read_to_string(&file).with_context(|| {
            format!(
                "cannot read {}; `berth new` starts a project",
                file.display()
            )
        })?;
        let recipe: Recipe = toml::from_str(&text).with_context(|| file.display().to_string())?;
        for need in &recipe.needs {
            let checked = self.command(&need.check)?.output().await;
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
        let status = self
            .command(&recipe.command)?
            .status()
            .await
            .with_context(|| format!("cannot run {}", recipe.command[0]))?;
        ensure!(status.success(), "the build failed ({status})");
        let built = self.folder.join(recipe.output);
        let plugin = self.folder.join("plugin.wasm");
        let component = std::fs::read(&built)
            .with_context(|| format!("the build left no {}", built.display()))?;
        std::fs::write(&plugin, &component)?;
        say(format!(
            "built {} ({})",
            plugin.display(),
            ByteSize(component.len() as u64)
        ));
        Ok(plugin)
    }

    fn command(&self, words: &[String]) -> Result<Command> {
        let [program, arguments @ ..] = words else {
            bail!("a command in berth-plugin.toml is empty")
        };
        let mut command = Command::new(program);
        command
            .args(arguments)
            .current_dir(&self.folder)
            .kill_on_drop(true);
        Ok(command)
    }
}
