//! Tests of the adapter from a document to a request, and from a response to a result.

mod bodies;
mod documents;
mod results;
mod schemas;
mod security;
mod styles;
mod tools;

use serde_json::{Value, json};

use crate::{
    Settings,
    berth::runtime::http::Request,
    call::{Credentials, Plan, request},
    manifest,
};

/// Config values and secrets, each by name.
#[derive(Clone, Copy, Default)]
struct Given<'a> {
    config: &'a [(&'a str, &'a str)],
    secrets: &'a [(&'a str, &'a str)],
}

impl Settings for Given<'_> {
    fn config(&self, name: &str) -> Option<String> {
        find(self.config, name)
    }

    fn secret(&self, name: &str) -> Option<String> {
        find(self.secrets, name)
    }
}

fn find(pairs: &[(&str, &str)], name: &str) -> Option<String> {
    let (_, value) = pairs.iter().find(|(found, _)| *found == name)?;
    Some((*value).to_owned())
}

fn read_text(text: &str, given: Given) -> Result<Value, String> {
    let manifest = manifest::build(text.into(), &given)?;
    Ok(serde_json::from_str(&manifest).unwrap())
}

fn read(document: &Value) -> Value {
    read_text(&document.to_string(), Given::default()).unwrap()
}

fn document(paths: Value) -> Value {
    json!({"openapi": "3.0.3", "servers": [{"url": "https://api.test"}], "paths": paths})
}

/// A document whose one operation is named `run`.
fn posting(path: &str, mut operation: Value) -> Value {
    operation["operationId"] = "run".into();
    document(json!({path: {"post": operation}}))
}

fn with_body(media_type: &str, media: Value) -> Value {
    let body = json!({"required": true, "content": {media_type: media}});
    posting("/", json!({"requestBody": body}))
}

fn input_schema(document: &Value) -> Value {
    read(document)["tools"][0]["inputSchema"].take()
}

fn plan(document: &Value) -> Plan {
    serde_json::from_str(&read(document)["source"]["toolPlans"]["run"].to_string()).unwrap()
}

fn request_with(document: &Value, arguments: &str, given: Given) -> Result<Request, String> {
    let plan = plan(document);
    request::build(&plan, arguments, &Credentials::choose(&plan, &given))
}

fn request(document: &Value, arguments: Value) -> Result<Request, String> {
    request_with(document, &arguments.to_string(), Given::default())
}

fn header<'a>(request: &'a Request, name: &str) -> Option<&'a str> {
    let mut headers = request.headers.iter();
    let (_, value) = headers.find(|(found, _)| found.eq_ignore_ascii_case(name))?;
    Some(value)
}

fn names(manifest: &Value) -> Vec<&str> {
    let tools = manifest["tools"].as_array().unwrap().iter();
    tools.map(|tool| tool["name"].as_str().unwrap()).collect()
}

fn warnings(manifest: &Value) -> String {
    let warnings = manifest["source"]["warnings"].as_array().unwrap();
    let lines: Vec<_> = warnings.iter().filter_map(Value::as_str).collect();
    lines.join("\n")
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}
