/// Percent-encodes a path segment or a query value.
pub fn encode(text: &str) -> String {
    let mut encoded = String::with_capacity(text.len());
    for byte in text.bytes() {
        if byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) {
            encoded.push(byte.into());
        } else {
            encoded += &format!("%{byte:02X}");
        }
    }
    encoded
}

pub(super) fn with_query(url: &str, name: &str, value: &str) -> String {
    let url = without_fragment(url);
    let separator = if url.contains('?') { '&' } else { '?' };
    format!("{url}{separator}{}={}", encode(name), encode(value))
}

/// The scheme, the authority, and the path with its query. The host validates each.
pub(super) fn split(url: &str) -> Option<(&str, &str, String)> {
    let (scheme, rest) = without_fragment(url).split_once("://")?;
    let (authority, target) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    Some((
        scheme,
        authority,
        if target.starts_with('/') {
            target.into()
        } else {
            format!("/{target}")
        },
    ))
}

fn without_fragment(url: &str) -> &str {
    url.split_once('#').map_or(url, |(url, _)| url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_split_into_what_wasi_wants() {
        assert_eq!(
            split("https://a.test"),
            Some(("https", "a.test", "/".into()))
        );
        assert_eq!(
            split("http://[::1]:80?x=/y#z"),
            Some(("http", "[::1]:80", "/?x=/y".into()))
        );
        assert_eq!(split("a.test/path"), None);
    }

    #[test]
    fn query_values_cannot_add_parameters() {
        let url = with_query(&with_query("http://a.test/#top", "q", "é&b=1"), "n", "2");
        assert_eq!(url, "http://a.test/?q=%C3%A9%26b%3D1&n=2");
    }
}
