//! Makes of a tool's schema the one that berth checks against. It accepts all that the original
//! does. Clients are still shown the original.

use std::collections::{BTreeSet, HashSet};

use serde_json::{Value, json};

use super::{
    dialects::translate,
    walk::{Keywords, each_schema, resolve},
};
use crate::protocol::json::clip;

/// What was changed, for the plugin's author.
pub(super) type Notes = BTreeSet<String>;

/// Marks a schema that has lost a keyword. The library ignores it.
const WEAKENED: &str = "x-berth-weakened";
const MAX_PASSES: usize = 4;

/// `can_match` says whether berth can match a pattern.
pub(super) fn enforceable(schema: &Value, can_match: impl Fn(&str) -> bool) -> (Value, Notes) {
    let mut schema = schema.clone();
    let mut notes = Notes::new();
    translate(&mut schema, &mut notes);
    // Relaxing moves schemas, and so can leave further references that lead nowhere.
    for _ in 0..MAX_PASSES {
        let dangling = dangling_references(&mut schema);
        let mut is_weakened = false;
        each_schema(&mut schema, &mut |keywords| {
            let dropped = drop_unenforceable(keywords, &can_match, &dangling);
            if !dropped.is_empty() {
                keywords.insert(WEAKENED.into(), true.into());
                is_weakened = true;
            }
            notes.extend(dropped);
        });
        if !is_weakened {
            break;
        }
        each_schema(&mut schema, &mut relax_negations);
    }
    (schema, notes)
}

/// Returns a note for each keyword that it drops.
fn drop_unenforceable(
    keywords: &mut Keywords,
    can_match: impl Fn(&str) -> bool,
    dangling: &HashSet<String>,
) -> Vec<String> {
    let unmatchable = |keyword: &str, pattern: &str| {
        format!(
            "{keyword} {:?} is not enforced: it has look-around or a back-reference, is too \
             large, or is not ECMAScript's",
            clip(pattern, 80)
        )
    };
    let mut notes = Vec::new();
    if let Some(Value::String(pattern)) = keywords.get("pattern")
        && !can_match(pattern)
    {
        notes.push(unmatchable("pattern", pattern));
        keywords.shift_remove("pattern");
    }
    if let Some(Value::Object(patterns)) = keywords.get_mut("patternProperties") {
        let count = patterns.len();
        patterns.retain(|pattern, _| {
            let is_kept = can_match(pattern);
            notes.extend((!is_kept).then(|| unmatchable("patternProperties", pattern)));
            is_kept
        });
        // Any property might have matched what is gone.
        if patterns.len() < count {
            keywords.insert("additionalProperties".into(), json!({}));
        }
    }
    if let Some(Value::String(reference)) = keywords.get("$ref")
        && dangling.contains(reference)
    {
        let reference = clip(reference, 80);
        notes.push(format!(
            "$ref {reference:?} is not enforced: it leads nowhere"
        ));
        keywords.shift_remove("$ref");
    }
    notes
}

/// With an `$id` inside it, a reference may start from there, and is left to the library.
fn dangling_references(schema: &mut Value) -> HashSet<String> {
    let mut references = HashSet::new();
    let mut ids = 0;
    each_schema(schema, &mut |keywords| {
        ids += usize::from(keywords.contains_key("$id"));
        let reference = keywords.get("$ref").and_then(Value::as_str);
        references.extend(reference.map(str::to_owned));
    });
    let has_inner_id = ids > usize::from(schema.get("$id").is_some());
    references.retain(|reference| {
        !has_inner_id && reference.starts_with("#/") && resolve(schema, reference).is_none()
    });
    references
}

/// These keywords refuse more when a schema within them accepts more.
fn relax_negations(keywords: &mut Keywords) {
    let mut has_weakened = |keyword: &str| {
        let mut found = false;
        if let Some(inner) = keywords.get_mut(keyword) {
            each_schema(inner, &mut |inner| {
                found |= inner.contains_key(WEAKENED) || inner.contains_key("$ref");
            });
        }
        found
    };
    let [not, condition, contains, one_of] =
        ["not", "if", "contains", "oneOf"].map(&mut has_weakened);
    for (is_affected, keyword) in [(not, "not"), (condition, "if"), (contains, "maxContains")] {
        if is_affected {
            keywords.shift_remove(keyword);
        }
    }
    if one_of && let Some(options) = keywords.shift_remove("oneOf") {
        let all = keywords.entry("allOf").or_insert_with(|| json!([]));
        if let Some(all) = all.as_array_mut() {
            all.push(json!({"anyOf": options}));
        }
    }
}
