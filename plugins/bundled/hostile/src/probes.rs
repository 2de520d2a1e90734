//! Tools that report what a plugin can see and reach.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::net::{Ipv4Addr, TcpStream};

use berth_sdk::{Context, NoArgs, Plugin, Result, Value, config, http, json, raw, secret};
use schemars::JsonSchema;
use serde::Deserialize;

pub fn declare(p: &mut Plugin) {
    p.tool("fetch", fetch);
    p.tool("probe", probe).description(
        "Reports whether the environment, arguments, files and sockets are reachable.",
    );
    p.tool("context", context)
        .description("Reports what the host says about the call.");
    p.tool("setting", setting);
}

/// Sends an HTTP request and returns the status and the body.
#[derive(Deserialize, JsonSchema)]
struct Fetch {
    /// Where to send it.
    url: String,
    /// The default is GET.
    method: Option<String>,
    /// Header values by name.
    #[serde(default)]
    headers: BTreeMap<String, String>,
    /// The request's body.
    #[serde(default)]
    body: String,
}

fn fetch(_: &mut Context, args: Fetch) -> Result<String> {
    let request =
        http::Request::new(args.method.as_deref().unwrap_or("GET"), args.url).body(args.body);
    let response = args
        .headers
        .iter()
        .fold(request, |request, (name, value)| {
            request.header(name, value)
        })
        .send()?;
    Ok(format!("{} {}", response.status, response.text()))
}

fn probe(_: &mut Context, _: NoArgs) -> Result<String> {
    let files = !wasip2::filesystem::preopens::get_directories().is_empty()
        || std::fs::read_dir("/").is_ok();
    // Nothing listens on port 1, so a refusal means that the attempt reached the network stack.
    let sockets = match TcpStream::connect((Ipv4Addr::LOCALHOST, 1)) {
        Ok(_) => true,
        Err(error) => error.kind() == ErrorKind::ConnectionRefused,
    };
    let (env, args) = (std::env::vars_os().count(), std::env::args_os().count());
    Ok(json!({"env": env, "args": args, "files": files, "sockets": sockets}).to_string())
}

fn context(ctx: &mut Context, _: NoArgs) -> Result<String> {
    let caller: Value = serde_json::from_str(&raw::host::caller())?;
    let (capabilities, meta) = (ctx.client_capabilities()?, ctx.meta()?);
    Ok(json!({"caller": caller, "capabilities": capabilities, "meta": meta, "task": ctx.task_id()}).to_string())
}

/// Reveals the configuration value and the secret of a name.
#[derive(Deserialize, JsonSchema)]
struct Setting {
    /// The name to look up.
    name: String,
}

fn setting(_: &mut Context, Setting { name }: Setting) -> Result<String> {
    Ok(json!({"config": config(&name), "secret": secret(&name)}).to_string())
}
