//! Writes a request's body.

use base64::{
    Engine, alphabet,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig},
};
use encoding_rs::{Encoding, UTF_8};
use percent_encoding::percent_decode_str;
use serde_json::value::{RawValue, to_raw_value};

use super::{
    json::{Members, Shape, is_null, json_of, text_of},
    multipart,
    styles::{self, Escape, Pair, add_pair, join_pairs},
};
use crate::{
    media,
    plan::{Body, BodyKind, Field},
    text::clip,
};

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

pub struct Content {
    pub media_type: String,
    pub bytes: Vec<u8>,
}

/// `arguments` are those that no parameter took. `None` if the request has no body.
pub fn write(body: &Body, arguments: &Members) -> Result<Option<Content>, String> {
    let content = match &body.argument {
        Some(name) => match arguments.get(name) {
            Some(value) if body.required || !is_null(value) => write_value(body, value),
            _ => return Ok(None),
        },
        None if arguments.is_empty() && !body.required => return Ok(None),
        None => {
            let object = to_raw_value(arguments).map_err(|error| error.to_string())?;
            write_value(body, &object)
        }
    };
    content
        .map(Some)
        .map_err(|fault| format!("The body: {fault}"))
}

fn write_value(body: &Body, value: &RawValue) -> Result<Content, String> {
    let mut media_type = body.media_type.clone();
    let bytes = match body.kind {
        BodyKind::Json => value.get().as_bytes().to_vec(),
        BodyKind::Text => encode_text(&text_of(value)?, &media_type)?,
        BodyKind::Binary => {
            let file = File::decode(&text_of(value)?)?;
            // A more specific type in the document is the one that the API expects.
            if media_type == media::OCTET_STREAM {
                media_type = file.media_type.unwrap_or(media_type);
            }
            file.bytes
        }
        BodyKind::Form => {
            let mut pairs = Vec::new();
            each_field(body, value, |name, value, field| {
                add_form_field(&mut pairs, name, value, field)
            })?;
            join_pairs(&pairs, "&").into_bytes()
        }
        BodyKind::Multipart => {
            let mut writer = multipart::Writer::new();
            each_field(body, value, |name, value, field| {
                writer.add_field(name, value, field)
            })?;
            return Ok(writer.finish());
        }
    };
    Ok(Content { media_type, bytes })
}

fn encode_text(text: &str, media_type: &str) -> Result<Vec<u8>, String> {
    let charset = media::parameter(media_type, "charset");
    let encoding = charset.and_then(|label| Encoding::for_label(label.as_bytes()));
    let (bytes, encoding, is_lossy) = encoding.unwrap_or(UTF_8).encode(text);
    if is_lossy {
        return Err(format!("it cannot be written in {}", encoding.name()));
    }
    Ok(bytes.into_owned())
}

/// A form cannot say null, so such a field is left out.
fn each_field(
    body: &Body,
    form: &RawValue,
    mut add: impl FnMut(&str, &RawValue, &Field) -> Result<(), String>,
) -> Result<(), String> {
    let Shape::Object(members) = Shape::of(form)? else {
        return Err("a form must be an object".into());
    };
    let plain = Field::default();
    for (name, value) in members.iter().filter(|(_, value)| !is_null(value)) {
        add(name, value, body.fields.get(name).unwrap_or(&plain))
            .map_err(|fault| format!("field {}: {fault}", clip(name, 100)))?;
    }
    Ok(())
}

fn add_form_field(
    pairs: &mut Vec<Pair>,
    name: &str,
    value: &RawValue,
    field: &Field,
) -> Result<(), String> {
    if let Some(how) = field.serialization {
        pairs.extend(styles::pairs(name, value, how, Escape::in_query(how))?);
        return Ok(());
    }
    // Here a list in JSON is one value, whereas a multipart body has a part for each item.
    let items = if is_json(field) {
        vec![value]
    } else {
        items_of(value)?
    };
    for item in items {
        let text = Escape::Strict.apply(&field_text(item, field)?);
        add_pair(pairs, Escape::Strict.apply(name), text)?;
    }
    Ok(())
}

/// A list's items, each of which repeats the field. Any other value stands alone.
pub fn items_of(value: &RawValue) -> Result<Vec<&RawValue>, String> {
    match Shape::of(value)? {
        Shape::Array(items) => Ok(items.into_iter().filter(|item| !is_null(item)).collect()),
        _ => Ok(vec![value]),
    }
}

pub fn field_text(value: &RawValue, field: &Field) -> Result<String, String> {
    if is_json(field) {
        return Ok(json_of(value));
    }
    text_of(value)
}

fn is_json(field: &Field) -> bool {
    field.media_type.as_deref().is_some_and(media::is_json)
}

/// The bytes that an argument stands for, and what a data URL says of them.
pub struct File {
    pub bytes: Vec<u8>,
    pub media_type: Option<String>,
    pub name: Option<String>,
}

impl File {
    pub fn decode(text: &str) -> Result<Self, String> {
        let (head, data) = match text.strip_prefix("data:") {
            Some(url) => url
                .split_once(";base64,")
                .ok_or("a data URL must be in base64")?,
            None => ("", text),
        };
        let mut digits = data.as_bytes().to_vec();
        digits.retain(|byte| !byte.is_ascii_whitespace());
        let bytes = BASE64
            .decode(digits)
            .map_err(|error| format!("it is not base64: {error}"))?;
        let name = media::parameter(head, "name");
        Ok(Self {
            bytes,
            media_type: Some(media::essence(head)).filter(|found| media::is_concrete(found)),
            name: name.map(|name| percent_decode_str(name).decode_utf8_lossy().into_owned()),
        })
    }
}
