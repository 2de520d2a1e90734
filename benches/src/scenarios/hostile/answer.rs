//! Sorts the daemon's answers. One that serves the request is `Ok`, and any other is an error.

use std::fmt;

use anyhow::{Result, bail};
use serde_json::Value;

use crate::client::Response;

/// No error is this long, so a load need not spend its little CPU time on reading such an answer.
const UNPARSED_BYTES: usize = 1 << 20;
/// Statuses with which the daemon holds a request to a limit.
const REFUSALS: [u16; 7] = [403, 409, 413, 422, 429, 503, 507];

/// An error of any other type means that the daemon ended a call, a stream or a connection.
#[derive(Debug)]
pub enum NotServed {
    Refused {
        status: u16,
        text: String,
    },
    /// The request is probably wrong, and so puts no strain on the daemon.
    Unexpected(String),
}

impl fmt::Display for NotServed {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Refused { status, text } => write!(f, "{status} {text}"),
            Self::Unexpected(text) => f.write_str(text),
        }
    }
}

impl std::error::Error for NotServed {}

/// Whether the daemon asked the client to try again later.
pub fn is_busy(error: &anyhow::Error) -> bool {
    matches!(
        error.downcast_ref(),
        Some(NotServed::Refused {
            status: 429 | 503,
            ..
        })
    )
}

pub fn check_status(response: &Response) -> Result<()> {
    let status = response.head.status;
    if status / 100 == 2 {
        return Ok(());
    }
    Err(failure(status, &response.body))
}

/// The JSON of an answer of the admin API. It is null if the body is empty or very long.
pub fn json_of(response: &Response) -> Result<Value> {
    check_status(response)?;
    if response.body.is_empty() || response.body.len() > UNPARSED_BYTES {
        return Ok(Value::Null);
    }
    Ok(serde_json::from_slice(&response.body)?)
}

/// The result in an MCP answer. It is null if the answer is very long.
pub fn result_of(response: &Response) -> Result<Value> {
    check_status(response)?;
    if response.body.len() > UNPARSED_BYTES {
        return Ok(Value::Null);
    }
    let mut text = str::from_utf8(&response.body)?;
    if response.head.is_event_stream {
        let last = text
            .lines()
            .rev()
            .find_map(|line| line.strip_prefix("data:"));
        let Some(event) = last else {
            bail!("the stream ended without an answer");
        };
        text = event;
    }
    let mut message: Value = serde_json::from_str(text)?;
    if let Some(code) = message["error"]["code"].as_i64() {
        // berth's own refusals have the code -31000 minus their status.
        let status = u16::try_from(-31_000 - code)
            .ok()
            .filter(|status| *status < 600);
        return Err(failure(status.unwrap_or(200), text.as_bytes()));
    }
    let result = message["result"].take();
    if result["isError"] == true && result["taskId"].is_null() {
        bail!("the tool failed: {:.200}", text_of(&result));
    }
    Ok(result)
}

/// The text of a tool's result.
pub fn text_of(result: &Value) -> &str {
    result["content"][0]["text"].as_str().unwrap_or_default()
}

fn failure(status: u16, body: &[u8]) -> anyhow::Error {
    let excerpt = &body[..body.len().min(300)];
    let text = String::from_utf8_lossy(excerpt).trim().to_owned();
    if status == 408 {
        anyhow::anyhow!("{status} {text}")
    } else if REFUSALS.contains(&status) {
        NotServed::Refused { status, text }.into()
    } else {
        NotServed::Unexpected(format!("{status} {text}")).into()
    }
}
