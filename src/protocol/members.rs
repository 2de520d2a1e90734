//! Takes JSON objects apart in one pass, and leaves their values as text.
//!
//! serde_json's `RawValue` would scan a value twice for each object that is taken apart around it.

use std::borrow::Cow;

use serde::de::{Error, IgnoredAny};

use super::scan::{self, Flaw};

const MAX_MEMBERS: usize = 256;
const USUAL_MEMBERS: usize = 6;

/// The text of a well-formed JSON value, with no space around it.
#[derive(Clone, Copy)]
pub struct Raw<'a>(&'a str);

impl<'a> Raw<'a> {
    pub fn parse(text: &'a str) -> serde_json::Result<Self> {
        Reader::whole(text, Reader::value)
    }

    pub fn get(self) -> &'a str {
        self.0
    }

    pub fn is_object(self) -> bool {
        self.0.starts_with('{')
    }

    pub fn is_string(self) -> bool {
        self.0.starts_with('"')
    }

    /// What it says, if it is a string.
    pub fn text(self) -> Option<Cow<'a, str>> {
        let inside = self.0.strip_prefix('"')?.strip_suffix('"')?;
        if inside.contains('\\') {
            serde_json::from_str(self.0).ok().map(Cow::Owned)
        } else {
            Some(inside.into())
        }
    }
}

/// An object's members, in their order.
#[derive(Default)]
pub struct Members<'a>(Vec<(Cow<'a, str>, Raw<'a>)>);

impl<'a> Members<'a> {
    pub fn parse(text: &'a str) -> serde_json::Result<Self> {
        Reader::whole(text, Reader::object)
    }

    /// The last member of that name, as most parsers have it.
    pub fn get(&self, name: &str) -> Option<Raw<'a>> {
        self.0
            .iter()
            .rfind(|(key, _)| key == name)
            .map(|(_, value)| *value)
    }

    /// Like `get`, with `null` taken as absent.
    pub fn given(&self, name: &str) -> Option<Raw<'a>> {
        self.get(name).filter(|value| value.get() != "null")
    }

    pub fn text(&self, name: &str) -> Option<Cow<'a, str>> {
        self.get(name)?.text()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, Raw<'a>)> {
        self.0.iter().map(|(key, value)| (key.as_ref(), *value))
    }
}

/// Why reading stopped. It is reported only for well-formed JSON: serde_json describes the rest.
#[derive(Clone, Copy, thiserror::Error, Debug)]
pub(super) enum Stop {
    #[error("expected an object")]
    NotAnObject,
    #[error("expected a list")]
    NotAList,
    #[error("an object has over {MAX_MEMBERS} members")]
    TooManyMembers,
    #[error("a member's name is not valid Unicode")]
    Malformed,
    #[error("it nests too deep")]
    TooDeep,
}

impl Stop {
    pub fn describe(self, text: &str) -> serde_json::Error {
        let malformed = serde_json::from_str::<IgnoredAny>(text).err();
        malformed.unwrap_or_else(|| Error::custom(self))
    }
}

type Read<T> = Result<T, Stop>;

pub(super) struct Reader<'a> {
    /// The text that is still to be read. It never starts with space.
    rest: &'a str,
    /// How many arrays and objects are open.
    depth: usize,
    max_depth: usize,
}

impl<'a> Reader<'a> {
    /// Has `read` take the one value that `text` holds.
    pub fn whole<T>(
        text: &'a str,
        read: impl FnOnce(&mut Self) -> Read<T>,
    ) -> serde_json::Result<T> {
        Self::within(text, usize::MAX, read).map_err(|stop| stop.describe(text))
    }

    /// The same, if arrays and objects nest at most `max_depth` deep.
    pub fn within<T>(
        text: &'a str,
        max_depth: usize,
        read: impl FnOnce(&mut Self) -> Read<T>,
    ) -> Read<T> {
        let mut reader = Self {
            rest: text,
            depth: 0,
            max_depth,
        };
        reader.take(0);
        let value = read(&mut reader)?;
        if !reader.rest.is_empty() {
            return Err(Stop::Malformed);
        }
        Ok(value)
    }

