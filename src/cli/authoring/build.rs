//! `berth build`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;

use super::{
    recipe::{self, RECIPE},
    server::ServerOptions,
};
use crate::cli::output::say;

#[derive(clap::Args)]
pub struct Build {
    /// Where the plugin is written [default: plugin.wasm, in the project's folder].
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    source: Source,
    /// The arguments that an existing server is started with.
    #[arg(last = true)]
    server_arguments: Vec<String>,
}

/// What a plugin is built from.
#[derive(clap::Args)]
pub(super) struct Source {
    /// A project of `berth new`, or that of an MCP server in Python or Node.
    #[arg(default_value = ".")]
    folder: PathBuf,
    #[command(flatten)]
    server: ServerOptions,
}

impl Build {
    pub async fn run(&self) -> Result<()> {
        let default = self.source.folder.join("plugin.wasm");
        let output = self.output.as_ref().unwrap_or(&default);
        let whole = std::path::absolute(output)?;
        ensure!(
            whole.parent().is_some_and(Path::is_dir) && !output.is_dir(),
            "cannot write {}: it must be a file in a folder that exists",
            output.display()
        );
        write_plugin(output, &self.source.build(&self.server_arguments).await?)
    }
}

pub(super) fn write_plugin(file: &Path, component: &[u8]) -> Result<()> {
    std::fs::write(file, component).with_context(|| format!("cannot write {}", file.display()))?;
    let size = ByteSize(component.len() as u64);
    say(format!("built {} ({size})", file.display()));
    Ok(())
}

impl Source {
    /// `None` for a published package.
    pub fn project(&self) -> Option<&Path> {
        self.server.package().is_none().then_some(&self.folder)
    }

    /// Returns the component.
    pub async fn build(&self, server_arguments: &[String]) -> Result<Vec<u8>> {
        let Some(project) = self.project().filter(|folder| folder.join(RECIPE).exists()) else {
            return self.server.build(&self.folder, server_arguments).await;
        };
        ensure!(
            self.server.is_empty() && server_arguments.is_empty(),
            "this project is built by its {RECIPE}, and takes no options of an existing server"
        );
        recipe::build(project).await
    }
}
