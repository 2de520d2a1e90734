//! What must stay in step within the repository.

use std::path::{Path, PathBuf};

use berth::protocol::{Method as Rpc, Version};

use crate::support::*;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(root().join(path)).unwrap()
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = folder
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| !path.ends_with("target"));
    entries
        .flat_map(|path| {
            if path.is_dir() {
                files_under(&path)
            } else {
                vec![path]
            }
        })
        .collect()
}

#[test]
fn the_bundled_plugins_were_built_from_their_sources() {
    let plugins = root().join("plugins");
    let files = ["wit", "sdk/rust", "bundled"]
        .iter()
        .flat_map(|folder| files_under(&plugins.join(folder)));
    let line = |file: PathBuf| {
        format!(
            "{}  {}",
            hex::encode(berth::access::sha256(&std::fs::read(&file).unwrap())),
            file.strip_prefix(&plugins).unwrap().display()
        )
    };
    let recorded = read("plugins/dist/sources.sha256");
    let now: Vec<_> = files.map(line).collect();
    let changed: Vec<_> = now
        .iter()
        .filter(|line| !recorded.lines().any(|known| known == *line))
        .collect();
    assert!(
        changed.is_empty() && now.len() == recorded.lines().count(),
        "run plugins/build: {changed:?}"
    );
}

#[test]
fn imports_point_down_the_list_in_the_architecture_page() {
    let page = read("docs/architecture.md");
    let modules: Vec<_> = page
        .lines()
        .filter_map(|line| line.strip_prefix("| `")?.split_once("/` |"))
        .map(|(name, _)| name)
        .collect();
    assert_eq!(
        modules.len(),
        root()
            .join("src")
            .read_dir()
            .unwrap()
            .filter(|entry| entry.as_ref().unwrap().path().is_dir())
            .count()
    );
    for (index, module) in modules.iter().enumerate() {
        for file in files_under(&root().join("src").join(module))
            .into_iter()
            .filter(|file| file.extension().is_some_and(|extension| extension == "rs"))
        {
            let text = read(&file);
            let imports = text
                .split_once("\nuse crate::{")
                .map_or("", |(_, rest)| rest.split(';').next().unwrap());
            for above in &modules[..index] {
                let is_used = text.contains(&format!("crate::{above}::"))
                    || imports.contains(&format!("{above}::"));
                assert!(!is_used, "{} uses {above}", file.display());
            }
            for (owner, library) in [("store", "sqlx::"), ("sandbox", "wasmtime::")] {
                assert!(
                    owner == *module || !text.contains(library),
                    "{} uses {library}",
                    file.display()
                );
            }
        }
    }
}

#[test]
fn the_protocol_page_has_the_table_of_methods() {
    let page = read("docs/protocol.md");
    for method in Rpc::ALL {
        let cells = Version::ALL
            .map(|version| {
                if method.exists_in(version) {
                    " yes |"
                } else {
                    " |"
                }
            })
            .concat();
        assert_has(&page, &format!("| `{}` |{cells}\n", method.as_str()));
    }
}

#[tokio::test]
async fn every_setting_and_limit_is_documented() {
    let (help, page) = (
        run(&mut berth_command(&["serve", "--help"])).await.ok(),
        read("docs/configuration.md"),
    );
    let flags: Vec<_> = help
        .lines()
        .filter_map(|line| {
            line.trim()
                .split(' ')
                .next()
                .filter(|word| word.starts_with("--"))
        })
        .collect();
    assert!(flags.len() > 30);
    flags
        .iter()
        .for_each(|flag| assert_has(&page, &format!("`{flag}`")));
    let (limits, page) = (
        json!(berth::catalog::Limits::default()),
        read("docs/security.md"),
    );
    limits
        .as_object()
        .unwrap()
        .keys()
        .for_each(|name| assert_has(&page, &format!("| `{name}` |")));
}
