//! Writes `multipart/form-data` (RFC 7578).

use std::hash::{BuildHasher, RandomState};

use serde_json::value::RawValue;

use super::{
    body::{Content, File, field_text, items_of},
    json::{is_compound, text_of},
    styles::{self, Escape},
};
use crate::{media, plan::Field};

/// Each part has a head, so a short argument could otherwise make a huge request.
const MAX_PARTS: usize = 10_000;
const MAX_NAME_BYTES: usize = 1024;

pub struct Writer {
    boundary: String,
    bytes: Vec<u8>,
    parts: usize,
}

#[derive(Default)]
struct Head<'a> {
    name: &'a str,
    file_name: Option<&'a str>,
    media_type: Option<&'a str>,
}

impl Writer {
    /// The boundary is random, so that no value can end its part and begin another.
    pub fn new() -> Self {
        let random = RandomState::new();
        let halves = [0, 1].map(|half| format!("{:016x}", random.hash_one(half)));
        Self {
            boundary: format!("berth-{}", halves.concat()),
            bytes: Vec::new(),
            parts: 0,
        }
    }

    pub fn add_field(&mut self, name: &str, value: &RawValue, field: &Field) -> Result<(), String> {
        if let Some(how) = field.serialization.filter(|_| !field.file) {
            for (name, text) in styles::pairs(name, value, how, Escape::None)? {
                let head = Head {
                    name: &name,
                    ..Head::default()
                };
                self.add_part(head, text.as_bytes())?;
            }
            return Ok(());
        }
        for item in items_of(value)? {
            if field.file {
                self.add_file(name, item, field)?;
                continue;
            }
            let default_type = is_compound(item).then_some(media::JSON);
            let head = Head {
                name,
                file_name: None,
                media_type: field.media_type.as_deref().or(default_type),
            };
            self.add_part(head, field_text(item, field)?.as_bytes())?;
        }
        Ok(())
    }

    fn add_file(&mut self, name: &str, value: &RawValue, field: &Field) -> Result<(), String> {
        let file = File::decode(&text_of(value)?)?;
        let media_type = file.media_type.as_deref().or(field.media_type.as_deref());
        let head = Head {
            name,
            // Servers take a part for a file only if it has a file name.
            file_name: Some(file.name.as_deref().unwrap_or(name)),
            media_type: Some(media_type.unwrap_or(media::OCTET_STREAM)),
        };
        self.add_part(head, &file.bytes)
    }

    fn add_part(&mut self, head: Head, content: &[u8]) -> Result<(), String> {
        self.parts += 1;
        if self.parts > MAX_PARTS {
            return Err(format!("a body has at most {MAX_PARTS} parts"));
        }
        let mut text = format!("--{}\r\n", self.boundary);
        text += &format!("Content-Disposition: form-data; name={}", quote(head.name)?);
        if let Some(file_name) = head.file_name {
            text += &format!("; filename={}", quote(file_name)?);
        }
        if let Some(media_type) = head.media_type {
            text += &format!("\r\nContent-Type: {media_type}");
        }
        self.bytes.extend(text.bytes());
        self.bytes.extend(b"\r\n\r\n");
        self.bytes.extend(content);
        self.bytes.extend(b"\r\n");
        Ok(())
    }

    pub fn finish(mut self) -> Content {
        self.bytes
            .extend(format!("--{}--\r\n", self.boundary).bytes());
        Content {
            media_type: format!("multipart/form-data; boundary={}", self.boundary),
            bytes: self.bytes,
        }
    }
}

/// Escapes as browsers do, and a backslash too, which some parsers read as an escape.
fn quote(name: &str) -> Result<String, String> {
    if name.len() > MAX_NAME_BYTES {
        return Err(format!("it has a name of over {MAX_NAME_BYTES} bytes"));
    }
    let escaped = name
        .replace('"', "%22")
        .replace('\\', "%5C")
        .replace('\r', "%0D")
        .replace('\n', "%0A");
    Ok(format!("\"{escaped}\""))
}
