//! A part of a daemon in `apply` and `export`, and a team's own key.

use crate::{
    cli::{cli_as, key_of, names_in, write_file},
    support::*,
};

const TEAMS_FILE: &str = "[tenants.acme.servers.tools.plugins.p]\nsource = 'p.wasm'\n";
const SERVERS: &str = "/v1/tenants/acme/servers";

fn operators_settings() -> Value {
    json!({"limits": {"weight": 2}, "policy": {"max_key_lifetime_seconds": 3600}})
}

/// Has the tenants acme and other, each with the servers tools and spare. Also gives acme's key.
async fn two_teams() -> (Berth, String) {
    let berth = Setup::sqlite().start().await;
    berth.put("/v1/policy", json!({"auth": ["key"]})).await;
    for tenant in [TENANT, "/v1/tenants/other"] {
        berth.put(tenant, operators_settings()).await;
        for server in ["tools", "spare"] {
            berth
                .put(&format!("{tenant}/servers/{server}"), json!({}))
                .await;
        }
    }
    write_file(&berth, "p.wasm", tiny_component("t", 1));
    let key = key_of(&berth, "admin").await;
    (berth, key)
}

async fn apply_as(berth: &Berth, token: &str, text: &str, more: &[&str]) -> Ran {
    let file = write_file(berth, "berth.toml", text);
    cli_as(berth, token, &[&["apply", "-f", &file], more].concat()).await
}

async fn assert_has_operators_settings(berth: &Berth) {
    let tenant = berth.get(TENANT).await;
    let settings = json!({"limits": tenant["limits"], "policy": tenant["policy"]});
    assert_eq!(settings, operators_settings());
}

#[tokio::test]
async fn a_teams_file_needs_no_limits_and_resets_none() {
    let (berth, key) = two_teams().await;
    apply_as(&berth, &key, TEAMS_FILE, &["--prune"]).await.ok();
    assert_eq!(names_in(&berth, SERVERS).await, ["tools"]);
    assert_eq!(berth.get(SERVER).await["plugins"], json!(["p"]));
    let repeating = format!("tenants.acme.limits.weight = 2\n{TEAMS_FILE}");
    for (token, text, part) in [
        (&*key, &*repeating, &[][..]),
        (ADMIN_TOKEN, TEAMS_FILE, &["acme"]),
        (ADMIN_TOKEN, TEAMS_FILE, &["acme/tools"]),
    ] {
        let applied = apply_as(&berth, token, text, part).await.ok();
        assert_eq!(applied, "no changes\n");
    }
    assert_has_operators_settings(&berth).await;

    let raising = repeating.replace("= 2", "= 5");
    apply_as(&berth, ADMIN_TOKEN, &raising, &["acme"])
        .await
        .ok();
    let tenant = berth.get(TENANT).await;
    assert_eq!(tenant["limits"], json!({"weight": 5}));
    assert_eq!(tenant["policy"], operators_settings()["policy"]);

    apply_as(&berth, ADMIN_TOKEN, TEAMS_FILE, &[]).await.ok();
    assert_eq!(berth.get(TENANT).await["limits"], json!({}));
}

#[tokio::test]
async fn what_a_team_may_not_do_is_refused_before_anything_changes() {
    let (berth, key) = two_teams().await;
    let audit = berth.get("/v1/audit").await;
    for (more, fault) in [
        (
            "[tenants.acme.limits]\nweight = 9",
            "only the operator may change the settings",
        ),
        (
            "[tenants.other.servers.x]",
            "berth.toml:3: the credential has no role in a tenant other",
        ),
        (
            "[policy]\nauth = ['none']",
            "only the operator may set [policy]",
        ),
        (
            "[tenants.acme.servers.z]\nauth = 'none'",
            "acme/z: the operator's policy",
        ),
    ] {
        let text = format!("{TEAMS_FILE}{more}");
        assert_has(&apply_as(&berth, &key, &text, &[]).await.failed(), fault);
    }
    for part in ["acne", "acme/spare"] {
        let ran = apply_as(&berth, &key, TEAMS_FILE, &[part, "--prune"]).await;
        assert_has(&ran.failed(), &format!("the files do not have {part}"));
    }
    assert_eq!(berth.get("/v1/audit").await, audit);
}

#[tokio::test]
async fn a_selection_applies_and_prunes_only_its_part() {
    let (berth, key) = two_teams().await;
    let everyones = format!(
        "{TEAMS_FILE}[tenants.acme.servers.new]\n[policy]\nauth = ['none']\n\
         [tenants.third.servers.s.plugins.p]\nsource = 'absent.wasm'\n"
    );
    for token in [&*key, ADMIN_TOKEN] {
        berth.configure("stale", json!({})).await;
        let ran = apply_as(&berth, token, &everyones, &["acme/tools", "--prune"]).await;
        assert_has(&ran.ok(), "delete acme/tools/stale");
        assert_eq!(names_in(&berth, SERVERS).await, ["spare", "tools"]);
    }
    let ran = apply_as(&berth, ADMIN_TOKEN, &everyones, &["acme", "--prune"]).await;
    assert_eq!(
        ran.ok(),
        "delete acme/spare\ncreate acme/new\nchanges made: 2\n"
    );
    assert_eq!(names_in(&berth, "/v1/tenants").await, ["acme", "other"]);
    assert_eq!(berth.get("/v1/policy").await, json!({"auth": ["key"]}));
    assert_has_operators_settings(&berth).await;
}

#[tokio::test]
async fn a_viewer_can_check_and_a_deployer_can_apply_a_new_version() {
    let (berth, key) = two_teams().await;
    let text = format!("{TEAMS_FILE}secrets = ['token']\n");
    apply_as(&berth, &key, &text, &[]).await.ok();
    write_file(&berth, "p.wasm", tiny_component("t", 2));
    let viewer = key_of(&berth, "viewer").await;
    let checked = apply_as(&berth, &viewer, &text, &["--check"]).await;
    assert_has(&checked.stdout, "upload acme/tools/p");
    assert_has(&checked.failed(), "the daemon differs from the files");
    let deployer = key_of(&berth, "deployer").await;
    apply_as(&berth, &deployer, &text, &[]).await.ok();
    apply_as(&berth, &viewer, &text, &["--check"]).await.ok();
}

#[tokio::test]
async fn an_exported_part_applies_with_the_teams_key() {
    let (berth, key) = two_teams().await;
    apply_as(&berth, &key, TEAMS_FILE, &[]).await.ok();
    let file = berth.setup.file("out/berth.toml");
    let file = file.to_str().unwrap();
    for (token, part, has_limits, has_spare) in [
        (ADMIN_TOKEN, &["acme"][..], true, true),
        (ADMIN_TOKEN, &["acme/tools"], false, false),
        (&key, &["acme/tools"], false, false),
        (&key, &[], false, true),
    ] {
        let export = [&["export", "-f", file], part].concat();
        cli_as(&berth, token, &export).await.ok();
        let text = std::fs::read_to_string(file).unwrap();
        assert!(
            !text.contains("other") && !text.contains("[policy]"),
            "{text}"
        );
        assert_eq!(text.contains("weight"), has_limits, "{text}");
        assert_eq!(text.contains("spare"), has_spare, "{text}");
        berth.delete(SERVER).await;
        cli_as(&berth, &key, &["apply", "-f", file]).await.ok();
        assert_eq!(berth.cli(&["call", "acme/tools", "t"]).await.ok(), "1\n");
    }
    for part in ["acne", "acme/absent"] {
        let said = berth.cli(&["export", part]).await.failed();
        assert_has(&said, &format!("there is no {part}"));
    }
}
