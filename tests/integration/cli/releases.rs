//! `promote`, `stage` and `rollback` that name their version.

use super::proxy::on_older_daemon;
use crate::support::*;

#[tokio::test]
async fn a_command_that_names_another_version_changes_nothing() {
    let berth = Setup::sqlite().start().await;
    berth.host(&[]).await;
    let route = format!("{SERVER}/plugins/p");
    let stage = async |number| {
        let component = tiny_component("t", number);
        let staging = format!("{route}?stage=10");
        berth.upload_to(&staging, component).await.ok();
    };
    let cli = async |command: &str, flags: &[&str]| {
        berth
            .cli(&[&[command, "acme/tools/p"], flags].concat())
            .await
    };
    berth.upload("p", tiny_component("t", 1)).await.ok();
    stage(2).await;
    let before = berth.get(&route).await;
    for (command, flags, fault) in [
        (
            "promote",
            &["--version", "3"][..],
            "version 3 is not staged",
        ),
        (
            "stage",
            &["50", "--version", "3"],
            "version 3 is not staged",
        ),
        ("rollback", &["--withdraw", "3"], "version 3 is not staged"),
        ("rollback", &["--from", "2"], "is not the active one"),
        (
            "rollback",
            &["--withdraw", "2", "--to", "1"],
            "cannot be used with",
        ),
    ] {
        assert_has(&cli(command, flags).await.failed(), fault);
    }
    let promote = ["promote", "acme/tools/p", "--version", "3"];
    let refusal = on_older_daemon(&berth, &promote).await.failed();
    assert_has(&refusal, "version 3 is not staged");
    assert_eq!(berth.get(&route).await, before);

    assert_has(&cli("stage", &["50", "--version", "2"]).await.ok(), "50%");
    let promoted = cli("promote", &["--version", "2"]).await.ok();
    assert_has(&promoted, "version 2 is active");
    stage(3).await;
    let withdrawn = cli("rollback", &["--withdraw", "3"]).await.ok();
    assert_eq!(withdrawn, "acme/tools/p version 2 is active\n");
    cli("rollback", &["--withdraw", "3"]).await.failed();
    let rolled_back = cli("rollback", &["--from", "2"]).await.ok();
    assert_has(&rolled_back, "version 1 is active");
}
