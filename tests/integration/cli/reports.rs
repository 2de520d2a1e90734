//! `berth calls`, `berth usage` and `berth audit`.

use axum::response::IntoResponse;

use super::{cli_as, json_of, key_of};
use crate::support::*;

#[tokio::test]
async fn a_failed_call_is_found_by_its_id_and_by_each_filter() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&["demo", "hostile"]).await;
    let trace = "0af7651916cd43dd8448eb211c80319c";
    let traced = client.header("traceparent", &format!("00-{trace}-b7ad6b7169203331-01"));
    traced.call("echo", json!({})).await.tool_error();
    let mut hints = Vec::new();
    for tool in ["trap", "nothing"] {
        let said = berth.cli(&["call", "acme/tools", tool]).await.failed();
        let (_, hint) = said.split_once("its record: berth ").expect(&said);
        hints.push(hint.to_owned());
    }
    let tools = async |arguments: &[&str]| {
        let records = json_of(&berth, &[&["calls"], arguments].concat()).await;
        each(&records, "tool")
    };
    until("the records", async || tools(&["acme"]).await.len() == 3).await;

    let viewer = key_of(&berth, "viewer").await;
    let in_full = async |hint: &str| {
        let arguments: Vec<_> = hint.split_whitespace().collect();
        cli_as(&berth, &viewer, &arguments).await.ok()
    };
    assert_has(&in_full(&hints[0]).await, "reason          exception");
    assert_has(&in_full(&hints[0]).await, "\nlogs\n");
    assert_has(&in_full(&hints[1]).await, "reason          not_found");

    for (filter, value) in [
        ("--principal", "first"),
        ("--tool", "echo"),
        ("--reason", "bad_arguments"),
        ("--trace-id", trace),
    ] {
        assert_eq!(tools(&["acme/tools", filter, value]).await, ["echo"]);
    }
    let newest = json_of(&berth, &["calls", "acme", "--limit", "1"]).await;
    assert_eq!(each(&newest, "reason"), ["not_found"]);
    let outcome = newest[0]["outcome"].as_str().unwrap();
    assert_eq!(tools(&["acme", "--outcome", outcome]).await.len(), 1);
    assert_eq!(tools(&["--since", "1h"]).await.len(), 3);
    for nothing in [
        &["acme/other"][..],
        &["acme", "--to", "2020-01-01T00:00:00+02:00"],
        &["acme", "--from", "2999-01-01T00:00:00-08:00"],
    ] {
        assert!(tools(nothing).await.is_empty(), "{nothing:?}");
    }
    let table = berth.cli(&["calls", "acme", "--tool", "echo"]).await.ok();
    let row: Vec<_> = table.lines().nth(1).unwrap().split_whitespace().collect();
    assert_eq!(row[2..5], ["tools", "echo", "first"]);

    berth.delete(TENANT).await;
    assert_eq!(tools(&["acme"]).await.len(), 3);
}

#[tokio::test]
async fn calls_reads_on_through_short_pages_and_sends_times_in_utc() {
    let api = Mock::start(|request| {
        let query = form_of(request.uri().query().unwrap_or_default().as_bytes());
        let page = match query["after"].as_str() {
            None => json!({"items": [{"id": "1"}], "next": "a b"}),
            Some("a b") => json!({"items": [], "next": "c"}),
            _ => json!({"items": [{"id": "2"}], "next": "d"}),
        };
        axum::Json(page).into_response()
    })
    .await;
    let calls = async |flags: &[&str]| {
        let reach = ["calls", "--admin-url", &api.url, "--admin-token", "t"];
        run(berth_command(&reach).args(flags)).await
    };
    let from = "2027-01-05T11:40:00+01:00";
    let ran = calls(&["--json", "--limit", "2", "--from", from]).await;
    assert_has(&ran.stderr, "raise --limit");
    let records: Value = serde_json::from_str(&ran.ok()).unwrap();
    assert_eq!(each(&records, "id"), ["1", "2"]);
    let last = api.requests.lock()[2].uri().query().unwrap().to_owned();
    let expected = json!({"from": "2027-01-05T10:40:00.000Z", "limit": "1", "after": "c"});
    assert_eq!(form_of(last.as_bytes()), expected);

    for (flags, fault) in [
        (&["--from", "2027-01-05 10:40"][..], "and its offset"),
        (&["--from", from, "--since", "1h"], "cannot be used with"),
        (
            &["--from", from, "--to", "2027-01-05T10:00:00Z"],
            "ends before",
        ),
        (&["--id", "1", "--tool", "echo"], "cannot be used with"),
        (&["--limit", "0"], "invalid value"),
    ] {
        assert_has(&calls(flags).await.failed(), fault);
    }
    assert_eq!(api.requests.lock().len(), 3);
}

