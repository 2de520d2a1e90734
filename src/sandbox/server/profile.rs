//! Which questions a client can answer.
//!
//! A server learns that once for each session, and may do without a question that its client cannot
//! answer. So an instance serves only callers of one profile.

use serde_json::{Value, json};

use crate::protocol::ClientCapabilities;

/// A capability, and one of its parts.
const ABILITIES: [(&str, Option<&str>); 6] = [
    ("elicitation", None),
    ("elicitation", Some("form")),
    ("elicitation", Some("url")),
    ("sampling", None),
    ("sampling", Some("tools")),
    ("roots", None),
];

/// A bit for each of `ABILITIES`.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Profile(pub u8);

impl Profile {
    pub const FULL: Self = Self((1 << ABILITIES.len()) - 1);

    pub fn of(capabilities: &ClientCapabilities) -> Self {
        let declared = capabilities.to_value();
        let bits = ABILITIES.iter().enumerate().map(|(bit, (name, part))| {
            let value = part.map_or(&declared[name], |part| &declared[name][part]);
            u8::from(value.is_object()) << bit
        });
        Self(bits.sum())
    }

    pub fn can_answer_any(self) -> bool {
        self.0 != 0
    }

    /// Whether it has the capability that a request of this method needs.
    pub fn can_answer(self, method: &str) -> bool {
        let name = match method {
            "elicitation/create" => "elicitation",
            "sampling/createMessage" => "sampling",
            "roots/list" => "roots",
            _ => return false,
        };
        self.abilities().any(|ability| ability == (name, None))
    }

    pub fn to_capabilities(self) -> Value {
        let mut capabilities = json!({});
        for (name, part) in self.abilities() {
            match part {
                Some(part) => capabilities[name][part] = json!({}),
                None => capabilities[name] = json!({}),
            }
        }
        capabilities
    }

    fn abilities(self) -> impl Iterator<Item = (&'static str, Option<&'static str>)> {
        let numbered = ABILITIES.into_iter().enumerate();
        numbered.filter_map(move |(bit, ability)| (self.0 & 1 << bit != 0).then_some(ability))
    }
}
