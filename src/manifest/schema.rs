//! A tenant's JSON Schema, compiled once, with bounds on the work that it can cause.

use std::{cell::Cell, collections::HashSet, sync::OnceLock};

use jsonschema::{Keyword, PatternOptions, ValidationError, Validator};
use serde_json::{Value, json};

use crate::{
    protocol::{Invalid, json::clip},
    scheduler::{Work, leave_worker_for},
};

const MAX_BYTES: usize = 256 << 10;
/// A schema's weight is the number of its subschemas.
const MAX_WEIGHT: usize = 8192;
/// A pattern weighs as much as this many subschemas.
const PATTERN_WEIGHT: usize = 32;

/// This many bytes of a document's text count as one value.
const BYTES_PER_VALUE: usize = 32;
/// The bound on the schema's weight times the document's values.
const MAX_WORK: usize = 100_000_000;
/// Fuel is the number of visits to keywords that can revisit a schema. A first attempt gets little,
/// since it may be on an I/O worker.
const FIRST_FUEL: usize = 200;
const FULL_FUEL: usize = 2_000_000;
/// References can chain as deep as the schema is long, at each level of the document.
const MAX_STACK_BYTES: usize = 1 << 20;
const FUEL_KEYWORD: &str = "x-berth-fuel";
const REVISITING: [&str; 5] = [
    "$ref",
    "$dynamicRef",
    "$recursiveRef",
    "unevaluatedProperties",
    "unevaluatedItems",
];

/// Keywords whose value holds schemas by name.
const NAMING: [&str; 6] = [
    "properties",
    "patternProperties",
    "$defs",
    "definitions",
    "dependentSchemas",
    "dependencies",
];

thread_local! {
    static STACK_BASE: Cell<usize> = const { Cell::new(0) };
    static FUEL_LEFT: Cell<usize> = const { Cell::new(0) };
}

#[derive(Default)]
pub struct Schema(OnceLock<Result<Compiled, Invalid>>);

pub(super) struct Compiled {
    validator: Validator,
    weight: usize,
    pub distinct_patterns: usize,
}

impl Schema {
    /// Compiles the schema on first use, which blocks the thread.
    pub(super) fn compile<'a>(
        &self,
        schema: impl FnOnce() -> &'a Value,
    ) -> Result<&Compiled, Invalid> {
        self.0
            .get_or_init(|| compile(schema()))
            .as_ref()
            .map_err(Invalid::clone)
    }

    /// Leaves the I/O worker where the work is more than slight. `schema` is asked for on first
    /// use.
    pub(super) async fn validate<'a>(
        &self,
        schema: impl FnOnce() -> &'a Value,
        text: &str,
    ) -> Result<(), Invalid> {
        if self.0.get().is_none() {
            leave_worker_for(Work::Unbounded).await;
        }
        let Compiled {
            validator, weight, ..
        } = self.compile(schema)?;
        let work = Work::Validate {
            weight: *weight,
            bytes: text.len(),
        };
        leave_worker_for(work).await;
        let document: Value = serde_json::from_str(text).map_err(Invalid::new)?;
        // A document has no more values than bytes, so a short one need not be counted.
        if weight * text.len() <= MAX_WORK || weight * count_values(&document) <= MAX_WORK {
            for fuel in [FIRST_FUEL, FULL_FUEL] {
                FUEL_LEFT.set(fuel);
                STACK_BASE.set(stack_position());
                let verdict = validator
                    .validate(&document)
                    .map_err(|error| describe(&error));
                if FUEL_LEFT.get() > 0 {
                    return verdict;
                }
                leave_worker_for(Work::Unbounded).await;
            }
        }
        Err("it takes too long to check against the schema".into())
    }
}

/// Describes a mismatch. It leaves the value out, which may be long or secret.
fn describe(error: &ValidationError) -> Invalid {
    let invalid = Invalid::new(clip(&error.masked().to_string(), 500));
    match error.instance_path().as_str() {
        "" => invalid,
        path => invalid.within(clip(path, 200)),
    }
}

