use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Context, Plugin, Result};

/// A request on its way to another plugin. [`Context::name`] is its MCP method.
#[derive(Debug, Deserialize)]
pub struct FilteredRequest {
    /// The tool, prompt or resource URI.
    pub name: String,
    #[serde(default)]
    pub arguments: Value,
}

/// A result on its way to the client. [`Context::name`] is its MCP method.
#[derive(Debug, Deserialize)]
pub struct FilteredResult {
    /// The tool, prompt or resource URI.
    pub name: String,
    pub result: Value,
}

impl Plugin<'_> {
    /// Lets the plugin filter requests. `filter` returns `None` to pass, new arguments, or an error to refuse.
    pub fn request_filter(
        &mut self,
        filter: impl FnOnce(&mut Context, FilteredRequest) -> Result<Option<Value>>,
    ) {
        self.filter("filter/request", "request", filter);
    }

    /// Lets the plugin filter results. `filter` returns `None` to pass, a new result, or an error to refuse.
    pub fn result_filter(
        &mut self,
        filter: impl FnOnce(&mut Context, FilteredResult) -> Result<Option<Value>>,
    ) {
        self.filter("filter/result", "result", filter);
    }

    fn filter<M: DeserializeOwned>(
        &mut self,
        method: &str,
        kind: &str,
        filter: impl FnOnce(&mut Context, M) -> Result<Option<Value>>,
    ) {
        if let Some(request) = self.request(method) {
            self.answer(request, |ctx| {
                let message = ctx.arguments()?;
                Ok(serde_json::to_string(&filter(ctx, message)?)?)
            });
        }
        self.push("filters", || kind.into());
    }
}
