//! The host passes a template's variables but does not name the template, so the SDK has to tell which one fits.

pub(crate) fn matches(template: &str, uri: &str) -> bool {
    let Some((literal, (expression, template))) = template
        .split_once('{')
        .and_then(|(literal, rest)| Some((literal, rest.split_once('}')?)))
    else {
        return template == uri;
    };
    let Some(uri) = uri.strip_prefix(literal) else {
        return false;
    };
    let stops: &[char] = match expression.chars().next() {
        Some('?') if uri.starts_with('?') => &['#'],
        Some('?') => return matches(template, uri),
        Some('+') => &[],
        _ => &['/', '?', '#'],
    };
    let longest = uri.find(stops).unwrap_or(uri.len());
    (1..=longest)
        .rev()
        .filter_map(|end| uri.get(end..))
        .any(|rest| matches(template, rest))
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn a_plain_variable_stays_within_a_segment() {
        assert!(matches("a://{x}/data", "a://é/data"));
        assert!(matches("a://{x}.{y}", "a://b.c.d"));
        assert!(!matches("a://{x}/data", "a://1/2/data"));
        assert!(!matches("a://{x}", "a://"));
        assert!(!matches("a://{x}", "b://1"));
    }

    #[test]
    fn a_reserved_variable_crosses_segments() {
        assert!(matches("a://{+path}/raw", "a://1/2/raw"));
        assert!(!matches("a://{+path}/raw", "a://1/2"));
    }

    #[test]
    fn a_query_is_optional() {
        assert!(matches("a://{x}{?p,q}", "a://1"));
        assert!(matches("a://{x}{?p,q}", "a://1?q=2/3"));
        assert!(!matches("a://{x}{?p,q}", "a://1/2"));
    }
}