fn count_values(value: &Value) -> usize {
    1 + match value {
        Value::Array(items) => items.iter().map(count_values).sum(),
        Value::Object(members) => members
            .iter()
            .map(|(key, value)| key.len() / BYTES_PER_VALUE + count_values(value))
            .sum(),
        Value::String(text) => text.len() / BYTES_PER_VALUE,
        _ => 0,
    }
}

fn compile(schema: &Value) -> Result<Compiled, Invalid> {
    if schema.to_string().len() > MAX_BYTES {
        return Err(format!("it is over {MAX_BYTES} bytes").into());
    }
    let mut checked = schema.clone();
    let mut patterns = HashSet::new();
    let weight = add_fuel_checks(&mut checked, &mut patterns)?;
    if weight > MAX_WEIGHT {
        return Err(format!(
            "it has over {MAX_WEIGHT} subschemas, counting a pattern as {PATTERN_WEIGHT}"
        )
        .into());
    }
    // This engine takes linear time, and so has no look-around and no back-references.
    let engine = PatternOptions::regex()
        .size_limit(256 << 10)
        .dfa_size_limit(128 << 10);
    let options = jsonschema::options().offline().with_pattern_options(engine);
    let validator = options
        .with_keyword(FUEL_KEYWORD, |_, _, _| Ok(Box::new(Fuel)))
        .build(&checked);
    let validator = validator.map_err(|error| clip(&error.to_string(), 500).to_owned())?;
    Ok(Compiled {
        validator,
        weight,
        distinct_patterns: patterns.len(),
    })
}

/// Returns a schema's weight, and makes each subschema that can be revisited spend fuel first.
/// Once the fuel is gone they all fail at once, so that even an exponential schema ends.
fn add_fuel_checks(schema: &mut Value, patterns: &mut HashSet<String>) -> Result<usize, Invalid> {
    let keywords = match schema {
        Value::Object(keywords) => keywords,
        Value::Array(items) => {
            return items
                .iter_mut()
                .map(|item| add_fuel_checks(item, patterns))
                .sum();
        }
        _ => return Ok(0),
    };
    keywords.retain(|keyword, _| !matches!(keyword.as_str(), "default" | "examples"));
    let mut weight = 1;
    for (keyword, value) in keywords.iter_mut() {
        if hides_a_reference(keyword, value) {
            return Err(
                format!("{keyword} holds a schema reference, or points into an allOf").into(),
            );
        }
        weight += match (keyword.as_str(), value) {
            ("const" | "enum", value) => count_values(value) / 16,
            ("pattern", Value::String(pattern)) => {
                patterns.insert(pattern.clone());
                PATTERN_WEIGHT
            }
            (keyword, Value::Object(named)) if NAMING.contains(&keyword) => {
                let names = named.keys().filter(|_| keyword == "patternProperties");
                let of_patterns =
                    names.map(|name| patterns.insert(name.clone())).count() * PATTERN_WEIGHT;
                of_patterns
                    + named
                        .values_mut()
                        .map(|value| add_fuel_checks(value, patterns))
                        .sum::<Result<usize, _>>()?
            }
            (_, value) => add_fuel_checks(value, patterns)?,
        };
    }
    if REVISITING.iter().any(|name| keywords.contains_key(*name)) {
        // Moved behind the fuel, since old drafts ignore what stands beside a reference.
        let reference = keywords
            .shift_remove("$ref")
            .map(|target| json!({"$ref": target}));
        let all = keywords
            .entry("allOf")
            .or_insert(json!([]))
            .as_array_mut()
            .ok_or("allOf is not a list")?;
        all.extend([json!({FUEL_KEYWORD: true})].into_iter().chain(reference));
    }
    Ok(weight)
}

/// Whether a reference could avoid the fuel check. It could if it stands where no check can be
/// added, as in `const` or `enum`, or if it points into an `allOf`, past the check.
fn hides_a_reference(keyword: &str, value: &Value) -> bool {
    match (keyword, value) {
        ("const" | "enum", _) => REVISITING
            .iter()
            .any(|name| value.to_string().contains(&format!("\"{name}\":"))),
        (_, Value::String(target)) if REVISITING.contains(&keyword) => {
            percent_encoding::percent_decode_str(target)
                .decode_utf8_lossy()
                .contains("/allOf/")
        }
        _ => NAMING.contains(&keyword) && REVISITING.iter().any(|name| value[name].is_string()),
    }
}

