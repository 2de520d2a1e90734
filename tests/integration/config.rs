//! Flags, variables, the file, and what is generated at first start.

use std::os::unix::fs::PermissionsExt;

use crate::support::*;

#[tokio::test]
async fn a_flag_beats_a_variable_which_beats_the_file() {
    let setup = Setup::sqlite();
    let file = setup.file("berth.toml");
    let text = "\u{feff}# saved on Windows\r\ndemo = true\r\nlist_ttl = \"1s\"\r\npage-size = 1\r\npublic_url = \"https://file.example\"\r\n[tenant_limit]\r\nstreams = 7\r\n";
    std::fs::write(&file, text).unwrap();
    let setup = setup.with("list_ttl", "2s").with("page_size", 2);
    let berth = setup
        .start_with(&["--config", file.to_str().unwrap(), "--page-size", "3"])
        .await;
    let listed = berth
        .client("demo/tools")
        .ask("tools/list", json!({}))
        .await
        .result();
    assert_eq!(
        (&listed["ttlMs"], each(&listed["tools"], "name").len()),
        (&json!(2000), 3)
    );
    assert_eq!(
        berth.get("/v1/tenants/demo").await["effective_limits"]["streams"],
        7
    );
}

#[tokio::test]
async fn a_bad_setting_stops_it_and_is_named() {
    let setup = Setup::sqlite();
    let file = setup.file("berth.toml");
    for (text, cause) in [
        (
            "workers = 1\nlisten_on = 1",
            "berth.toml:2: listen_on: unknown key",
        ),
        (
            "\n\ntask_ttl = \"soon\"",
            "berth.toml:3: task_ttl: invalid value",
        ),
        ("log_format = \"JSON\"", "expected one of text, json"),
        ("workers = [1, 2]", "takes one value"),
        ("[tenant_limit]\nstream = 1", "unknown field `stream`"),
        ("workers = ", "line 1"),
    ] {
        std::fs::write(&file, text).unwrap();
        assert_has(
            &setup.refusal(&["--config", file.to_str().unwrap()]).await,
            cause,
        );
    }
    for (setting, value, cause) in [
        ("workers", "0", "--workers"),
        ("http3", "true", "--tls-cert"),
        ("admin_token", "short", "16 characters"),
        ("log_level", "lout", "--log-level"),
        ("database_url", "mysql://x", "postgres://"),
    ] {
        assert_has(
            &setup.clone().with(setting, value).refusal(&[]).await,
            cause,
        );
    }
    assert!(!setup.file("berth.db").exists());
    let first = setup.start().await;
    assert_has(
        &setup
            .refusal(&["--listen", first.mcp_url.trim_start_matches("http://")])
            .await,
        "cannot listen on",
    );
}

#[tokio::test]
async fn the_cli_finds_a_generated_token_in_the_data_directory() {
    let berth = Setup::with_empty_cache()
        .without("admin_token")
        .start_with(&["--demo"])
        .await;
    for file in ["admin.token", "master.key"] {
        assert_eq!(
            berth
                .setup
                .file(file)
                .metadata()
                .unwrap()
                .permissions()
                .mode()
                & 0o777,
            0o600
        );
    }
    assert_eq!(
        berth
            .cli(&["call", "demo/tools", "echo", r#"{"text":"hi"}"#])
            .await
            .ok(),
        "hi\n"
    );
}

async fn rotating_the_master_key_loses_nothing(setup: Setup) {
    let old = "11".repeat(32);
    let new = "22".repeat(32);
    let mut berth = setup.clone().with("master_key", &old).start().await;
    let client = berth.host(&["hostile"]).await;
    berth
        .put(&format!("{TENANT}/secrets/s"), json!({"value": "kept"}))
        .await;
    berth.configure("hostile", json!({"secrets": ["s"]})).await;
    let session = client.session("2025-11-25").await;
    berth.kill().await;
    let mut berth = setup
        .clone()
        .with("master_key", &new)
        .with("extra_master_key", &old)
        .start()
        .await;
    assert_eq!(
        session
            .at(&berth)
            .call("setting", json!({"name": "s"}))
            .await
            .json()["secret"],
        "kept"
    );
    berth.kill().await;
    let berth = setup.clone().with("master_key", &new).start().await;
    assert_eq!(
        client
            .at(&berth)
            .call("setting", json!({"name": "s"}))
            .await
            .json()["secret"],
        "kept"
    );
    assert_has(
        &setup.with("master_key", &old).refusal(&[]).await,
        "wrong master key",
    );
}

on_both_stores!(rotating_the_master_key_loses_nothing);
