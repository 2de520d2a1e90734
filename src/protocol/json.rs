//! Shallow JSON reading, for documents that mostly pass through.

use std::{borrow::Cow, fmt, marker::PhantomData};

use serde::{
    Deserialize, Deserializer, Serialize,
    de::{self, MapAccess, Visitor},
};
use serde_json::value::RawValue;

const MAX_MEMBERS: usize = 256;

/// An object's members, with their values left as text.
#[derive(Default)]
pub struct Members<'a>(Vec<(Cow<'a, str>, &'a RawValue)>);

impl<'a> Members<'a> {
    pub fn parse(text: &'a str) -> serde_json::Result<Self> {
        serde_json::from_str(text)
    }

    /// Takes the member `inner` apart in the same pass, since that one holds most of the bytes.
    pub fn parse_with<T: Deserialize<'a>>(text: &'a str, inner: &'static str) -> serde_json::Result<(Self, Option<T>)> {
        let mut reader = serde_json::Deserializer::from_str(text);
        let parsed = reader.deserialize_map(Collect { inner: Some(inner), kind: PhantomData })?;
        reader.end().map(|()| parsed)
    }

    /// Appends the object as JSON.
    pub fn write_to(&self, out: &mut String) {
        out.push('{');
        for (key, value) in &self.0 {
            match key {
                Cow::Borrowed(unescaped) => push_members(out, &["\"", unescaped, "\":", value.get()]),
                Cow::Owned(key) => push_members(out, &[&to_text(key), ":", value.get()]),
            }
        }
        out.push('}');
    }

    /// The last member of that name, as most parsers have it.
    pub fn get(&self, name: &str) -> Option<&'a RawValue> {
        self.0.iter().rfind(|(key, _)| key == name).map(|(_, value)| *value)
    }

    /// Like `get`, with `null` taken as absent.
    pub fn given(&self, name: &str) -> Option<&'a RawValue> {
        self.get(name).filter(|value| value.get() != "null")
    }

    pub fn text(&self, name: &str) -> Option<Cow<'a, str>> {
        self.get(name).and_then(text)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &'a RawValue)> {
        self.0.iter().map(|(key, value)| (key.as_ref(), *value))
    }
}

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de: 'a, 'a> Deserialize<'de> for Members<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Collect::<()> { inner: None, kind: PhantomData }).map(|(members, _)| members)
    }
}

/// Collects an object's members, and reads the one named `inner` as a `T`.
struct Collect<T> {
    inner: Option<&'static str>,
    kind: PhantomData<T>,
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for Collect<T> {
    type Value = (Members<'de>, Option<T>);

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let (mut members, mut inner) = (Vec::new(), None);
        while let Some(Text(key)) = map.next_key()? {
            if members.len() == MAX_MEMBERS {
                return Err(de::Error::custom(format!("an object has over {MAX_MEMBERS} members")));
            }
            if self.inner == Some(&key) {
                inner = map.next_value()?;
            } else {
                members.push((key, map.next_value()?));
            }
        }
        Ok((Members(members), inner))
    }
}

pub fn text(value: &RawValue) -> Option<Cow<'_, str>> {
    serde_json::from_str::<Text>(value.get()).ok().map(|text| text.0)
}

pub fn is_object(value: &RawValue) -> bool {
    value.get().starts_with('{')
}

pub fn is_string(value: &RawValue) -> bool {
    value.get().starts_with('"')
}

/// Serialises one of berth's own types, all of which have a JSON form.
pub fn to_text(value: &(impl Serialize + ?Sized)) -> String {
    serde_json::to_string(value).expect("the type has a JSON form")
}

/// An object's members without its braces, ready to be spliced into another.
pub fn to_members(object: &impl Serialize) -> String {
    let text = to_text(object);
    text[1..text.len() - 1].to_owned()
}

/// Appends members to an object that is being written.
pub fn push_members(out: &mut String, parts: &[&str]) {
    if parts.iter().any(|part| !part.is_empty()) && !out.is_empty() && !out.ends_with('{') {
        out.push(',');
    }
    parts.iter().for_each(|part| out.push_str(part));
}

/// Whether arrays and objects nest deeper than `limit`. `RawValue` has no limit of its own.
pub fn nests_deeper_than(json: &str, limit: usize) -> bool {
    let bytes = json.as_bytes();
    if memchr::memchr2_iter(b'{', b'[', bytes).nth(limit).is_none() {
        return false;
    }
    let (mut depth, mut in_string, mut escaped) = (0usize, false, false);
    for byte in bytes {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = in_string,
            b'"' => in_string = !in_string,
            b'{' | b'[' if !in_string && depth == limit => return true,
            b'{' | b'[' if !in_string => depth += 1,
            b'}' | b']' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    false
}

/// The start of someone else's text, for a message.
pub fn clip(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// Reads a document that a person or a tenant wrote. The error names the member at fault.
pub fn read_with_path<T: de::DeserializeOwned>(text: &str) -> Result<T, String> {
    let mut reader = serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}'));
    let value =
        serde_path_to_error::deserialize(&mut reader).map_err(|error| clip(&error.to_string(), 1000).to_owned())?;
    reader.end().map(|()| value).map_err(|error| error.to_string())
}
