//! `berth apply` with several files.

use crate::{
    cli::{names_in, write_file},
    support::*,
};

fn folder_of(berth: &Berth, name: &str) -> String {
    berth.setup.file(name).to_str().unwrap().to_owned()
}

#[tokio::test]
async fn a_tenant_and_a_server_may_be_spread_over_a_folder() {
    let berth = Setup::sqlite().start().await;
    let plugin = |name: &str, server: &str| {
        format!("[tenants.acme.servers.{server}.plugins.{name}]\nsource = 'p.wasm'\n")
    };
    let tenants = write_file(&berth, "all/tenants.toml", "tenants.acme.limits.weight = 2");
    let server = "[tenants.acme.servers.tools]\nauth = 'none'\nfilters = ['redact']\n";
    write_file(
        &berth,
        "all/acme/a/tools.toml",
        server.to_owned() + &plugin("p", "tools"),
    );
    write_file(&berth, "all/acme/a/p.wasm", tiny_component("first", 1));
    write_file(&berth, "all/acme/b/FILTER.TOML", plugin("redact", "tools"));
    write_file(&berth, "all/acme/b/p.wasm", bundled("redact"));
    for ignored in ["all/.git/x.toml", "all/.tools.toml", "all/README.md"] {
        write_file(&berth, ignored, "not TOML");
    }
    let more = write_file(&berth, "more/berth.conf", plugin("p", "second"));
    write_file(&berth, "more/p.wasm", tiny_component("second", 2));

    let all = folder_of(&berth, "all");
    let apply = ["apply", "--prune", "-f", &all, "-f", &more, "-f", &tenants];
    berth.cli(&apply).await.ok();
    assert_eq!(berth.get(TENANT).await["limits"], json!({"weight": 2}));
    assert_eq!(berth.client("acme/tools").tools().await, ["first"]);
    assert_eq!(
        berth.cli(&["call", "acme/second", "second"]).await.ok(),
        "2\n"
    );
    assert_eq!(berth.cli(&apply).await.ok(), "no changes\n");
}

#[tokio::test]
async fn a_thing_that_is_defined_twice_is_an_error_that_names_both_places() {
    let berth = Setup::sqlite().start().await;
    let all = folder_of(&berth, "all");
    let apply = async || berth.cli(&["apply", "--prune", "-f", &all]).await.failed();
    write_file(&berth, "all/notes.txt", "");
    assert_has(&apply().await, "has no .toml files");
    for (first, second, thing) in [
        ("[policy]", "[policy]", "the default policy is"),
        (
            "[tenants.acme]\nlimits.weight = 2",
            "[tenants.acme]\npolicy.suspended = true",
            "the settings of the tenant acme are",
        ),
        (
            "[tenants.acme.servers.tools]\nauth = 'key'",
            "[tenants.acme.servers.tools]\nauth = 'none'",
            "the settings of the server acme/tools are",
        ),
        (
            "[tenants.acme.servers.tools.plugins.p]",
            "[tenants.acme.servers.tools.plugins.p]",
            "the plugin acme/tools/p is",
        ),
    ] {
        let first = write_file(&berth, "all/a.toml", first);
        let second = write_file(&berth, "all/b.toml", format!("\n{second}"));
        let fault = format!("{second}:2: {thing} also defined at {first}:1");
        assert_has(&apply().await, &fault);
    }
    let link = berth.setup.file("all/b.toml");
    std::fs::remove_file(&link).unwrap();
    std::os::unix::fs::symlink("absent.toml", link).unwrap();
    assert_has(&apply().await, "cannot read all of");
    assert!(names_in(&berth, "/v1/tenants").await.is_empty());
}
