//! What a server says of itself when its session is opened.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::{connection::read_reply, messages::Reply};
use crate::sandbox::fault::Fault;

const MAX_GREETING_BYTES: usize = 128 << 10;

#[derive(Default)]
pub(super) struct Peer {
    /// Names from `CAPABILITIES`.
    pub capabilities: Vec<&'static str>,
    pub instructions: Option<String>,
    /// What every request carries in its `_meta`, if the server knows only 2026-07-28.
    pub envelope: Map<String, Value>,
    /// The tools that it runs only as tasks of its own.
    pub task_tools: Vec<String>,
}

/// Those that the host acts on, and where a server declares each.
const CAPABILITIES: [(&str, &str); 7] = [
    ("tools", "/tools"),
    ("prompts", "/prompts"),
    ("resources", "/resources"),
    ("subscribe", "/resources/subscribe"),
    ("completions", "/completions"),
    ("logging", "/logging"),
    ("tasks", "/tasks/requests/tools/call"),
];

impl Peer {
    pub async fn read(reply: Reply) -> Result<Self, Fault> {
        #[derive(Deserialize)]
        struct Greeting {
            capabilities: Value,
            instructions: Option<String>,
        }
        if reply
            .as_ref()
            .is_ok_and(|text| text.len() > MAX_GREETING_BYTES)
        {
            return Err(Fault::TooLarge(MAX_GREETING_BYTES));
        }
        let greeting: Greeting = read_reply("initialize", reply).await?;
        let declared = CAPABILITIES.into_iter().filter(|(_, place)| {
            let found = greeting.capabilities.pointer(place);
            found.is_some_and(|value| value.is_object() || value == true)
        });
        Ok(Self {
            capabilities: declared.map(|(name, _)| name).collect(),
            instructions: greeting.instructions,
            ..Self::default()
        })
    }

    pub fn has(&self, capability: &str) -> bool {
        self.capabilities.contains(&capability)
    }
}
