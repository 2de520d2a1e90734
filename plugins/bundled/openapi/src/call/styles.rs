//! OpenAPI's parameter styles, which follow RFC 6570.

use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::value::RawValue;

use super::json::{Shape, is_null, json_of, text_of};
use crate::plan::{Serialization, Style};

const MAX_DEEP_OBJECT_DEPTH: usize = 16;
/// A name is repeated for each item, so a short argument could otherwise make a huge request.
const MAX_PAIRS: usize = 10_000;
const MAX_NAME_BYTES: usize = 1024;

const NOT_UNRESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');
/// What no part of a URL may hold as it is.
const NOT_IN_URL: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'#')
    .add(b'%')
    .add(b'<')
    .add(b'>')
    .add(b'[')
    .add(b'\\')
    .add(b']')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}');
const NOT_IN_QUERY_VALUE: &AsciiSet = &NOT_IN_URL.add(b'&').add(b'+').add(b'=');
/// RFC 6265's `cookie-octet`, without the `%` that marks an escape.
const NOT_IN_COOKIE: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'%')
    .add(b',')
    .add(b';')
    .add(b'\\');

/// Which characters are percent-encoded.
#[derive(Clone, Copy, PartialEq)]
pub enum Escape {
    /// All but the unreserved.
    Strict,
    /// For `allowReserved`. It still encodes what would end the value or change it.
    Reserved,
    /// For the document's own text in a URL.
    Literal,
    Cookie,
    /// For headers and the parts of a multipart body.
    None,
}

impl Escape {
    pub fn apply(self, text: &str) -> String {
        match self {
            Self::Strict => utf8_percent_encode(text, NOT_UNRESERVED).to_string(),
            Self::Reserved => encode_keeping_escapes(text, NOT_IN_QUERY_VALUE),
            Self::Literal => encode_keeping_escapes(text, NOT_IN_URL),
            Self::Cookie => utf8_percent_encode(text, NOT_IN_COOKIE).to_string(),
            Self::None => text.to_owned(),
        }
    }

    /// For a query or a URL-encoded form.
    pub fn in_query(serialization: Serialization) -> Self {
        if serialization.allow_reserved {
            Self::Reserved
        } else {
            Self::Strict
        }
    }

    fn for_names(self) -> Self {
        match self {
            Self::None => Self::None,
            _ => Self::Strict,
        }
    }
}

fn encode_keeping_escapes(text: &str, set: &'static AsciiSet) -> String {
    let mut encoded = String::new();
    for (index, part) in text.split('%').enumerate() {
        if index > 0 {
            let digits = part.as_bytes().get(..2);
            let is_escape = digits.is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit));
            encoded.push_str(if is_escape { "%" } else { "%25" });
        }
        encoded.extend(utf8_percent_encode(part, set));
    }
    encoded
}

/// A name and a value, both escaped.
pub type Pair = (String, String);

/// A value as escaped texts. A scalar is a list of one, and null a list of none.
enum Items {
    List(Vec<String>),
    Members(Vec<Pair>),
}

impl Items {
    fn of(value: &RawValue, how: Serialization, escape: Escape) -> Result<Self, String> {
        if how.json {
            return Ok(Self::List(vec![escape.apply(&json_of(value))]));
        }
        // The styles do not define nested values. JSON is what most servers take there.
        let escaped = |value: &RawValue| text_of(value).map(|text| escape.apply(&text));
        Ok(match Shape::of(value)? {
            Shape::Null => Self::List(Vec::new()),
            Shape::Scalar(text) => Self::List(vec![escape.apply(&text)]),
            Shape::Array(items) => {
                let items = items.into_iter().filter(|item| !is_null(item));
                Self::List(items.map(escaped).collect::<Result<_, _>>()?)
            }
            Shape::Object(members) => {
                let mut pairs = Vec::new();
                for (name, member) in members.iter().filter(|(_, member)| !is_null(member)) {
                    pairs.push((escape.for_names().apply(name), escaped(member)?));
                }
                Self::Members(pairs)
            }
        })
    }

