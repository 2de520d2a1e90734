//! `berth call`.

use anyhow::{Context, Result, anyhow};
use clap::Args;
use http::Method;
use serde_json::{Map, Value, json};

use crate::cli::{
    client::{Client, Refused},
    output::{items, plain},
    paths::ServerName,
};

#[derive(Args)]
pub struct Call {
    /// TENANT/SERVER.
    server: ServerName,
    tool: String,
    /// A JSON object.
    #[arg(default_value = "{}")]
    arguments: String,
}

impl Call {
    pub(super) async fn run(self, client: &Client) -> Result<()> {
        let arguments: Map<_, _> =
            serde_json::from_str(&self.arguments).context("the arguments are not a JSON object")?;
        let route = format!("{}/call", self.server.route());
        let call = json!({"name": self.tool, "arguments": arguments});
        let answer = client.send(Method::POST, &route, &call).await;
        let result = answer.map_err(|error| {
            let refused = error.downcast_ref::<Refused>();
            let id = refused.and_then(|refused| refused.call_id.clone());
            self.with_record(error, id.as_deref())
        })?;
        client.print(&result, text_of(&result));
        if result["isError"] == true {
            let id = result["_meta"]["berth/callId"].as_str();
            return Err(self.with_record(anyhow!("the tool reported an error"), id));
        }
        Ok(())
    }

    fn with_record(&self, error: anyhow::Error, call_id: Option<&str>) -> anyhow::Error {
        let tenant = &self.server.0[0];
        match call_id {
            Some(id) => anyhow!("{error:#}\nits record: berth calls {tenant} --id {id}"),
            None => error,
        }
    }
}

fn text_of(result: &Value) -> String {
    let text_of_block = |block: &Value| match block["text"].as_str() {
        Some(text) => text.to_owned(),
        None => block.to_string(),
    };
    let blocks: Vec<_> = items(&result["content"])
        .iter()
        .map(text_of_block)
        .collect();
    if blocks.is_empty() {
        return plain(&result["structuredContent"]);
    }
    blocks.join("\n")
}
