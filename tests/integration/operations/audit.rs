//! Who changed what, from which value to which.

use super::*;

on_both_stores!(
    a_record_has_the_old_and_new_values,
    records_can_be_filtered,
    a_tenants_large_records_are_bounded_by_the_day
);

/// The latest record's changes, each as `[setting, old, new]`.
async fn latest_changes(berth: &Berth) -> Value {
    let latest = items(berth, "/v1/audit?limit=1").await.remove(0);
    let changes = latest["changes"].as_array().unwrap().iter();
    changes
        .map(|one| json!([one["setting"], one["old"], one["new"]]))
        .collect()
}

async fn a_record_has_the_old_and_new_values(setup: Setup) {
    let berth = setup.start().await;
    berth.host(&["demo"]).await;
    berth.limit(json!({"weight": 2, "keys": 5})).await;
    berth.limit(json!({"weight": 3})).await;
    assert_eq!(
        latest_changes(&berth).await,
        json!([["limits.keys", 5, null], ["limits.weight", 2, 3]])
    );
    berth.put("/v1/policy", json!({"allowed_hosts": []})).await;
    assert_eq!(
        latest_changes(&berth).await,
        json!([["allowed_hosts", null, []]])
    );
    berth.upload("demo", bundled("demo")).await.ok();
    assert_eq!(latest_changes(&berth).await, json!([["version", 1, 2]]));
    let (_, key) = berth
        .new_key(json!({"name": "ci", "role": "deployer"}))
        .await;
    berth.delete(&key).await;
    assert_eq!(
        latest_changes(&berth).await,
        json!([["name", "ci", null], ["role", "deployer", null]])
    );

    berth
        .put(
            SERVER,
            json!({"auth": "none", "instructions": "x".repeat(50_000)}),
        )
        .await;
    let expected = json!([
        ["auth", "key", "none"],
        ["instructions", "", "(50002 bytes)"]
    ]);
    assert_eq!(latest_changes(&berth).await, expected);
    let config: Value = (0..250)
        .map(|number| (format!("name{number}"), "value"))
        .collect();
    berth
        .configure("demo", json!({"config": config, "prefix": "a_"}))
        .await;
    let changes = latest_changes(&berth).await;
    assert_eq!(
        [&changes[0], &changes[100]],
        [
            &json!(["prefix", "", "a_"]),
            &json!(["(further settings)", null, 151])
        ]
    );

    for value in ["first-value", "second-value"] {
        berth
            .put(&format!("{TENANT}/secrets/TOKEN"), json!({"value": value}))
            .await;
        assert_eq!(latest_changes(&berth).await, json!([]));
    }
    let all = berth.get("/v1/audit").await.to_string();
    assert!(!all.contains("-value") && !all.contains("berth_"), "{all}");
}

async fn records_can_be_filtered(setup: Setup) {
    let berth = setup.start().await;
    berth.host(&["demo"]).await;
    berth.host_for("other", &[]).await;
    let key = berth
        .post(
            &format!("{TENANT}/keys"),
            json!({"name": "Lead", "role": "admin"}),
        )
        .await;
    tokio::time::sleep(Duration::from_millis(5)).await;
    let settings = json!({"instructions": "100%"});
    berth
        .admin_as(key["key"].as_str().unwrap(), Method::PUT, SERVER, settings)
        .await
        .ok();
    let time = items(&berth, "/v1/audit").await[0]["time"].take();
    let time = time.as_str().unwrap();
    for (query, actions) in [
        ("actor=lead".into(), "server.put"),
        (format!("from={time}&to={time}"), "server.put"),
        ("action=plugin".into(), "plugin.upload"),
        ("action=plug".into(), ""),
        ("action=key.create&tenant=other".into(), "key.create"),
        ("subject=tools/".into(), "plugin.upload"),
        ("search=INSTRUCTIONS".into(), "server.put"),
        ("search=%25".into(), "server.put"),
        ("search=';--".to_owned(), ""),
    ] {
        let found = berth.get(&format!("/v1/audit?{query}")).await;
        assert_eq!(
            each(&found["items"], "action").join(" "),
            actions,
            "{query}"
        );
    }
    assert!(
        items(&berth, &format!("{TENANT}/audit?tenant=other"))
            .await
            .is_empty()
    );
}

async fn a_tenants_large_records_are_bounded_by_the_day(setup: Setup) {
    avoid_midnight().await;
    let berth = setup.start().await;
    berth.host(&[]).await;
    let key = berth
        .post(&format!("{TENANT}/keys"), json!({"role": "admin"}))
        .await;
    let settings = |round: usize| json!({"subscriptions": round % 2 == 1, "instructions": format!("{}{round:02}", "a".repeat(15_000))});
    for round in 0..45 {
        berth
            .admin_as(
                key["key"].as_str().unwrap(),
                Method::PUT,
                SERVER,
                settings(round),
            )
            .await
            .ok();
    }
    let brief = json!([
        ["instructions", "(15004 bytes)", "(15004 bytes)"],
        ["subscriptions", true, false]
    ]);
    assert_eq!(latest_changes(&berth).await, brief);
    berth.put(SERVER, settings(45)).await;
    assert_eq!(
        latest_changes(&berth).await[0][2],
        settings(45)["instructions"]
    );

    let search = |bytes| format!("{TENANT}/audit?search={}b", "a".repeat(bytes));
    assert!(items(&berth, &search(127)).await.is_empty());
    assert_has(
        &berth
            .admin(Method::GET, &search(128), json!({}))
            .await
            .problem(422),
        "128 bytes",
    );
}
