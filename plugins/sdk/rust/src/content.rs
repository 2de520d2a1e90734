use base64::Engine;
use serde::Serialize;
use serde_json::Value;

use crate::ResourceContents;

/// One block of a tool result or of a message.
#[derive(Clone, Debug, Serialize)]
pub struct Content {
    #[serde(flatten)]
    block: Block,
    #[serde(skip_serializing_if = "Option::is_none")]
    annotations: Option<Value>,
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    meta: Option<Value>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(
    tag = "type",
    rename_all = "snake_case",
    rename_all_fields = "camelCase"
)]
enum Block {
    Text {
        text: String,
    },
    Image {
        data: String,
        mime_type: String,
    },
    Audio {
        data: String,
        mime_type: String,
    },
    Resource {
        resource: Box<ResourceContents>,
    },
    ResourceLink {
        uri: String,
        name: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        mime_type: Option<String>,
    },
}

impl Content {
    fn new(block: Block) -> Self {
        Self {
            block,
            annotations: None,
            meta: None,
        }
    }

    pub fn text(text: impl Into<String>) -> Self {
        Self::new(Block::Text { text: text.into() })
    }

    pub fn image(bytes: impl AsRef<[u8]>, mime_type: &str) -> Self {
        Self::new(Block::Image {
            data: encode(bytes.as_ref()),
            mime_type: mime_type.into(),
        })
    }

    pub fn audio(bytes: impl AsRef<[u8]>, mime_type: &str) -> Self {
        Self::new(Block::Audio {
            data: encode(bytes.as_ref()),
            mime_type: mime_type.into(),
        })
    }

    /// A resource's contents, embedded.
    pub fn resource(contents: ResourceContents) -> Self {
        Self::new(Block::Resource {
            resource: Box::new(contents),
        })
    }

    /// A resource that the client may read if it wants to.
    pub fn link(uri: impl Into<String>, name: impl Into<String>, mime_type: Option<&str>) -> Self {
        Self::new(Block::ResourceLink {
            uri: uri.into(),
            name: name.into(),
            mime_type: mime_type.map(Into::into),
        })
    }

    /// MCP `Annotations`: `audience`, `priority` and `lastModified`.
    pub fn annotations(self, annotations: Value) -> Self {
        Self {
            annotations: Some(annotations),
            ..self
        }
    }

    /// Its text, if that is all that it has.
    pub(crate) fn as_plain_text(&self) -> Option<&str> {
        match self {
            Self {
                block: Block::Text { text },
                annotations: None,
                meta: None,
            } => Some(text),
            _ => None,
        }
    }

    /// Sets one key of the block's `_meta`.
    pub fn meta(mut self, key: &str, value: Value) -> Self {
        self.meta.get_or_insert_default()[key] = value;
        self
    }
}

impl From<String> for Content {
    fn from(text: String) -> Self {
        Self::text(text)
    }
}

impl From<&str> for Content {
    fn from(text: &str) -> Self {
        Self::text(text)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    User,
    Assistant,
}

/// One turn of a prompt or of a sampling request.
#[derive(Clone, Debug, Serialize)]
pub struct Message {
    pub role: Role,
    pub content: Content,
}

impl Message {
    pub fn user(content: impl Into<Content>) -> Self {
        Self {
            role: Role::User,
            content: content.into(),
        }
    }

    pub fn assistant(content: impl Into<Content>) -> Self {
        Self {
            role: Role::Assistant,
            content: content.into(),
        }
    }
}

pub(crate) fn encode(bytes: &[u8]) -> String {
    base64::engine::general_purpose::STANDARD.encode(bytes)
}
