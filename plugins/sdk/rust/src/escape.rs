//! Writes and reads JSON strings, sixteen bytes at a time.
//!
//! With a long text, serde_json's way of doing that costs more than all else that a plugin does.
//! The libraries that do better need a compiler flag in each plugin's own build.

const LANES: usize = 16;

/// The same bytes as serde_json writes.
#[cfg_attr(target_arch = "wasm32", target_feature(enable = "simd128"))]
pub(crate) fn push_string(out: &mut Vec<u8>, text: &str) {
    let mut rest = text.as_bytes();
    out.push(b'"');
    while let Some(block) = rest.first_chunk() {
        // A copy of a fixed length is one instruction, and any other is a call of the host.
        out.extend_from_slice(block);
        let plain = plain_bytes(block);
        rest = &rest[plain..];
        if plain < LANES {
            out.truncate(out.len() - LANES + plain);
            push_byte(out, rest[0]);
            rest = &rest[1..];
        }
    }
    rest.iter().for_each(|byte| push_byte(out, *byte));
    out.push(b'"');
}

#[inline(always)]
fn push_byte(out: &mut Vec<u8>, byte: u8) {
    const HEX: &[u8; 16] = b"0123456789abcdef";
    let letter = match byte {
        b'"' | b'\\' => byte,
        b'\n' => b'n',
        b'\r' => b'r',
        b'\t' => b't',
        0x08 => b'b',
        0x0c => b'f',
        0x20.. => return out.push(byte),
        _ => {
            let [high, low] = [byte >> 4, byte & 0xf].map(|digit| HEX[usize::from(digit)]);
            return out.extend_from_slice(&[b'\\', b'u', b'0', b'0', high, low]);
        }
    };
    out.extend_from_slice(&[b'\\', letter]);
}

/// The text of the string that `json` starts with, and what follows it. `None` if it is malformed.
#[cfg_attr(target_arch = "wasm32", target_feature(enable = "simd128"))]
pub(crate) fn read_string(json: &str) -> Option<(String, &str)> {
    let mut rest = json.strip_prefix('"')?.as_bytes();
    let mut out = Vec::with_capacity(rest.len());
    loop {
        if let Some(block) = rest.first_chunk() {
            out.extend_from_slice(block);
            let plain = plain_bytes(block);
            rest = &rest[plain..];
            if plain == LANES {
                continue;
            }
            out.truncate(out.len() - LANES + plain);
        }
        rest = match rest {
            [b'"', after @ ..] => {
                out.shrink_to_fit();
                // SAFETY: it has all of the text's bytes in order, with a character for each escape.
                let text = unsafe { String::from_utf8_unchecked(out) };
                return Some((text, &json[json.len() - after.len()..]));
            }
            [b'\\', b'u', ..] => {
                let (character, after) = read_unicode_escape(rest)?;
                character
                    .encode_utf8(&mut [0; 4])
                    .bytes()
                    .for_each(|byte| out.push(byte));
                after
            }
            [b'\\', letter, after @ ..] => {
                out.push(meaning_of(*letter)?);
                after
            }
            [plain @ 0x20..=0xff, after @ ..] => {
                out.push(*plain);
                after
            }
            _ => return None,
        };
    }
}

#[inline(always)]
fn meaning_of(letter: u8) -> Option<u8> {
    match letter {
        b'"' | b'\\' | b'/' => Some(letter),
        b'n' => Some(b'\n'),
        b'r' => Some(b'\r'),
        b't' => Some(b'\t'),
        b'b' => Some(0x08),
        b'f' => Some(0x0c),
        _ => None,
    }
}

/// Reads one `\uXXXX`, or two if they are a surrogate pair.
fn read_unicode_escape(rest: &[u8]) -> Option<(char, &[u8])> {
    let unit = |at: usize| {
        let digits = rest.get(at..at + 6)?.strip_prefix(br"\u")?;
        let add = |sum: u16, digit: &u8| Some(sum << 4 | char::from(*digit).to_digit(16)? as u16);
        digits.iter().try_fold(0, add)
    };
    let character = char::decode_utf16([0, 6].into_iter().map_while(unit))
        .next()?
        .ok()?;
    Some((character, &rest[6 * character.len_utf16()..]))
}

/// How many bytes precede the first that needs an escape.
#[cfg(target_arch = "wasm32")]
#[target_feature(enable = "simd128")]
fn plain_bytes(block: &[u8; LANES]) -> usize {
    use std::arch::wasm32::{u8x16_bitmask, u8x16_eq, u8x16_lt, u8x16_splat, v128_load, v128_or};

    // SAFETY: the block has sixteen bytes, and the load needs no alignment.
    let bytes = unsafe { v128_load(block.as_ptr().cast()) };
    let quotes = u8x16_eq(bytes, u8x16_splat(b'"'));
    let backslashes = u8x16_eq(bytes, u8x16_splat(b'\\'));
    let controls = u8x16_lt(bytes, u8x16_splat(0x20));
    let special = v128_or(v128_or(quotes, backslashes), controls);
    u8x16_bitmask(special).trailing_zeros() as usize
}

#[cfg(not(target_arch = "wasm32"))]
fn plain_bytes(block: &[u8; LANES]) -> usize {
    let is_plain = |byte: &&u8| !matches!(byte, b'"' | b'\\' | ..0x20);
    block.iter().take_while(is_plain).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_character_in_each_place_is_written_as_by_serde_json_and_read_back() {
        for character in ('\0'..='\u{ff}').chain(['€', '😀']) {
            for place in 0..=2 * LANES {
                let text = format!("{0}{character}{character}{0}", "a".repeat(place));
                let mut out = Vec::new();
                push_string(&mut out, &text);
                assert_eq!(out, serde_json::to_vec(&text).unwrap());
                let json = String::from_utf8(out).unwrap() + ",é";
                assert_eq!(read_string(&json), Some((text, ",é")));
            }
        }
    }

    #[test]
    fn a_string_is_read_or_refused_as_by_serde_json() {
        for inside in [
            r"\u00e9\u20AC\/",
            r"\ud83d\ude00\u0041",
            r"\ud83d",
            r"\ud83d\u0041",
            r"\ude00",
            r"\u12g4",
            r"\x",
            r"\",
            "\n",
        ] {
            for place in 0..=LANES {
                let json = format!("\"{0}{inside}{0}\"", "a".repeat(place));
                let text = read_string(&json).map(|(text, _)| text);
                assert_eq!(text, serde_json::from_str(&json).ok(), "{json}");
            }
        }
    }
}
