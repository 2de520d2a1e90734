//! Loads that tenants put on the admin API with their own keys.

use anyhow::Result;
use serde_json::{Map, json};

use super::{AT_ONCE, SECOND};
use crate::{
    components::salted,
    scenarios::{
        costly,
        hostile::{
            answer::check_status,
            load::Load,
            stage::{Recipe, Stage, for_each},
        },
    },
    servers::SERVER,
};

/// 16 uploads that send a head and no body: the two that each of eight tenants may have.
pub async fn stalled_uploads(stage: &Stage) -> Result<Load> {
    let mut load = Load::default();
    for tenant in stage
        .tenants(8, &Recipe::with_component(stage.demo.clone()))
        .await?
    {
        let upload = stage.request_of(&tenant, "PUT", &tenant.plugin_path(), &stage.demo);
        let head = upload.slice(..upload.len() - stage.demo.len());
        load.repeat(2, AT_ONCE, async move |stage, _| {
            stage.manage(&head).await.map(drop)
        });
    }
    Ok(load)
}

/// One tenant sends JSON bodies of nearly 1 MiB, and asks for long lists.
pub async fn flood(stage: &Stage) -> Result<Load> {
    let tenant = stage
        .tenant(&Recipe::with_component(stage.demo.clone()))
        .await?;
    let keys = format!("{}/keys", tenant.path);
    let large_key = json!({"name": "large", "groups": vec!["group"; 200]});
    for_each(0..500, async |_| {
        stage.operate("POST", &keys, &large_key).await
    })
    .await?;

    let config: Map<_, _> = (0..70_000)
        .map(|name| (name.to_string(), json!("x")))
        .collect();
    let settings = json!({"config": config}).to_string();
    let settings_path = format!("{}/settings", tenant.plugin_path());
    let arguments = json!({"text": "x", "padding": vec![0; 500_000]});
    let call = json!({"name": "echo", "arguments": arguments}).to_string();
    let call_path = format!("{}/call", tenant.server_path(SERVER));
    let get =
        |path: &str| stage.request_of(&tenant, "GET", &format!("{}/{path}", tenant.path), &[]);
    let requests = [
        stage.request_of(&tenant, "PUT", &settings_path, settings.as_bytes()),
        stage.request_of(&tenant, "POST", &call_path, call.as_bytes()),
        get("keys?limit=1000"),
        get("audit?limit=1000"),
        get("usage"),
    ];

    let mut load = Load::default();
    for request in requests {
        stage.manage(&request).await?;
        load.repeat(8, AT_ONCE, async move |stage, _| {
            check_status(&stage.send(stage.admin_address, &request).await?)
        });
    }
    Ok(load)
}

/// Each component of the `costly` scenario is uploaded by a tenant of its own, again and again.
pub async fn costly_uploads(stage: &Stage) -> Result<Load> {
    let uploads = costly::components::all();
    let recipe = Recipe::with_component(stage.demo.clone());
    let tenants = stage.tenants(uploads.len(), &recipe).await?;
    let mut load = Load::default();
    for (tenant, upload) in tenants.into_iter().zip(uploads) {
        load.repeat(1, SECOND, async move |stage, number| {
            let component = salted(&upload.component, number);
            let request = stage.request_of(&tenant, "PUT", &tenant.plugin_path(), &component);
            stage.manage(&request).await.map(drop)
        });
    }
    Ok(load)
}
