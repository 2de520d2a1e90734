//! The command line.

pub mod migrate;
mod migrate_refusals;
pub mod proxy;
mod push;
mod releases;
mod reports;
mod signatures;
mod terminal;

use tokio::io::{AsyncBufReadExt, BufReader};

use crate::support::*;

const DEMO: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/plugins/dist/demo.wasm");

/// Writes a file under the daemon's data directory, and returns its path.
pub fn write_file(berth: &Berth, name: &str, contents: impl AsRef<[u8]>) -> String {
    let file = berth.setup.file(name);
    std::fs::create_dir_all(file.parent().unwrap()).unwrap();
    std::fs::write(&file, contents).unwrap();
    file.to_str().unwrap().to_owned()
}

/// A key of acme with this role.
pub async fn key_of(berth: &Berth, role: &str) -> String {
    let settings = json!({"name": role, "role": role});
    let key = berth.post(&format!("{TENANT}/keys"), settings).await;
    key["key"].as_str().unwrap().to_owned()
}

pub async fn cli_as(berth: &Berth, token: &str, arguments: &[&str]) -> Ran {
    let mut command = berth.setup.command(arguments);
    run(command.env("BERTH_ADMIN_TOKEN", token)).await
}

pub async fn json_of(berth: &Berth, arguments: &[&str]) -> Value {
    let printed = berth.cli(&[arguments, &["--json"]].concat()).await.ok();
    serde_json::from_str(&printed).unwrap()
}

pub async fn names_in(berth: &Berth, collection: &str) -> Vec<String> {
    each(&berth.get(collection).await["items"], "name")
}

#[tokio::test]
async fn a_token_may_have_the_ends_that_a_file_gives_it() {
    let berth = Setup::sqlite().start().await;
    for token in [
        format!("{ADMIN_TOKEN}\n"),
        format!("\u{feff}{ADMIN_TOKEN}\r\n"),
    ] {
        assert_has(&cli_as(&berth, &token, &["whoami"]).await.ok(), "operator");
    }
    for (token, fault) in [("two\nlines", "has a line break"), ("\n", "is empty")] {
        assert_has(&cli_as(&berth, token, &["whoami"]).await.failed(), fault);
    }
}

