//! Finds the arguments that a tool's schema marks with `x-mcp-header`.

use serde_json::Value;

use crate::plan::MirroredArgument;

const MARK: &str = "x-mcp-header";

/// An error is a mark that MCP forbids, for which a client must leave the tool out.
pub fn find_all(schema: &Value) -> Result<Vec<MirroredArgument>, String> {
    let mut found = Vec::new();
    visit(schema, Some(&[]), &mut found).map_err(|reason| format!("an {MARK} {reason}"))?;
    Ok(found)
}

/// `path` is `None` unless the schema is reached through `properties` alone.
fn visit(
    schema: &Value,
    path: Option<&[&str]>,
    found: &mut Vec<MirroredArgument>,
) -> Result<(), &'static str> {
    for item in schema.as_array().into_iter().flatten() {
        visit(item, None, found)?;
    }
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        match (keyword.as_str(), value) {
            (MARK, _) => add(schema, path, found)?,
            ("properties", Value::Object(properties)) => {
                for (name, property) in properties {
                    let path = path.map(|outer| [outer, &[name.as_str()]].concat());
                    visit(property, path.as_deref(), found)?;
                }
            }
            ("const" | "default" | "enum" | "examples", _) => {}
            _ => visit(value, None, found)?,
        }
    }
    Ok(())
}

fn add(
    schema: &Value,
    path: Option<&[&str]>,
    found: &mut Vec<MirroredArgument>,
) -> Result<(), &'static str> {
    let name = schema[MARK].as_str().filter(|name| is_token(name));
    let name = name.ok_or("is not a header name")?;
    let path = path.filter(|path| !path.is_empty());
    let path = path.ok_or("is not on a property that `properties` alone leads to")?;
    let types = match &schema["type"] {
        Value::Array(types) => types.as_slice(),
        one => std::slice::from_ref(one),
    };
    let is_simple = |name: &Value| {
        matches!(
            name.as_str(),
            Some("string" | "integer" | "boolean" | "null")
        )
    };
    if !types.iter().all(is_simple) {
        return Err("is not on a string, an integer or a boolean");
    }
    let is_taken = |other: &MirroredArgument| other.name.eq_ignore_ascii_case(name);
    if found.iter().any(is_taken) {
        return Err("is used twice");
    }
    found.push(MirroredArgument {
        name: name.to_owned(),
        path: path.iter().map(|name| name.to_string()).collect(),
    });
    Ok(())
}

fn is_token(name: &str) -> bool {
    let is_legal = |byte: u8| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte);
    (1..=256).contains(&name.len()) && name.bytes().all(is_legal)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn marks_are_found_and_checked() {
        let marked = |name: &str, kind: &str| json!({"type": kind, MARK: name});
        let nested = json!({"properties": {"a": {"properties": {"b": marked("B", "string")}}}});
        let expected = MirroredArgument {
            name: "B".into(),
            path: vec!["a".into(), "b".into()],
        };
        assert_eq!(find_all(&nested), Ok(vec![expected]));
        for properties in [
            json!({"a": marked("A B", "string")}),
            json!({"a": marked("A", "number")}),
            json!({"a": marked("A", "string"), "b": marked("a", "string")}),
            json!({"a": {"items": marked("A", "string")}}),
        ] {
            let schema = json!({"properties": properties});
            assert!(find_all(&schema).is_err(), "{schema}");
        }
    }
}
