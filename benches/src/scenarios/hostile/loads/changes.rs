//! Tenants that have work under way while the operator makes a change, which must hold from its
//! answer on.

use std::{net::SocketAddr, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use tokio::{task::spawn_local, time::sleep};

use super::SECOND;
use crate::{
    client::{Connection, Endpoint},
    components::padded,
    load::within,
    scenarios::hostile::{
        answer::{check_status, result_of, text_of},
        load::Load,
        stage::{Recipe, Stage, Tenant, until_admitted},
        wire::{HOME, connect, message, older_request, tool_call},
    },
};

/// Time for the daemon to begin on a request that has been sent.
const HEAD_START: Duration = Duration::from_millis(200);
const BATCH_CALLS: usize = 20;
const BATCH_CALL_MS: u64 = 150;
/// Its private key was thrown away.
const SIGNING_KEY: &str = "-----BEGIN PUBLIC KEY-----
MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEiu5poPNnuccW/KQELnd0iKGfIW3H
HC8e37wk2EjNARpoLXeuV5Re6WD3wQZ83f9xa9P6OaZ7vx1MHFVHxM/+/w==
-----END PUBLIC KEY-----
";

/// A key is revoked while its batch of slow calls runs.
pub async fn revoked_key(stage: &Stage) -> Result<Load> {
    let tenant = stage.tenant(&Recipe::default()).await?;
    let mut load = Load::owing_proof();
    load.repeat(1, SECOND, async move |stage, round| {
        revoke_during_batch(stage, &tenant, round).await
    });
    Ok(load)
}

async fn revoke_during_batch(stage: &Stage, tenant: &Tenant, round: usize) -> Result<()> {
    let keys = format!("{}/keys", tenant.path);
    let created = stage
        .operate("POST", &keys, &json!({"name": "batch"}))
        .await?;
    let id = created["id"].as_str().context("the key has no id")?;
    let key = created["key"].as_str().context("no key was returned")?;
    let endpoint = Endpoint {
        key: key.to_owned(),
        ..tenant.endpoint.clone()
    };
    let prefix = format!("{round}-");
    let call = |id| {
        let arguments = json!({"key": format!("{prefix}{id}"), "ms": BATCH_CALL_MS});
        message(
            id,
            "tools/call",
            json!({"name": "slow_write", "arguments": arguments}),
        )
    };
    let batch: Value = (0..BATCH_CALLS).map(call).collect();
    let request = older_request(&endpoint, "2025-03-26", None, &batch);
    let mut connection = begin(stage, stage.mcp_address, &request).await?;

    sleep(HEAD_START).await;
    stage
        .operate("DELETE", &format!("{keys}/{id}"), &json!({}))
        .await?;
    let before = calls_begun(stage, tenant, &prefix).await?;
    // The batch may end in any way. Calls that outlive its answer get time to show.
    let _ = connection.receive().await;
    sleep(Duration::from_millis(3 * BATCH_CALL_MS)).await;
    let after = calls_begun(stage, tenant, &prefix).await?;
    ensure!(
        after > 0 && before < BATCH_CALLS / 2,
        "the revocation did not meet a running batch"
    );
    // One call may have begun before the revocation, and have left its mark only after it.
    let late = after - before;
    stage.tally.check(
        late <= 1,
        format!("{late} calls began after the revocation"),
    );
    Ok(())
}

/// Each call of `slow_write` leaves a key that ends in `:runs` before it sleeps.
async fn calls_begun(stage: &Stage, tenant: &Tenant, prefix: &str) -> Result<usize> {
    let list = tool_call(&tenant.endpoint, "kv", json!({"op": "list", "key": prefix}));
    let keys = until_admitted(async || stage.call(&list.http1).await).await?;
    Ok(text_of(&keys).matches(":runs").count())
}

/// `memory_bytes` is lowered while the body of a `/v1/inspect` is arriving.
pub async fn lowered_limit(stage: &Stage) -> Result<Load> {
    // An instance that was reused might have the memory already.
    let recipe = Recipe {
        settings: Some(json!({"isolation": "call"})),
        ..Recipe::default()
    };
    let tenant = stage.tenant(&recipe).await?;
    let over_limit = tool_call(&tenant.endpoint, "flood", json!({"bytes": 12_000_000})).http1;
    stage.call(&over_limit).await?;
    let inspect = stage.request_of(&tenant, "POST", "/v1/inspect", &stage.demo);
    stage.manage(&inspect).await?;

    let mut load = Load::owing_proof();
    load.repeat(1, SECOND, async move |stage, _| {
        stage.operate("PUT", &tenant.path, &json!({})).await?;
        let (first_half, rest) = inspect.split_at(inspect.len() / 2);
        let mut connection = begin(stage, stage.admin_address, first_half).await?;
        sleep(HEAD_START).await;
        let lowered = json!({"limits": {"memory_bytes": 8 << 20}});
        stage.operate("PUT", &tenant.path, &lowered).await?;
        // The daemon may serve or refuse the inspection. Only the limit afterwards matters.
        connection.exchange(rest).await?;
        let response = stage.send(stage.mcp_address, &over_limit).await?;
        // A 503 is about the node, and says nothing about the tenant's limit.
        if response.head.status == 503 {
            return check_status(&response);
        }
        let has_held = result_of(&response).is_err();
        stage
            .tally
            .check(has_held, "a call took 12 MB under a limit of 8 MiB");
        Ok(())
    });
    Ok(load)
}

/// Signing keys are pinned while an unsigned upload is compiled.
pub async fn pinned_keys(stage: &Stage) -> Result<Load> {
    let tenant = stage
        .tenant(&Recipe::with_component(stage.demo.clone()))
        .await?;
    let mut load = Load::owing_proof();
    load.repeat(1, SECOND, async move |stage, round| {
        pin_during_upload(stage, &tenant, round).await
    });
    Ok(load)
}

async fn pin_during_upload(stage: &Stage, tenant: &Tenant, round: usize) -> Result<()> {
    let plugin = tenant.plugin_path();
    let nothing = json!({});
    stage.operate("PUT", &tenant.path, &nothing).await?;
    // New code each time, which takes a second or more to compile.
    let component = padded(&stage.demo, 1_500_000, round);
    let request = stage.request_of(tenant, "PUT", &plugin, &component);
    let mut connection = begin(stage, stage.admin_address, &request).await?;
    let upload = spawn_local(within(
        600 * SECOND,
        async move { connection.receive().await },
    ));

    sleep(HEAD_START).await;
    stage
        .operate("PUT", &tenant.path, &json!({"signing_keys": [SIGNING_KEY]}))
        .await?;
    let before = stage.operate("GET", &plugin, &nothing).await?;
    let was_under_way = !upload.is_finished();
    let response = upload.await??;
    if !was_under_way {
        check_status(&response)?;
        bail!("the upload ended before the keys were pinned");
    }
    let after = stage.operate("GET", &plugin, &nothing).await?;
    stage.tally.check(
        after["version"] == before["version"],
        "the unsigned upload went live",
    );
    Ok(())
}

/// Sends a request, or its beginning, and leaves the answer for later.
async fn begin(stage: &Stage, address: SocketAddr, bytes: &[u8]) -> Result<Connection> {
    let mut connection = Connection::over(connect(HOME, address).await?);
    stage.tally.sent(1);
    connection.send(bytes).await?;
    Ok(connection)
}
