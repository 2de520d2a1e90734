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
    let url = url.split_once('#').map_or(url, |(url, _)| url);
    let separator = if url.contains('?') { '&' } else { '?' };
    format!("{url}{separator}{}={}", encode(name), encode(value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn query_values_cannot_add_parameters() {
        let url = with_query(&with_query("http://a.test/#top", "q", "é&b=1"), "n", "2");
        assert_eq!(url, "http://a.test/?q=%C3%A9%26b%3D1&n=2");
    }
}
