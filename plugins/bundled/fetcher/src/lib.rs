//! The least that a plugin which calls an upstream does, beside a tool that calls none.

use berth_sdk::{Context, Error, Plugin, Result, config, http::Request};
use schemars::JsonSchema;
use serde::Deserialize;

berth_sdk::export!(plugin);

fn plugin(p: &mut Plugin) {
    p.tool("echo", |_, args: Text| Ok(args.text));
    p.tool("post", post)
        .description("Posts the text to the config `url`, and returns the response's body.");
}

/// Takes a text.
#[derive(Deserialize, JsonSchema)]
struct Text {
    /// The text.
    text: String,
}

fn post(_: &mut Context, args: Text) -> Result<String> {
    let url = config("url").ok_or_else(|| Error::new("the config has no url"))?;
    let response = Request::post(url).body(args.text).send()?.success()?;
    Ok(response.text().into_owned())
}
