//! Tool arguments that a request repeats in `Mcp-Param-*` headers.

use http::{HeaderName, HeaderValue};
use serde_json::Value;

use super::{
    Invalid, RpcError,
    headers::{Field, PARAM_PREFIX, decode, differs, missing},
};

/// A tool argument that its schema marks with `x-mcp-header`.
#[derive(Debug)]
pub struct MirroredArgument {
    pub header: HeaderName,
    /// Where the argument is, as a JSON pointer.
    pub pointer: String,
}

impl MirroredArgument {
    /// Finds the marks in an input schema, and refuses those that the specification forbids.
    pub fn find_all(schema: &Value) -> Result<Vec<Self>, Invalid> {
        let mut found = Vec::new();
        collect(schema, Some(""), &mut found)?;
        Ok(found)
    }
}

/// `pointer` is `None` once the path from the root has left the chain of `properties`.
fn collect(
    schema: &Value,
    pointer: Option<&str>,
    found: &mut Vec<MirroredArgument>,
) -> Result<(), Invalid> {
    let Some(keywords) = schema.as_object() else {
        return schema
            .as_array()
            .into_iter()
            .flatten()
            .try_for_each(|item| collect(item, None, found));
    };
    for (keyword, value) in keywords {
        match (keyword.as_str(), value) {
            ("x-mcp-header", _) => {
                let argument = mark(schema, value, pointer)?;
                if found.iter().any(|other| other.header == argument.header) {
                    return Err(format!("x-mcp-header {value} is used twice").into());
                }
                found.push(argument);
            }
            ("properties", Value::Object(properties)) => {
                for (name, property) in properties {
                    let inner = pointer.map(|outer| {
                        format!("{outer}/{}", name.replace('~', "~0").replace('/', "~1"))
                    });
                    collect(property, inner.as_deref(), found)?;
                }
            }
            ("const" | "enum" | "default" | "examples", _) => {}
            _ => collect(value, None, found)?,
        }
    }
    Ok(())
}

fn mark(schema: &Value, name: &Value, pointer: Option<&str>) -> Result<MirroredArgument, Invalid> {
    let token = name.as_str().filter(|token| !token.is_empty());
    let header = token
        .and_then(|token| HeaderName::try_from(format!("{PARAM_PREFIX}{token}")).ok())
        .ok_or_else(|| format!("x-mcp-header {name} is not a header name"))?;
    let pointer = pointer
        .filter(|pointer| !pointer.is_empty())
        .ok_or_else(|| {
            format!("x-mcp-header {name} is not on a property reached through `properties` alone")
        })?;
    let types = schema["type"]
        .as_array()
        .map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
    if !types.iter().all(|name| {
        matches!(
            name.as_str(),
            Some("string" | "integer" | "boolean" | "null")
        )
    }) {
        return Err(
            format!("x-mcp-header {name} is not on a string, an integer or a boolean").into(),
        );
    }
    Ok(MirroredArgument {
        header,
        pointer: pointer.to_owned(),
    })
}

/// A request's `Mcp-Param-*` headers.
#[derive(Debug)]
pub struct Mirrored(pub(super) Vec<(HeaderName, HeaderValue)>);

impl Mirrored {
    pub fn check(&self, expected: &[MirroredArgument], arguments: &Value) -> Result<(), RpcError> {
        for MirroredArgument { header, pointer } in expected {
            let mut sent = Field::default();
            self.0
                .iter()
                .filter(|(name, _)| name == header)
                .for_each(|(_, value)| sent.add(value));
            let argument = arguments.pointer(pointer).unwrap_or(&Value::Null);
            let Some(sent) = sent.only(header)? else {
                if argument.is_null() {
                    continue;
                }
                return Err(missing(header));
            };
            let text = decode(header, sent)?;
            let matches = match argument {
                Value::String(string) => *string == text,
                Value::Bool(flag) => text.parse() == Ok(*flag),
                Value::Number(number) => text.parse().ok() == number.as_f64(),
                _ => false,
            };
            if !matches {
                return Err(differs(header, &text, &argument.to_string()));
            }
        }
        Ok(())
    }
}
