//! `berth new`: a template, with its SDK and the WIT copied in, so that it needs no published
//! package.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use include_dir::{Dir, DirEntry};

use super::embedded::{PYTHON_SDK, TEMPLATES, TYPESCRIPT_SDK, WIT};
use crate::cli::output::say;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Language {
    Rust,
    Python,
    Typescript,
}

#[derive(clap::Args)]
pub struct New {
    #[arg(long, default_value = "rust")]
    lang: Language,
    /// The folder to create. Its last part names the plugin.
    name: PathBuf,
}

impl New {
    pub fn run(self) -> Result<()> {
        let folder = &self.name;
        let name = self
            .name
            .file_name()
            .and_then(|name| name.to_str())
            .unwrap_or_default();
        let is_inner =
            |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-_".contains(&byte);
        let is_package_name = name.len() <= 64
            && name.starts_with(|first: char| first.is_ascii_lowercase())
            && name.bytes().all(is_inner);
        ensure!(
            is_package_name,
            "{name:?} cannot name a package: use lower-case letters, digits, '-' and '_', \
             starting with a letter"
        );
        ensure!(
            !folder.exists() || folder.read_dir()?.next().is_none(),
            "{} exists and is not empty",
            folder.display()
        );
        let template = |name| TEMPLATES.get_dir(name).expect("it is embedded");
        let (language, sdk) = match self.lang {
            // Links to the SDK, since cargo leaves a folder with a Cargo.toml out of berth's
            // package.
            Language::Rust => ("rust", template("rust-sdk")),
            Language::Python => ("python", &PYTHON_SDK),
            Language::Typescript => ("typescript", &TYPESCRIPT_SDK),
        };
        let fill = |text: &str| {
            text.replace("{{name}}", name)
                .replace("{{snake_name}}", &name.replace('-', "_"))
        };
        copy(template(language), folder, &fill)?;
        copy(&WIT, &folder.join("berth/wit"), &str::to_owned)?;
        copy(
            sdk,
            &folder.join("berth/sdk").join(language),
            &str::to_owned,
        )?;
        say(format!(
            "created {0}\n\n  cd {0}\n  berth dev                # serve it, and rebuild on change\n  berth build && berth push TENANT/SERVER",
            folder.display()
        ));
        Ok(())
    }
}

fn copy(from: &Dir, to: &Path, fill: &dyn Fn(&str) -> String) -> Result<()> {
    std::fs::create_dir_all(to).with_context(|| format!("cannot create {}", to.display()))?;
    for entry in from.entries() {
        let name = entry
            .path()
            .file_name()
            .and_then(|name| name.to_str())
            .expect("it has a name");
        let target = to.join(if name == "gitignore" {
            ".gitignore"
        } else {
            name.trim_end_matches(".in")
        });
        match entry {
            DirEntry::Dir(folder) => copy(folder, &target, fill)?,
            DirEntry::File(file) => std::fs::write(
                target,
                file.contents_utf8()
                    .map_or(file.contents().into(), |text| fill(text).into_bytes()),
            )?,
        }
    }
    Ok(())
}
