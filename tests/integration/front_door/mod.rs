//! Mounted tools, tool search, the directory, and plugins that have a source.

mod accounts;
mod credentials;
mod directory;
mod mounts;
mod search;
mod sources;

use crate::support::*;

const TOOLS_CHANGED: &str = "notifications/tools/list_changed";

fn route_of(server: &str) -> String {
    let (tenant, server) = server.split_once('/').unwrap();
    format!("/v1/tenants/{tenant}/servers/{server}")
}

impl Berth {
    /// `server` is TENANT/SERVER.
    async fn set(&self, server: &str, settings: Value) -> Value {
        self.put(&route_of(server), settings).await
    }

    async fn key_of(&self, tenant: &str, settings: Value) -> String {
        let key = self
            .post(&format!("/v1/tenants/{tenant}/keys"), settings)
            .await;
        key["key"].as_str().unwrap().to_owned()
    }

    /// acme/tools, which is empty, mounts lab/tools, which has these plugins, as `lab_*`.
    async fn mount_lab(&self, plugins: &[&str]) -> Mcp {
        self.host_for("lab", plugins).await;
        self.set("lab/tools", json!({"shares": [{"with": "acme"}]}))
            .await;
        let client = self.host(&[]).await;
        self.set("acme/tools", json!({"mounts": [lab_mount()]}))
            .await;
        client
    }
}

fn lab_mount() -> Value {
    json!({"server": "lab/tools", "prefix": "lab_"})
}

async fn lab_echo(client: &Mcp) -> Answer {
    client.call("lab_echo", json!({"text": "hi"})).await
}

#[track_caller]
fn assert_unknown(answer: &Answer) {
    assert_has(&answer.error(200, -32602), "unknown tool");
}
