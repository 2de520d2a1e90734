//! A call encoded once as an MCP 2026-07-28 request, and the judgement of its answers.

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use http_body_util::Full;
use serde_json::{Value, json};

use super::{Call, Connection, Endpoint, Response, encode};

const PROTOCOL_VERSION: &str = "2026-07-28";

/// A wrong answer is neither of these, but an error that ends the scenario.
#[derive(Debug, PartialEq)]
pub enum Outcome {
    Served,
    Refused { status: u16, has_retry_after: bool },
}

pub struct Request {
    pub http1: Bytes,
    id: usize,
    call: Call,
    uri: String,
    headers: Vec<(&'static str, String)>,
    body: Bytes,
    /// The last answer that passed. An identical one needs no parsing.
    verified: Option<Vec<u8>>,
}

impl Request {
    pub fn new(endpoint: &Endpoint, call: &Call, id: usize) -> Self {
        let mut params = Value::clone(&call.params);
        params["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": PROTOCOL_VERSION,
            "io.modelcontextprotocol/clientInfo": {"name": "berth-bench", "version": env!("CARGO_PKG_VERSION")},
            "io.modelcontextprotocol/clientCapabilities": call.capabilities(),
        });
        let mut headers = vec![
            ("authorization", format!("Bearer {}", endpoint.key)),
            ("content-type", "application/json".into()),
            ("accept", "application/json, text/event-stream".into()),
            ("mcp-protocol-version", PROTOCOL_VERSION.into()),
            ("mcp-method", call.method.into()),
        ];
        if endpoint.key.is_empty() {
            headers.retain(|(name, _)| *name != "authorization");
        }
        headers.extend(
            params["name"]
                .as_str()
                .or(params["taskId"].as_str())
                .map(|name| ("mcp-name", name.into())),
        );
        // The bare responder relies on the order of the first two members.
        let body = format!(
            r#"{{"jsonrpc":"2.0","id":{id},"method":"{}","params":{params}}}"#,
            call.method
        );
        let http1 = encode(
            "POST",
            endpoint.address,
            &endpoint.path,
            &headers,
            body.as_bytes(),
        );
        let uri = format!("http://{}{}", endpoint.address, endpoint.path);
        let body = http1.slice(http1.len() - body.len()..);
        Self {
            http1,
            id,
            call: call.clone(),
            uri,
            headers,
            body,
            verified: None,
        }
    }

    pub fn to_http2(&self) -> Result<hyper::Request<Full<Bytes>>> {
        let request = hyper::Request::post(&self.uri);
        let request = self.headers.iter().fold(request, |request, (name, value)| {
            request.header(*name, value)
        });
        Ok(request.body(Full::new(self.body.clone()))?)
    }

    pub fn judge(&mut self, response: &Response) -> Result<Outcome> {
        let (status, has_retry_after) = (response.head.status, response.head.has_retry_after);
        if matches!(status, 429 | 503) {
            return Ok(Outcome::Refused {
                status,
                has_retry_after,
            });
        }
        if status != 200 || self.verified.as_deref() != Some(&response.body) {
            self.result(response)?;
            self.verified = Some(response.body.to_vec());
        }
        Ok(Outcome::Served)
    }

    fn result(&self, Response { head, body }: &Response) -> Result<Value> {
        let verify = || {
            ensure!(head.status == 200, "the status is not 200");
            let mut text = str::from_utf8(body)?;
            if head.is_event_stream {
                text = text
                    .lines()
                    .rev()
                    .find_map(|line| line.strip_prefix("data:"))
                    .context("no event")?;
            }
            let mut message: Value = serde_json::from_str(text)?;
            ensure!(
                message["jsonrpc"] == "2.0" && message["id"] == self.id,
                "it does not answer request {}",
                self.id
            );
            ensure!(
                self.call.expected.is_met_by(&message["result"]),
                "it is not the expected result"
            );
            Ok(message["result"].take())
        };
        verify().with_context(|| {
            let excerpt = String::from_utf8_lossy(&body[..body.len().min(400)]);
            format!(
                "{} at {} was answered with {} {excerpt}",
                self.call.method, self.uri, head.status
            )
        })
    }
}

/// Makes one call on a connection of its own, and returns the verified result.
pub async fn exchange_once(endpoint: &Endpoint, call: &Call) -> Result<Value> {
    let request = Request::new(endpoint, call, 0);
    request.result(
        &Connection::open(endpoint.address)
            .await?
            .exchange(&request.http1)
            .await?,
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::client::Head;

    fn answer(status: u16, id: usize, result: Value) -> Response {
        let body = json!({"jsonrpc": "2.0", "id": id, "result": result})
            .to_string()
            .into();
        Response {
            head: Head {
                status,
                ..Head::default()
            },
            body,
        }
    }

    #[test]
    fn a_right_answer_does_not_let_wrong_ones_pass() {
        let endpoint = Endpoint {
            address: ([127, 0, 0, 1], 1).into(),
            path: "/".into(),
            key: String::new(),
        };
        let mut request = Request::new(&endpoint, &Call::echo(2), 7);
        let right = || Call::echo(2).expected.example().unwrap();
        assert_eq!(
            request.judge(&answer(200, 7, right())).unwrap(),
            Outcome::Served
        );

        let mut failed = right();
        failed["isError"] = true.into();
        let other_text = Call::echo(3).expected.example().unwrap();
        for wrong in [
            answer(500, 7, right()),
            answer(200, 8, right()),
            answer(200, 7, failed),
            answer(200, 7, other_text),
        ] {
            assert!(request.judge(&wrong).is_err());
        }
        let refusal = request.judge(&answer(429, 7, Value::Null)).unwrap();
        assert_eq!(
            refusal,
            Outcome::Refused {
                status: 429,
                has_retry_after: false
            }
        );
    }
}
