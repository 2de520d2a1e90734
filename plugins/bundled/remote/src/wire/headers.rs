//! The headers in which a 2026-07-28 request repeats parts of its body.

use std::borrow::Cow;

use base64::{Engine, engine::general_purpose::STANDARD};

use crate::{json::Members, plan::MirroredArgument};

pub type Headers = Vec<(String, String)>;

/// A value that a header cannot hold as it is goes in Base64.
pub fn encode(text: &str) -> Cow<'_, str> {
    let is_plain = text.bytes().all(|byte| (b' '..=b'~').contains(&byte));
    let looks_encoded = text.starts_with("=?base64?") && text.ends_with("?=");
    if is_plain && text.trim_ascii() == text && !looks_encoded {
        text.into()
    } else {
        format!("=?base64?{}?=", STANDARD.encode(text)).into()
    }
}

/// An argument that is absent or `null` has no header.
pub fn mirror_arguments(mirrored: &[MirroredArgument], arguments: &str) -> Headers {
    let header = |MirroredArgument { name, path }: &MirroredArgument| {
        let mut value = arguments;
        for property in path {
            value = Members::of(value).get(property)?;
        }
        Some((
            format!("mcp-param-{name}"),
            encode(&spell(value)?).into_owned(),
        ))
    };
    mirrored.iter().filter_map(header).collect()
}

fn spell(value: &str) -> Option<String> {
    match value.as_bytes().first()? {
        b'"' => serde_json::from_str(value).ok(),
        b'{' | b'[' => None,
        b't' | b'f' => Some(value.to_owned()),
        // JSON may also write an integer as 1.0 or 1e3.
        _ if value.contains(['.', 'e', 'E']) => Some(value.parse::<f64>().ok()?.to_string()),
        _ => Some(value.to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_are_spelled_as_mcp_asks() {
        let mirrored = [MirroredArgument {
            name: "Zone".into(),
            path: vec!["where".into(), "zone".into()],
        }];
        for (value, expected) in [
            (r#""eu west""#, Some("eu west")),
            (r#""é""#, Some("=?base64?w6k=?=")),
            (r#"" a""#, Some("=?base64?IGE=?=")),
            (r#""a\r\n""#, Some("=?base64?YQ0K?=")),
            (r#""=?base64??=""#, Some("=?base64?PT9iYXNlNjQ/Pz0=?=")),
            ("false", Some("false")),
            ("-7", Some("-7")),
            ("1e3", Some("1000")),
            ("null", None),
        ] {
            let arguments = format!(r#"{{"where": {{"zone": {value}}}}}"#);
            let expected = expected.map(|text| ("mcp-param-Zone".into(), text.into()));
            assert_eq!(mirror_arguments(&mirrored, &arguments).pop(), expected);
        }
        assert!(mirror_arguments(&mirrored, "{}").is_empty());
    }
}
