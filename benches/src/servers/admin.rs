//! A connection to berth's admin API.

use std::{net::SocketAddr, time::Duration};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use serde_json::{Value, json};

use super::berth::ADMIN_TOKEN;
use crate::{
    client::{Connection, Endpoint, Response, encode},
    load::within,
};

/// The name of each tenant's server.
pub const SERVER: &str = "tools";
const PLUGIN: &str = "main";
/// Long enough for a large component to compile on a busy machine.
const TIME_LIMIT: Duration = Duration::from_secs(600);

pub struct Admin {
    connection: Connection,
    address: SocketAddr,
    mcp_address: SocketAddr,
}

impl Admin {
    pub async fn connect(address: SocketAddr, mcp_address: SocketAddr) -> Result<Self> {
        Ok(Self {
            connection: Connection::open(address).await?,
            address,
            mcp_address,
        })
    }

    /// Makes a tenant with a key, and a server that needs the key and has `component` as its
    /// plugin.
    pub async fn host(
        &mut self,
        tenant: &str,
        limits: Value,
        component: &[u8],
    ) -> Result<Endpoint> {
        self.send_json("PUT", tenant, json!({"limits": limits}))
            .await?;
        let key = self.create_key(tenant, "client").await?;
        self.put_server(tenant, SERVER).await?;
        self.upload(tenant, SERVER, component).await?;
        Ok(Endpoint {
            address: self.mcp_address,
            path: format!("/mcp/{tenant}/{SERVER}"),
            key,
        })
    }

    pub async fn create_key(&mut self, tenant: &str, role: &str) -> Result<String> {
        let settings = json!({"name": "bench", "role": role});
        let created = self
            .send_json("POST", &format!("{tenant}/keys"), settings)
            .await?;
        let created: Value = serde_json::from_slice(&created)?;
        let key = created["key"].as_str().context("no key was returned")?;
        Ok(key.to_owned())
    }

    pub async fn put_server(&mut self, tenant: &str, server: &str) -> Result<()> {
        self.send_json(
            "PUT",
            &format!("{tenant}/servers/{server}"),
            json!({"auth": "key"}),
        )
        .await
        .map(drop)
    }

    pub async fn upload(&mut self, tenant: &str, server: &str, component: &[u8]) -> Result<()> {
        let path = format!("{tenant}/servers/{server}/plugins/{PLUGIN}");
        self.upload_to(&path, component).await
    }

    /// `path` is what follows `/v1/tenants/`.
    pub async fn upload_to(&mut self, path: &str, component: &[u8]) -> Result<()> {
        self.send("PUT", path, "application/wasm", component)
            .await
            .map(drop)
    }

    /// Uploads what berth may refuse, and returns the status.
    pub async fn try_upload(&mut self, tenant: &str, component: &[u8]) -> Result<u16> {
        let path = format!("{tenant}/servers/{SERVER}/plugins/{PLUGIN}");
        let response = self.exchange("PUT", &path, "application/wasm", component);
        Ok(response.await?.head.status)
    }

    pub async fn put_server_settings(&mut self, tenant: &str, settings: Value) -> Result<()> {
        self.put_named_server(tenant, SERVER, settings).await
    }

    pub async fn put_named_server(
        &mut self,
        tenant: &str,
        server: &str,
        settings: Value,
    ) -> Result<()> {
        let path = format!("{tenant}/servers/{server}");
        self.put(&path, settings).await
    }

    pub async fn put_plugin_settings(&mut self, tenant: &str, settings: Value) -> Result<()> {
        self.send_json(
            "PUT",
            &format!("{tenant}/servers/{SERVER}/plugins/{PLUGIN}/settings"),
            settings,
        )
        .await
        .map(drop)
    }

    pub async fn notify(&mut self, tenant: &str, uri: &str) -> Result<()> {
        self.send_json(
            "POST",
            &format!("{tenant}/servers/{SERVER}/notify"),
            json!({"uri": uri}),
        )
        .await
        .map(drop)
    }

    pub async fn put_tenant(&mut self, tenant: &str) -> Result<()> {
        self.put(tenant, json!({})).await
    }

    /// `path` is a whole one, with its query.
    pub async fn get(&mut self, path: &str) -> Result<Value> {
        let Response { head, body } = self
            .exchange_at("GET", path, "application/json", &[])
            .await?;
        let answer = serde_json::from_slice(&body)?;
        ensure!(head.status == 200, "GET {path}: {answer}");
        Ok(answer)
    }

    /// `path` is what follows `/v1/tenants/`.
    pub async fn put(&mut self, path: &str, body: Value) -> Result<()> {
        self.send_json("PUT", path, body).await.map(drop)
    }

    pub async fn get_tenant(&mut self, tenant: &str) -> Result<()> {
        self.send("GET", tenant, "application/json", &[])
            .await
            .map(drop)
    }

    pub async fn delete_tenant(&mut self, tenant: &str) -> Result<()> {
        self.send("DELETE", tenant, "application/json", &[])
            .await
            .map(drop)
    }

    pub async fn delete_server(&mut self, tenant: &str, server: &str) -> Result<()> {
        self.send(
            "DELETE",
            &format!("{tenant}/servers/{server}"),
            "application/json",
            &[],
        )
        .await
        .map(drop)
    }

    async fn send_json(&mut self, method: &str, path: &str, body: Value) -> Result<Bytes> {
        self.send(
            method,
            path,
            "application/json",
            body.to_string().as_bytes(),
        )
        .await
    }

    async fn send(
        &mut self,
        method: &str,
        below_tenants: &str,
        content_type: &str,
        body: &[u8],
    ) -> Result<Bytes> {
        let Response { head, body } = self
            .exchange(method, below_tenants, content_type, body)
            .await?;
        ensure!(
            head.status / 100 == 2,
            "{method} {below_tenants}: {} {}",
            head.status,
            String::from_utf8_lossy(&body)
        );
        Ok(body)
    }

    async fn exchange(
        &mut self,
        method: &str,
        below_tenants: &str,
        content_type: &str,
        body: &[u8],
    ) -> Result<Response> {
        let path = format!("/v1/tenants/{below_tenants}");
        self.exchange_at(method, &path, content_type, body).await
    }

    async fn exchange_at(
        &mut self,
        method: &str,
        path: &str,
        content_type: &str,
        body: &[u8],
    ) -> Result<Response> {
        let headers = [
            ("authorization", format!("Bearer {ADMIN_TOKEN}")),
            ("content-type", content_type.to_owned()),
        ];
        let request = encode(method, self.address, path, &headers, body);
        let response = within(TIME_LIMIT, self.connection.exchange(&request)).await;
        response.with_context(|| format!("{method} {path}"))
    }
}
