//! Reads arguments as models often send them: a number, a list or an object inside a string.

use serde_json::Value;

use super::walk::resolve;

/// This work is not metered as a check is, so it has bounds of its own.
const MAX_BYTES: usize = 1 << 20;
const MAX_SCHEMA_VISITS: usize = 200_000;
const MAX_ALTERNATIVES: usize = 256;
const MAX_DEPTH: usize = 64;

/// The arguments with each string that its schema does not allow replaced by the value that it
/// spells. `None` if there is no such string.
pub fn loosen(schema: &Value, arguments: &str) -> Option<String> {
    if arguments.len() > MAX_BYTES {
        return None;
    }
    let mut arguments = serde_json::from_str(arguments).ok()?;
    let mut reader = Reader {
        root: schema,
        visits: 0,
        has_changed: false,
    };
    reader.read(&mut arguments, vec![schema], 0);
    reader.has_changed.then(|| arguments.to_string())
}

struct Reader<'a> {
    root: &'a Value,
    visits: usize,
    has_changed: bool,
}

impl<'a> Reader<'a> {
    fn read(&mut self, value: &mut Value, schemas: Vec<&'a Value>, depth: usize) {
        if schemas.is_empty() || depth > MAX_DEPTH {
            return;
        }
        let schemas = self.with_alternatives(schemas);
        let allows = |name: &str| schemas.iter().any(|schema| names_type(schema, name));
        if let Value::String(text) = value
            && !allows("string")
            && let Some(meant) = spelled_value(text, allows)
        {
            *value = meant;
            self.has_changed = true;
        }
        let inner = |find: &dyn Fn(&'a Value) -> Option<&'a Value>| -> Vec<_> {
            schemas.iter().filter_map(|schema| find(schema)).collect()
        };
        match value {
            Value::Object(members) => {
                for (name, member) in members {
                    if !self.may_visit(schemas.len()) {
                        return;
                    }
                    let own = inner(&|schema| {
                        let named = schema["properties"].get(name);
                        named.or(schema.get("additionalProperties"))
                    });
                    self.read(member, own, depth + 1);
                }
            }
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    if !self.may_visit(schemas.len()) {
                        return;
                    }
                    let own = inner(&|schema| {
                        let placed = schema["prefixItems"].get(index);
                        placed
                            .or(schema["items"].get(index))
                            .or(schema.get("items"))
                    });
                    self.read(item, own, depth + 1);
                }
            }
            _ => {}
        }
    }

    fn may_visit(&mut self, schemas: usize) -> bool {
        self.visits += schemas;
        self.visits <= MAX_SCHEMA_VISITS
    }

    /// Adds the schemas that these refer to or are composed of.
    fn with_alternatives(&mut self, mut schemas: Vec<&'a Value>) -> Vec<&'a Value> {
        let mut next = 0;
        while let Some(&schema) = schemas.get(next) {
            let referred = schema["$ref"]
                .as_str()
                .filter(|to| self.may_visit(to.len() / 16))
                .and_then(|to| resolve(self.root, to));
            let lists = ["allOf", "anyOf", "oneOf"].map(|keyword| schema[keyword].as_array());
            let found = referred
                .into_iter()
                .chain(lists.into_iter().flatten().flatten());
            schemas.extend(found.take(MAX_ALTERNATIVES.saturating_sub(schemas.len())));
            next += 1;
        }
        self.visits += schemas.len();
        schemas
    }
}

fn names_type(schema: &Value, name: &str) -> bool {
    match &schema["type"] {
        Value::Array(names) => names.iter().any(|found| found == name),
        // The values of a list without a type are usually all of one.
        Value::Null => schema["enum"]
            .get(0)
            .or(schema.get("const"))
            .is_some_and(|value| type_of(value) == name),
        found => found == name,
    }
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

/// It knows the words for true and false that pydantic does.
fn spelled_value(text: &str, allows: impl Fn(&str) -> bool) -> Option<Value> {
    let parsed = serde_json::from_str(text).ok();
    let fits = |value: &Value| allows(type_of(value)) || value.is_number() && allows("integer");
    parsed.filter(fits).or_else(|| {
        let is_among = |words: [&str; 6]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
        let is_true = is_among(["true", "t", "yes", "y", "on", "1"]);
        let is_false = is_among(["false", "f", "no", "n", "off", "0"]);
        ((is_true || is_false) && allows("boolean")).then_some(is_true.into())
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_strings_that_the_schema_does_not_allow_are_read() {
        let schema = json!({
            "properties": {
                "count": {"type": "integer"},
                "flag": {"anyOf": [{"type": "boolean"}, {"type": "null"}]},
                "name": {"type": ["string", "integer"]},
                "points": {"type": "array", "items": {"$ref": "#/$defs/point"}},
                "loop": {"$ref": "#/properties/loop"},
            },
            "$defs": {"point": {"type": "object", "properties": {"x": {"type": "number"}}}},
        });
        let read = |arguments: Value| loosen(&schema, &arguments.to_string());
        let given =
            json!({"count": "5", "flag": "True", "name": "7", "points": r#"[{"x": "1.5"}]"#});
        let meant = json!({"count": 5, "flag": true, "name": "7", "points": [{"x": 1.5}]});
        assert_eq!(read(given), Some(meant.to_string()));
        assert_eq!(
            read(json!({"count": "five", "other": "1", "loop": "1"})),
            None
        );
    }
}
