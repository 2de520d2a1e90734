//! An operator's change holds from its answer on, also for what is under way.

use super::{wire::Begun, *};

/// Its body has not been sent, but its credential has been accepted.
async fn begin(berth: &Berth, request: reqwest::RequestBuilder, resource: &str) -> Begun {
    let before = budget(berth, "used", resource).await;
    let begun = Begun::new(request).await;
    until_used(berth, resource, |connections| connections > before).await;
    begun
}

async fn until_a_call_runs(berth: &Berth) {
    until("a call to run", async || {
        berth
            .metric("berth_tenant_calls_in_flight", &["acme"])
            .await
            > 0.0
    })
    .await;
}

#[tokio::test]
async fn a_revoked_key_starts_no_more_of_its_batch() {
    let berth = Setup::sqlite().start().await;
    berth.host(&["hostile"]).await;
    let (client, key) = berth.new_key(json!({})).await;
    let session = client.session("2025-03-26").await;
    let call = |id| json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": {"name": "sleep", "arguments": {"ms": 2000}}});
    let batch = tokio::spawn(Answer::of(session.posting(&(0..20).map(call).collect())));
    until_a_call_runs(&berth).await;
    berth.delete(&key).await;
    let ended = berth.metric("berth_plugin_calls_total", &[]).await;
    let answers = batch.await.unwrap().body;
    assert!(berth.metric("berth_plugin_calls_total", &[]).await <= ended + 1.0);
    assert_has(answers[19]["error"]["message"].as_str().unwrap(), "revoked");
}

#[tokio::test]
async fn a_slow_body_meets_the_keys_and_rules_of_when_it_arrives() {
    let berth = Setup::sqlite().with("request_timeout", "1h").start().await;
    let kept = berth.host(&["demo"]).await;
    let (revoked, key) = berth.new_key(json!({})).await;
    let echo = |client: &Mcp| client.calling("echo", json!({"text": "hi"}));
    let of_revoked = begin(&berth, echo(&revoked), "connections").await;
    let of_kept = begin(&berth, echo(&kept), "connections").await;
    berth.delete(&key).await;
    berth
        .put(SERVER, json!({"rules": [{"tools": ["whoami"]}]}))
        .await;
    assert_has(&of_revoked.finish().await, "401");
    assert_has(&of_kept.finish().await, "-32602");
}

#[tokio::test]
async fn a_call_that_waits_between_steps_takes_no_more_after_a_revocation() {
    let berth = Setup::sqlite().start().await;
    berth.host(&["demo"]).await;
    let (client, key) = berth.new_key(json!({})).await;
    let countdown = json!({"steps": 100, "interval_ms": 200});
    let call = tokio::spawn(Answer::of(client.calling("countdown", countdown)));
    until("it to wait", async || {
        berth.metric("berth_streams", &[]).await == 1.0
    })
    .await;
    berth.delete(&key).await;
    assert_has(&call.await.unwrap().refused(401), "revoked");
}

#[tokio::test]
async fn an_administrators_slow_body_meets_the_keys_and_limits_of_when_it_arrives() {
    let berth = Setup::sqlite().with("request_timeout", "1h").start().await;
    berth.host(&["demo"]).await;
    let key = berth
        .post(&format!("{TENANT}/keys"), json!({"role": "admin"}))
        .await;
    let post = async |route: &str, body: Vec<u8>| {
        let request = berth
            .admin_request(Method::POST, route)
            .bearer_auth(key["key"].as_str().unwrap());
        begin(&berth, request.body(body), "admin_connections").await
    };
    let call = json!({"name": "echo", "arguments": {"text": "hi"}}).to_string();
    let calling = post(&format!("{SERVER}/call"), call.into()).await;
    let notifying = post(
        &format!("{SERVER}/notify"),
        br#"{"uri": "note://a"}"#.into(),
    )
    .await;
    let inspecting = post("/v1/inspect", bundled("demo")).await;

    berth
        .limit(json!({"instance_memory_bytes": 1 << 20, "memory_bytes": 1 << 20}))
        .await;
    assert_has(&inspecting.finish().await, "memory limit of 1.0 MiB");
    assert_eq!(
        berth.get(TENANT).await["effective_limits"]["memory_bytes"],
        1 << 20
    );
    berth
        .delete(&format!("{TENANT}/keys/{}", key["id"].as_str().unwrap()))
        .await;
    assert_has(&calling.finish().await, "revoked");
    assert_has(&notifying.finish().await, "revoked");
}

/// A daemon whose compilers wait until the file `go` exists.
async fn with_held_compiler() -> Berth {
    let setup = Setup::sqlite().with_own_code();
    let wait = format!(
        "until [ -e {} ]; do /bin/sleep 0.05; done",
        setup.file("go").display()
    );
    let berth = setup.before_compiling(&wait).start().await;
    berth.host(&[]).await;
    berth
}

#[tokio::test]
async fn signing_keys_pinned_during_a_compilation_refuse_the_upload() {
    let berth = with_held_compiler().await;
    let pinning = async {
        until("the compiler", async || !berth.compilers().is_empty()).await;
        let pair = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256);
        let key = pair.unwrap().public_key_pem();
        berth.put(TENANT, json!({"signing_keys": [key]})).await;
        std::fs::write(berth.setup.file("go"), "").unwrap();
    };
    let (uploaded, ()) = tokio::join!(berth.upload("tiny", tiny_component("one", 1)), pinning);
    assert_has(&uploaded.problem(403), "has no signature");
}

#[tokio::test]
async fn revoking_a_key_stops_its_compilation() {
    let berth = with_held_compiler().await;
    let key = berth
        .post(&format!("{TENANT}/keys"), json!({"role": "admin"}))
        .await;
    let upload = berth.admin_request(Method::PUT, &format!("{SERVER}/plugins/tiny"));
    let upload = upload
        .bearer_auth(key["key"].as_str().unwrap())
        .body(tiny_component("one", 1));
    let revoking = async {
        until("the compiler", async || !berth.compilers().is_empty()).await;
        berth
            .delete(&format!("{TENANT}/keys/{}", key["id"].as_str().unwrap()))
            .await;
    };
    let (uploaded, ()) = tokio::join!(Answer::of(upload), revoking);
    assert_has(&uploaded.problem(403), "revoked");
    until("the compiler to be killed", async || {
        berth.compilers().is_empty()
    })
    .await;
}

#[tokio::test]
async fn a_lowered_limit_counts_the_calls_that_are_running() {
    let berth = Setup::sqlite().start().await;
    let client = greedy(&berth, "acme", json!({})).await;
    let mut sleeping = Running::default();
    sleeping.add(1, || client.calling("sleep", json!({"ms": FOREVER_MS})));
    until_a_call_runs(&berth).await;
    berth
        .limit(json!({"calls_in_flight": 1, "queued_calls": 0}))
        .await;
    assert_has(
        &client.call("counter", json!({})).await.refused(429),
        "1 calls in flight",
    );
}
