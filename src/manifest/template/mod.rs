//! Matches URIs against the RFC 6570 templates that plugins declare.

mod expression;

use expression::Expression;
use serde_json::{Map, Value};

use crate::protocol::Invalid;

const MAX_PARTS: usize = 32;

enum Part {
    Literal(String),
    Expression(Expression),
}

pub struct UriTemplate {
    parts: Vec<Part>,
}

impl Part {
    fn lead(&self) -> Option<char> {
        match self {
            Self::Literal(_) => None,
            Self::Expression(expression) => expression.lead(),
        }
    }

    /// Whether it is a query or a fragment.
    fn follows_path(&self) -> bool {
        matches!(self.lead(), Some('?' | '&' | '#'))
    }
}

impl UriTemplate {
    pub fn parse(text: &str) -> Result<Self, Invalid> {
        let mut parts = Vec::new();
        let mut count = 0;
        let mut rest = text;
        while let Some((literal, after)) = rest.split_once('{') {
            let (inside, after) = after.split_once('}').ok_or("a { is not closed")?;
            let expression = Expression::parse(inside)?;
            count += usize::from(!literal.is_empty()) + expression.variables.len();
            parts.extend((!literal.is_empty()).then(|| Part::Literal(literal.to_owned())));
            match parts.last_mut() {
                // A query's parameters may come in any order.
                Some(Part::Expression(last)) if last.is_query() && expression.is_query() => {
                    last.variables.extend(expression.variables);
                }
                _ => parts.push(Part::Expression(expression)),
            }
            rest = after;
        }
        parts.extend((!rest.is_empty()).then(|| Part::Literal(rest.to_owned())));
        if count + usize::from(!rest.is_empty()) > MAX_PARTS {
            return Err(format!("it has over {MAX_PARTS} parts").into());
        }
        Ok(Self { parts })
    }

    /// The variables' values. Each ends where the text after it first fits, or the last one where
    /// the path's end does, so that matching never backtracks.
    pub fn matches(&self, uri: &str) -> Option<Map<String, Value>> {
        let mut values = Map::new();
        let mut rest = uri;
        let mut follows_expression = false;
        for (index, part) in self.parts.iter().enumerate() {
            match part {
                Part::Literal(literal) => rest = rest.strip_prefix(literal)?,
                Part::Expression(expression) => {
                    let text = room(rest, part, &self.parts[index + 1..])?;
                    let taken = expression.read(text, &mut values)?;
                    // In `{a}{b}` nothing says where `a` ends, so it has taken all.
                    if taken == 0 && expression.lead().is_none() && !follows_expression {
                        return None;
                    }
                    rest = &rest[taken..];
                }
            }
            follows_expression = matches!(part, Part::Expression(_));
        }
        rest.is_empty().then_some(values)
    }
}

