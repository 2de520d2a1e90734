//! Takes JSON objects apart and puts them together, with their values left as text.

use std::{borrow::Cow, fmt};

use serde::{
    Deserialize, Deserializer, Serialize,
    de::{MapAccess, Visitor},
};
use serde_json::value::RawValue;

pub fn to_text(value: &(impl Serialize + ?Sized)) -> String {
    serde_json::to_string(value).expect("the adapter's types have a JSON form")
}

/// The start of a text, for a message.
pub fn clip(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// An object that is being written.
pub struct Object(String);

impl Object {
    pub fn new() -> Self {
        let mut text = String::with_capacity(512);
        text.push('{');
        Self(text)
    }

    /// `value` is JSON.
    pub fn add(&mut self, key: &str, value: &str) {
        self.add_key(key);
        self.0.push_str(value);
    }

    pub fn add_string(&mut self, key: &str, value: &str) {
        self.add_key(key);
        self.push_string(value);
    }

    pub fn finish(mut self) -> String {
        self.0.push('}');
        self.0
    }

    fn add_key(&mut self, key: &str) {
        if self.0.len() > 1 {
            self.0.push(',');
        }
        self.push_string(key);
        self.0.push(':');
    }

    fn push_string(&mut self, text: &str) {
        let needs_escape = |byte| byte < b' ' || byte == b'"' || byte == b'\\';
        if text.bytes().any(needs_escape) {
            self.0.push_str(&to_text(text));
        } else {
            self.0.push('"');
            self.0.push_str(text);
            self.0.push('"');
        }
    }
}

/// A string that is copied only if it has escapes.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// An object's members, in their order.
#[derive(Default)]
pub struct Members<'a>(Vec<(Cow<'a, str>, &'a RawValue)>);

impl<'a> Members<'a> {
    /// What is not an object has no members.
    pub fn of(text: &'a str) -> Self {
        serde_json::from_str(text).unwrap_or_default()
    }

    /// The member's JSON, unless that is `null`. Of two members of one name, the last counts.
    pub fn get(&self, name: &str) -> Option<&'a str> {
        let (_, value) = self.0.iter().rfind(|(key, _)| key == name)?;
        Some(value.get()).filter(|value| *value != "null")
    }

    /// `None` if the member is absent or of another type.
    pub fn read<T: Deserialize<'a>>(&self, name: &str) -> Option<T> {
        serde_json::from_str(self.get(name)?).ok()
    }

    pub fn string(&self, name: &str) -> Option<Cow<'a, str>> {
        self.read(name).map(|Text(text)| text)
    }

    pub fn object(&self, name: &str) -> Option<Self> {
        self.read(name)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &'a str)> {
        self.0.iter().map(|(key, value)| (&**key, value.get()))
    }
}

impl<'a> Deserialize<'a> for Members<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(MembersVisitor)
    }
}

struct MembersVisitor;

impl<'a> Visitor<'a> for MembersVisitor {
    type Value = Members<'a>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<Self::Value, M::Error> {
        let mut members = Vec::new();
        while let Some((Text(key), value)) = map.next_entry()? {
            members.push((key, value));
        }
        Ok(Members(members))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_written_can_be_read() {
        let mut object = Object::new();
        object.add("big", "123456789012345678901234567890");
        object.add_string("a\"b", "line\nbreak \\ é");
        object.add("none", "null");
        let text = object.finish();

        let members = Members::of(&text);
        assert_eq!(members.get("big"), Some("123456789012345678901234567890"));
        assert_eq!(members.string("a\"b").unwrap(), "line\nbreak \\ é");
        assert_eq!(members.get("none"), None);
        assert!(members.object("big").is_none());
    }
}
