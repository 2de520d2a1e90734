//! The actions that use the host: HTTP, files, the environment, random numbers and the clock.

use std::{fs, io};

use serde_json::{Value, json};

use crate::berth::runtime::http;

/// Replaces `$0` by the first action's result, and so on.
pub fn fill(text: &Value, results: &[Value]) -> String {
    let mut text = text.as_str().unwrap_or_default().to_owned();
    for (position, result) in results.iter().enumerate() {
        text = text.replace(&format!("${position}"), &result.to_string());
    }
    text
}

pub fn perform(action: &Value, results: &[Value]) -> Value {
    match action["do"].as_str().unwrap_or_default() {
        "send" => describe(http::send(&request(action, results))),
        "start" => start_all(action, results),
        "forget" => {
            http::start(&request(action, results));
            Value::Null
        }
        "environment" => std::env::vars().collect(),
        "random" => wasip2::random::random::get_random_u64().into(),
        "time" => {
            let now = wasip2::clocks::wall_clock::now();
            (now.seconds * 1_000_000_000 + u64::from(now.nanoseconds)).into()
        }
        name => on_files(name, action).unwrap_or_else(|error| format!("{:?}", error.kind()).into()),
    }
}

fn on_files(name: &str, action: &Value) -> io::Result<Value> {
    let text = |key: &str| action[key].as_str().unwrap_or_default();
    let path = text("path");
    match name {
        "read" => return fs::read_to_string(path).map(Value::from),
        "size" => return Ok(fs::metadata(path)?.len().into()),
        "list" => {
            let names = fs::read_dir(path)?.map(|entry| {
                let entry = entry?;
                let slash = if entry.file_type()?.is_dir() { "/" } else { "" };
                Ok(format!("{}{slash}", entry.file_name().display()))
            });
            return names.collect();
        }
        "write" => fs::write(path, text("text"))?,
        "append" => {
            let mut file = fs::File::options().append(true).open(path)?;
            io::Write::write_all(&mut file, text("text").as_bytes())?;
        }
        "resize" => fs::File::create(path)?.set_len(action["bytes"].as_u64().unwrap_or(0))?,
        "mkdir" => fs::create_dir(path)?,
        "rename" => fs::rename(path, text("to"))?,
        "remove" => fs::remove_file(path)?,
        "rmdir" => fs::remove_dir(path)?,
        _ => return Err(io::ErrorKind::Unsupported.into()),
    }
    Ok("ok".into())
}

fn request(action: &Value, results: &[Value]) -> http::Request {
    let headers = action["headers"].as_object().into_iter().flatten();
    http::Request {
        method: action["method"].as_str().unwrap_or("GET").into(),
        url: fill(&action["url"], results),
        headers: headers
            .map(|(name, value)| (name.clone(), fill(value, results)))
            .collect(),
        body: fill(&action["body"], results).into(),
        follow_redirects: action["raw"] != true,
        decompress: action["raw"] != true,
        timeout_ms: action["timeout_ms"].as_u64().map(|ms| ms as u32),
    }
}

fn describe(sent: Result<http::Response, http::Error>) -> Value {
    match sent {
        Ok(http::Response { head, body }) => json!({
            "status": head.status,
            "url": head.url,
            "headers": Value::from_iter(head.headers),
            "bytes": body.len(),
            "text": String::from_utf8_lossy(&body[..body.len().min(100)]),
        }),
        Err(error) => json!({"cause": format!("{:?}", error.cause), "error": error.message}),
    }
}

/// Starts a request many times, and counts what comes without keeping it.
fn start_all(action: &Value, results: &[Value]) -> Value {
    let times = action["times"].as_u64().unwrap_or(1);
    for _ in 0..times {
        http::start(&request(action, results));
    }
    let mut ended = 0;
    let mut bytes = 0;
    let mut errors = Vec::new();
    while ended < times {
        for event in http::wait(None) {
            ended += u64::from(event.done);
            bytes += event.body.len();
            errors.extend(event.error.map(|error| error.message));
        }
    }
    json!({"bytes": bytes, "errors": errors})
}
