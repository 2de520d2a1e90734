//! What the commands print.

use std::io::Write;

use serde_json::Value;

/// Tenants' text must not steer the operator's terminal.
pub fn printable(text: &str) -> String {
    text.chars()
        .map(|character| {
            if character.is_control() && !matches!(character, '\n' | '\t') {
                '\u{fffd}'
            } else {
                character
            }
        })
        .collect()
}

/// A reader that has gone, like `head`, is no error.
pub fn write_raw(bytes: &[u8]) {
    let mut stdout = std::io::stdout();
    let _ = stdout.write_all(bytes).and_then(|()| stdout.flush());
}

pub fn say(text: impl AsRef<str>) {
    write_raw(format!("{}\n", printable(text.as_ref())).as_bytes());
}

pub fn warn(text: impl AsRef<str>) {
    eprintln!("warning: {}", printable(text.as_ref()));
}

/// The items of a list in an answer. Anything else has none.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// A value on one line, without JSON's quotes.
pub fn plain(value: &Value) -> String {
    match value {
        Value::Null => "-".into(),
        Value::String(text) => text.replace(['\n', '\t'], " "),
        Value::Array(items) => items.iter().map(plain).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}

/// Each column is a path into a row, like `staged/version`.
pub fn table(rows: &[Value], columns: &[&str]) -> String {
    let heading = columns
        .iter()
        .map(|column| column.replace(['/', '_'], " ").to_uppercase())
        .collect();
    let cells = |row: &Value| {
        columns
            .iter()
            .map(|column| plain(row.pointer(&format!("/{column}")).unwrap_or(&Value::Null)))
            .collect()
    };
    let lines: Vec<Vec<String>> = std::iter::once(heading)
        .chain(rows.iter().map(cells))
        .collect();
    let widths: Vec<_> = (0..columns.len())
        .map(|index| {
            lines
                .iter()
                .map(|line| line[index].chars().count().min(80))
                .max()
                .unwrap_or(0)
        })
        .collect();
    let padded = |line: &Vec<String>| {
        line.iter()
            .zip(&widths)
            .map(|(cell, width)| format!("{cell:width$}  "))
            .collect::<String>()
            .trim_end()
            .to_owned()
    };
    lines.iter().map(padded).collect::<Vec<_>>().join("\n")
}

fn first_names(names: &[Value], shown: usize) -> String {
    let (first, rest) = names.split_at(names.len().min(shown));
    match rest.len() {
        0 => plain(&first.into()),
        more => format!("{}, and {more} more", plain(&first.into())),
    }
}

/// What a plugin offers, and its warnings, as indented lines.
pub fn offers(plugin: &Value) -> String {
    let lists = [
        "tools",
        "prompts",
        "resources",
        "resource_templates",
        "skills",
    ]
    .map(|kind| (kind.replace('_', " "), &plugin["offers"][kind]));
    // A document can have thousands of operations.
    let shown = if plugin["source"].is_null() {
        usize::MAX
    } else {
        100
    };
    let offered = lists
        .iter()
        .filter(|(_, names)| names[0].is_string())
        .map(|(kind, names)| format!("\n  {kind}: {}", first_names(items(names), shown)));
    let filter = (plugin["offers"]["is_filter"] == true).then(|| "\n  a message filter".to_owned());
    let warnings = plugin["warnings"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|warning| format!("\n  warning: {}", plain(warning)));
    offered.chain(filter).chain(warnings).collect()
}

pub fn log_line(line: &Value) -> String {
    let message = line["message"]
        .as_str()
        .unwrap_or_default()
        .replace('\n', "\n    ");
    format!(
        "{} {:7} {}: {message}",
        plain(&line["time"]),
        plain(&line["level"]),
        plain(&line["source"])
    )
}

/// Which versions of a plugin are live.
pub fn headline(names: &[String], plugin: &Value) -> String {
    let staged = &plugin["staged"];
    let staged = if staged.is_null() {
        String::new()
    } else {
        format!(
            ", and version {} is staged for {}% of callers",
            staged["version"], staged["percent"]
        )
    };
    format!(
        "{} version {} is active{staged}",
        names.join("/"),
        plugin["version"]
    )
}
