//! A build's read-only files, and the scratch `/tmp`.

use wasm_encoder::{ComponentSection, CustomSection};

use super::{perform, scripted};
use crate::support::*;

/// `scripted`, built with these mounts from a project that has a few files.
async fn built_with(mounts: &str) -> Result<Vec<u8>, String> {
    let project = tempfile::tempdir().unwrap();
    let write = |name: &str, bytes: &[u8]| {
        let path = project.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
    };
    write("built.wasm", &bundled("scripted"));
    write("data/a/deep/ü.txt", b"deep");
    write("data/a.txt", b"beside");
    write("data/a-b", b"");
    write(
        &format!("other/{}", "long".repeat(50)),
        &vec![b'x'; 3 << 20],
    );
    std::fs::create_dir(project.path().join("data/empty")).unwrap();
    let recipe = format!("command = ['true']\noutput = 'built.wasm'\n[files]\n{mounts}");
    write("berth-plugin.toml", recipe.as_bytes());
    let ran = run(berth_command(&["build", "-o", "out.wasm"]).current_dir(&project)).await;
    std::fs::read(project.path().join("out.wasm")).map_err(|_| ran.failed())
}

async fn expect_each(client: &Mcp, cases: &[(&str, &str, &str, Value)]) {
    for (name, path, other, expected) in cases {
        let action = json!({"do": name, "path": path, "text": other, "to": other});
        assert_eq!(perform(client, action).await, *expected, "{name} {path}");
    }
}

async fn a_builds_files_are_read_only_on_every_node(setup: Setup) {
    let mounts = "'/srv/data' = 'data'\n'/srv/more' = 'other'\n'/one.txt' = 'data/a.txt'";
    let component = built_with(mounts).await.unwrap();
    assert!(component == built_with(mounts).await.unwrap());
    let first = setup.start().await;
    let client = first.host(&[]).await;
    first.upload("own", component).await.ok();
    let second = setup.with_own_code().start().await;
    let long = format!("/srv/more/{}", "long".repeat(50));
    let refused = json!("ReadOnlyFilesystem");
    for client in [client.at(&second), client] {
        let cases = [
            ("list", "/", "", json!(["one.txt", "srv/", "tmp/"])),
            ("list", "/srv", "", json!(["data/", "more/"])),
            (
                "list",
                "/srv/data",
                "",
                json!(["a-b", "a.txt", "a/", "empty/"]),
            ),
            ("list", "/srv/data/empty", "", json!([])),
            ("read", "/srv/data/a/deep/ü.txt", "", json!("deep")),
            ("read", "/srv/../../one.txt", "", json!("beside")),
            ("read", &long, "", json!("x".repeat(3 << 20))),
            ("read", "/etc/hosts", "", json!("NotFound")),
            ("write", "/one.txt", "x", refused.clone()),
            ("write", "/srv/new", "x", refused.clone()),
            ("write", "/tmp/../new", "x", refused.clone()),
            ("mkdir", "/new", "", refused.clone()),
            ("remove", "/one.txt", "", refused.clone()),
            ("rename", "/one.txt", "/tmp/one", refused.clone()),
            ("rmdir", "/tmp", "", refused.clone()),
        ];
        expect_each(&client, &cases).await;
    }
}

on_both_stores!(a_builds_files_are_read_only_on_every_node);

#[tokio::test]
async fn plugins_with_the_same_files_share_them() {
    let berth = Setup::sqlite().with_own_code().start().await;
    let component = built_with("'/data' = 'other'").await.unwrap();
    let mut counts = Vec::new();
    for tenant in ["acme", "other"] {
        berth.host_for(tenant, &[]).await;
        let route = format!("/v1/tenants/{tenant}/servers/tools/plugins/own");
        berth
            .upload_to(&route, with_note(component.clone(), tenant))
            .await
            .ok();
        counts.push(berth.setup.code_files().len());
    }
    assert_eq!(counts[1], counts[0] + 1, "only the shell is new");
}

#[tokio::test]
async fn bad_mounts_are_refused_with_their_cause() {
    for (mounts, cause) in [
        ("'/data' = 'absent'", "absent"),
        ("'data' = 'data'", "starts with a slash"),
        ("'/tmp/data' = 'data'", "starts empty"),
    ] {
        assert_has(&built_with(mounts).await.unwrap_err(), cause);
    }
    let berth = Setup::sqlite().start().await;
    berth.host(&[]).await;
    let mut component = tiny_component("one", 1);
    let section = CustomSection {
        name: "berth:files".into(),
        data: vec![7; 1024].into(),
    };
    section.append_to_component(&mut component);
    let refusal = berth.upload("own", component).await.problem(422);
    assert_has(&refusal, "files cannot be read");
}

#[tokio::test]
async fn tmp_is_a_file_system_of_the_instances_own() {
    let (berth, client) = scripted(Setup::sqlite(), json!({})).await;
    let ok = || json!("ok");
    let cases = [
        ("write", "/tmp/a/b", "x", json!("NotFound")),
        ("mkdir", "/tmp/a", "", ok()),
        ("mkdir", "/tmp/a", "", json!("AlreadyExists")),
        ("write", "/tmp/a/b", "first", ok()),
        ("write", "/tmp/a/b", "new", ok()),
        ("append", "/tmp/a/b", "er", ok()),
        ("write", "/tmp/a/b/c", "x", json!("NotADirectory")),
        // Rust has no kind for WASI's ENOTEMPTY.
        ("rmdir", "/tmp/a", "", json!("Uncategorized")),
        ("rename", "/tmp/a", "/tmp/a/in", json!("InvalidInput")),
        ("rename", "/tmp/a", "/tmp/c", ok()),
        ("write", "/tmp/c.txt", "x", ok()),
        ("list", "/tmp", "", json!(["c.txt", "c/"])),
        ("rename", "/tmp/c/b", "/tmp/c.txt", ok()),
        ("read", "/tmp/c.txt", "", json!("newer")),
        ("rmdir", "/tmp/c", "", ok()),
        ("list", "/tmp", "", json!(["c.txt"])),
    ];
    expect_each(&client, &cases).await;
    let other = berth.host_for("other", &["scripted"]).await;
    expect_each(&other, &[("list", "/tmp", "", json!([]))]).await;
}

#[tokio::test]
async fn tmp_is_bounded_and_a_full_one_fails_no_later_call() {
    let (berth, client) = scripted(Setup::sqlite(), json!({})).await;
    let resize = |path: &str, mib: u64| json!({"do": "resize", "path": path, "bytes": mib << 20});
    let remove = json!({"do": "remove", "path": "/tmp/a"});
    let actions = [
        resize("/tmp/a", 20),
        resize("/tmp/b", 20),
        remove,
        resize("/tmp/b", 20),
    ];
    for _ in 0..3 {
        let results = client.call("run", json!({"actions": actions})).await.json();
        assert_eq!(results, json!(["ok", "StorageFull", "ok", "ok"]));
    }
    let small = json!({"limits": {"memory_bytes": 8 << 20}});
    berth.configure("scripted", small).await;
    assert_eq!(perform(&client, resize("/tmp/a", 10)).await, "StorageFull");
}
