//! Percent-encoding, as URIs are compared and as variables are read.

/// RFC 3986's reserved characters mean something else when they are encoded, and so does `%`.
const DISTINCT_WHEN_ENCODED: &[u8] = b":/?#[]@!$&'()*+,;=%";

/// One spelling for comparisons, with no needless escapes.
pub(super) fn respelled(text: &str) -> String {
    decode_except(text, DISTINCT_WHEN_ENCODED)
}

pub(super) fn with_lower_scheme(uri: &str) -> String {
    let mut text = uri.to_owned();
    if let Some(end) = uri.find([':', '/', '{'])
        && uri[end..].starts_with(':')
    {
        text[..end].make_ascii_lowercase();
    }
    text
}

pub(super) fn decoded(text: &str) -> String {
    decode_except(text, &[])
}

fn decode_except(text: &str, kept: &[u8]) -> String {
    let mut bytes = Vec::with_capacity(text.len());
    let mut rest = text.as_bytes();
    while let Some((&first, after)) = rest.split_first() {
        match escape(rest) {
            Some(byte) if kept.contains(&byte) => bytes.extend(rest[..3].to_ascii_uppercase()),
            Some(byte) => bytes.push(byte),
            None => {
                // A bare `%` must not form an escape with what is decoded after it.
                match first {
                    b'%' if kept.contains(&b'%') => bytes.extend(b"%25"),
                    _ => bytes.push(first),
                }
                rest = after;
                continue;
            }
        }
        rest = &rest[3..];
    }
    String::from_utf8_lossy(&bytes).into()
}

/// The byte of the escape that `text` starts with.
fn escape(text: &[u8]) -> Option<u8> {
    let [b'%', high, low, ..] = *text else {
        return None;
    };
    let digit = |byte: u8| char::from(byte).to_digit(16);
    u8::try_from(digit(high)? * 16 + digit(low)?).ok()
}
