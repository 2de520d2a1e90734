//! What the tests share.

mod admin;
mod clock;
mod command;
mod components;
mod daemon;
pub mod hostile;
mod issuer;
mod mcp;
mod mock;
mod postgres;

use std::path::{Path, PathBuf};
pub use std::time::Duration;

pub use admin::{SERVER, TENANT};
pub use command::{Ran, berth_command, run};
pub use components::{bundled, component_from, interpreted, large_code, tiny_component, with_note};
pub use daemon::{ADMIN_TOKEN, Berth, Setup};
pub use http::Method;
pub use issuer::Issuer;
pub use mcp::{Answer, Events, MODERN, Mcp, http_client};
pub use mock::Mock;
pub use postgres::Postgres;
pub use serde_json::{Value, json};

/// Long enough for a loaded machine. No test passes by waiting it out.
pub const TIMEOUT: Duration = Duration::from_secs(60);

/// Makes two tests of an `async fn(Setup)`.
macro_rules! on_both_stores {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            #[tokio::test]
            async fn on_sqlite() {
                super::$name(crate::support::Setup::sqlite()).await;
            }

            #[tokio::test]
            async fn on_postgres() {
                let Some(postgres) = crate::support::Postgres::any().await else { return };
                super::$name(crate::support::Setup::postgres(&postgres.url)).await;
            }
        }
    )*};
}

/// Polls until `check` gives a value.
pub async fn eventually<T>(what: &str, mut check: impl AsyncFnMut() -> Option<T>) -> T {
    let deadline = tokio::time::Instant::now() + TIMEOUT;
    loop {
        if let Some(value) = check().await {
            return value;
        }
        assert!(
            tokio::time::Instant::now() < deadline,
            "gave up waiting for {what}"
        );
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
}

pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    eventually(what, async || holds().await.then_some(())).await;
}

/// The root of the repository.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub fn read_in_repository(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(root().join(path)).unwrap()
}

pub fn files_under(folder: &Path) -> Vec<PathBuf> {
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

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}

/// One member of each item of a list.
pub fn each(list: &Value, key: &str) -> Vec<String> {
    let items = list
        .as_array()
        .unwrap_or_else(|| panic!("not a list: {list}"));
    items
        .iter()
        .map(|item| {
            item[key]
                .as_str()
                .map_or_else(|| item[key].to_string(), str::to_owned)
        })
        .collect()
}