fn stack_position() -> usize {
    let marker = 0u8;
    std::hint::black_box(&raw const marker).addr()
}

struct Fuel;

impl<'i> Keyword<'i> for Fuel {
    fn validate(&self, instance: &'i Value) -> Result<(), ValidationError<'i>> {
        if self.is_valid(instance) {
            Ok(())
        } else {
            Err(ValidationError::custom("out of fuel"))
        }
    }

    fn is_valid(&self, _: &'i Value) -> bool {
        let is_too_deep = STACK_BASE.get().abs_diff(stack_position()) > MAX_STACK_BYTES;
        FUEL_LEFT.set(if is_too_deep {
            0
        } else {
            FUEL_LEFT.get().saturating_sub(1)
        });
        FUEL_LEFT.get() > 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn validate(schema: Value, document: Value) -> Result<(), Invalid> {
        Schema::default()
            .validate(|| &schema, &document.to_string())
            .await
    }

    #[tokio::test]
    async fn references_are_followed_past_the_first_allowance() {
        let schema = json!({"items": {"$ref": "#/$defs/n"}, "$defs": {"n": {"type": "integer"}}});
        let mut items = vec![json!(1); 5000];
        assert_eq!(validate(schema.clone(), json!(items)).await, Ok(()));
        items[4999] = json!("secret");
        assert_eq!(
            validate(schema, json!(items))
                .await
                .unwrap_err()
                .to_string(),
            "/4999: value is not of type \"integer\""
        );
    }

    #[test]
    fn a_long_chain_of_references_does_not_overflow_the_stack() {
        for draft in [
            "http://json-schema.org/draft-07/schema#",
            "https://json-schema.org/draft/2020-12/schema",
        ] {
            let link = |index: usize| json!({"$ref": format!("#/definitions/d{index}")});
            let mut schema = json!({
                "$schema": draft,
                "items": link(0),
                "definitions": {"d3000": {"items": link(0)}},
            });
            (0..3000).for_each(|index| {
                schema["definitions"][format!("d{index}")] = json!({"allOf": [link(index + 1)]})
            });
            let nested = (0..120).fold(json!([]), |inner, _| json!([inner]));
            let thread = std::thread::Builder::new().stack_size(crate::scheduler::STACK_BYTES);
            let verdict = thread
                .spawn(|| futures_util::FutureExt::now_or_never(validate(schema, nested)))
                .unwrap();
            assert!(
                verdict
                    .join()
                    .unwrap()
                    .unwrap()
                    .unwrap_err()
                    .to_string()
                    .contains("too long")
            );
        }
    }

    #[tokio::test]
    async fn a_property_may_be_named_like_a_keyword() {
        let schema = json!({
            "properties": {"$ref": {"type": "string"}, "default": {"type": "integer"}},
            "additionalProperties": false,
        });
        assert_eq!(
            validate(schema.clone(), json!({"$ref": "x", "default": 1})).await,
            Ok(())
        );
        assert!(validate(schema, json!({"default": "x"})).await.is_err());
    }

    #[tokio::test]
    async fn remote_and_outsized_schemas_are_refused() {
        assert!(
            validate(
                json!({"$ref": "https://example.com/schema.json"}),
                json!({})
            )
            .await
            .is_err()
        );
        assert!(
            validate(json!({"anyOf": vec![json!({}); 9000]}), json!({}))
                .await
                .unwrap_err()
                .to_string()
                .contains("subschemas")
        );
        assert!(
            validate(json!({"$ref": "#/%61llOf/1"}), json!({}))
                .await
                .unwrap_err()
                .to_string()
                .contains("allOf")
        );
        let lengths = json!({"allOf": vec![json!({"minLength": 1}); 4000]});
        assert!(
            validate(lengths, json!("x".repeat(1 << 20)))
                .await
                .unwrap_err()
                .to_string()
                .contains("too long")
        );
        let wide = json!({"items": {"anyOf": vec![json!({"type": "string"}); 4000]}});
        assert!(
            validate(wide, json!(vec![0; 50_000]))
                .await
                .unwrap_err()
                .to_string()
                .contains("too long")
        );
    }
}
