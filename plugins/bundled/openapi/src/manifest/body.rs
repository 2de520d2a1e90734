//! An operation's request body: which media type to send, and the schema of its argument.

use indexmap::IndexMap;
use serde_json::Value;

use super::{form, operations::Operation};
use crate::{
    document::Document,
    media,
    plan::{Body, BodyKind},
    schema::{self, Converter, Keywords, add_to_description, description_of},
    text::clip,
};

pub struct DeclaredBody<'a> {
    kind: BodyKind,
    media_type: &'a str,
    media: &'a Value,
    definition: &'a Value,
}

impl<'a> DeclaredBody<'a> {
    pub fn read(operation: &Operation<'a>, document: &'a Document) -> Result<Option<Self>, String> {
        let definition = document.follow(&operation.definition["requestBody"])?;
        let content = match &definition["content"] {
            _ if definition.is_null() => return Ok(None),
            Value::Object(content) => content,
            _ => return Err("its requestBody has no content".into()),
        };
        let Some(first) = content.keys().next() else {
            return Ok(None);
        };
        let choices = content.iter().filter_map(|(media_type, media)| {
            let schema = document.follow(&media["schema"]).unwrap_or(&Value::Null);
            Some(Self {
                kind: kind_of(media_type, schema)?,
                media_type,
                media,
                definition,
            })
        });
        match choices.min_by_key(|body| (body.kind, body.media_type != media::JSON)) {
            Some(body) => Ok(Some(body)),
            None => Err(format!("berth cannot write a body of {}", clip(first, 100))),
        }
    }

    /// Returns the plan, which names no argument yet, and the schema of the whole body.
    pub fn convert(
        &self,
        converter: &mut Converter<'a>,
    ) -> Result<(Body, Keywords), schema::Error> {
        let mut fields = IndexMap::new();
        let mut schema = match self.kind {
            BodyKind::Json => converter.convert(&self.media["schema"])?,
            BodyKind::Form | BodyKind::Multipart => {
                let mut schema = converter.convert(&self.media["schema"])?;
                fields = form::read_fields(self.kind, &self.media["encoding"], &mut schema)?;
                schema
            }
            BodyKind::Text => self.text_schema(converter)?,
            BodyKind::Binary => Keywords::new(),
        };
        if let Some(description) = description_of(&self.definition["description"]) {
            schema.insert("description".into(), description.into());
        }
        match self.kind {
            BodyKind::Text => {
                let sentence = format!("The body, as text of the type {}.", self.media_type);
                add_to_description(&mut schema, &sentence);
            }
            BodyKind::Binary => form::describe_file(&mut schema),
            _ => {}
        }
        let plan = Body {
            kind: self.kind,
            media_type: self.content_type().to_owned(),
            argument: None,
            required: self.definition["required"] == true,
            fields,
        };
        Ok((plan, schema))
    }

    /// A schema of another type describes what the text means, as for XML. The caller writes it.
    fn text_schema(&self, converter: &mut Converter<'a>) -> Result<Keywords, schema::Error> {
        let declared = &self.media["schema"];
        if declared["type"] == "string" && declared["format"] != "binary" {
            return converter.convert(declared);
        }
        Ok(Keywords::from_iter([("type".into(), "string".into())]))
    }

    fn content_type(&self) -> &str {
        match self.kind {
            BodyKind::Multipart => "multipart/form-data",
            _ if media::is_concrete(self.media_type) => self.media_type,
            BodyKind::Json => media::JSON,
            BodyKind::Form => "application/x-www-form-urlencoded",
            BodyKind::Text => "text/plain",
            BodyKind::Binary => media::OCTET_STREAM,
        }
    }
}

fn kind_of(media_type: &str, schema: &Value) -> Option<BodyKind> {
    let is_bytes = schema.is_null() || schema["format"] == "binary";
    let kind = match media::essence(media_type).as_str() {
        "application/x-www-form-urlencoded" => BodyKind::Form,
        "multipart/form-data" => BodyKind::Multipart,
        essence if essence.starts_with("multipart/") => return None,
        essence if media::is_json(essence) => BodyKind::Json,
        essence if media::is_text(essence) => BodyKind::Text,
        "*/*" | "application/*" if !is_bytes => BodyKind::Json,
        _ => BodyKind::Binary,
    };
    Some(kind)
}
