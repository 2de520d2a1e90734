//! `berth apply` and `berth export`.

mod conflicts;
mod folders;
mod teams;

use crate::support::*;

const FILE: &str = r#"
[tenants.acme]
limits = { weight = 3 }

[tenants.acme.servers.tools]
auth = "none"
instructions = "Größe: \"x\""
filters = ["redact"]
rules = [{ tools = ["*"] }]

[tenants.acme.servers.tools.plugins.redact]
source = "redact.wasm"
config = { words = "hidden" }

[tenants.acme.servers.tools.plugins.one]
source = "tiny.wasm"

[tenants.acme.servers.tools.plugins.two]
source = "tiny.wasm"
prefix = "two_"
secrets = ["token"]
limits = { timeout_ms = 5000 }

[tenants.empty]
"#;

async fn apply(berth: &Berth, text: &str, flags: &[&str]) -> Ran {
    for (name, bytes) in [
        ("apply.toml", text.into()),
        ("tiny.wasm", tiny_component("t", 1)),
        ("redact.wasm", bundled("redact")),
    ] {
        std::fs::write(berth.setup.file(name), bytes).unwrap();
    }
    berth
        .cli(
            &[
                &[
                    "apply",
                    "-f",
                    berth.setup.file("apply.toml").to_str().unwrap(),
                ],
                flags,
            ]
            .concat(),
        )
        .await
}

#[tokio::test]
async fn an_export_applied_elsewhere_exports_the_same() {
    let first = Setup::sqlite().start().await;
    let second = Setup::sqlite().start().await;
    apply(
        &first,
        &format!("\u{feff}{}", FILE.replace('\n', "\r\n")),
        &[],
    )
    .await
    .ok();
    assert_eq!(first.client("acme/tools").tools().await, ["t", "two_t"]);
    assert_eq!(apply(&first, FILE, &["--prune"]).await.ok(), "no changes\n");
    let [exported, again] = [&first, &second].map(|berth| {
        berth
            .setup
            .file("out/berth.toml")
            .to_str()
            .unwrap()
            .to_owned()
    });
    first.cli(&["export", "-f", &exported]).await.ok();
    second.cli(&["apply", "-f", &exported]).await.ok();
    second.cli(&["export", "-f", &again]).await.ok();
    assert_eq!(
        std::fs::read_to_string(exported).unwrap(),
        std::fs::read_to_string(again).unwrap()
    );
    assert_eq!(
        apply(&second, FILE, &["--prune"]).await.ok(),
        "no changes\n"
    );
}

#[tokio::test]
async fn a_dry_run_shows_the_difference_and_only_prune_deletes() {
    let berth = Setup::sqlite().start().await;
    apply(&berth, FILE, &[]).await.ok();
    let smaller =
        "[tenants.acme.servers.tools]\nauth = 'none'\nplugins.renamed.source = 'tiny.wasm'\n";
    let audit = berth.get("/v1/audit").await;
    let shown = apply(&berth, smaller, &["--dry-run", "--prune"]).await.ok();
    for line in [
        "update acme\n    limits: {\"weight\":3} -> {}",
        "delete acme/tools/one",
        "upload acme/tools/renamed",
        "delete empty",
    ] {
        assert_has(&shown, line);
    }
    assert_has(
        &apply(&berth, smaller, &[]).await.failed(),
        "apply.toml:3: name clash",
    );
    assert_eq!(berth.get("/v1/audit").await, audit);
    apply(&berth, smaller, &["--prune"]).await.ok();
    assert_eq!(
        (
            &berth.get(SERVER).await["plugins"],
            each(&berth.get("/v1/tenants").await["items"], "name")
        ),
        (&json!(["renamed"]), vec!["acme".into()])
    );
    assert_has(
        &apply(&berth, "", &["--prune"]).await.failed(),
        "would delete them all",
    );
}

