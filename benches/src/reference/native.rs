//! The official Rust SDK at its fastest: stateless, JSON responses, and a tool router that is built
//! once.

use std::sync::Arc;

use anyhow::Result;
use rmcp::{
    ServerHandler,
    handler::server::{
        router::tool::{ToolRoute, ToolRouter},
        wrapper::Parameters,
    },
    model::Tool,
    schemars::{self, JsonSchema},
    tool, tool_handler, tool_router,
    transport::streamable_http_server::{
        StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
    },
};
use serde::Deserialize;

use crate::client::tool_definitions;

pub fn service(
    tool_count: Option<usize>,
) -> Result<StreamableHttpService<Tools, NeverSessionManager>> {
    let router = match tool_count {
        None => Tools::tool_router(),
        Some(count) => listed_tools(count)?,
    };
    // rmcp asks for a new handler for every request, so making one must cost nothing.
    let tools = Tools {
        router: Box::leak(Box::new(router)),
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
}

#[derive(Deserialize, JsonSchema)]
struct Echo {
    /// The text to return.
    text: String,
}

#[tool_router]
impl Tools {
    /// Returns the text that it is given.
    #[tool]
    fn echo(&self, Parameters(Echo { text }): Parameters<Echo>) -> String {
        text
    }
}

#[tool_handler(router = self.router)]
impl ServerHandler for Tools {}
