//! Reads a converted schema as a plain list of properties.

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::{Keywords, has_type, keywords::is_annotation};

#[derive(Default)]
pub struct ObjectSchema {
    pub properties: Keywords,
    pub required: IndexSet<String>,
}

impl ObjectSchema {
    /// `None` if the schema says more than such a list can, or lists nothing.
    pub fn of(schema: &Keywords) -> Option<Self> {
        let mut object = Self::default();
        object.absorb(schema)?;
        let is_declared = |name: &String| object.properties.contains_key(name);
        let is_complete = object.required.iter().all(is_declared);
        (is_complete && !object.properties.is_empty()).then_some(object)
    }

    fn absorb(&mut self, schema: &Keywords) -> Option<()> {
        for (keyword, value) in schema {
            match (keyword.as_str(), value) {
                ("type", _) if has_type(schema, "object") => {}
                ("additionalProperties", Value::Bool(false)) => {}
                ("properties", Value::Object(properties)) => {
                    for (name, property) in properties {
                        self.add_property(name, property);
                    }
                }
                ("required", Value::Array(names)) => {
                    let names = names.iter().filter_map(Value::as_str);
                    self.required.extend(names.map(str::to_owned));
                }
                ("allOf", Value::Array(branches)) => {
                    for branch in branches {
                        self.absorb(branch.as_object()?)?;
                    }
                }
                // An optional body is often written as "this object, or null".
                ("anyOf" | "oneOf", Value::Array(branches)) => match &branches[..] {
                    [only] => self.absorb(only.as_object()?)?,
                    [object, null] if null["type"] == "null" => self.absorb(object.as_object()?)?,
                    _ => return None,
                },
                _ if is_annotation(keyword) => {}
                _ => return None,
            }
        }
        Some(())
    }

    fn add_property(&mut self, name: &str, schema: &Value) {
        let Some(earlier) = self.properties.get_mut(name) else {
            self.properties.insert(name.to_owned(), schema.clone());
            return;
        };
        if earlier == schema {
            return;
        }
        match earlier.get_mut("allOf") {
            Some(Value::Array(all)) => all.push(schema.clone()),
            _ => *earlier = json!({"allOf": [earlier.take(), schema]}),
        }
    }
}
