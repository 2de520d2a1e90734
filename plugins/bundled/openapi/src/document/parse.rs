//! From bytes to values, for JSON and YAML.

use std::borrow::Cow;

use encoding_rs::UTF_8;
use serde::de::DeserializeOwned;
use serde_saphyr::{Budget, NonFiniteFloatPolicy, Options};

/// The same as serde_json's fixed limit.
const MAX_DEPTH: usize = 128;
/// Several times what the largest public documents have.
const MAX_YAML_NODES: usize = 4_000_000;
/// What aliases may add to a document. It keeps their copies well within the default memory limit.
const MAX_ALIASED_EVENTS: usize = 250_000;
const MAX_ALIASED_BYTES: usize = 16 << 20;

/// Reads UTF-8, or the encoding that a byte order mark names.
pub fn decode(source: &[u8]) -> Result<Cow<'_, str>, String> {
    let (text, encoding, is_malformed) = UTF_8.decode(source);
    if is_malformed {
        let before = text.split(char::REPLACEMENT_CHARACTER).next();
        let line = before.unwrap_or_default().split('\n').count();
        let encoding = encoding.name();
        return Err(format!("the document is not {encoding} at line {line}"));
    }
    Ok(text)
}

pub fn parse<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    // YAML may begin with a brace too, but then it seldom quotes its first key.
    let after_brace = text.trim_start().strip_prefix('{');
    if after_brace.is_some_and(|rest| rest.trim_start().starts_with('"')) {
        return serde_json::from_str(text)
            .map_err(|error| format!("the document is not valid JSON: {error}"));
    }
    serde_saphyr::from_str_with_options(text, yaml_options(text.len()))
        .map_err(|error| describe(&error))
}

/// The library names a limit by its own internals.
fn describe(error: &serde_saphyr::Error) -> String {
    let cause = error.original_error();
    match (cause.budget_breach(), error.location()) {
        (Some(_), Some(place)) => format!(
            "the document is not valid YAML: it is over {MAX_DEPTH} levels deep or too large, or \
             its aliases repeat too much, at line {}, column {}",
            place.line(),
            place.column()
        ),
        _ => format!("the document is not valid YAML: {error}"),
    }
}

fn yaml_options(text_bytes: usize) -> Options {
    let mut budget = Budget::default();
    budget.max_depth = MAX_DEPTH;
    budget.max_nodes = MAX_YAML_NODES;
    budget.max_events = 2 * MAX_YAML_NODES;
    budget.max_total_scalar_bytes = text_bytes + MAX_ALIASED_BYTES;
    budget.max_recorded_anchor_events = MAX_ALIASED_EVENTS;
    budget.max_recorded_anchor_bytes = MAX_ALIASED_BYTES;
    // One anchor for an error response may well have an alias in every operation.
    budget.enforce_alias_anchor_ratio = false;

    let mut options = Options::default();
    options.budget = Some(budget);
    options.alias_limits.max_total_replayed_events = MAX_ALIASED_EVENTS;
    // OpenAPI asks for YAML 1.2, where `no` and `on` are text.
    options.strict_booleans = true;
    options.leading_zero_numbers_as_strings = true;
    options.allow_numeric_underscores = false;
    // A property may be named `null`.
    options.null_as_string = true;
    options.non_finite_float_policy = NonFiniteFloatPolicy::AsString;
    options.with_snippet = false;
    options
}
