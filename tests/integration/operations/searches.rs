//! Finding one thing in a long list.

use super::*;

on_both_stores!(tasks_come_newest_first_and_can_be_filtered);

#[tokio::test]
async fn each_list_of_names_can_be_searched() {
    let berth = Setup::sqlite().start().await;
    berth.host(&["demo", "redact"]).await;
    for name in ["Billing", "search"] {
        berth.put(&format!("/v1/tenants/{name}"), json!({})).await;
        berth
            .put(&format!("{TENANT}/servers/{name}"), json!({}))
            .await;
        berth
            .put(&format!("{TENANT}/secrets/{name}"), json!({}))
            .await;
        berth.new_key(json!({"name": name})).await;
    }
    for (list, text, expected) in [
        ("/v1/tenants".into(), "bILL", "Billing"),
        (format!("{TENANT}/servers"), "ill", "Billing"),
        (format!("{TENANT}/secrets"), "ill", "Billing"),
        (format!("{TENANT}/keys"), "ill", "Billing"),
        (format!("{SERVER}/plugins"), "dact", "redact"),
        (format!("{SERVER}/tools"), "WHO", "whoami"),
    ] {
        let found = berth.get(&format!("{list}?search={text}&limit=5")).await;
        assert_eq!(each(&found["items"], "name"), [expected], "{list}");
    }
}

async fn tasks_come_newest_first_and_can_be_filtered(setup: Setup) {
    let berth = setup.start().await;
    let client = berth.host(&["demo"]).await;
    let mut ids = Vec::new();
    for _ in 0..3 {
        ids.push(
            client
                .start_task("countdown", json!({"steps": 1, "interval_ms": 600_000}))
                .await,
        );
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
    client.task("tasks/cancel", &ids[1]).await.result();
    for (query, expected) in [
        (String::new(), &[0, 1, 2][..]),
        ("order=newest&limit=2".into(), &[2, 1]),
        (format!("order=newest&after={}", ids[1]), &[0]),
        ("status=working&search=COUNT".into(), &[0, 2]),
        (format!("search={}", ids[1]), &[1]),
    ] {
        let found = berth.get(&format!("{SERVER}/tasks?{query}")).await;
        let expected: Vec<_> = expected.iter().map(|index| &*ids[*index]).collect();
        assert_eq!(each(&found["items"], "id"), expected, "{query}");
    }
    assert!(
        items(&berth, &format!("{TENANT}/connections?search=demo"))
            .await
            .is_empty()
    );
}

#[tokio::test]
async fn a_filter_that_is_missing_is_a_warning() {
    let berth = Setup::sqlite().start().await;
    berth.host(&[]).await;
    let saved = berth.put(SERVER, json!({"filters": ["redact"]})).await;
    assert_has(saved["warnings"][0].as_str().unwrap(), "the filter redact");
    berth.upload("redact", bundled("redact")).await.ok();
    assert_eq!(berth.get(SERVER).await["warnings"], json!([]));
}