    /// An object gives its names and values in turn.
    fn flatten(self) -> Vec<String> {
        match self {
            Self::List(items) => items,
            Self::Members(pairs) => pairs.into_iter().flat_map(<[_; 2]>::from).collect(),
        }
    }
}

/// Writes a value in the style `simple`, `label` or `matrix`.
pub fn expand(
    name: &str,
    value: &RawValue,
    how: Serialization,
    escape: Escape,
) -> Result<String, String> {
    if how.style == Style::Matrix {
        let pairs = pairs(name, value, how, escape)?.into_iter();
        let write = |(name, value): Pair| match value.as_str() {
            "" => format!(";{name}"),
            _ => format!(";{name}={value}"),
        };
        return Ok(pairs.map(write).collect());
    }
    let items = match Items::of(value, how, escape)? {
        Items::Members(pairs) if how.explode => pairs.iter().map(join_pair).collect(),
        items => items.flatten(),
    };
    Ok(match how.style {
        Style::Label if items.is_empty() => String::new(),
        Style::Label if how.explode => format!(".{}", items.join(".")),
        Style::Label => format!(".{}", items.join(",")),
        _ => items.join(","),
    })
}

/// Writes a value in a style that has names: those of queries, cookies and forms.
pub fn pairs(
    name: &str,
    value: &RawValue,
    how: Serialization,
    escape: Escape,
) -> Result<Vec<Pair>, String> {
    let mut pairs = Vec::new();
    if how.style == Style::DeepObject && !how.json {
        add_deep_pairs(name, value, escape, 0, &mut pairs)?;
        return Ok(pairs);
    }
    let name = escape.for_names().apply(name);
    match Items::of(value, how, escape)? {
        Items::Members(members) if how.explode => return Ok(members),
        Items::List(items) if how.explode => {
            for item in items {
                add_pair(&mut pairs, name.clone(), item)?;
            }
        }
        items => {
            let separator = match how.style {
                Style::SpaceDelimited => escape.apply(" "),
                Style::PipeDelimited => escape.apply("|"),
                _ => ",".into(),
            };
            let items = items.flatten();
            if !items.is_empty() {
                pairs.push((name, items.join(&separator)));
            }
        }
    }
    Ok(pairs)
}

/// OpenAPI defines one level, `a[b]=1`. Deeper ones follow the common `a[b][0][c]=1`.
fn add_deep_pairs(
    name: &str,
    value: &RawValue,
    escape: Escape,
    depth: usize,
    pairs: &mut Vec<Pair>,
) -> Result<(), String> {
    if depth > MAX_DEEP_OBJECT_DEPTH {
        return Err(format!("it is over {MAX_DEEP_OBJECT_DEPTH} levels deep"));
    }
    let members: Vec<_> = match Shape::of(value)? {
        Shape::Null => return Ok(()),
        Shape::Scalar(text) => {
            return add_pair(pairs, escape.for_names().apply(name), escape.apply(&text));
        }
        Shape::Array(items) => (0..)
            .map(|index: usize| index.to_string())
            .zip(items)
            .collect(),
        Shape::Object(members) => members.into_iter().collect(),
    };
    for (key, member) in members {
        add_deep_pairs(&format!("{name}[{key}]"), member, escape, depth + 1, pairs)?;
    }
    Ok(())
}

pub fn add_pair(pairs: &mut Vec<Pair>, name: String, value: String) -> Result<(), String> {
    if pairs.len() >= MAX_PAIRS {
        return Err(format!("it has over {MAX_PAIRS} values"));
    }
    if name.len() > MAX_NAME_BYTES {
        return Err(format!("it has a name of over {MAX_NAME_BYTES} bytes"));
    }
    pairs.push((name, value));
    Ok(())
}

fn join_pair((name, value): &Pair) -> String {
    format!("{name}={value}")
}

pub fn join_pairs(pairs: &[Pair], separator: &str) -> String {
    let pairs: Vec<_> = pairs.iter().map(join_pair).collect();
    pairs.join(separator)
}
