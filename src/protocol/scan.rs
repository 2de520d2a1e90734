//! Finds where a JSON value ends, and checks its grammar on the way.
//!
//! Every byte of each request and result passes through here. It accepts just what serde_json can
//! skip, but looks at a string 32 bytes at a time.

use wide::u8x32;

const LANES: usize = 32;

#[derive(Debug, PartialEq)]
pub(super) enum Flaw {
    Malformed,
    TooDeep,
}

/// The length of the value that `text` starts with, in which arrays and objects may nest `max_depth`
/// deep.
pub(super) fn value_length(text: &[u8], max_depth: usize) -> Result<usize, Flaw> {
    // What closes each array and object that is open.
    let mut open = Vec::new();
    let mut at = 0;
    loop {
        if let Some(&opening @ (b'[' | b'{')) = text.get(at) {
            if open.len() == max_depth {
                return Err(Flaw::TooDeep);
            }
            let closing = if opening == b'[' { b']' } else { b'}' };
            at = after_space(text, at + 1);
            if text.get(at) != Some(&closing) {
                open.push(closing);
                at = item_start(text, at, closing).ok_or(Flaw::Malformed)?;
                continue;
            }
            at += 1;
        } else {
            at = scalar_end(text, at).ok_or(Flaw::Malformed)?;
        }
        // A value has ended, and with it perhaps some that it is in.
        loop {
            let Some(&closing) = open.last() else {
                return Ok(at);
            };
            at = after_space(text, at);
            match text.get(at) {
                Some(b',') => {
                    let next = after_space(text, at + 1);
                    at = item_start(text, next, closing).ok_or(Flaw::Malformed)?;
                    break;
                }
                Some(mark) if *mark == closing => {
                    open.pop();
                    at += 1;
                }
                _ => return Err(Flaw::Malformed),
            }
        }
    }
}

#[inline]
pub(super) fn after_space(text: &[u8], mut at: usize) -> usize {
    while matches!(text.get(at), Some(b' ' | b'\t' | b'\n' | b'\r')) {
        at += 1;
    }
    at
}

/// Where an item's value starts. In an object that is after its name.
#[inline]
fn item_start(text: &[u8], at: usize, closing: u8) -> Option<usize> {
    if closing == b']' {
        return Some(at);
    }
    let colon = after_space(text, string_end(text, at)?);
    (text.get(colon) == Some(&b':')).then(|| after_space(text, colon + 1))
}

#[inline]
fn scalar_end(text: &[u8], at: usize) -> Option<usize> {
    let word_end = |word: &[u8]| text[at..].starts_with(word).then_some(at + word.len());
    match text.get(at)? {
        b'"' => string_end(text, at),
        b't' => word_end(b"true"),
        b'f' => word_end(b"false"),
        b'n' => word_end(b"null"),
        b'-' => number_end(text, at + 1),
        _ => number_end(text, at),
    }
}

fn number_end(text: &[u8], start: usize) -> Option<usize> {
    let digits_end = |from: usize| {
        let digits = text[from..].iter().take_while(|byte| byte.is_ascii_digit());
        Some(from + digits.count()).filter(|end| *end > from)
    };
    let mut at = digits_end(start)?;
    if text[start] == b'0' && at > start + 1 {
        return None;
    }
    if text.get(at) == Some(&b'.') {
        at = digits_end(at + 1)?;
    }
    if matches!(text.get(at), Some(b'e' | b'E')) {
        let has_sign = matches!(text.get(at + 1), Some(b'+' | b'-'));
        at = digits_end(at + 1 + usize::from(has_sign))?;
    }
    Some(at)
}

/// Where the string that starts at `start` ends. Half of a surrogate pair passes.
#[inline]
pub(super) fn string_end(text: &[u8], start: usize) -> Option<usize> {
    if text.get(start) != Some(&b'"') {
        return None;
    }
    let mut block = start + 1;
    // What follows a backslash is a part of its escape, and may be in the next block.
    let mut escaped = 0_u64;
    loop {
        let mut special = special_bytes(text.get(block..)?) & !escaped as u32;
        while special != 0 {
            let lane = special.trailing_zeros();
            let at = block + lane as usize;
            match text.get(at)? {
                b'\\' if is_escape(&text[at + 1..]) => escaped = 0b11 << lane,
                b'"' => return Some(at + 1),
                _ => return None,
            }
            special &= !escaped as u32;
        }
        escaped >>= LANES;
        block += LANES;
    }
}

/// `rest` follows a backslash.
#[inline]
fn is_escape(rest: &[u8]) -> bool {
    match rest {
        [b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => true,
        [b'u', a, b, c, d, ..] => [a, b, c, d].into_iter().all(u8::is_ascii_hexdigit),
        _ => false,
    }
}

/// A bit for each quote, backslash and control character among the first 32 bytes. What is past the
/// end counts as a control character.
#[inline]
fn special_bytes(text: &[u8]) -> u32 {
    let bytes = u8x32::from_array(text.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; LANES];
        padded[..text.len()].copy_from_slice(text);
        padded
    }));
    let quotes = bytes.simd_eq(u8x32::splat(b'"'));
    let backslashes = bytes.simd_eq(u8x32::splat(b'\\'));
    let controls = bytes.simd_eq(bytes & u8x32::splat(0x1f));
    (quotes | backslashes | controls).to_bitmask()
}

#[cfg(test)]
mod tests {
    use serde::de::IgnoredAny;

    use super::*;

    const PIECES: [&str; 30] = [
        "{", "}", "[", "]", ",", ":", "\"", "\\", "\\\\", "\\\"", " ", "\r\n", "\u{c}", "\u{1f}",
        "\u{7f}", "null", "tru", "0", "7", "-", "+", ".", "e", "E", "é", "\\u00e9", "\\ud800",
        "\\u12", "\"a\":", "",
    ];

    #[test]
    fn it_accepts_what_serde_json_skips() {
        let mut random = fastrand::Rng::with_seed(20);
        let mut accepted = 0;
        for _ in 0..30_000 {
            // The padding moves the escapes over the boundaries between blocks.
            let pad = "x".repeat(random.usize(..2 * LANES));
            let mut text = format!(
                r#"[{{"{pad}\"k" : -0.5e+3,"":[ ]}},"{pad}\\\\\n\u0041\"",10,false,{{}},null]"#
            );
            for _ in 0..random.usize(..3) {
                let start = text.floor_char_boundary(random.usize(1..text.len()));
                let end = text.floor_char_boundary(start + random.usize(..3));
                text.replace_range(start..end, PIECES[random.usize(..PIECES.len())]);
            }
            let mut values = serde_json::Deserializer::from_str(&text).into_iter::<IgnoredAny>();
            let expected = values.next().unwrap().map(|_| values.byte_offset()).ok();
            assert_eq!(value_length(text.as_bytes(), 9).ok(), expected, "{text}");
            accepted += usize::from(expected.is_some());
        }
        assert!((10_000..25_000).contains(&accepted), "{accepted}");
    }

    #[test]
    fn no_part_of_a_document_is_one() {
        let text = br#"{"a\u00e9\\":[1.5e-3,true,{"b":"\""}]}"#;
        for end in 0..text.len() {
            assert_eq!(value_length(&text[..end], 3), Err(Flaw::Malformed));
        }
        assert_eq!(value_length(text, 3), Ok(text.len()));
        assert_eq!(value_length(text, 2), Err(Flaw::TooDeep));
        assert_eq!(value_length(b"[[]]", 1), Err(Flaw::TooDeep));
    }
}
