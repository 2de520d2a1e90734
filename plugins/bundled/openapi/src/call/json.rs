//! Arguments and responses stay JSON text, so that a number of any size passes unchanged.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::value::RawValue;

pub type Members<'a> = IndexMap<String, &'a RawValue>;

/// The outermost level of a value.
pub enum Shape<'a> {
    Null,
    Scalar(String),
    Array(Vec<&'a RawValue>),
    Object(Members<'a>),
}

impl<'a> Shape<'a> {
    pub fn of(value: &'a RawValue) -> Result<Self, String> {
        Ok(match value.get().as_bytes().first() {
            Some(b'n') => Self::Null,
            Some(b'[') => Self::Array(parse(value.get())?),
            Some(b'{') => Self::Object(parse(value.get())?),
            _ => Self::Scalar(text_of(value)?),
        })
    }
}

pub fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, String> {
    serde_json::from_str(json).map_err(|error| format!("it cannot be read: {error}"))
}

pub fn is_null(value: &RawValue) -> bool {
    value.get() == "null"
}

pub fn is_compound(value: &RawValue) -> bool {
    value.get().starts_with(['[', '{'])
}

/// A string's content, or the JSON of anything else.
pub fn text_of(value: &RawValue) -> Result<String, String> {
    if value.get().starts_with('"') {
        return parse(value.get());
    }
    Ok(json_of(value))
}

/// The value's JSON without the white space between its tokens.
pub fn json_of(value: &RawValue) -> String {
    letters(value)
        .filter(|(letter, is_in_string)| *is_in_string || !letter.is_ascii_whitespace())
        .map(|(letter, _)| letter)
        .collect()
}

/// How many objects and arrays the value has within one another.
pub fn depth_of(value: &RawValue) -> usize {
    let mut depth = 0;
    let mut deepest = 0;
    for letter in letters(value) {
        match letter {
            ('{' | '[', false) => depth += 1,
            ('}' | ']', false) => depth -= 1,
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}

/// Each character of the JSON, and whether it is within a string.
fn letters(value: &RawValue) -> impl Iterator<Item = (char, bool)> {
    let mut is_in_string = false;
    let mut is_escaped = false;
    value.get().chars().map(move |letter| {
        if letter == '"' && !is_escaped {
            is_in_string = !is_in_string;
        }
        is_escaped = letter == '\\' && !is_escaped;
        (letter, is_in_string)
    })
}
