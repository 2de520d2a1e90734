//! How to make the request of one operation.
//!
//! Plans are stored with a plugin's version, and later adapters must read them. So a new member
//! needs a default, and an existing one keeps its name and its meaning.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub method: String,
    /// An absolute URL with no slash at its end.
    pub server: String,
    /// A template such as `/pets/{id}`. A fixed query may follow it.
    pub path: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parameters: Vec<Parameter>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body: Option<Body>,
    /// Alternatives, each of which needs all of its schemes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub security: Vec<Vec<Scheme>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub accept: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Location {
    Path,
    Query,
    Header,
    Cookie,
}

impl Location {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Path => "path",
            Self::Query => "query",
            Self::Header => "header",
            Self::Cookie => "cookie",
        }
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Style {
    Simple,
    Label,
    Matrix,
    Form,
    SpaceDelimited,
    PipeDelimited,
    DeepObject,
}

/// How a value becomes text.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Serialization {
    pub style: Style,
    #[serde(default, skip_serializing_if = "is_false")]
    pub explode: bool,
    #[serde(default, skip_serializing_if = "is_false")]
    pub allow_reserved: bool,
    /// The value is first written as JSON, and the style applies to that text.
    #[serde(default, skip_serializing_if = "is_false")]
    pub json: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Parameter {
    pub name: String,
    #[serde(rename = "in")]
    pub location: Location,
    /// The tool's argument, if it has another name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub argument: Option<String>,
    #[serde(flatten)]
    pub serialization: Serialization,
}

impl Parameter {
    pub fn argument(&self) -> &str {
        self.argument.as_deref().unwrap_or(&self.name)
    }
}

/// In the order of preference, for an operation that takes several.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum BodyKind {
    Json,
    Form,
    Multipart,
    Text,
    Binary,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Body {
    pub kind: BodyKind,
    pub media_type: String,
    /// The argument that holds the body. Without one, the body is an object of all the arguments
    /// that are not parameters.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub argument: Option<String>,
    #[serde(default, skip_serializing_if = "is_false")]
    pub required: bool,
    /// The fields of a form that are not written in the default way.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub fields: IndexMap<String, Field>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Field {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub serialization: Option<Serialization>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub media_type: Option<String>,
    /// The argument is base64, and the part holds the bytes.
    #[serde(default, skip_serializing_if = "is_false")]
    pub file: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Scheme {
    /// Its name in the document, which leads to the secret.
    pub scheme: String,
    #[serde(flatten)]
    pub kind: SchemeKind,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum SchemeKind {
    ApiKey {
        #[serde(rename = "in")]
        location: Location,
        name: String,
    },
    Basic,
    Bearer,
}

impl Scheme {
    /// Whether its credential is sent in this place.
    pub fn occupies(&self, location: Location, name: &str) -> bool {
        let (own_location, own_name) = match &self.kind {
            SchemeKind::ApiKey { location, name } => (*location, name.as_str()),
            SchemeKind::Basic | SchemeKind::Bearer => (Location::Header, "authorization"),
        };
        // Some servers ignore case in a query's names too.
        own_location == location && own_name.eq_ignore_ascii_case(name)
    }
}

fn is_false(flag: &bool) -> bool {
    !flag
}
