//! What must stay in step within the repository.

use std::path::PathBuf;

use berth::internals::{Method as Rpc, Version};

use crate::support::*;

#[test]
fn the_bundled_plugins_were_built_from_their_sources() {
    let plugins = root().join("plugins");
    let files = ["wit", "sdk/rust", "bundled"]
        .iter()
        .flat_map(|folder| files_under(&plugins.join(folder)));
    let line = |file: PathBuf| {
        format!(
            "{}  {}",
            hex::encode(berth::internals::sha256(&std::fs::read(&file).unwrap())),
            file.strip_prefix(&plugins).unwrap().display()
        )
    };
    let recorded = read_in_repository("plugins/dist/sources.sha256");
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
fn the_protocol_page_has_the_table_of_methods() {
    let page = read_in_repository("docs/protocol.md");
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
    for (command, page) in [
        ("serve", "docs/configuration.md"),
        ("relay", "docs/relay.md"),
    ] {
        let help = run(&mut berth_command(&[command, "--help"])).await.ok();
        let page = read_in_repository(page);
        let first_words = help
            .lines()
            .filter_map(|line| line.trim().split(' ').next());
        let flags: Vec<_> = first_words.filter(|word| word.starts_with("--")).collect();
        assert!(flags.len() > 20);
        for flag in flags {
            assert_has(&page, &format!("`{flag}`"));
        }
    }
    let limits = json!(berth::internals::Limits::default());
    let page = read_in_repository("docs/security.md");
    limits
        .as_object()
        .unwrap()
        .keys()
        .for_each(|name| assert_has(&page, &format!("| `{name}` |")));
}
