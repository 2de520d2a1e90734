//! Reads arguments of which one is a long text, such as a file to write.
//!
//! Only the strings directly in the object are read here, and all else by serde_json.

use serde::de::value::MapAccessDeserializer;
use serde::de::{
    DeserializeOwned, DeserializeSeed, Deserializer, Error as _, IgnoredAny, IntoDeserializer,
    MapAccess, Visitor,
};
use serde_json::Error;

use crate::escape::read_string;

const LONG_BYTES: usize = 4 << 10;

/// `None` leaves it to serde_json: it is short, or does not fit `T` in this way. The host has checked
/// that it is a JSON object.
pub(crate) fn read<T: DeserializeOwned>(json: &str) -> Option<T> {
    if json.len() < LONG_BYTES {
        return None;
    }
    let members = Members(json.strip_prefix('{')?);
    T::deserialize(MapAccessDeserializer::new(members)).ok()
}

/// What is left of the object.
struct Members<'a>(&'a str);

impl Members<'_> {
    fn skip(&mut self, mark: char) {
        let rest = self.0.trim_ascii_start();
        self.0 = rest.strip_prefix(mark).unwrap_or(rest).trim_ascii_start();
    }

    fn take_string(&mut self) -> Result<Text, Error> {
        let (text, rest) = read_string(self.0).ok_or_else(|| Error::custom("a bad string"))?;
        self.0 = rest;
        Ok(Text(text))
    }
}

impl<'de> MapAccess<'de> for Members<'de> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Error> {
        self.skip(',');
        if self.0.starts_with('}') {
            return Ok(None);
        }
        seed.deserialize(self.take_string()?).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Error> {
        self.skip(':');
        if self.0.starts_with('"') {
            return seed.deserialize(self.take_string()?);
        }
        let mut reader = serde_json::Deserializer::from_str(self.0);
        let value = seed.deserialize(&mut reader)?;
        self.0 = &self.0[reader.into_iter::<IgnoredAny>().byte_offset()..];
        Ok(value)
    }
}

struct Text(String);

impl<'de> Deserializer<'de> for Text {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_string(self.0)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_enum(self.0.into_deserializer())
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit
        unit_struct seq tuple tuple_struct map struct identifier ignored_any
    }
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;
    use serde_json::{Value, json};

    use super::*;

    #[derive(Debug, PartialEq, Deserialize)]
    enum Mode {
        Append,
    }

    #[derive(Debug, PartialEq, Deserialize)]
    struct Path(String);

    #[derive(Debug, PartialEq, Deserialize)]
    struct Write {
        size: f64,
        text: Option<String>,
        path: Path,
        mode: Mode,
        tags: Vec<String>,
        absent: Option<u8>,
        #[serde(flatten)]
        others: Value,
    }

    #[test]
    fn it_reads_what_serde_json_reads() {
        let arguments = json!({
            "size": 1.5, "text": "a \"line\"\n".repeat(500), "path": "/é", "mode": "Append",
            "tags": ["}", ","], "\"more": {"a": null}, "last": true,
        });
        for json in [format!("{arguments}"), format!("{arguments:#}")] {
            assert_eq!(read(&json), Some(arguments.clone()));
            let expected: Write = serde_json::from_str(&json).unwrap();
            assert_eq!(read(&json), Some(expected));
            assert_eq!(read::<Write>(&json.replace("Append", "Other")), None);
        }
    }
}
