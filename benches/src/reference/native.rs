//! The official Rust SDK at its fastest: stateless, JSON responses, and a tool router that is built
//! once.

use std::{path::Path, sync::Arc};

use anyhow::Result;
use rmcp::{
    ServerHandler,
    handler::server::{
        router::tool::{ToolRoute, ToolRouter},
        wrapper::{Json, Parameters},
    },
    model::Tool,
    schemars::{self, JsonSchema},
    tool, tool_handler, tool_router,
    transport::streamable_http_server::{
        StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
    },
};
use serde::{Deserialize, Serialize};

use crate::client::tool_definitions;

pub fn service(
    tool_count: Option<usize>,
    ca_file: Option<&Path>,
) -> Result<StreamableHttpService<Tools, NeverSessionManager>> {
    let router = match tool_count {
        None => Tools::tool_router(),
        Some(count) => listed_tools(count)?,
    };
    // rmcp asks for a new handler for every request, so making one must cost nothing.
    let tools = Tools {
        router: Box::leak(Box::new(router)),
        http: Box::leak(Box::new(http_client(ca_file)?)),
    };
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true);
    Ok(StreamableHttpService::new(
        move || Ok(tools),
        Arc::default(),
        config,
    ))
}

/// One client for all calls, whose pool keeps every connection.
fn http_client(ca_file: Option<&Path>) -> Result<reqwest::Client> {
    crate::tls_provider();
    let pem = ca_file.map(std::fs::read).transpose()?.unwrap_or_default();
    let roots = reqwest::Certificate::from_pem_bundle(&pem)?;
    let client = reqwest::Client::builder().no_proxy().tls_certs_only(roots);
    Ok(client.build()?)
}

fn listed_tools(count: usize) -> Result<ToolRouter<Tools>> {
    let mut router = ToolRouter::new();
    for definition in tool_definitions(count) {
        router.add_route(ToolRoute::new(
            serde_json::from_value::<Tool>(definition)?,
            Tools::echo,
        ));
    }
    Ok(router)
}

#[derive(Clone, Copy)]
pub struct Tools {
    router: &'static ToolRouter<Self>,
    http: &'static reqwest::Client,
}

#[derive(Deserialize, JsonSchema)]
struct Echo {
    /// The text to return.
    text: String,
}

#[derive(Deserialize, JsonSchema)]
struct Fetch {
    url: String,
}

#[derive(Deserialize, JsonSchema)]
struct Rows {
    count: u32,
}

#[derive(Serialize, JsonSchema)]
pub struct Table {
    rows: Vec<Account>,
}

#[derive(Serialize, JsonSchema)]
struct Account {
    id: u32,
    name: String,
    email: String,
    active: bool,
    balance: f64,
}

impl Table {
    /// The same as `workloads.wasm` makes.
    pub fn of(count: u32) -> Self {
        let account = |id| Account {
            id,
            name: format!("Account {id}"),
            email: format!("account-{id}@example.com"),
            active: id % 3 != 0,
            balance: f64::from(id) * 1.25,
        };
        Self {
            rows: (0..count).map(account).collect(),
        }
    }
}

#[tool_router]
impl Tools {
    /// Returns the text that it is given.
    #[tool]
    fn echo(&self, Parameters(Echo { text }): Parameters<Echo>) -> String {
        text
    }

    /// Returns the body at a URL.
    #[tool]
    async fn fetch(&self, Parameters(Fetch { url }): Parameters<Fetch>) -> Result<String, String> {
        let fetching = async {
            let response = self.http.get(url).send().await?;
            response.error_for_status()?.text().await
        };
        fetching.await.map_err(|error| error.to_string())
    }

    /// Returns a table of accounts.
    #[tool]
    fn rows(&self, Parameters(Rows { count }): Parameters<Rows>) -> Json<Table> {
        Json(Table::of(count))
    }
}

#[tool_handler(router = self.router)]
impl ServerHandler for Tools {}
