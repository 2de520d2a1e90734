//! A load's way to the daemon: it makes tenants there, and sends and counts requests.

use std::{net::SocketAddr, time::Duration};

use anyhow::{Context, Result};
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use super::{
    answer::{is_busy, json_of, result_of},
    tally::Tally,
    wire::{HOME, admin_request, connect},
};
use crate::{
    client::{Connection, Endpoint, Response},
    servers::{ADMIN_TOKEN, Database, SERVER},
};

/// Enough requests at once to share the store's commits.
const SET_UP_REQUESTS: usize = 16;

#[derive(Clone)]
pub struct Stage {
    /// The case's name, which begins the names of its tenants.
    pub name: &'static str,
    pub mcp_address: SocketAddr,
    pub admin_address: SocketAddr,
    pub metrics_address: SocketAddr,
    pub database: Database,
    pub demo: Bytes,
    pub hostile: Bytes,
    /// The quiet tenant's server.
    pub quiet: Endpoint,
    pub population: usize,
    /// The size of a load that opens as many connections as it can.
    pub most_connections: usize,
    pub tally: Tally,
}

/// What a tenant is made with. Whatever is `None` keeps berth's defaults.
#[derive(Default)]
pub struct Recipe {
    pub limits: Option<Value>,
    pub settings: Option<Value>,
    /// The hostile plugin by default.
    pub component: Option<Bytes>,
}

pub struct Tenant {
    /// Its path in the admin API.
    pub path: String,
    /// Its first server, with a key that may also manage the tenant.
    pub endpoint: Endpoint,
    name: String,
}

impl Tenant {
    pub fn server_path(&self, server: &str) -> String {
        format!("{}/servers/{server}", self.path)
    }

    pub fn plugin_path(&self) -> String {
        format!("{}/plugins/main", self.server_path(SERVER))
    }

    pub fn endpoint_of(&self, server: &str) -> Endpoint {
        Endpoint {
            path: format!("/mcp/{}/{server}", self.name),
            ..self.endpoint.clone()
        }
    }
}

/// Requests, each on a new connection.
impl Stage {
    pub async fn send(&self, address: SocketAddr, request: &[u8]) -> Result<Response> {
        let mut connection = Connection::over(connect(HOME, address).await?);
        self.tally.sent(1);
        connection.exchange(request).await
    }

    pub async fn call(&self, request: &[u8]) -> Result<Value> {
        result_of(&self.send(self.mcp_address, request).await?)
    }

    pub async fn manage(&self, request: &[u8]) -> Result<Value> {
        json_of(&self.send(self.admin_address, request).await?)
    }

    /// A request to the admin API with the tenant's own key.
    pub fn request_of(&self, tenant: &Tenant, method: &str, path: &str, body: &[u8]) -> Bytes {
        admin_request(self.admin_address, &tenant.endpoint.key, method, path, body)
    }

    pub async fn operate(&self, method: &str, path: &str, body: &Value) -> Result<Value> {
        self.operate_with(method, path, body.to_string().as_bytes())
            .await
    }

    async fn operate_with(&self, method: &str, path: &str, body: &[u8]) -> Result<Value> {
        let request = admin_request(self.admin_address, ADMIN_TOKEN, method, path, body);
        let answer = until_admitted(async || self.manage(&request).await).await;
        answer.with_context(|| format!("{method} {path}"))
    }
}

/// The set-up.
impl Stage {
    pub async fn tenant(&self, recipe: &Recipe) -> Result<Tenant> {
        self.numbered_tenant(0, recipe).await
    }

    pub async fn tenants(&self, count: usize, recipe: &Recipe) -> Result<Vec<Tenant>> {
        // Alone, so that the others find the plugin compiled.
        let mut tenants = vec![self.tenant(recipe).await?];
        let others = for_each(1..count, async |number| {
            self.numbered_tenant(number, recipe).await
        });
        tenants.extend(others.await?);
        Ok(tenants)
    }

    async fn numbered_tenant(&self, number: usize, recipe: &Recipe) -> Result<Tenant> {
        let name = format!("{}-{number}", self.name);
        let path = format!("/v1/tenants/{name}");
        let limits = recipe.limits.clone().unwrap_or(json!({}));
        self.operate("PUT", &path, &json!({"limits": limits}))
            .await?;
        let key = json!({"name": "bench", "role": "admin"});
        let created = self.operate("POST", &format!("{path}/keys"), &key).await?;
        let key = created["key"].as_str().context("no key was returned")?;
        let endpoint = Endpoint {
            address: self.mcp_address,
            path: format!("/mcp/{name}/{SERVER}"),
            key: key.to_owned(),
        };
        let tenant = Tenant {
            path,
            endpoint,
            name,
        };
        self.server(&tenant.server_path(SERVER), "key", recipe)
            .await?;
        Ok(tenant)
    }

    /// Makes a server with the recipe's plugin.
    pub async fn server(&self, path: &str, auth: &str, recipe: &Recipe) -> Result<()> {
        self.operate("PUT", path, &json!({"auth": auth})).await?;
        let plugin = format!("{path}/plugins/main");
        if let Some(settings) = &recipe.settings {
            self.operate("PUT", &format!("{plugin}/settings"), settings)
                .await?;
        }
        let component = recipe.component.as_ref().unwrap_or(&self.hostile);
        self.operate_with("PUT", &plugin, component).await?;
        Ok(())
    }
}

impl Recipe {
    /// The hostile plugin with these tools in place of its own list. A tool keeps its behaviour if
    /// the plugin knows its name, and otherwise returns its arguments.
    pub fn with_tools(tools: Value) -> Self {
        let manifest = json!({"tools": tools}).to_string();
        Self {
            settings: Some(json!({"config": {"manifest": manifest}})),
            ..Self::default()
        }
    }

    pub fn with_component(component: Bytes) -> Self {
        Self {
            component: Some(component),
            ..Self::default()
        }
    }
}

/// Does `work` for each item, several at a time.
pub async fn for_each<I, T>(
    items: impl IntoIterator<Item = I>,
    work: impl AsyncFn(I) -> Result<T>,
) -> Result<Vec<T>> {
    let works = stream::iter(items).map(|item| work(item));
    works.buffered(SET_UP_REQUESTS).try_collect().await
}

/// Tries again for as long as the daemon answers 429 or 503.
pub async fn until_admitted<T>(request: impl AsyncFn() -> Result<T>) -> Result<T> {
    loop {
        match request().await {
            Err(error) if is_busy(&error) => tokio::time::sleep(Duration::from_millis(100)).await,
            outcome => return outcome,
        }
    }
}