#[tokio::test]
async fn usage_shows_totals_quotas_and_reports_also_of_a_deleted_tenant() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&["demo"]).await;
    berth.limit(json!({"calls_per_month": 1000})).await;
    client.echo().await.text();
    client.call("echo", json!({})).await.tool_error();
    let usage = async |flags: &[&str]| berth.cli(&[&["usage"], flags].concat()).await;
    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");

    let totals = words(&usage(&["acme"]).await.ok());
    assert_has(
        &totals,
        "SERVER PLUGIN CALLS ERRORS CPU SECONDS KV BYTES tools demo",
    );
    assert_has(
        &totals,
        "0 unfinished tasks calls_per_month: 2 of 1000 used",
    );

    let by_tool = ["acme", "--by", "tool,principal"];
    let report = words(&usage(&by_tool).await.ok());
    assert_has(&report, "TOOL PRINCIPAL PRINCIPAL NAME CALLS ERRORS");
    assert_has(&report, " first 2 1 0 ");
    assert_has(&report, "(total) - - 2 1 0 ");
    let csv = usage(&["acme", "--by", "server", "--csv"]).await.ok();
    assert!(csv.starts_with("server,calls,"), "{csv}");
    assert_has(&csv, "\ntools,2,1,0,");
    let earlier = [
        "usage",
        "acme",
        "--from",
        "2020-01-01",
        "--to",
        "2020-01-31",
    ];
    assert_eq!(json_of(&berth, &earlier).await["items"], json!([]));
    for (flags, fault) in [
        (&["acme", "--from", "01-02-03"][..], "a date like"),
        (&["acme", "--to", "2027-02-30"], "a date like"),
        (&["acme", "--by", "week"], "possible values"),
        (&["acme", "--csv", "--json"], "cannot be used with"),
    ] {
        assert_has(&usage(flags).await.failed(), fault);
    }

    berth.delete(TENANT).await;
    assert_has(&words(&usage(&[]).await.ok()), " acme 2 1 0 ");
    let ran = usage(&["acme"]).await;
    assert_has(&ran.stderr, "there is no tenant acme");
    assert_has(&words(&ran.ok()), "(total) 2 1 0 ");
}

#[tokio::test]
async fn audit_shows_who_changed_what_from_what() {
    let berth = Setup::sqlite().start().await;
    berth.host(&[]).await;
    berth.put("/v1/tenants/other", json!({})).await;
    berth.limit(json!({"weight": 2})).await;
    berth.limit(json!({"weight": 3})).await;
    let admin = key_of(&berth, "admin").await;
    let settings = json!({"instructions": "Be\u{1b}[2J brief."});
    berth
        .admin_as(&admin, Method::PUT, SERVER, settings)
        .await
        .ok();

    let own = cli_as(&berth, &admin, &["audit", "acme"]).await.ok();
    assert_has(&own, "server.put tools by admin (");
    assert_has(&own, r#"    instructions: "" -> "Be\u001b[2J brief.""#);
    assert_has(&own, "by operator\n    limits.weight: 2 -> 3\n");
    assert_has(&own, "    limits.weight: unset -> 2\n");
    assert!(!own.contains("other"));
    assert_has(
        &berth.cli(&["audit"]).await.ok(),
        "tenant.put other in other",
    );
    assert_has(&cli_as(&berth, &admin, &["audit"]).await.failed(), "403");

    for (flags, count) in [
        (&["--actor", "admin"][..], 1),
        (&["--action", "tenant"], 3),
        (&["--subject", "too"], 2),
        (&["--search", "weight"], 2),
        (&["--since", "1h", "--limit", "4"], 4),
        (&["--to", "2020-01-01T00:00:00Z"], 0),
    ] {
        let found = json_of(&berth, &[&["audit", "acme"], flags].concat()).await;
        assert_eq!(each(&found, "action").len(), count, "{flags:?}");
    }
    berth.delete(TENANT).await;
    let last = json_of(&berth, &["audit", "acme", "--limit", "1"]).await;
    assert_eq!(each(&last, "action"), ["tenant.delete"]);
}
