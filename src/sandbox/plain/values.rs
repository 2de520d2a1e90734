//! Component values to and from JSON.

use serde_json::{Value, json};
use wasmtime::component::{Type, Val};

use crate::protocol::Invalid;

/// JavaScript clients would round larger integers, so those are sent as strings.
const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;

pub(super) fn fields<'n>(
    object: &Value,
    fields: impl Iterator<Item = (&'n str, Type)>,
) -> Result<Vec<(String, Val)>, Invalid> {
    let field = |(name, ty): (&str, Type)| {
        let value = from_json(&object[name], &ty)
            .ok_or_else(|| format!("{name} is out of its type's range"))?;
        Ok((name.to_owned(), value))
    };
    fields.map(field).collect()
}

/// The value has passed its schema, so `None` means a number that does not fit.
fn from_json(value: &Value, ty: &Type) -> Option<Val> {
    let boxed = |value: &Value, ty: Option<Type>| match ty {
        Some(ty) => from_json(value, &ty).map(|value| Some(Box::new(value))),
        None => Some(None),
    };
    let case = || value.as_object()?.iter().next();
    Some(match ty {
        Type::Bool => Val::Bool(value.as_bool()?),
        Type::S8 => Val::S8(integer(value)?),
        Type::U8 => Val::U8(integer(value)?),
        Type::S16 => Val::S16(integer(value)?),
        Type::U16 => Val::U16(integer(value)?),
        Type::S32 => Val::S32(integer(value)?),
        Type::U32 => Val::U32(integer(value)?),
        Type::S64 => Val::S64(integer(value)?),
        Type::U64 => Val::U64(integer(value)?),
        Type::Float32 => Val::Float32(float(value)? as f32),
        Type::Float64 => Val::Float64(float(value)?),
        Type::Char => Val::Char(value.as_str()?.chars().next()?),
        Type::String => Val::String(value.as_str()?.to_owned()),
        Type::List(list) => {
            let ty = list.ty();
            Val::List(
                value
                    .as_array()?
                    .iter()
                    .map(|item| from_json(item, &ty))
                    .collect::<Option<_>>()?,
            )
        }
        Type::Tuple(tuple) => Val::Tuple(
            tuple
                .types()
                .zip(value.as_array()?)
                .map(|(ty, item)| from_json(item, &ty))
                .collect::<Option<_>>()?,
        ),
        Type::Record(record) => {
            Val::Record(fields(value, record.fields().map(|field| (field.name, field.ty))).ok()?)
        }
        Type::Enum(_) => Val::Enum(value.as_str()?.to_owned()),
        Type::Flags(_) => Val::Flags(serde_json::from_value(value.clone()).ok()?),
        Type::Variant(variant) => {
            let (name, payload) = case()?;
            Val::Variant(
                name.clone(),
                boxed(payload, variant.cases().find(|case| case.name == name)?.ty)?,
            )
        }
        Type::Result(result) => match case()? {
            (name, payload) if name == "ok" => Val::Result(Ok(boxed(payload, result.ok())?)),
            (_, payload) => Val::Result(Err(boxed(payload, result.err())?)),
        },
        Type::Option(_) if value.is_null() => Val::Option(None),
        Type::Option(option) => match option.ty() {
            nested @ Type::Option(_) => Val::Option(boxed(&value["some"], Some(nested))?),
            inner => Val::Option(boxed(value, Some(inner))?),
        },
        _ => return None,
    })
}

fn integer<T: TryFrom<i128>>(value: &Value) -> Option<T> {
    let wide = match value {
        Value::String(digits) => digits.parse().ok()?,
        // JSON Schema takes 1.0 for an integer. A large float has lost digits, and is refused.
        Value::Number(number) => number.as_i128().or(number
            .as_f64()
            .filter(|float| float.abs() <= MAX_SAFE_INTEGER as f64)
            .map(|float| float as i128))?,
        _ => return None,
    };
    wide.try_into().ok()
}

fn float(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok())
}

pub(super) fn to_json(value: Val) -> Value {
    let payload = |value: Option<Box<Val>>| value.map_or(Value::Null, |value| to_json(*value));
    let float = |text: String| {
        text.parse::<f64>()
            .ok()
            .filter(|float| float.is_finite())
            .map_or(json!(text), Value::from)
    };
    match value {
        Val::Bool(flag) => flag.into(),
        Val::S8(number) => number.into(),
        Val::U8(number) => number.into(),
        Val::S16(number) => number.into(),
        Val::U16(number) => number.into(),
        Val::S32(number) => number.into(),
        Val::U32(number) => number.into(),
        Val::S64(number) if number.unsigned_abs() > MAX_SAFE_INTEGER => number.to_string().into(),
        Val::S64(number) => number.into(),
        Val::U64(number) if number > MAX_SAFE_INTEGER => number.to_string().into(),
        Val::U64(number) => number.into(),
        // Through text, so that 0.1 stays 0.1 when it widens.
        Val::Float32(number) => float(number.to_string()),
        Val::Float64(number) => float(number.to_string()),
        Val::Char(character) => character.to_string().into(),
        Val::String(text) | Val::Enum(text) => text.into(),
        Val::List(items) | Val::Tuple(items) => items.into_iter().map(to_json).collect(),
        Val::Record(fields) => fields
            .into_iter()
            .map(|(name, field)| (name, to_json(field)))
            .collect(),
        Val::Flags(names) => names.into(),
        Val::Variant(name, value) => json!({name: payload(value)}),
        Val::Result(Ok(value)) => json!({"ok": payload(value)}),
        Val::Result(Err(value)) => json!({"err": payload(value)}),
        Val::Option(Some(nested)) if matches!(*nested, Val::Option(_)) => {
            json!({"some": to_json(*nested)})
        }
        Val::Option(value) => payload(value),
        // Functions with any other type are not tools.
        _ => Value::Null,
    }
}
