//! Uploads, rollback, staging, signatures and blocks.

use base64::{Engine, engine::general_purpose::STANDARD};
use rcgen::SigningKey;

use crate::support::*;

const PLUGIN: &str = "/v1/tenants/acme/servers/tools/plugins/p";

on_both_stores!(rollback_is_one_request_and_old_versions_are_pruned);

async fn answer(client: &Mcp) -> String {
    client.call("version", json!({})).await.text()
}

#[tokio::test]
async fn a_refused_upload_says_why_and_the_old_version_keeps_serving() {
    let berth = Setup::sqlite()
        .with("max_upload_bytes", "1MiB")
        .start()
        .await;
    let client = berth.host(&["demo"]).await;
    berth.upload("p", tiny_component("version", 1)).await.ok();
    let wat = |text| wat::parse_str(text).unwrap();
    let trapping = r#"(component (core module $m (func $s unreachable) (start $s) (func (export "f"))) (core instance $i (instantiate $m)) (func (export "f") (canon lift (core func $i "f"))))"#;
    for (component, status, cause) in [
        (bundled("demo")[..5000].to_vec(), 422, "truncated"),
        (wat("(module)"), 422, "core module"),
        (b"<html>".to_vec(), 422, "not WebAssembly"),
        (Vec::new(), 422, "not WebAssembly"),
        (
            wat(r#"(component (import "acme:magic/wand" (instance (export "wave" (func)))))"#),
            422,
            "acme:magic/wand",
        ),
        (wat("(component)"), 422, "exports neither"),
        (wat(trapping), 422, "failed to start"),
        (tiny_component("echo", 2), 409, "name clash: echo"),
    ] {
        assert_has(&berth.upload("p", component).await.problem(status), cause);
        assert_eq!(answer(&client).await, "1");
    }
    assert_eq!(
        each(
            &berth.get(&format!("{PLUGIN}/versions")).await["items"],
            "version"
        ),
        ["1"]
    );
    berth.configure("second", json!({"prefix": "my_"})).await;
    assert_eq!(
        berth.upload("second", tiny_component("echo", 2)).await.ok()["offers"]["tools"],
        json!(["my_echo"])
    );
    assert_eq!(client.call("my_echo", json!({})).await.text(), "2");
}

#[tokio::test]
async fn a_bad_manifest_is_refused_and_a_risky_one_warned_of() {
    let berth = Setup::sqlite().start().await;
    berth.host(&[]).await;
    let tool = |name: &str, schema: Value| json!({"name": name, "inputSchema": schema});
    let object = json!({"type": "object"});
    for (manifest, cause) in [
        (
            json!({"skills": [{"path": "a", "files": {"SKILL.md": {"text": "---\nx: &x [1]\ny: [*x, *x]\n---"}}}]}),
            "aliases",
        ),
        (json!({"tool": []}), "unknown field `tool`"),
        (
            json!({"tools": [tool("a b", object.clone())]}),
            "tool \"a b\"",
        ),
        (
            json!({"tools": [tool("a", object.clone()), tool("a", object.clone())]}),
            "twice",
        ),
        (
            json!({"tools": [tool("a", json!({"type": "object", "$ref": "https://example.com/s.json"}))]}),
            "example.com",
        ),
        (
            json!({"tools": [tool("a", json!({"type": "object", "properties": {"x": {"type": "text"}}}))]}),
            "inputSchema",
        ),
        (
            json!({"skills": [{"path": "a", "files": {"SKILL.md": {"text": "no frontmatter"}}}]}),
            "frontmatter",
        ),
    ] {
        berth
            .configure("p", json!({"config": {"manifest": manifest.to_string()}}))
            .await;
        assert_has(
            &berth.upload("p", bundled("hostile")).await.problem(422),
            cause,
        );
    }
    let tools = json!([
        tool("a.b", object.clone()),
        tool(&"n".repeat(41), object.clone()),
        tool("either", json!({"type": "object", "anyOf": [{}]})),
        tool("loose", json!({"type": "object", "properties": {"x": true}})),
        {"name": "listy", "inputSchema": object, "outputSchema": {"type": "array"}},
        tool("dated", json!({"type": "object", "$schema": "http://json-schema.org/draft-07/schema#"})),
    ]);
    berth
        .configure(
            "p",
            json!({"config": {"manifest": json!({"tools": tools}).to_string()}}),
        )
        .await;
    let warnings: Vec<String> = serde_json::from_value(
        berth.upload("p", bundled("hostile")).await.ok()["warnings"].clone(),
    )
    .unwrap();
    let named: Vec<_> = warnings
        .iter()
        .map(|warning| {
            warning
                .trim_start_matches("tool ")
                .split(':')
                .next()
                .unwrap()
        })
        .collect();
    assert_eq!(named, each(&tools, "name"));
}

async fn rollback_is_one_request_and_old_versions_are_pruned(setup: Setup) {
    let berth = setup.start().await;
    let client = berth.host(&[]).await;
    for version in 1..=23 {
        assert_eq!(
            berth
                .upload("p", tiny_component("version", version))
                .await
                .ok()["version"],
            version
        );
    }
    for (body, expected) in [
        (json!({}), "22"),
        (json!({}), "21"),
        (json!({"version": 23}), "23"),
        (json!({"version": 4}), "4"),
    ] {
        berth.post(&format!("{PLUGIN}/rollback"), body).await;
        assert_eq!(answer(&client).await, expected);
    }
    berth
        .admin(
            Method::POST,
            &format!("{PLUGIN}/rollback"),
            json!({"version": 3}),
        )
        .await
        .problem(404);
    berth
        .admin(Method::POST, &format!("{PLUGIN}/rollback"), json!({}))
        .await
        .problem(409);
}

#[tokio::test]
async fn replacing_a_plugin_under_load_fails_no_call() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&["hostile"]).await;
    berth.upload("p", tiny_component("version", 0)).await.ok();
    let in_flight = tokio::spawn(Answer::of(client.calling("sleep", json!({"ms": 2000}))));
    until("the call to run", async || {
        berth.metric("berth_instances", &["running"]).await == 1.0
    })
    .await;
    berth
        .upload("hostile", tiny_component("other", 1))
        .await
        .ok();
    let callers = (0..8).map(async |_| {
        let mut last = 0;
        while last < 20 {
            let version = answer(&client).await.parse().unwrap();
            assert!(version >= last);
            last = version;
        }
    });
    let uploader = async {
        for version in 1..=20 {
            berth
                .upload("p", tiny_component("version", version))
                .await
                .ok();
        }
    };
    tokio::join!(futures_util::future::join_all(callers), uploader);
    assert_eq!(
        in_flight.await.unwrap().text(),
        "slept",
        "a call ends on its version"
    );
}

