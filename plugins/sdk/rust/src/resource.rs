use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{Context, Entry, Plugin, Result, content, uri_template};

/// Marks an [`Entry`] as a resource or a resource template.
pub enum Resource {}

impl Plugin<'_> {
    /// Declares a resource at a fixed URI. `read` returns text, bytes or a [`ResourceResult`].
    pub fn resource<R: Into<ResourceResult>>(
        &mut self,
        uri: &str,
        name: &str,
        mime_type: &str,
        read: impl FnOnce(&mut Context) -> Result<R>,
    ) -> Entry<'_, Resource> {
        if let Some(request) = self.request_for("resources/read", uri) {
            self.answer(request, |ctx| read(ctx)?.into().into_json(uri, mime_type));
        }
        Entry::new(self.push(
            "resources",
            || json!({"uri": uri, "name": name, "mimeType": mime_type}),
        ))
    }

    /// Declares the resources that match a URI template. `A` has a field for each variable: a `String`, or
    /// a `Vec<String>` for an exploded one such as `{/path*}`. One that the URI may leave out is an `Option`.
    pub fn resource_template<A: DeserializeOwned, R: Into<ResourceResult>>(
        &mut self,
        template: &str,
        name: &str,
        mime_type: &str,
        read: impl FnOnce(&mut Context, A) -> Result<R>,
    ) -> Entry<'_, Resource> {
        if let Some(request) = self.template_request()
            && let Some(matched) = uri_template::variables(template, &request.name)
        {
            self.answer(request, |ctx| {
                // The host gives none for a URI that is also listed.
                let variables = match request.arguments.as_str() {
                    "{}" => ctx.parse_arguments(&Value::Object(matched).to_string())?,
                    _ => ctx.arguments()?,
                };
                read(ctx, variables)?
                    .into()
                    .into_json(&request.name, mime_type)
            });
        }
        let definition = || json!({"uriTemplate": template, "name": name, "mimeType": mime_type});
        Entry::new(self.push("resourceTemplates", definition))
    }
}

/// The text or bytes of one resource.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ResourceContents {
    uri: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    mime_type: Option<String>,
    #[serde(flatten)]
    body: Body,
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    meta: Option<Value>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
enum Body {
    Text(String),
    Blob(String),
}

impl ResourceContents {
    pub fn text(uri: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            uri: uri.into(),
            mime_type: None,
            body: Body::Text(text.into()),
            meta: None,
        }
    }

    pub fn blob(uri: impl Into<String>, bytes: impl AsRef<[u8]>) -> Self {
        Self {
            uri: uri.into(),
            mime_type: None,
            body: Body::Blob(content::encode(bytes.as_ref())),
            meta: None,
        }
    }

    pub fn mime_type(self, mime_type: &str) -> Self {
        Self {
            mime_type: Some(mime_type.into()),
            ..self
        }
    }

    /// Sets one key of the contents' `_meta`.
    pub fn meta(mut self, key: &str, value: Value) -> Self {
        self.meta.get_or_insert_default()[key] = value;
        self
    }
}

/// What reading a resource gives. Contents without a URI or a MIME type get the resource's.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ResourceResult {
    contents: Vec<ResourceContents>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ttl_ms: Option<u64>,
}

impl ResourceResult {
    pub fn new(contents: Vec<ResourceContents>) -> Self {
        Self {
            contents,
            ttl_ms: None,
        }
    }

    /// How long a client may cache the contents.
    pub fn ttl(self, ttl: Duration) -> Self {
        Self {
            ttl_ms: Some(ttl.as_millis().try_into().unwrap_or(u64::MAX)),
            ..self
        }
    }

    fn into_json(mut self, uri: &str, mime_type: &str) -> Result<String> {
        for contents in &mut self.contents {
            if contents.uri.is_empty() {
                contents.uri = uri.into();
            }
            contents.mime_type.get_or_insert_with(|| mime_type.into());
        }
        Ok(serde_json::to_string(&self)?)
    }
}

impl From<ResourceContents> for ResourceResult {
    fn from(contents: ResourceContents) -> Self {
        Self::new(vec![contents])
    }
}

impl From<String> for ResourceResult {
    fn from(text: String) -> Self {
        ResourceContents::text("", text).into()
    }
}

impl From<&str> for ResourceResult {
    fn from(text: &str) -> Self {
        ResourceContents::text("", text).into()
    }
}

impl From<Vec<u8>> for ResourceResult {
    fn from(bytes: Vec<u8>) -> Self {
        bytes.as_slice().into()
    }
}

impl From<&[u8]> for ResourceResult {
    fn from(bytes: &[u8]) -> Self {
        ResourceContents::blob("", bytes).into()
    }
}
