//! Whose limits a mounted call meets, and what each tenant is told of it.

use super::*;

async fn items(berth: &Berth, route: &str, count: usize) -> Vec<Value> {
    eventually(route, async || {
        let items = berth.get(route).await["items"].as_array()?.clone();
        (items.len() == count).then_some(items)
    })
    .await
}

async fn both_tenants_have_its_record_and_only_the_owner_the_details(setup: Setup) {
    let berth = setup.start().await;
    let client = berth.mount_lab(&["hostile"]).await;
    let url = "https://payroll.example.com/";
    let failed = client.call("lab_fetch", json!({"url": url})).await;
    let id = failed.body["result"]["_meta"]["berth/callId"]
        .as_str()
        .unwrap();

    let ours = items(&berth, "/v1/tenants/acme/calls", 1).await.remove(0);
    assert_eq!(
        [&ours["id"], &ours["tool"], &ours["reason"]],
        [id, "lab_fetch", "denied_host"]
    );
    assert!(!ours.to_string().contains("payroll"), "{ours}");
    items(&berth, "/v1/tenants/lab/calls", 1).await;
    let theirs = berth.get(&format!("/v1/tenants/lab/calls/{id}")).await;
    assert_eq!(
        [&theirs["tool"], &theirs["principal_name"]],
        ["fetch", "tenant:acme/first"]
    );
    assert_has(&theirs["detail"].to_string(), "payroll");

    let arguments = json!({"url": url, "rounds": 1, "interval_ms": 1});
    let task = client.start_task("lab_fetch_later", arguments).await;
    client.settled(&task).await;
    for (tenant, has_details) in [("acme", false), ("lab", true)] {
        items(&berth, &format!("/v1/tenants/{tenant}/calls"), 2).await;
        let record = berth
            .get(&format!("/v1/tenants/{tenant}/calls/{task}"))
            .await;
        assert_eq!(
            record.to_string().contains("payroll"),
            has_details,
            "{record}"
        );
    }
}

on_both_stores!(both_tenants_have_its_record_and_only_the_owner_the_details);

#[tokio::test]
async fn the_quotas_of_both_tenants_hold_and_each_has_its_usage() {
    let berth = Setup::sqlite().start().await;
    let client = berth.mount_lab(&["demo"]).await;
    berth
        .put("/v1/tenants/lab", json!({"limits": {"calls_per_day": 3}}))
        .await;
    berth.limit(json!({"calls_per_day": 5})).await;
    let served = async || {
        let mut served = 0;
        for _ in 0..6 {
            served += u32::from(lab_echo(&client).await.status != 429);
        }
        served
    };
    assert_eq!(served().await, 3);
    berth.put("/v1/tenants/lab", json!({})).await;
    // What the owner refused has cost the caller's tenant nothing.
    assert_eq!(served().await, 2);

    for (tenant, tool) in [("acme", "lab_echo"), ("lab", "echo")] {
        until("the usage", async || {
            let usage = berth
                .get(&format!("/v1/tenants/{tenant}/usage/report?by=tool"))
                .await;
            let mut rows = usage["items"].as_array().unwrap().iter();
            rows.any(|row| row["tool"] == tool && row["calls"] == 5)
        })
        .await;
        let labels = [&*format!(r#"tenant="{tenant}""#), r#"outcome="ok""#];
        assert_eq!(berth.metric("berth_requests_total", &labels).await, 5.0);
    }
}

#[tokio::test]
async fn a_mounters_filter_is_its_own_business() {
    let berth = Setup::sqlite().start().await;
    let client = berth.mount_lab(&["demo"]).await;
    berth.upload("guard", bundled("hostile")).await.ok();
    berth
        .configure("guard", json!({"config": {"filter": "refuse"}}))
        .await;
    berth
        .put(
            SERVER,
            json!({"mounts": [lab_mount()], "filters": ["guard"]}),
        )
        .await;
    lab_echo(&client).await.error(200, 4003);
    for (tenant, is_told) in [("acme", true), ("lab", false)] {
        let record = items(&berth, &format!("/v1/tenants/{tenant}/calls"), 1)
            .await
            .remove(0);
        assert_eq!(record.to_string().contains("guard"), is_told, "{record}");
        let usage = items(
            &berth,
            &format!("/v1/tenants/{tenant}/usage/report?by=tool"),
            1,
        )
        .await;
        assert_eq!(
            usage[0]["cpu_seconds"].as_f64() > Some(0.0),
            is_told,
            "{usage:?}"
        );
    }
}
