//! Leaves out, while parsing, what no request depends on: webhooks, shared examples, and what
//! responses hold. That is most of a large document.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor},
};
use serde_json::{Map, Value};

use super::METHODS;

/// A document with `null` in place of those parts.
pub struct Pruned(pub Value);

impl<'de> Deserialize<'de> for Pruned {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Part::Root.deserialize(deserializer).map(Self)
    }
}

/// Bundlers point a `$ref` to wherever a schema was first used, which may be in a response.
pub fn refers_to_pruned_part(value: &Value) -> bool {
    match value {
        Value::Object(members) => {
            let reference = value["$ref"].as_str();
            reference.is_some_and(is_in_pruned_part) || members.values().any(refers_to_pruned_part)
        }
        Value::Array(items) => items.iter().any(refers_to_pruned_part),
        _ => false,
    }
}

fn is_in_pruned_part(reference: &str) -> bool {
    let part = reference.split('/').skip(1).fold(Part::Root, Part::member);
    part == Part::Unused
}

/// Where in the document a value is. A name alone does not tell: a property may be `responses`.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    Root,
    Components,
    PathItems,
    PathItem,
    Operation,
    Responses,
    Response,
    /// Its keys are kept, for the `Accept` header.
    ResponseContent,
    /// An object that may have examples: a request's body, or a media type of it.
    Request,
    RequestContent,
    Kept,
    Unused,
}

impl Part {
    fn member(self, name: &str) -> Self {
        match (self, name) {
            (Self::Root, "paths") | (Self::Components, "pathItems") => Self::PathItems,
            (Self::Root, "components") => Self::Components,
            (Self::Root, "webhooks" | "x-webhooks") => Self::Unused,
            (Self::Components | Self::Request, "examples") => Self::Unused,
            (Self::Components | Self::Operation, "responses") => Self::Responses,
            (Self::PathItems, _) => Self::PathItem,
            (Self::PathItem, _) if METHODS.contains(&name) => Self::Operation,
            (Self::Operation, "requestBody") | (Self::RequestContent, _) => Self::Request,
            (Self::Request, "content") => Self::RequestContent,
            (Self::Responses, _) => Self::Response,
            (Self::Response, "content") => Self::ResponseContent,
            (Self::Response, "$ref") => Self::Kept,
            (Self::Response | Self::ResponseContent | Self::Unused, _) => Self::Unused,
            _ => Self::Kept,
        }
    }
}

impl<'de> DeserializeSeed<'de> for Part {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        match self {
            Self::Kept => Value::deserialize(deserializer),
            Self::Unused => IgnoredAny::deserialize(deserializer).map(|_| Value::Null),
            _ => deserializer.deserialize_any(self),
        }
    }
}

/// A value of the wrong type is kept, so that the error can be its operation's alone.
impl<'de> Visitor<'de> for Part {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut members = Map::new();
        while let Some(name) = access.next_key::<String>()? {
            let value = access.next_value_seed(self.member(&name))?;
            members.insert(name, value);
        }
        Ok(members.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut items = Vec::<Value>::new();
        while let Some(item) = access.next_element()? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_str<E: Error>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_unit<E: Error>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E: Error>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }
}
