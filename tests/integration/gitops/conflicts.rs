//! `berth apply` beside a colleague, and against a daemon that gives no tags.

use crate::{
    cli::{
        proxy::{interrupted, on_older_daemon},
        write_file,
    },
    support::*,
};

const PLUGIN: &str = "/v1/tenants/acme/servers/tools/plugins/p";
const SETTINGS: &str = "/v1/tenants/acme/servers/tools/plugins/p/settings";
const STOPPED: &str = "someone else changed it after this plan was made";

/// A file in which every setting, and the component, depends on `number`.
fn file_with(berth: &Berth, number: u32) -> String {
    write_file(berth, "p.wasm", tiny_component("t", number));
    let text = format!(
        "policy.max_key_lifetime_seconds = {number}
         [tenants.acme]
         limits.weight = {number}
         [tenants.acme.servers.tools]
         instructions = '{number}'
         plugins.p = {{ source = 'p.wasm', prefix = 'v{number}_' }}"
    );
    write_file(berth, "berth.toml", text)
}

/// For each thing that the file puts, its route and one setting as a colleague wants it.
fn colleagues_changes() -> [(&'static str, &'static str, Value); 4] {
    [
        ("/v1/policy", "auth", json!(["key"])),
        (TENANT, "limits", json!({"weight": 77})),
        (SERVER, "instructions", json!("Theirs.")),
        (SETTINGS, "prefix", json!("theirs_")),
    ]
}

#[tokio::test]
async fn what_a_colleague_creates_or_changes_after_the_plan_stays() {
    let berth = Setup::sqlite().start().await;
    let mut number = 0;
    for exists in [false, true] {
        for (route, key, value) in colleagues_changes() {
            if exists {
                berth
                    .cli(&["apply", "-f", &file_with(&berth, 99)])
                    .await
                    .ok();
            }
            number += 1;
            let apply = ["apply", "-f", &file_with(&berth, number)];
            let colleague = berth.put(route, json!({key: value}));
            let ran = interrupted(&berth, &apply, &format!("PUT {route}"), colleague).await;
            assert_has(&ran.failed(), STOPPED);
            assert_eq!(berth.get(route).await[key], value);
            berth.cli(&apply).await.ok();
            berth.delete(TENANT).await;
        }
    }
}

#[tokio::test]
async fn a_colleagues_upload_is_not_replaced_wherever_it_falls() {
    let berth = Setup::sqlite().start().await;
    for before in [SETTINGS, PLUGIN] {
        berth
            .cli(&["apply", "-f", &file_with(&berth, 1)])
            .await
            .ok();
        let apply = ["apply", "-f", &file_with(&berth, 2)];
        let colleague = async { berth.upload("p", tiny_component("t", 77)).await.ok() };
        let ran = interrupted(&berth, &apply, &format!("PUT {before}"), colleague).await;
        assert_has(&ran.failed(), &format!("at acme/tools/p: {STOPPED}"));
        assert_eq!(
            berth.cli(&["call", "acme/tools", "v2_t"]).await.ok(),
            "77\n"
        );
    }
}

#[tokio::test]
async fn a_deletion_neither_takes_a_colleagues_change_nor_is_undone() {
    let berth = Setup::sqlite().start().await;
    let apply = ["apply", "--prune", "-f", &file_with(&berth, 1)];
    berth.cli(&apply).await.ok();
    for (route, put_at, change) in [
        ("/v1/tenants/extra", "", json!({"limits": {"weight": 2}})),
        (
            "/v1/tenants/acme/servers/extra",
            "",
            json!({"auth": "none"}),
        ),
        (
            &format!("{SERVER}/plugins/extra"),
            "/settings",
            json!({"prefix": "x"}),
        ),
    ] {
        let put_route = format!("{route}{put_at}");
        berth.put(&put_route, json!({})).await;
        let colleague = berth.put(&put_route, change);
        let ran = interrupted(&berth, &apply, &format!("DELETE {route}"), colleague).await;
        assert_has(&ran.failed(), STOPPED);
        berth.delete(route).await;
    }
    file_with(&berth, 2);
    let ran = interrupted(
        &berth,
        &apply,
        &format!("PUT {TENANT}"),
        berth.delete(TENANT),
    )
    .await;
    assert_has(&ran.failed(), STOPPED);
    assert_eq!(berth.get("/v1/tenants").await["items"], json!([]));
}

#[tokio::test]
async fn a_daemon_that_gives_no_tags_takes_every_step() {
    let berth = Setup::sqlite().start().await;
    for number in [1, 2] {
        berth.put("/v1/tenants/extra", json!({})).await;
        let apply = ["apply", "--prune", "-f", &file_with(&berth, number)];
        assert_has(&on_older_daemon(&berth, &apply).await.ok(), "delete extra");
        assert_eq!(berth.cli(&apply).await.ok(), "no changes\n");
    }
}
