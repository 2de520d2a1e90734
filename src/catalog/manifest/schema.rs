//! A tenant's JSON Schema, compiled once, with bounds on the work that it can cause.

use std::{cell::Cell, sync::OnceLock};

use jsonschema::{Keyword, PatternOptions, ValidationError, Validator};
use serde_json::{Value, json};

use crate::{protocol::json::clip, shard::leave_worker};

const MAX_BYTES: usize = 256 << 10;
const MAX_WEIGHT: usize = 8192;
/// In subschemas.
const PATTERN_WEIGHT: usize = 32;
/// The schema's weight times the document's bytes, up to which an I/O worker validates.
const WORKER_WORK: usize = 256 << 10;
/// The schema's weight times the document's values.
const MAX_WORK: usize = 100_000_000;
/// Visits to keywords that can revisit a schema, on an I/O worker and elsewhere.
const FUEL: [usize; 2] = [200, 2_000_000];
const FUEL_KEYWORD: &str = "x-berth-fuel";
const REVISITING: [&str; 5] = ["$ref", "$dynamicRef", "$recursiveRef", "unevaluatedProperties", "unevaluatedItems"];

thread_local! {
    static FUEL_LEFT: Cell<usize> = const { Cell::new(0) };
}

#[derive(Default)]
pub struct Schema(OnceLock<Result<(Validator, usize), String>>);

impl Schema {
    /// Blocks while it compiles.
    pub(super) fn compile(&self, schema: &Value) -> Result<&(Validator, usize), String> {
        self.0.get_or_init(|| compile(schema)).as_ref().map_err(String::clone)
    }

    /// Leaves the I/O worker where the work is more than slight. `schema` is the same at every call.
    pub(super) async fn validate(&self, schema: &Value, text: &str) -> Result<(), String> {
        if self.0.get().is_none() {
            leave_worker().await;
        }
        let (validator, weight) = self.compile(schema)?;
        let is_large = weight * text.len() > WORKER_WORK;
        if is_large {
            leave_worker().await;
        }
        let document: Value = serde_json::from_str(text).map_err(|error| error.to_string())?;
        if !is_large || weight * count_values(&document) <= MAX_WORK {
            for fuel in FUEL {
                FUEL_LEFT.set(fuel);
                let verdict = validator.validate(&document).map_err(|error| describe(&error));
                if FUEL_LEFT.get() > 0 {
                    return verdict;
                }
                leave_worker().await;
            }
        }
        Err("it takes too long to check against the schema".into())
    }
}

/// Leaves the value out, which may be long or secret.
fn describe(error: &ValidationError) -> String {
    let (path, text) = (error.instance_path().as_str(), error.masked().to_string());
    if path.is_empty() { clip(&text, 500).to_owned() } else { format!("{}: {}", clip(path, 200), clip(&text, 500)) }
}

fn count_values(value: &Value) -> usize {
    1 + match value {
        Value::Array(items) => items.iter().map(count_values).sum(),
        Value::Object(members) => members.values().map(count_values).sum(),
        _ => 0,
    }
}

fn compile(schema: &Value) -> Result<(Validator, usize), String> {
    if schema.to_string().len() > MAX_BYTES {
        return Err(format!("it is over {MAX_BYTES} bytes"));
    }
    let mut metered = schema.clone();
    let weight = meter(&mut metered)?;
    if weight > MAX_WEIGHT {
        return Err(format!("it has over {MAX_WEIGHT} subschemas, counting a pattern as {PATTERN_WEIGHT}"));
    }
    let patterns = PatternOptions::fancy_regex().backtrack_limit(20_000).size_limit(1 << 20).dfa_size_limit(256 << 10);
    let options = jsonschema::options().offline().with_pattern_options(patterns);
    let validator = options.with_keyword(FUEL_KEYWORD, |_, _, _| Ok(Box::new(Fuel))).build(&metered);
    Ok((validator.map_err(|error| clip(&error.to_string(), 500).to_owned())?, weight))
}

/// Returns a schema's weight, and makes each subschema that can be revisited spend fuel first.
/// Once the fuel is gone they all fail at once, so that even an exponential schema ends.
fn meter(schema: &mut Value) -> Result<usize, String> {
    let keywords = match schema {
        Value::Object(keywords) => keywords,
        Value::Array(items) => return items.iter_mut().map(meter).sum(),
        _ => return Ok(0),
    };
    keywords.retain(|keyword, _| !matches!(keyword.as_str(), "default" | "examples"));
    let mut weight = 1;
    for (keyword, value) in keywords.iter_mut() {
        weight += match (keyword.as_str(), value) {
            // A reference could point in here, where nothing can be added.
            ("const" | "enum", value)
                if REVISITING.iter().any(|name| value.to_string().contains(&format!("\"{name}\":"))) =>
            {
                return Err(format!("{keyword} holds a schema reference"));
            }
            ("const" | "enum", value) => count_values(value) / 16,
            ("pattern", _) => PATTERN_WEIGHT,
            (
                "properties" | "patternProperties" | "$defs" | "definitions" | "dependentSchemas" | "dependencies",
                Value::Object(named),
            ) => {
                let patterns = if keyword == "patternProperties" { named.len() * PATTERN_WEIGHT } else { 0 };
                patterns + named.values_mut().map(meter).sum::<Result<usize, _>>()?
            }
            (_, value) => meter(value)?,
        };
    }
    if REVISITING.iter().any(|name| keywords.contains_key(*name))
        && let Value::Array(all) = keywords.entry("allOf").or_insert(json!([]))
    {
        all.push(json!({FUEL_KEYWORD: true}));
    }
    Ok(weight)
}

struct Fuel;

impl<'i> Keyword<'i> for Fuel {
    fn validate(&self, instance: &'i Value) -> Result<(), ValidationError<'i>> {
        if self.is_valid(instance) { Ok(()) } else { Err(ValidationError::custom("out of fuel")) }
    }

    fn is_valid(&self, _: &'i Value) -> bool {
        FUEL_LEFT.replace(FUEL_LEFT.get().saturating_sub(1)) > 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn validate(schema: Value, document: Value) -> Result<(), String> {
        Schema::default().validate(&schema, &document.to_string()).await
    }

    #[tokio::test]
    async fn references_are_followed_past_the_first_allowance() {
        let schema = json!({"items": {"$ref": "#/$defs/n"}, "$defs": {"n": {"type": "integer"}}});
        let mut items = vec![json!(1); 5000];
        assert_eq!(validate(schema.clone(), json!(items)).await, Ok(()));
        items[4999] = json!("secret");
        assert_eq!(validate(schema, json!(items)).await.unwrap_err(), "/4999: value is not of type \"integer\"");
    }

    #[tokio::test]
    async fn a_property_may_be_named_like_a_keyword() {
        let schema = json!({"properties": {"$ref": {"type": "string"}, "default": {"type": "integer"}}, "additionalProperties": false});
        assert_eq!(validate(schema.clone(), json!({"$ref": "x", "default": 1})).await, Ok(()));
        assert!(validate(schema, json!({"default": "x"})).await.is_err());
    }

    #[tokio::test]
    async fn remote_and_outsized_schemas_are_refused() {
        assert!(validate(json!({"$ref": "https://example.com/schema.json"}), json!({})).await.is_err());
        assert!(validate(json!({"anyOf": vec![json!({}); 9000]}), json!({})).await.unwrap_err().contains("subschemas"));
        let wide = json!({"items": {"anyOf": vec![json!({"type": "string"}); 4000]}});
        assert!(validate(wide, json!(vec![0; 50_000])).await.unwrap_err().contains("too long"));
    }
}
