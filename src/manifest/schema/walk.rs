//! Visits the schemas within a schema, and not the data that only looks like one.

use serde_json::{Map, Value};

pub(super) type Keywords = Map<String, Value>;

/// Their members are schemas, under names that are not keywords.
const BY_NAME: [&str; 6] = [
    "properties",
    "patternProperties",
    "$defs",
    "definitions",
    "dependentSchemas",
    "dependencies",
];
const DATA: [&str; 6] = [
    "const",
    "default",
    "dependentRequired",
    "enum",
    "example",
    "examples",
];

/// Outer schemas come first. An unknown keyword's value is visited too, since a `$ref` may lead there.
pub(super) fn each_schema(schema: &mut Value, visit: &mut dyn FnMut(&mut Keywords)) {
    match schema {
        Value::Array(items) => items.iter_mut().for_each(|item| each_schema(item, visit)),
        Value::Object(keywords) => {
            visit(keywords);
            for (keyword, value) in keywords {
                match value {
                    _ if DATA.contains(&keyword.as_str()) => {}
                    Value::Object(named) if BY_NAME.contains(&keyword.as_str()) => {
                        named.values_mut().for_each(|one| each_schema(one, visit));
                    }
                    value => each_schema(value, visit),
                }
            }
        }
        _ => {}
    }
}

/// What a `$ref` such as `#/$defs/a` leads to.
pub(super) fn resolve<'a>(root: &'a Value, reference: &str) -> Option<&'a Value> {
    let pointer = percent_encoding::percent_decode_str(reference.strip_prefix('#')?);
    root.pointer(&pointer.decode_utf8_lossy())
}