#[tokio::test]
async fn push_call_list_rollback_and_delete() {
    let berth = Setup::sqlite().start().await;
    let json = async |arguments: &[&str]| json_of(&berth, arguments).await;
    assert_has(
        &berth.cli(&["push", "acme/tools", DEMO]).await.ok(),
        &format!("{}/mcp/acme/tools", berth.mcp_url),
    );
    assert_eq!(
        berth
            .cli(&["call", "acme/tools", "echo", r#"{"text":"hi\u001b[2J"}"#])
            .await
            .ok(),
        "hi\u{fffd}[2J\n"
    );
    assert_has(
        &berth.cli(&["call", "acme/tools", "echo"]).await.failed(),
        "reported an error",
    );
    assert_has(
        &berth.cli(&["call", "acme/tools", "nothing"]).await.failed(),
        "unknown tool",
    );

    let key = json(&[
        "key",
        "create",
        "acme",
        "--name",
        "ci",
        "--expires-in",
        "1h",
    ])
    .await;
    let client = berth
        .client("acme/tools")
        .token(key["key"].as_str().unwrap());
    assert_eq!(client.echo().await.text(), "hi");
    assert_eq!(each(&json(&["key", "list", "acme"]).await, "name"), ["ci"]);
    berth
        .cli(&["key", "revoke", "acme", key["id"].as_str().unwrap()])
        .await
        .ok();
    client.echo().await.refused(401);

    assert_eq!(
        json(&["push", "acme/tools", DEMO, "--stage", "10"]).await["staged"]["percent"],
        10
    );
    assert_has(
        &berth.cli(&["promote", "acme/tools/demo"]).await.ok(),
        "version 2 is active",
    );
    assert_has(
        &berth.cli(&["rollback", "acme/tools/demo"]).await.ok(),
        "version 1 is active",
    );
    assert_eq!(
        each(&json(&["list", "acme/tools/demo"]).await, "active"),
        ["false", "true"]
    );
    berth.cli(&["delete", "acme/tools"]).await.ok();
    assert_eq!(json(&["list", "acme"]).await, json!([]));
}

#[tokio::test]
async fn errors_say_what_to_do() {
    let mut berth = Setup::sqlite().start().await;
    assert_has(
        &berth
            .cli(&["push", "acme/tools", "absent.wasm"])
            .await
            .failed(),
        "cannot read absent.wasm",
    );
    assert_has(
        &berth.cli(&["rollback", "acme"]).await.failed(),
        "expected TENANT/SERVER/PLUGIN",
    );
    assert_has(
        &berth
            .cli(&["list", "--admin-token", "wrong"])
            .await
            .failed(),
        "401",
    );
    assert_has(
        &run(&mut berth_command(&["list", "--data-dir", "/nonexistent"]))
            .await
            .failed(),
        "BERTH_ADMIN_TOKEN",
    );
    berth.kill().await;
    assert_has(
        &berth.cli(&["list"]).await.failed(),
        "cannot reach the admin API",
    );
    assert_has(
        &run(&mut berth_command(&["completions", "bash"])).await.ok(),
        "--admin-listen",
    );
}

#[tokio::test]
async fn inspect_needs_no_daemon() {
    let shown = run(&mut berth_command(&["inspect", DEMO])).await.ok();
    for part in [
        "tools: echo",
        "skill://note-taking/SKILL.md",
        "needs: key-value state",
        "berth:plugin/host@1.0.0",
    ] {
        assert_has(&shown, part);
    }
    assert_has(
        &run(&mut berth_command(&[
            "inspect",
            concat!(env!("CARGO_MANIFEST_DIR"), "/LICENSE"),
        ]))
        .await
        .failed(),
        "not WebAssembly",
    );
}

#[tokio::test]
async fn new_writes_a_whole_project_and_build_names_a_missing_tool() {
    let folder = tempfile::tempdir().unwrap();
    let berth = async |arguments: &[&str]| {
        run(berth_command(arguments)
            .current_dir(&folder)
            .env("PATH", ""))
        .await
    };
    for (language, sdk_file) in [
        ("rust", "berth/sdk/rust/Cargo.toml"),
        ("python", "berth/sdk/python"),
        ("typescript", "berth/sdk/typescript"),
    ] {
        let name = format!("my-{language}");
        berth(&["new", "--lang", language, &name]).await.ok();
        for file in [sdk_file, "berth/wit/plugin.wit", ".gitignore"] {
            assert!(
                folder.path().join(&name).join(file).exists(),
                "{name}/{file}"
            );
        }
        assert_has(&berth(&["build", &name]).await.failed(), "To install it");
        assert_has(&berth(&["new", &name]).await.failed(), "not empty");
    }
    assert_has(
        &std::fs::read_to_string(folder.path().join("my-rust/Cargo.toml")).unwrap(),
        "name = \"my-rust\"",
    );
}

#[tokio::test]
async fn dev_rebuilds_on_change_tells_clients_and_shows_backtraces() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(
        folder.path().join("berth-plugin.toml"),
        "command = ['cp', 'source', 'out.wasm']\noutput = 'out.wasm'\n",
    )
    .unwrap();
    let edit = |component: Vec<u8>| {
        std::fs::write(folder.path().join(".next"), component).unwrap();
        std::fs::rename(folder.path().join(".next"), folder.path().join("source")).unwrap();
    };
    edit(tiny_component("first", 1));
    let mut dev = berth_command(&["dev", "--listen", "127.0.0.1:0"])
        .current_dir(&folder)
        .env("TMPDIR", env!("CARGO_TARGET_TMPDIR"))
        .stdout(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(dev.stdout.take().unwrap()).lines();
    let mut line_with = async |part| loop {
        let line = tokio::time::timeout(TIMEOUT, lines.next_line())
            .await
            .unwrap()
            .unwrap()
            .unwrap();
        if line.contains(part) {
            break line;
        }
    };
    let client = Mcp::new(
        http_client().build().unwrap(),
        line_with("serving version 1")
            .await
            .rsplit(' ')
            .next()
            .unwrap()
            .into(),
    );
    let mut events = client.listen(json!({"toolsListChanged": true})).await;
    edit(bundled("hostile"));
    events.expect("notifications/tools/list_changed").await;
    client.call("trap", json!({})).await.tool_error();
    line_with("backtrace").await;
    rustix::process::kill_process(
        rustix::process::Pid::from_raw(dev.id().unwrap() as i32).unwrap(),
        rustix::process::Signal::INT,
    )
    .unwrap();
    assert!(dev.wait().await.unwrap().success());
}
