//! Matches URIs against the RFC 6570 templates that plugins declare.

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};

use crate::protocol::Invalid;

const MAX_PARTS: usize = 32;

enum Part {
    Literal(String),
    Variable { name: String, spans_segments: bool },
}

pub struct UriTemplate {
    parts: Vec<Part>,
    query: Vec<String>,
}

impl UriTemplate {
    pub fn parse(text: &str) -> Result<Self, Invalid> {
        let mut parts = Vec::new();
        let mut query = Vec::new();
        let mut rest = text;
        while let Some((literal, after)) = rest.split_once('{') {
            let (expression, after) = after.split_once('}').ok_or("a { is not closed")?;
            let (operator, names) =
                expression.split_at(usize::from(expression.starts_with(['+', '?', '&'])));
            let is_name = |name: &str| {
                !name.is_empty()
                    && name
                        .bytes()
                        .all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
            };
            parts.extend((!literal.is_empty()).then(|| Part::Literal(literal.to_owned())));
            match operator {
                "?" | "&" if names.split(',').all(is_name) => {
                    query.extend(names.split(',').map(str::to_owned))
                }
                "" | "+"
                    if is_name(names)
                        && matches!(parts.last(), Some(Part::Literal(_)))
                        && query.is_empty() =>
                {
                    parts.push(Part::Variable {
                        name: names.to_owned(),
                        spans_segments: operator == "+",
                    });
                }
                _ => {
                    return Err(format!(
                        "{{{expression}}} is none of {{name}} or {{+name}} after some text, and \
                         {{?a,b}} at the end"
                    )
                    .into());
                }
            }
            rest = after;
        }
        parts.extend((!rest.is_empty()).then(|| Part::Literal(rest.to_owned())));
        if parts.len() + query.len() > MAX_PARTS {
            return Err(format!("it has over {MAX_PARTS} parts").into());
        }
        Ok(Self { parts, query })
    }

    /// The variables' values. Each ends where the text after it first fits, or the last one where
    /// the URI's end does, so that matching never backtracks.
    pub fn matches(&self, uri: &str) -> Option<Map<String, Value>> {
        let (mut rest, query) = uri
            .split_once('?')
            .filter(|_| !self.query.is_empty())
            .unwrap_or((uri, ""));
        let mut values = Map::new();
        for (index, part) in self.parts.iter().enumerate() {
            let (name, spans_segments) = match part {
                Part::Literal(literal) => {
                    rest = rest.strip_prefix(literal)?;
                    continue;
                }
                Part::Variable {
                    name,
                    spans_segments,
                } => (name, spans_segments),
            };
            let end = match &self.parts[index + 1..] {
                [Part::Literal(last)] => rest.strip_suffix(last)?.len(),
                [Part::Literal(next), ..] => rest.find(next)?,
                _ => rest.len(),
            };
            let (value, after) = rest.split_at(end);
            if value.is_empty() || (!spans_segments && value.contains(['/', '?', '#'])) {
                return None;
            }
            values.insert(
                name.clone(),
                percent_decode_str(value).decode_utf8_lossy().into(),
            );
            rest = after;
        }
        let given = url::form_urlencoded::parse(query.as_bytes())
            .filter(|(name, _)| self.query.iter().any(|known| known == name));
        values.extend(given.map(|(name, value)| (name.into_owned(), value.into())));
        rest.is_empty().then_some(values)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn variables_take_their_part_of_a_uri() {
        for (template, uri, expected) in [
            ("note://{name}", "note://a%20b", json!({"name": "a b"})),
            ("note://{name}", "note://a/b", Value::Null),
            ("note://{name}", "note://", Value::Null),
            (
                "file:///{+path}.md",
                "file:///a.md/b.md",
                json!({"path": "a.md/b"}),
            ),
            ("t://{a}/x/{b}", "t://1/x/2", json!({"a": "1", "b": "2"})),
            ("t://{a}/data", "t://1/data/more", Value::Null),
            (
                "t://find{?q,n}",
                "t://find?q=a+b&other=1",
                json!({"q": "a b"}),
            ),
            ("t://find{?q}", "t://find", json!({})),
        ] {
            assert_eq!(
                json!(UriTemplate::parse(template).unwrap().matches(uri)),
                expected,
                "{template} {uri}"
            );
        }
        for template in ["t://{a", "t://{a}{b}", "t://{/a}", "t://{}"] {
            assert!(UriTemplate::parse(template).is_err(), "{template}");
        }
    }
}