#[tokio::test]
async fn a_wrong_file_changes_nothing_and_names_the_line() {
    let berth = Setup::sqlite().start().await;
    for (right, wrong, fault) in [
        (
            "auth = \"none\"",
            "auth = \"nobody\"",
            "apply.toml:6: unknown variant `nobody`",
        ),
        (
            "prefix =",
            "prefx =",
            "apply.toml:20: unknown field `prefx`",
        ),
        (
            "weight = 3",
            "weight = 0",
            "apply.toml:2: limits.weight must be",
        ),
        (
            "[tenants.empty]",
            "[tenants.'no name']",
            "apply.toml:24: \"no name\" is not a name",
        ),
        (
            "[tenants.empty]",
            "[tenant.empty]",
            "apply.toml:24: unknown key `tenant`",
        ),
        ("secrets = [\"token\"]", "secrets = token", "apply.toml:21:"),
        (
            "\"redact.wasm\"",
            "\"absent.wasm\"",
            "apply.toml:12: cannot read",
        ),
        (
            "\"redact.wasm\"",
            "\"apply.toml\"",
            "apply.toml:12: the file is not WebAssembly",
        ),
        (
            "[\"redact\"]",
            "[\"absent\"]",
            "apply.toml:5: the filter absent",
        ),
    ] {
        assert_has(
            &apply(&berth, &FILE.replace(right, wrong), &[])
                .await
                .failed(),
            fault,
        );
    }
    assert_eq!(berth.get("/v1/audit").await["items"], json!([]));
}

#[tokio::test]
async fn a_plugin_that_may_need_its_config_to_start_is_judged_by_its_upload() {
    let berth = Setup::sqlite().start().await;
    let trapping = wat::parse_str(
        r#"(component
            (core module $m (func $s unreachable) (start $s) (func (export "f")))
            (core instance $i (instantiate $m))
            (func (export "f") (canon lift (core func $i "f"))))"#,
    );
    std::fs::write(berth.setup.file("trapping.wasm"), trapping.unwrap()).unwrap();
    let plain = "[tenants.acme.servers.tools.plugins.p]\nsource = \"trapping.wasm\"\n";
    let configured = format!("{plain}config = {{ a = \"b\" }}\n");
    for (file, tenants_made) in [(plain, 0), (configured.as_str(), 1)] {
        assert_has(&apply(&berth, file, &[]).await.failed(), "failed to start");
        let tenants = berth.get("/v1/tenants").await;
        assert_eq!(each(&tenants["items"], "name").len(), tenants_made);
    }
}

#[tokio::test]
async fn check_exits_with_2_on_drift_and_changes_nothing() {
    let berth = Setup::sqlite().start().await;
    apply(&berth, FILE, &[]).await.ok();
    let file = berth.setup.file("apply.toml");
    let status_with = async |flag: &str| {
        let mut command = berth.setup.command(&["apply", flag, "-f"]);
        command.arg(&file).output().await.unwrap().status.code()
    };
    assert_eq!(status_with("--check").await, Some(0));
    berth.put(SERVER, json!({"auth": "key"})).await;
    assert_eq!(status_with("--check").await, Some(2));
    assert_eq!(status_with("--dry-run").await, Some(0));
    assert_eq!(berth.get(SERVER).await["auth"], "key");
    std::fs::write(&file, "not TOML").unwrap();
    assert_eq!(status_with("--check").await, Some(1));
}

#[tokio::test]
async fn line_endings_make_no_difference_in_a_text_of_several_lines() {
    let berth = Setup::sqlite().start().await;
    let file = "[tenants.acme.servers.tools]\ninstructions = '''\nOne.\nTwo.'''\n";
    apply(&berth, &file.replace('\n', "\r\n"), &[]).await.ok();
    assert_eq!(berth.get(SERVER).await["instructions"], "One.\nTwo.");
}

#[tokio::test]
async fn a_secret_that_is_not_set_is_a_warning() {
    let berth = Setup::sqlite().start().await;
    let warning = "acme/tools/two: the secret token is not set";
    for flags in [&["--dry-run"][..], &[], &["--check"]] {
        let ran = apply(&berth, FILE, flags).await;
        assert_has(&ran.stderr, warning);
        ran.ok();
    }
    let answer = apply(&berth, FILE, &["--json"]).await.ok();
    let answer: Value = serde_json::from_str(&answer).unwrap();
    assert_has(answer["warnings"][0].as_str().unwrap(), warning);
    let secret = format!("{TENANT}/secrets/token");
    berth.put(&secret, json!({"value": "set"})).await;
    assert_eq!(apply(&berth, FILE, &[]).await.stderr, "");
}