    pub fn value(&mut self) -> Read<Raw<'a>> {
        match scan::value_length(self.rest.as_bytes(), self.max_depth - self.depth) {
            Ok(length) => Ok(Raw(self.take(length))),
            Err(Flaw::Malformed) => Err(Stop::Malformed),
            Err(Flaw::TooDeep) => Err(Stop::TooDeep),
        }
    }

    pub fn object(&mut self) -> Read<Members<'a>> {
        self.members(&mut |_, _| Ok(false))
    }

    /// Also has `read` take the member `inner` apart, unless that is `null`.
    pub fn object_with<T>(
        &mut self,
        inner: &str,
        mut read: impl FnMut(&mut Self) -> Read<T>,
    ) -> Read<(Members<'a>, Option<T>)> {
        let mut taken = None;
        let members = self.members(&mut |key, reader| {
            if key != inner {
                return Ok(false);
            }
            taken = if reader.rest.starts_with("null") {
                None
            } else {
                Some(read(reader)?)
            };
            Ok(taken.is_some())
        })?;
        Ok((members, taken))
    }

    /// Has `read` take each element of a list.
    pub fn list(&mut self, read: impl FnMut(&mut Self) -> Read<()>) -> Read<()> {
        if self.skip(b'[') {
            self.items(b']', read)
        } else {
            Err(Stop::NotAList)
        }
    }

    /// `take` is offered each value with its key, and says whether it has read it.
    fn members(
        &mut self,
        take: &mut dyn FnMut(&str, &mut Self) -> Read<bool>,
    ) -> Read<Members<'a>> {
        if !self.skip(b'{') {
            return Err(Stop::NotAnObject);
        }
        let mut members = Vec::with_capacity(USUAL_MEMBERS);
        self.items(b'}', |reader| {
            if members.len() == MAX_MEMBERS {
                return Err(Stop::TooManyMembers);
            }
            let key = reader.key()?;
            reader.expect(b':')?;
            let start = reader.rest;
            let value = match take(&key, reader)? {
                true => Raw(start[..start.len() - reader.rest.len()].trim_ascii_end()),
                false => reader.value()?,
            };
            members.push((key, value));
            Ok(())
        })?;
        Ok(Members(members))
    }

    fn items(&mut self, close: u8, mut read: impl FnMut(&mut Self) -> Read<()>) -> Read<()> {
        if self.depth == self.max_depth {
            return Err(Stop::TooDeep);
        }
        if self.skip(close) {
            return Ok(());
        }
        self.depth += 1;
        loop {
            read(self)?;
            if !self.skip(b',') {
                self.depth -= 1;
                return self.expect(close);
            }
        }
    }

    fn key(&mut self) -> Read<Cow<'a, str>> {
        let length = scan::string_end(self.rest.as_bytes(), 0).ok_or(Stop::Malformed)?;
        Raw(self.take(length)).text().ok_or(Stop::Malformed)
    }

    fn expect(&mut self, mark: u8) -> Read<()> {
        self.skip(mark).then_some(()).ok_or(Stop::Malformed)
    }

    fn skip(&mut self, mark: u8) -> bool {
        let is_next = self.rest.as_bytes().first() == Some(&mark);
        if is_next {
            self.take(1);
        }
        is_next
    }

    /// Also passes the space that follows.
    fn take(&mut self, bytes: usize) -> &'a str {
        let taken = &self.rest[..bytes];
        self.rest = &self.rest[scan::after_space(self.rest.as_bytes(), bytes)..];
        taken
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde_json::value::RawValue;

    use super::*;

    const PIECES: [&str; 22] = [
        "{", "}", "[", "]", ",", ":", "\"", "\\", " ", "\r\n", "\u{c}", "null", "nul", "1", "-",
        "e", "é", "\\u0061", "\\ud800", "\"a\":", "\"in\":", "\u{1}",
    ];

    fn by_name<'a>(members: &'a Members) -> BTreeMap<&'a str, &'a str> {
        members
            .iter()
            .map(|(key, _)| (key, members.get(key).unwrap().get()))
            .collect()
    }

    #[test]
    fn it_agrees_with_serde_json_on_damaged_documents() {
        let seed = r#" { "a" : 1.5e3, "in" : [ {"b":"x\"y"} , { } ] , "\u0061":[true,{"c":null}],"in":[{"d":-0}]} "#;
        let mut random = fastrand::Rng::with_seed(7);
        let mut accepted = 0;
        for _ in 0..20_000 {
            let mut text = seed.to_owned();
            for _ in 0..random.usize(..3) {
                let start = text.floor_char_boundary(random.usize(..text.len()));
                let end = text.floor_char_boundary(start + random.usize(..3));
                text.replace_range(
                    start..end,
                    if random.bool() {
                        PIECES[random.usize(..PIECES.len())]
                    } else {
                        ""
                    },
                );
            }
            let nested = Reader::whole(&text, |reader| {
                reader.object_with("in", |reader| {
                    reader.list(|reader| reader.object().map(drop))
                })
            });
            let Ok(expected) = serde_json::from_str::<BTreeMap<String, &RawValue>>(&text) else {
                assert!(Members::parse(&text).is_err() && nested.is_err(), "{text}");
                continue;
            };
            let expected: BTreeMap<_, _> = expected
                .iter()
                .map(|(key, value)| (key.as_str(), value.get()))
                .collect();
            assert_eq!(by_name(&Members::parse(&text).unwrap()), expected, "{text}");
            match nested {
                Ok((members, _)) => assert_eq!(by_name(&members), expected, "{text}"),
                Err(error) => assert!(error.is_data(), "{text}"),
            }
            accepted += 1;
        }
        assert!((5_000..15_000).contains(&accepted), "{accepted}");
    }

    #[test]
    fn an_error_names_its_cause() {
        let error = |text: &str| Members::parse(text).err().unwrap().to_string();
        assert_eq!(
            error("{\"a\":1,\n\"b\":[tru]}"),
            "expected ident at line 2 column 9"
        );
        assert_eq!(error("{} x"), "trailing characters at line 1 column 4");
        assert_eq!(error("[]"), "expected an object");
        assert_eq!(
            error(r#"{"\ud800":1}"#),
            "a member's name is not valid Unicode"
        );
        assert_eq!(
            error(&format!("{{{}\"a\":1}}", "\"a\":1,".repeat(256))),
            "an object has over 256 members"
        );
    }

    #[test]
    fn a_value_with_half_a_surrogate_pair_passes_but_has_no_text() {
        let members =
            Members::parse(r#"{"cut":"\ud83d","whole":"\ud83d\ude00","number":1}"#).unwrap();
        assert_eq!(members.get("cut").unwrap().get(), r#""\ud83d""#);
        assert_eq!(
            ["cut", "whole", "number"].map(|name| members.text(name)),
            [None, Some("😀".into()), None]
        );
    }
}
