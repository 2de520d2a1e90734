//! Helpers for JSON that is kept as text.

use memchr::{memchr, memchr_iter};
use serde::{Serialize, de};

use super::Invalid;

/// Serialises one of berth's own types, all of which have a JSON form.
pub fn to_text(value: &(impl Serialize + ?Sized)) -> String {
    serde_json::to_string(value).expect("the type has a JSON form")
}

/// An object's members without its braces, ready to be spliced into another.
pub fn to_members(object: &impl Serialize) -> String {
    let text = to_text(object);
    text[1..text.len() - 1].to_owned()
}

/// Appends members to an object that is being written.
pub fn push_members(out: &mut String, parts: &[&str]) {
    if parts.iter().any(|part| !part.is_empty()) && !out.is_empty() && !out.ends_with('{') {
        out.push(',');
    }
    parts.iter().for_each(|part| out.push_str(part));
}

/// Whether arrays and objects nest deeper than `limit`. Values that are only skipped have no limit
/// of their own.
pub fn nests_deeper_than(json: &str, limit: usize) -> bool {
    let mut rest = json.as_bytes();
    if rest.len() <= limit
        || memchr_iter(b'{', rest).count() + memchr_iter(b'[', rest).count() <= limit
    {
        return false;
    }
    let mut depth = 0usize;
    while let Some((byte, after)) = rest.split_first() {
        rest = after;
        match byte {
            b'"' => rest = after_string(rest),
            b'{' | b'[' if depth == limit => return true,
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    false
}

/// `rest` starts inside a string.
fn after_string(mut rest: &[u8]) -> &[u8] {
    while let Some(quote) = memchr(b'"', rest) {
        let backslashes = rest[..quote]
            .iter()
            .rev()
            .take_while(|byte| **byte == b'\\')
            .count();
        rest = &rest[quote + 1..];
        if backslashes % 2 == 0 {
            return rest;
        }
    }
    &[]
}

/// The start of someone else's text, for a message.
pub fn clip(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// Reads a document that a person or a tenant wrote. The error names the member at fault.
pub fn read_with_path<T: de::DeserializeOwned>(text: &str) -> Result<T, Invalid> {
    let mut reader = serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}'));
    let value = serde_path_to_error::deserialize(&mut reader)
        .map_err(|error| Invalid::new(clip(&error.to_string(), 1000)))?;
    reader.end().map_err(Invalid::new)?;
    Ok(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_brackets_outside_strings_nest() {
        for (json, depth) in [
            (r#"[{"a":[]},{"b":{}}]"#, 3),
            (r#"["[[[{{{"]"#, 1),
            (r#"["\"[[[","\\\"[[["]"#, 1),
            (r#"["\\",[["]]]\\\\",[]]]]"#, 4),
            (r#"[["[[[ never closed"#, 2),
        ] {
            assert!(
                nests_deeper_than(json, depth - 1) && !nests_deeper_than(json, depth),
                "{json}"
            );
        }
    }
}
