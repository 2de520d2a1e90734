//! What a failed `berth push` leaves, and `push` and `suspend` beside a colleague.

use super::{
    names_in,
    proxy::{interrupted, on_older_daemon},
    write_file,
};
use crate::support::*;

const PLUGIN: &str = "/v1/tenants/acme/servers/tools/plugins/p";
const NOTHING: [&str; 0] = [];

#[tokio::test]
async fn a_failed_push_removes_what_it_created_and_nothing_else() {
    let setup = Setup::sqlite().variable("TOKEN", "s3cret");
    let berth = setup.start().await;
    let broken = write_file(&berth, "p.wasm", "not a component");
    let push = ["push", "acme/tools", &broken, "--secret-from-env", "TOKEN"];
    assert_has(&berth.cli(&push).await.failed(), "not WebAssembly");
    assert_eq!(names_in(&berth, "/v1/tenants").await, NOTHING);
    assert_has(
        &on_older_daemon(&berth, &push).await.failed(),
        "removed acme again",
    );

    berth.put(TENANT, json!({})).await;
    berth.cli(&push).await.failed();
    let servers = format!("{TENANT}/servers");
    assert_eq!(names_in(&berth, &servers).await, NOTHING);

    berth.put(SERVER, json!({})).await;
    berth.cli(&push).await.failed();
    assert_eq!(berth.get(SERVER).await["plugins"], json!([]));

    berth.configure("p", json!({})).await;
    berth.cli(&push).await.failed();
    assert_eq!(berth.get(SERVER).await["plugins"], json!(["p"]));
}

#[tokio::test]
async fn a_failed_push_leaves_what_a_colleague_has_added_or_changed() {
    let berth = Setup::sqlite().start().await;
    let broken = write_file(&berth, "p.wasm", "not a component");
    let push = ["push", "acme/tools", &broken, "--prefix", "my_"];
    let upload = format!("PUT {PLUGIN}");
    for (method, route, body) in [
        (Method::PUT, TENANT, json!({"limits": {"weight": 2}})),
        (Method::POST, "/v1/tenants/acme/keys", json!({})),
        (
            Method::PUT,
            "/v1/tenants/acme/secrets/s",
            json!({"value": "v"}),
        ),
        (Method::PUT, "/v1/tenants/acme/servers/other", json!({})),
        (Method::PUT, SERVER, json!({"instructions": "Mine."})),
        (
            Method::PUT,
            &format!("{SERVER}/plugins/q/settings"),
            json!({}),
        ),
        (
            Method::PUT,
            &format!("{PLUGIN}/settings"),
            json!({"prefix": "x"}),
        ),
    ] {
        let colleague = async { berth.admin(method, route, body).await.ok() };
        let ran = interrupted(&berth, &push, &upload, colleague).await;
        assert_has(&ran.failed(), "not WebAssembly");
        berth.get(route).await;
        berth.delete(TENANT).await;
    }
    // And in the moment between the push's look at a thing and its deletion.
    for (route, plugin) in [(PLUGIN, "p"), (SERVER, "q")] {
        let colleague = async { berth.upload(plugin, tiny_component("t", 1)).await.ok() };
        let ran = interrupted(&berth, &push, &format!("DELETE {route}"), colleague).await;
        assert_has(&ran.failed(), " is left: ");
        assert_eq!(berth.get(SERVER).await["plugins"], json!([plugin]));
        berth.delete(TENANT).await;
    }
    let colleague = berth.put(SERVER, json!({}));
    let ran = interrupted(&berth, &push, &format!("DELETE {TENANT}"), colleague).await;
    assert_has(&ran.failed(), "acme is left: ");
    berth.get(SERVER).await;
}

#[tokio::test]
async fn a_push_goes_on_when_another_removes_the_server_under_it() {
    let berth = Setup::sqlite().start().await;
    berth.host(&[]).await;
    let file = write_file(&berth, "p.wasm", tiny_component("t", 1));
    let push = ["push", "acme/tools", &file];
    let upload = format!("PUT {PLUGIN}");
    let ran = interrupted(&berth, &push, &upload, berth.delete(SERVER)).await;
    assert_has(&ran.ok(), "version 1 is active");
}

#[tokio::test]
async fn push_replaces_nothing_that_a_colleague_has_just_set() {
    let berth = Setup::sqlite().start().await;
    let file = write_file(&berth, "p.wasm", tiny_component("t", 1));
    let push = ["push", "acme/tools", &file, "--config", "mine=1"];
    let settings = format!("{PLUGIN}/settings");
    for (route, key, value) in [
        (TENANT, "limits", json!({"weight": 2})),
        (SERVER, "instructions", json!("Theirs.")),
        (&settings, "prefix", json!("theirs_")),
    ] {
        let colleague = berth.put(route, json!({key: value}));
        let ran = interrupted(&berth, &push, &format!("PUT {route}"), colleague).await;
        ran.ok();
        assert_eq!(berth.get(route).await[key], value);
        berth.delete(TENANT).await;
    }
    on_older_daemon(&berth, &push).await.ok();
    let colleague = berth.put(&settings, json!({"config": {"theirs": "2"}}));
    let ran = interrupted(&berth, &push, &format!("PUT {settings}"), colleague).await;
    ran.ok();
    let config = &berth.get(&settings).await["config"];
    assert_eq!(*config, json!({"mine": "1", "theirs": "2"}));
}

#[tokio::test]
async fn suspend_keeps_a_colleagues_change_and_brings_no_tenant_back() {
    let berth = Setup::sqlite().start().await;
    berth.put(TENANT, json!({})).await;
    let suspend = ["suspend", "acme"];
    let put = format!("PUT {TENANT}");
    let colleague = berth.limit(json!({"weight": 2}));
    interrupted(&berth, &suspend, &put, colleague).await.ok();
    let tenant = berth.get(TENANT).await;
    assert_eq!(tenant["limits"], json!({"weight": 2}));
    assert_eq!(tenant["policy"]["suspended"], true);

    let undo = ["suspend", "acme", "--undo"];
    on_older_daemon(&berth, &undo).await.ok();
    assert_eq!(berth.get(TENANT).await["policy"], Value::Null);

    let ran = interrupted(&berth, &suspend, &put, berth.delete(TENANT)).await;
    assert_has(&ran.failed(), "404");
    assert_eq!(names_in(&berth, "/v1/tenants").await, NOTHING);
}
