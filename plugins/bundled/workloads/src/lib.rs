//! The least that a tool does when it calls an upstream, or returns a table.

use berth_sdk::{Context, Error, Json, Plugin, Result, config, http::Request};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

berth_sdk::export!(plugin);

fn plugin(p: &mut Plugin) {
    p.tool("echo", |_, args: Text| Ok(args.text));
    p.tool("post", post)
        .description("Posts the text to the config `url`, and returns the response's body.");
    p.tool("fetch", fetch);
    p.tool("rows", rows);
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

/// Returns the body at a URL.
#[derive(Deserialize, JsonSchema)]
struct Fetch {
    url: String,
}

fn fetch(_: &mut Context, args: Fetch) -> Result<String> {
    let response = Request::get(args.url).send()?.success()?;
    Ok(response.text().into_owned())
}

/// Returns a table of accounts.
#[derive(Deserialize, JsonSchema)]
struct Rows {
    count: u32,
}

#[derive(Serialize, JsonSchema)]
struct Table {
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

fn rows(_: &mut Context, args: Rows) -> Result<Json<Table>> {
    let account = |id| Account {
        id,
        name: format!("Account {id}"),
        email: format!("account-{id}@example.com"),
        active: id % 3 != 0,
        balance: f64::from(id) * 1.25,
    };
    let rows = (0..args.count).map(account).collect();
    Ok(Json(Table { rows }))
}
