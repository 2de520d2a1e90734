//! The calls that the scenarios make, each with the result that it must get.

use std::sync::Arc;

use serde_json::{Value, json};

/// With quotes and a line break, so that the servers pay for JSON escapes as they would on real
/// text.
const PROSE: &str = "The quick brown fox jumps over the lazy dog, and the dog says \"not again\" to nobody at all.\n";

#[derive(Clone)]
pub struct Call {
    pub method: &'static str,
    pub params: Arc<Value>,
    pub expected: Arc<Expected>,
}

pub enum Expected {
    Text(String),
    /// Text that has this in it.
    TextWith(&'static str),
    /// This structured content, and the same as text.
    Structured(Value),
    Tools(Vec<Value>),
    /// A task that has not finished.
    Task,
    ToolError,
    /// For a load that counts its answers, whatever they say.
    Anything,
    /// Notifications, and no result while the client listens.
    Stream,
}

impl Call {
    fn new(method: &'static str, params: Value, expected: Expected) -> Self {
        Self {
            method,
            params: Arc::new(params),
            expected: Arc::new(expected),
        }
    }

    pub fn tool(name: &str, arguments: Value, expected: Expected) -> Self {
        Self::new(
            "tools/call",
            json!({"name": name, "arguments": arguments}),
            expected,
        )
    }

    pub fn echo(bytes: usize) -> Self {
        let text = prose(bytes);
        Self::tool("echo", json!({"text": text}), Expected::Text(text))
    }

    pub fn short_echo() -> Self {
        Self::echo(32)
    }

    pub fn count_primes(below: u32) -> Self {
        let primes = (2..below)
            .filter(|number| (2..=number.isqrt()).all(|divisor| number % divisor != 0))
            .count();
        Self::tool(
            "count_primes",
            json!({"below": below}),
            Expected::Text(primes.to_string()),
        )
    }

    pub fn countdown_task(steps: u32, interval_ms: u64) -> Self {
        Self::tool(
            "countdown",
            json!({"steps": steps, "interval_ms": interval_ms}),
            Expected::Task,
        )
    }

    pub fn get_task(id: &Value) -> Self {
        Self::new("tasks/get", json!({"taskId": id}), Expected::Task)
    }

    pub fn listen_to_tasks(ids: &[Value]) -> Self {
        Self::new(
            "subscriptions/listen",
            json!({"notifications": {"taskIds": ids}}),
            Expected::Task,
        )
    }

    pub fn list_tools(count: usize) -> Self {
        Self::new(
            "tools/list",
            json!({}),
            Expected::Tools(tool_definitions(count)),
        )
    }

    pub(super) fn listen(uris: &[&str]) -> Self {
        Self::new(
            "subscriptions/listen",
            json!({"notifications": {"resourceSubscriptions": uris}}),
            Expected::Stream,
        )
    }

    pub(super) fn capabilities(&self) -> Value {
        match *self.expected {
            Expected::Task => json!({"extensions": {"io.modelcontextprotocol/tasks": {}}}),
            _ => json!({}),
        }
    }
}

impl Expected {
    pub fn is_met_by(&self, result: &Value) -> bool {
        match self {
            Self::Text(text) => {
                result["isError"] != true && result["content"] == text_content(text)
            }
            Self::TextWith(part) => {
                let text = result["content"][0]["text"].as_str();
                text.is_some_and(|text| text.contains(part))
            }
            Self::Structured(value) => {
                let text = result["content"][0]["text"].as_str().unwrap_or_default();
                let repeated = serde_json::from_str::<Value>(text);
                result["structuredContent"] == *value && repeated.is_ok_and(|text| text == *value)
            }
            Self::Tools(tools) => result["tools"].as_array() == Some(tools),
            Self::Task => result["taskId"].is_string() && result["status"] == "working",
            Self::ToolError => result["isError"] == true,
            Self::Anything => true,
            Self::Stream => false,
        }
    }

    /// A result that passes, where one can be written in advance.
    pub fn example(&self) -> Option<Value> {
        match self {
            Self::Text(text) => {
                Some(json!({"resultType": "complete", "content": text_content(text)}))
            }
            Self::Structured(value) => Some(json!({
                "resultType": "complete",
                "content": text_content(&value.to_string()),
                "structuredContent": value,
            })),
            Self::Tools(tools) => Some(
                json!({"resultType": "complete", "tools": tools, "ttlMs": 0, "cacheScope": "public"}),
            ),
            Self::TextWith(_) | Self::Task | Self::ToolError | Self::Anything | Self::Stream => {
                None
            }
        }
    }
}

pub fn prose(bytes: usize) -> String {
    PROSE.chars().cycle().take(bytes).collect()
}

fn text_content(text: &str) -> Value {
    json!([{"type": "text", "text": text}])
}

/// The tools that every server lists, in the order of their names.
pub fn tool_definitions(count: usize) -> Vec<Value> {
    let define = |number| {
        json!({
            "name": format!("search_{number:03}"),
            "description": format!("Searches collection {number} and returns the best matches, newest first."),
            "inputSchema": {
                "type": "object",
                "properties": {
                    "text": {"type": "string", "description": "What to search for."},
                    "limit": {"type": "integer", "minimum": 1, "description": "How many matches to return."},
                },
                "required": ["text"],
            },
        })
    };
    (0..count).map(define).collect()
}
