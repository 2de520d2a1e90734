//! Helpers for JSON that is kept as text.

use std::sync::LazyLock;

use memchr::{memchr, memmem::Finder};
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
    if rest.len() <= limit || weigh(json, |byte| matches!(byte, b'{' | b'[').into()) <= limit {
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

/// Adds up the weights of a text's bytes, each of which is at most 3.
#[inline]
pub fn weigh(text: &str, weight: impl Fn(u8) -> u8) -> usize {
    // A block's sum fits in a byte, which lets the compiler use vector instructions.
    let sum = |block: &[u8]| {
        let weights = block.iter().map(|byte| weight(*byte));
        usize::from(weights.fold(0, u8::wrapping_add))
    };
    let (blocks, rest) = text.as_bytes().as_chunks::<64>();
    blocks.iter().map(|block| sum(block)).sum::<usize>() + sum(rest)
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

/// Replaces each escape of half a surrogate pair by that of U+FFFD. JavaScript and Python write one
/// when text was cut inside a character, and most parsers refuse it.
pub fn mend_surrogates(mut json: String) -> String {
    const ESCAPE_BYTES: usize = r"\ud800".len();
    static ESCAPES: LazyLock<Finder> = LazyLock::new(|| Finder::new(r"\u"));
    let mut from = 0;
    while let Some(found) = ESCAPES.find(&json.as_bytes()[from..]) {
        let at = from + found;
        from = at + 2;
        let before = json.as_bytes()[..at].iter().rev();
        if before.take_while(|byte| **byte == b'\\').count() % 2 == 1 {
            continue;
        }
        let unit = |at: usize| {
            let digits = json.get(at..at + ESCAPE_BYTES)?.strip_prefix(r"\u")?;
            u16::from_str_radix(digits, 16).ok()
        };
        match unit(at) {
            Some(0xd800..0xdc00) if matches!(unit(at + ESCAPE_BYTES), Some(0xdc00..0xe000)) => {
                from = at + 2 * ESCAPE_BYTES;
            }
            Some(0xd800..0xe000) => json.replace_range(at..at + ESCAPE_BYTES, r"\ufffd"),
            _ => {}
        }
    }
    json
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
    fn only_halves_of_surrogate_pairs_are_replaced() {
        for (given, expected) in [
            (r#""ok \ud83d""#, r#""ok \ufffd""#),
            (r#""\uDE00é\ud83d\n""#, r#""\ufffdé\ufffd\n""#),
            (
                r#""\ud83d\ud83d\ude00\ude00""#,
                r#""\ufffd\ud83d\ude00\ufffd""#,
            ),
            (r#""\\ud83d \\\ud83d""#, r#""\\ud83d \\\ufffd""#),
            (r#""\u00e9\uéé"#, r#""\u00e9\uéé"#),
        ] {
            assert_eq!(mend_surrogates(given.into()), expected);
        }
    }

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
