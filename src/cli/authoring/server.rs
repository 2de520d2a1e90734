//! Builds an MCP server that knows nothing of berth. The work is done by a builder in the server's
//! own language.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use tokio::process::Command;

use super::{
    embedded::unpack_builders,
    mounts::{Mounts, add_mounts},
    recipe::RECIPE,
};

#[derive(clap::Args)]
#[command(next_help_heading = "An existing MCP server")]
pub(super) struct ServerOptions {
    /// Build a server from npm.
    #[arg(long, value_name = "PACKAGE[@VERSION]", conflicts_with_all = ["folder", "pypi", "wheels"])]
    npm: Option<String>,
    /// Build a server from PyPI.
    #[arg(long, value_name = "PACKAGE[==VERSION]", conflicts_with = "folder")]
    pypi: Option<String>,
    /// What starts the server, if that is not clear: a command of the package, a file, or in Python
    /// MODULE[:FUNCTION].
    #[arg(long)]
    entry: Option<String>,
    /// A folder of WASI wheels, which are used in place of building native modules.
    #[arg(long, value_name = "FOLDER")]
    wheels: Vec<PathBuf>,
}

#[derive(Clone, Copy, PartialEq)]
enum Runtime {
    Python,
    Node,
}

impl ServerOptions {
    pub fn package(&self) -> Option<&String> {
        self.npm.as_ref().or(self.pypi.as_ref())
    }

    pub fn is_empty(&self) -> bool {
        self.package().is_none() && self.entry.is_none() && self.wheels.is_empty()
    }

    /// Returns the component. `arguments` are the server's own.
    pub async fn build(&self, project: &Path, arguments: &[String]) -> Result<Vec<u8>> {
        let runtime = self.runtime(project)?;
        ensure!(
            runtime == Runtime::Python || self.wheels.is_empty(),
            "--wheels is for Python servers"
        );
        let cache = super::cache_folder()?.join("build");
        std::fs::create_dir_all(&cache)
            .with_context(|| format!("cannot create {}", cache.display()))?;
        let sources = unpack_builders(&cache)?;
        let out = tempfile::tempdir()?;
        let mut builder = runtime.builder(&sources).await?;
        builder.arg("--wit").arg(sources.join("wit"));
        builder.arg("--cache").arg(&cache);
        builder.arg("--out").arg(out.path());
        match self.package() {
            Some(package) => builder.arg(format!("--package={package}")),
            None => builder.arg("--project").arg(std::path::absolute(project)?),
        };
        builder.args(self.entry.iter().map(|entry| format!("--entry={entry}")));
        for folder in &self.wheels {
            builder.arg("--wheels").arg(std::path::absolute(folder)?);
        }
        if !arguments.is_empty() {
            builder.arg("--").args(arguments);
        }
        let status = builder.kill_on_drop(true).status().await?;
        ensure!(status.success(), "the build failed ({status})");
        read_output(out.path())
    }

    fn runtime(&self, project: &Path) -> Result<Runtime> {
        let entry = self.entry.as_deref().map(Path::new);
        match entry.and_then(|entry| entry.extension()?.to_str()) {
            _ if self.npm.is_some() => return Ok(Runtime::Node),
            _ if self.pypi.is_some() => return Ok(Runtime::Python),
            Some("py") => return Ok(Runtime::Python),
            Some("js" | "mjs" | "cjs" | "ts" | "mts" | "cts") => return Ok(Runtime::Node),
            _ => {}
        }
        let entries = project.read_dir();
        let entries = entries.with_context(|| format!("cannot read {}", project.display()))?;
        let names = entries.flatten().map(|entry| entry.file_name());
        let names: Vec<_> = names.filter_map(|name| name.into_string().ok()).collect();
        let has = |name: &str| names.iter().any(|found| found == name);
        let is_python = ["pyproject.toml", "setup.py", "requirements.txt"].map(has);
        match (is_python.contains(&true), has("package.json")) {
            (true, false) => Ok(Runtime::Python),
            (false, true) => Ok(Runtime::Node),
            (true, true) => bail!(
                "{} is both a Python and a Node project; name the server's file with --entry",
                project.display()
            ),
            _ if names.iter().any(|name| name.ends_with(".py")) => Ok(Runtime::Python),
            _ => bail!(
                "{} has no {RECIPE}, and is neither a Python nor a Node project; \
                 `berth new` starts a project",
                project.display()
            ),
        }
    }
}

impl Runtime {
    async fn builder(self, sources: &Path) -> Result<Command> {
        let (program, check, need): (_, &[&str], _) = match self {
            Self::Python => (
                "python3",
                &["-c", "import sys; sys.exit(sys.version_info < (3, 11))"],
                "Python 3.11 or later, as python3",
            ),
            Self::Node => (
                "node",
                &["--experimental-strip-types", "--version"],
                "Node.js 22.12 or later",
            ),
        };
        let checked = Command::new(program).args(check).output().await;
        let is_there = checked.is_ok_and(|output| output.status.success());
        ensure!(is_there, "the build needs {need}");
        let mut builder = Command::new(program);
        match self {
            Self::Python => builder
                .arg(sources.join("sdk/python/berth_build"))
                .arg("server"),
            Self::Node => builder
                .args(["--experimental-strip-types", "--no-warnings"])
                .arg(sources.join("servers/node/build/main.ts")),
        };
        Ok(builder)
    }
}

/// A builder leaves `component.wasm`, and in `files/NAME` what is to be mounted at `/NAME`.
fn read_output(out: &Path) -> Result<Vec<u8>> {
    let built = std::fs::read(out.join("component.wasm"));
    let mut component = built.context("the builder left no component")?;
    let mut mounts = Mounts::new();
    for entry in out.join("files").read_dir().into_iter().flatten() {
        let entry = entry?;
        mounts.insert(Path::new("/").join(entry.file_name()), entry.path());
    }
    add_mounts(&mut component, &mounts)?;
    Ok(component)
}
