//! RFC 6570 templates. The host passes a template's variables but does not name the template, so the SDK has to tell
//! which one fits. It matches as the host does.

mod escapes;
mod expression;

use escapes::{respelled, with_lower_scheme};
use expression::Expression;
use serde_json::{Map, Value};

/// The template's variables in a URI, if it fits.
pub(crate) fn variables(template: &str, uri: &str) -> Option<Map<String, Value>> {
    UriTemplate::parse(&with_lower_scheme(template))?.matches(&respelled(&with_lower_scheme(uri)))
}

enum Part {
    Literal(String),
    Expression(Expression),
}

struct UriTemplate {
    parts: Vec<Part>,
}

impl Part {
    fn literal(text: &str) -> Option<Self> {
        (!text.is_empty()).then(|| Self::Literal(respelled(text)))
    }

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
    fn parse(text: &str) -> Option<Self> {
        let mut parts = Vec::new();
        let mut rest = text;
        while let Some((literal, after)) = rest.split_once('{') {
            let (inside, after) = after.split_once('}')?;
            let expression = Expression::parse(inside)?;
            parts.extend(Part::literal(literal));
            match parts.last_mut() {
                // A query's parameters may come in any order.
                Some(Part::Expression(last)) if last.is_query() && expression.is_query() => {
                    last.variables.extend(expression.variables);
                }
                _ => parts.push(Part::Expression(expression)),
            }
            rest = after;
        }
        parts.extend(Part::literal(rest));
        Some(Self { parts })
    }

    /// The variables' values. Each ends where the text after it first fits, or the last one where
    /// the path's end does, so that matching never backtracks.
    fn matches(&self, uri: &str) -> Option<Map<String, Value>> {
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

    #[test]
    fn every_operator_and_modifier_matches() {
        for (template, uri, expected) in [
            ("a://{x}/data", "a://%C3%A9/data", json!({"x": "é"})),
            ("a://{x}/data", "a://1/2/data", Value::Null),
            ("a://{x}", "a://", Value::Null),
            ("a://{+p}/raw", "a://1/2/raw", json!({"p": "1/2"})),
            ("a://x{/p*}", "a://x/1/2%2F", json!({"p": ["1", "2/"]})),
            ("a://x{/p}", "a://x/1/2", Value::Null),
            ("a://x{/p}/{q}", "a://x/1/2", json!({"p": "1", "q": "2"})),
            ("a://{n}{.e}", "a://b.c.md", json!({"n": "b.c", "e": "md"})),
            ("a://m{;x,y}", "a://m;y=2", json!({"y": "2"})),
            ("a://x{?p}{&q}", "a://x?q=a+b", json!({"q": "a b"})),
            ("a://x{?by*}", "a://x?k=v", json!({"by": {"k": "v"}})),
            ("a://x{#at}", "a://x#1/2", json!({"at": "1/2"})),
            ("a://{x:2}", "a://abc", Value::Null),
            ("a://über/{x}", "A://%c3%bcber/%2541", json!({"x": "%41"})),
        ] {
            assert_eq!(json!(variables(template, uri)), expected, "{uri}");
        }
    }
}
