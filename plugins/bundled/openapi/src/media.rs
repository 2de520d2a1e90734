//! Media types, such as `application/json; charset=utf-8`.

pub const JSON: &str = "application/json";
pub const OCTET_STREAM: &str = "application/octet-stream";

/// The type and subtype, in lower case.
pub fn essence(media_type: &str) -> String {
    let essence = media_type.split(';').next().unwrap_or_default();
    essence.trim().to_ascii_lowercase()
}

pub fn parameter<'a>(media_type: &'a str, name: &str) -> Option<&'a str> {
    let mut parameters = media_type
        .split(';')
        .filter_map(|part| part.split_once('='));
    let (_, value) = parameters.find(|(found, _)| found.trim().eq_ignore_ascii_case(name))?;
    Some(value.trim().trim_matches('"'))
}

pub fn is_json(media_type: &str) -> bool {
    let essence = essence(media_type);
    essence.ends_with("/json") || essence.ends_with("+json")
}

pub fn is_text(media_type: &str) -> bool {
    const SUBTYPES: [&str; 13] = [
        "csv",
        "graphql",
        "javascript",
        "json",
        "jsonl",
        "jwt",
        "ndjson",
        "sql",
        "toml",
        "x-ndjson",
        "x-www-form-urlencoded",
        "x-yaml",
        "xml",
    ];
    let essence = essence(media_type);
    let subtype = essence.rsplit(['/', '+']).next().unwrap_or_default();
    essence.starts_with("text/") || subtype == "yaml" || SUBTYPES.contains(&subtype)
}

/// Whether it can be sent as a `Content-Type`. A range such as `image/*` cannot, and nor can a list.
pub fn is_concrete(media_type: &str) -> bool {
    let is_printable = media_type.bytes().all(|byte| (b' '..=b'~').contains(&byte));
    is_printable && media_type.contains('/') && !essence(media_type).contains(['*', ','])
}
