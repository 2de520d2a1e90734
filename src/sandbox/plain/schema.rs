//! JSON Schemas for WIT types, matching the JSON forms in `values`.

use serde_json::{Map, Value, json};
use wasmtime::component::Type;

use super::docs::Docs;
use crate::protocol::Invalid;

/// WIT types share their parts and schemas do not, so a small type can have a huge schema.
const MAX_NODES: usize = 1000;

pub(super) struct Builder<'a> {
    docs: &'a Docs,
    nodes: usize,
    /// What its widest record takes in the host, where each value carries its field names.
    pub record_bytes: usize,
}

impl<'a> Builder<'a> {
    pub fn new(docs: &'a Docs) -> Self {
        Self {
            docs,
            nodes: 0,
            record_bytes: 0,
        }
    }

    pub fn of(&mut self, ty: &Type) -> Result<Value, Invalid> {
        self.nodes += 1;
        if self.nodes > MAX_NODES {
            return Err("its types are too large".into());
        }
        let integer =
            |least: i64, most: i64| json!({"type": "integer", "minimum": least, "maximum": most});
        Ok(match ty {
            Type::Bool => json!({"type": "boolean"}),
            Type::S8 => integer(i8::MIN.into(), i8::MAX.into()),
            Type::U8 => integer(0, u8::MAX.into()),
            Type::S16 => integer(i16::MIN.into(), i16::MAX.into()),
            Type::U16 => integer(0, u16::MAX.into()),
            Type::S32 => integer(i32::MIN.into(), i32::MAX.into()),
            Type::U32 => integer(0, u32::MAX.into()),
            Type::S64 => json!({"type": ["integer", "string"], "pattern": "^-?[0-9]{1,19}$"}),
            Type::U64 => {
                json!({"type": ["integer", "string"], "minimum": 0, "pattern": "^[0-9]{1,20}$"})
            }
            Type::Float32 | Type::Float64 => {
                json!({"type": ["number", "string"], "pattern": "^(NaN|-?inf)$"})
            }
            Type::Char => json!({"type": "string", "minLength": 1, "maxLength": 1}),
            Type::String => json!({"type": "string"}),
            Type::List(list) => json!({"type": "array", "items": self.of(&list.ty())?}),
            Type::Tuple(tuple) => {
                let items = tuple
                    .types()
                    .map(|item| self.of(&item))
                    .collect::<Result<Vec<_>, _>>()?;
                json!({
                    "type": "array",
                    "minItems": items.len(),
                    "maxItems": items.len(),
                    "prefixItems": items,
                })
            }
            Type::Record(record) => {
                let mut schema =
                    self.object(record.fields().map(|field| (field.name, field.ty)))?;
                let names: Vec<_> = record.fields().map(|field| field.name).collect();
                for (name, text) in self
                    .docs
                    .of_members(&names)
                    .into_iter()
                    .flatten()
                    .filter(|(_, text)| text.is_string())
                {
                    schema["properties"][name]["description"] = text.clone();
                }
                schema
            }
            Type::Enum(names) => {
                json!({"type": "string", "enum": names.names().collect::<Vec<_>>()})
            }
            Type::Flags(flags) => {
                json!({
                    "type": "array",
                    "uniqueItems": true,
                    "items": {"type": "string", "enum": flags.names().collect::<Vec<_>>()},
                })
            }
            Type::Variant(variant) => {
                self.cases(variant.cases().map(|case| (case.name, case.ty)))?
            }
            Type::Result(result) => {
                self.cases([("ok", result.ok()), ("err", result.err())].into_iter())?
            }
            Type::Option(option) => {
                let some = match option.ty() {
                    nested @ Type::Option(_) => self.cases([("some", Some(nested))].into_iter())?,
                    inner => self.of(&inner)?,
                };
                json!({"anyOf": [some, {"type": "null"}]})
            }
            _ => {
                return Err(
                    "it uses a resource, a stream or another type without a JSON form".into(),
                );
            }
        })
    }

    /// Options are optional fields.
    pub fn object<'n>(
        &mut self,
        fields: impl Iterator<Item = (&'n str, Type)>,
    ) -> Result<Value, Invalid> {
        let mut properties = Map::new();
        let mut required = Vec::new();
        for (name, ty) in fields {
            properties.insert(name.to_owned(), self.of(&ty)?);
            if !matches!(ty, Type::Option(_)) {
                required.push(name);
            }
        }
        let bytes = properties
            .keys()
            .map(|name| name.len() + size_of::<(String, wasmtime::component::Val)>())
            .sum();
        self.record_bytes = self.record_bytes.max(bytes);
        Ok(json!({
            "type": "object",
            "properties": properties,
            "required": required,
            "additionalProperties": false,
        }))
    }

    /// A case is an object with one member, its name, that holds its payload or null.
    fn cases<'n>(
        &mut self,
        cases: impl Iterator<Item = (&'n str, Option<Type>)>,
    ) -> Result<Value, Invalid> {
        let mut properties = Map::new();
        for (name, payload) in cases {
            properties.insert(
                name.to_owned(),
                payload.map_or(Ok(json!({"type": "null"})), |payload| self.of(&payload))?,
            );
        }
        Ok(json!({
            "type": "object",
            "properties": properties,
            "minProperties": 1,
            "maxProperties": 1,
            "additionalProperties": false,
        }))
    }
}
