//! Resource URIs. Clients respell them: Python's, for one, percent-encodes what is not ASCII.

use std::borrow::Cow;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::Invalid;

/// The longest resource URI. Postgres cannot index much more.
pub const MAX_URI_BYTES: usize = 2048;

/// RFC 3986's reserved characters mean something else when they are encoded, and so does `%`.
const DISTINCT_WHEN_ENCODED: &str = ":/?#[]@!$&'()*+,;=%";

/// What RFC 3986 allows only encoded, beside all that is not ASCII.
const ILLEGAL: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'<')
    .add(b'>')
    .add(b'\\')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}');

/// Checks that a resource URI can be stored and announced.
pub fn check_uri(uri: &str) -> Result<(), Invalid> {
    if uri.is_empty() || uri.len() > MAX_URI_BYTES || uri.contains(char::is_control) {
        return Err(format!(
            "a resource URI has 1 to {MAX_URI_BYTES} bytes and no control characters"
        )
        .into());
    }
    Ok(())
}

/// The one spelling by which URIs are compared. It has no needless escapes, and a scheme in lower
/// case. An HTTP URI also has its host in lower case, and no path if that is only a slash.
pub fn normalize(uri: &str) -> Cow<'_, str> {
    let decoded = decode(uri);
    let Some((scheme, rest)) = decoded.split_once(':') else {
        return decoded;
    };
    let is_http = ["http", "https"].map(|name| scheme.eq_ignore_ascii_case(name));
    let mut caseless_end = scheme.len();
    let mut end = decoded.len();
    if let Some(rest) = rest.strip_prefix("//").filter(|_| is_http.contains(&true)) {
        let path = rest.find(['/', '?', '#']).map_or("", |at| &rest[at..]);
        // A rule's pattern may have a star there, which stands for a path too.
        if !rest[..rest.len() - path.len()].contains(['@', '%', '*']) {
            caseless_end = end - path.len();
            end -= usize::from(path == "/");
        }
    }
    let caseless = &decoded[..caseless_end];
    let is_scheme = !scheme.contains(['/', '%', '*']);
    if !is_scheme || end == decoded.len() && !caseless.contains(|c: char| c.is_ascii_uppercase()) {
        return decoded;
    }
    (caseless.to_ascii_lowercase() + &decoded[caseless_end..end]).into()
}

/// Decodes each escape that means the same as its character, and puts the others in upper case.
pub fn decode(uri: &str) -> Cow<'_, str> {
    if !uri.contains('%') {
        return uri.into();
    }
    let mut text = String::with_capacity(uri.len());
    let mut rest = uri;
    while let Some(at) = rest.find('%') {
        text.push_str(&rest[..at]);
        rest = &rest[at..];
        let bytes: Vec<u8> = rest
            .as_bytes()
            .chunks(3)
            .take(4)
            .map_while(escape)
            .collect();
        let first = bytes.utf8_chunks().next();
        let character = first.and_then(|chunk| chunk.valid().chars().next());
        let taken = match (character, bytes.first()) {
            (Some(c), _) if !c.is_control() && !DISTINCT_WHEN_ENCODED.contains(c) => {
                text.push(c);
                3 * c.len_utf8()
            }
            (_, Some(_)) => {
                text.push_str(&rest[..3].to_ascii_uppercase());
                3
            }
            // A bare `%` must not form an escape with what is decoded after it.
            (_, None) => {
                text.push_str("%25");
                1
            }
        };
        rest = &rest[taken..];
    }
    text.push_str(rest);
    if text.len() > MAX_URI_BYTES {
        return uri.into();
    }
    text.into()
}

/// The spelling that RFC 3986 allows.
pub fn encode(uri: &str) -> String {
    utf8_percent_encode(&decode(uri), ILLEGAL).to_string()
}

fn escape(text: &[u8]) -> Option<u8> {
    let mut byte = [0];
    hex::decode_to_slice(text.strip_prefix(b"%")?, &mut byte).ok()?;
    Some(byte[0])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_uri_are_equal() {
        for (a, b) in [
            ("wiki://docs/über.md", "wiki://docs/%C3%BCber.md"),
            ("wiki://docs/%c3%bcber.md", "WIKI://docs/%C3%BCber%2Emd"),
            ("file:///a b/😀", "file:///a%20b/%F0%9F%98%80"),
            ("t://a%2fb%ff", "t://a%2Fb%FF"),
            ("t://100%", "t://100%25"),
            ("https://Example.com", "https://example.com/"),
        ] {
            assert_eq!(normalize(a), normalize(b));
        }
    }

    #[test]
    fn other_uris_stay_apart() {
        for (a, b) in [
            ("t://a/b", "t://a%2Fb"),
            ("t://%2541", "t://A"),
            ("t://%%34%31", "t://%41"),
            ("t://Name", "t://name"),
            ("t://a", "t://a/"),
            ("https://*", "https://*/"),
            ("t://a%0A", "t://a\n"),
            ("https://a.com/B", "https://a.com/b"),
        ] {
            assert_ne!(normalize(a), normalize(b));
        }
    }

    #[test]
    fn a_second_normalization_changes_nothing() {
        let mut random = fastrand::Rng::with_seed(1);
        let pieces = [
            "%", "25", "C3", "%bc", "%c3", "é", "4", "1", "/", ":", " ", "HTTP://", "A", "%00",
        ];
        for _ in 0..5000 {
            let uri: String = (0..6).map(|_| random.choice(pieces).unwrap()).collect();
            let normal = normalize(&uri);
            assert_eq!(normalize(&normal), normal, "{uri}");
            assert_eq!(normalize(&encode(&uri)), normal, "{uri}");
        }
    }
}