/// The start of `text` that an expression may take, and still leave the later parts theirs.
fn room<'a>(mut text: &'a str, own: &Part, later: &[Part]) -> Option<&'a str> {
    let before = |text: &'a str, found: Option<usize>| &text[..found.unwrap_or(text.len())];
    for lead in later.iter().filter(|part| part.follows_path()) {
        if lead.lead() != own.lead() && !(own.lead() == Some('?') && lead.lead() == Some('&')) {
            text = before(text, text.find(lead.lead()?));
        }
    }
    let path_end = later.iter().rposition(|part| !part.follows_path());
    let later = &later[..path_end.map_or(0, |last| last + 1)];
    let literal = later.iter().enumerate().find_map(|(at, part)| match part {
        Part::Literal(literal) => Some((literal, at + 1 == later.len())),
        Part::Expression(_) => None,
    });
    text = match literal {
        Some((last, true)) => text.strip_suffix(last)?,
        Some((next, false)) => {
            // The literal may begin with the expression's own lead, as in `{/a}/{b}`.
            let body = own.lead().and_then(|lead| text.strip_prefix(lead));
            let after_lead = body.and_then(|body| Some(body.find(next)? + 1));
            &text[..after_lead.or_else(|| text.find(next))?]
        }
        None => text,
    };
    Some(match later.first().and_then(Part::lead) {
        next if next == own.lead() => text,
        // An extension is what follows the last dot of the last segment.
        Some('.') => before(
            text,
            text.rfind('.').filter(|at| !text[*at..].contains('/')),
        ),
        Some(';') => before(text, text.find(';')),
        _ => text,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn check(cases: &[(&str, &str, Value)]) {
        for (template, uri, expected) in cases {
            let found = UriTemplate::parse(template).unwrap().matches(uri);
            assert_eq!(json!(found), *expected, "{template} {uri}");
        }
    }

    #[test]
    fn variables_take_their_part_of_a_uri() {
        check(&[
            ("note://{name}", "note://a%20b,c", json!({"name": "a b,c"})),
            ("note://{name}", "note://a/b", Value::Null),
            ("note://{name}", "note://", Value::Null),
            (
                "f:///{+path}.md",
                "f:///a.md/b.md",
                json!({"path": "a.md/b"}),
            ),
            (
                "f:///{+p}.md{?v}",
                "f:///a.md/b.md?v=1",
                json!({"p": "a.md/b", "v": "1"}),
            ),
            ("t://{a}/x/{b}", "t://1/x/2", json!({"a": "1", "b": "2"})),
            ("t://{a}/data", "t://1/data/more", Value::Null),
            (
                "t://find{?q,n}",
                "t://find?q=a+b&other=1",
                json!({"q": "a b"}),
            ),
            ("t://find{?q}", "t://find", json!({})),
        ]);
    }

    #[test]
    fn every_operator_and_modifier_matches() {
        let files = "code://{project}/files{/path*}";
        check(&[
            (
                files,
                "code://p/files/a/b%20c",
                json!({"project": "p", "path": ["a", "b c"]}),
            ),
            (files, "code://p/files", json!({"project": "p"})),
            (files, "code://p/filesystem", Value::Null),
            ("t://x{/a,b}", "t://x/1/2", json!({"a": "1", "b": "2"})),
            ("t://x{/a}", "t://x/1/2", Value::Null),
            ("t://x{/a}/{b}", "t://x/1/2", json!({"a": "1", "b": "2"})),
            ("t://x{/a}/{b}", "t://x/2", json!({"b": "2"})),
            ("t://x{/a}{/b}", "t://x/1/2", json!({"a": "1", "b": "2"})),
            (
                "t://x{/a*,b}/end",
                "t://x/1/2/3/end",
                json!({"a": ["1", "2"], "b": "3"}),
            ),
            (
                "t://{name}{.ext}",
                "t://a.b.md",
                json!({"name": "a.b", "ext": "md"}),
            ),
            ("t://{name}{.ext}", "t://a", json!({"name": "a"})),
            (
                "t://x{/p*}{.ext}",
                "t://x/a.b/c.md",
                json!({"p": ["a.b", "c"], "ext": "md"}),
            ),
            ("t://{x,y}", "t://1,2", json!({"x": "1", "y": "2"})),
            ("t://{list*}", "t://1,2", json!({"list": ["1", "2"]})),
            (
                "t://{m}{;x,y}",
                "t://m;y=2;x",
                json!({"m": "m", "x": "", "y": "2"}),
            ),
            (
                "t://{+p}{#at}",
                "t://a/b#c/d",
                json!({"p": "a/b", "at": "c/d"}),
            ),
            (
                "t://x{?a}{&b}{#c}",
                "t://x?b=2&a=1#3",
                json!({"a": "1", "b": "2", "c": "3"}),
            ),
            (
                "t://x?a={a}{&b}",
                "t://x?a=1&b=2",
                json!({"a": "1", "b": "2"}),
            ),
            (
                "t://x{?tag*}",
                "t://x?tag=a&tag=b",
                json!({"tag": ["a", "b"]}),
            ),
            (
                "t://x{?n,by*}",
                "t://x?n=1&k=v",
                json!({"n": "1", "by": {"k": "v"}}),
            ),
            ("t://{id:1}/{id}", "t://é/été", json!({"id": "été"})),
            ("t://{id:2}", "t://abc", Value::Null),
            ("{+any}", "a://b", json!({"any": "a://b"})),
        ]);
    }

    #[test]
    fn other_text_is_no_template() {
        for template in ["t://{a", "t://{}", "t://{=a}", "t://{a:b}", "t://{a,}"] {
            assert!(UriTemplate::parse(template).is_err(), "{template}");
        }
    }
}