#[tokio::test]
async fn a_staged_version_takes_a_stable_share_of_callers() {
    let berth = Setup::sqlite().start().await;
    berth.host(&[]).await;
    berth.upload("p", tiny_component("version", 1)).await.ok();
    let clients =
        futures_util::future::join_all((0..40).map(async |_| berth.new_key(json!({})).await.0))
            .await;
    let on_new = async || {
        futures_util::future::join_all(
            clients
                .iter()
                .map(async |client| answer(client).await != "1"),
        )
        .await
    };
    assert_eq!(
        berth
            .upload("p?stage=50", tiny_component("version", 2))
            .await
            .ok()["staged"]["version"],
        2
    );
    let half = on_new().await;
    let count = half.iter().filter(|is_new| **is_new).count();
    assert!((1..40).contains(&count) && on_new().await == half);
    assert_eq!(
        berth
            .metric("berth_plugin_calls_total", &["version=\"2\""])
            .await,
        2.0 * count as f64
    );
    berth
        .put(&format!("{PLUGIN}/stage"), json!({"percent": 80}))
        .await;
    assert!(
        on_new()
            .await
            .iter()
            .zip(&half)
            .all(|(now, before)| now >= before)
    );
    berth.post(&format!("{PLUGIN}/rollback"), json!({})).await;
    assert!(!on_new().await.contains(&true));
    berth
        .upload("p?stage=0", tiny_component("version", 3))
        .await
        .ok();
    assert!(!on_new().await.contains(&true));
    assert_eq!(
        berth.post(&format!("{PLUGIN}/promote"), json!({})).await["version"],
        3
    );
    assert!(!on_new().await.contains(&false));
}

#[tokio::test]
async fn a_tenant_can_be_held_to_signed_plugins() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&[]).await;
    let [pinned, other] =
        [(); 2].map(|()| rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap());
    berth
        .put(TENANT, json!({"signing_keys": [pinned.public_key_pem()]}))
        .await;
    let file = berth.setup.file("p.wasm");
    let signature_file = berth.setup.file("p.sig");
    let component = tiny_component("version", 1);
    std::fs::write(&file, &component).unwrap();
    let push = async |key: &rcgen::KeyPair, signed: &[u8]| {
        std::fs::write(
            &signature_file,
            format!("{}\r\n", STANDARD.encode(key.sign(signed).unwrap())),
        )
        .unwrap();
        berth
            .cli(&[
                "push",
                "acme/tools",
                file.to_str().unwrap(),
                "--signature",
                signature_file.to_str().unwrap(),
            ])
            .await
    };
    assert_has(
        &berth.upload("p", component.clone()).await.problem(403),
        "has no signature",
    );
    assert_has(
        &push(&other, &component).await.failed(),
        "the signature is not of this file",
    );
    assert_has(
        &push(&pinned, b"another file").await.failed(),
        "the signature is not of this file",
    );
    push(&pinned, &component).await.ok();
    assert_eq!(answer(&client).await, "1");
}

#[tokio::test]
async fn a_blocked_digest_is_refused_everywhere_with_the_reason() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&[]).await;
    berth.upload("p", tiny_component("version", 1)).await.ok();
    let digest = berth.upload("p", tiny_component("version", 2)).await.ok()["digest"]
        .as_str()
        .unwrap()
        .to_owned();
    berth
        .cli(&["block", &digest, "--reason", "it leaks"])
        .await
        .ok();
    assert_has(
        &client.call("version", json!({})).await.refused(403),
        "it leaks",
    );
    berth.host_for("other", &[]).await;
    assert_has(
        &berth
            .upload_to(
                "/v1/tenants/other/servers/tools/plugins/q",
                tiny_component("version", 2),
            )
            .await
            .problem(403),
        "it leaks",
    );
    berth.post(&format!("{PLUGIN}/rollback"), json!({})).await;
    assert_eq!(answer(&client).await, "1");
    berth
        .admin(
            Method::POST,
            &format!("{PLUGIN}/rollback"),
            json!({"version": 2}),
        )
        .await
        .problem(403);
    berth.cli(&["block", &digest, "--undo"]).await.ok();
    berth
        .post(&format!("{PLUGIN}/rollback"), json!({"version": 2}))
        .await;
}
