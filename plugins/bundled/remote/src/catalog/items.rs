//! Sorts the items of a list, and leaves out those for which the host would refuse the manifest.
//! The host itself leaves out a tool whose schemas it cannot use.

use serde_json::{Map, Value};

use super::{template, warnings::Warnings};
use crate::json::{Members, to_text};

const MAX_ITEMS: usize = 10_000;
const MAX_TEMPLATES: usize = 256;
const MAX_URI_BYTES: usize = 2048;
/// As a tree of values, a definition takes many times its text.
const MAX_DEFINITION_BYTES: usize = 1 << 20;

pub type Definition = Map<String, Value>;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Tool,
    Prompt,
    Resource,
    Template,
}

impl Kind {
    pub const ALL: [Self; 4] = [Self::Tool, Self::Prompt, Self::Resource, Self::Template];

    pub fn capability(self) -> &'static str {
        match self {
            Self::Tool => "tools",
            Self::Prompt => "prompts",
            Self::Resource | Self::Template => "resources",
        }
    }

    pub fn method(self) -> &'static str {
        match self {
            Self::Tool => "tools/list",
            Self::Prompt => "prompts/list",
            Self::Resource => "resources/list",
            Self::Template => "resources/templates/list",
        }
    }

    /// What holds the items, in a page and in the manifest.
    pub fn member(self) -> &'static str {
        match self {
            Self::Template => "resourceTemplates",
            _ => self.capability(),
        }
    }

    /// The member that tells items apart.
    fn key(self) -> &'static str {
        match self {
            Self::Tool | Self::Prompt => "name",
            Self::Resource => "uri",
            Self::Template => "uriTemplate",
        }
    }

    fn noun(self) -> &'static str {
        match self {
            Self::Tool => "tool",
            Self::Prompt => "prompt",
            Self::Resource => "resource",
            Self::Template => "template",
        }
    }

    fn max_items(self) -> usize {
        match self {
            Self::Template => MAX_TEMPLATES,
            _ => MAX_ITEMS,
        }
    }
}

/// An item that is good by itself.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Item {
    name: String,
    /// With the members of every object sorted.
    text: String,
}

/// Gives `accept` each item's name or URI and its definition, in sorted order.
pub fn for_each_accepted(
    kind: Kind,
    listed: Vec<String>,
    warnings: &mut Warnings,
    mut accept: impl FnMut(String, Definition),
) {
    let mut items = Vec::new();
    for text in listed {
        let name = Members::of(&text).string(kind.key()).unwrap_or_default();
        match read_item(kind, &name, &text) {
            Ok(item) => items.push(item),
            Err(reason) => warnings.left_out(kind.noun(), &name, &reason),
        }
    }
    items.sort();
    items.dedup();
    let mut count = 0;
    for same_name in items.chunk_by(|a, b| a.name == b.name) {
        let item = &same_name[0];
        let reason = if same_name.len() > 1 {
            "it is listed twice, with different definitions".to_owned()
        } else if count == kind.max_items() {
            format!("a plugin has at most {count} of them")
        } else {
            count += 1;
            let definition = serde_json::from_str(&item.text).expect("it was written from one");
            accept(item.name.clone(), definition);
            continue;
        };
        warnings.left_out(kind.noun(), &item.name, &reason);
    }
}

fn read_item(kind: Kind, name: &str, text: &str) -> Result<Item, String> {
    if text.len() > MAX_DEFINITION_BYTES {
        return Err(format!("it is over {MAX_DEFINITION_BYTES} bytes"));
    }
    let mut definition: Definition =
        serde_json::from_str(text).map_err(|_| "it is not a JSON object that can be read")?;
    definition.retain(|_, value| !value.is_null());
    check_name(kind, name)?;
    check_members(&definition)?;
    match kind {
        Kind::Tool => complete_schema(&mut definition),
        Kind::Prompt => check_prompt(&definition)?,
        Kind::Template => template::check(name)?,
        Kind::Resource => {}
    }
    let mut definition = Value::Object(definition);
    definition.sort_all_objects();
    Ok(Item {
        name: name.to_owned(),
        text: to_text(&definition),
    })
}

pub fn is_uri(uri: &str) -> bool {
    (1..=MAX_URI_BYTES).contains(&uri.len()) && !uri.contains(char::is_control)
}

fn check_name(kind: Kind, name: &str) -> Result<(), String> {
    let is_legal = |byte: u8| byte.is_ascii_alphanumeric() || b"_-./".contains(&byte);
    let is_name = (1..=128).contains(&name.len()) && name.bytes().all(is_legal);
    match kind {
        Kind::Tool | Kind::Prompt if !is_name => {
            Err("a name has 1 to 128 letters, digits, '_', '-', '.' or '/'".into())
        }
        Kind::Resource | Kind::Template if !is_uri(name) => Err(format!(
            "a URI has 1 to {MAX_URI_BYTES} bytes and no control characters"
        )),
        _ => Ok(()),
    }
}

fn check_members(definition: &Definition) -> Result<(), String> {
    if !definition.contains_key("name") {
        return Err("it has no name".into());
    }
    for (key, value) in definition {
        let is_right = match key.as_str() {
            "name" | "title" | "description" | "mimeType" => value.is_string(),
            "annotations" | "_meta" | "execution" | "outputSchema" => value.is_object(),
            "icons" | "arguments" => value.is_array(),
            "size" => value.is_u64(),
            _ => true,
        };
        if !is_right {
            return Err(format!("its {key} has the wrong type"));
        }
    }
    Ok(())
}

/// Arguments are always an object, and some servers leave that unsaid.
fn complete_schema(tool: &mut Definition) {
    if let Value::Object(schema) = tool.entry("inputSchema").or_insert(Map::new().into()) {
        schema.entry("type").or_insert("object".into());
    }
}

fn check_prompt(prompt: &Definition) -> Result<(), String> {
    let arguments = prompt.get("arguments").and_then(Value::as_array);
    let mut arguments = arguments.into_iter().flatten();
    if arguments.all(|argument| argument["name"].is_string()) {
        Ok(())
    } else {
        Err("one of its arguments has no name".into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn accepted(kind: Kind, listed: &[&str]) -> (Vec<String>, Vec<String>) {
        let listed = listed.iter().map(|text| text.to_string()).collect();
        let mut warnings = Warnings::default();
        let mut texts = Vec::new();
        for_each_accepted(kind, listed, &mut warnings, |_, definition| {
            texts.push(to_text(&definition));
        });
        (texts, warnings.finish())
    }

    #[test]
    fn order_and_spacing_make_no_difference() {
        let mut listed = [
            r#"{"name": "b", "title": null}"#,
            r#"{"inputSchema": {"type": "object"}, "name": "b"}"#,
            r#"{"name": "a", "description": "one"}"#,
            r#"{"name": "a", "description": "another"}"#,
            r#"{"name": "c d"}"#,
            "7",
        ];
        let expected = accepted(Kind::Tool, &listed);
        assert_eq!(
            expected.0,
            [r#"{"inputSchema":{"type":"object"},"name":"b"}"#]
        );
        assert_eq!(expected.1.len(), 3);
        let mut random = fastrand::Rng::with_seed(19);
        for _ in 0..100 {
            random.shuffle(&mut listed);
            assert_eq!(accepted(Kind::Tool, &listed), expected);
        }
    }

    #[test]
    fn items_beyond_the_limit_are_left_out() {
        let template = |n| format!(r#"{{"name": "t", "uriTemplate": "t://{n:03}/{{id}}"}}"#);
        let listed: Vec<_> = (0..=MAX_TEMPLATES).map(template).collect();
        let listed: Vec<_> = listed.iter().map(String::as_str).collect();
        let (texts, warnings) = accepted(Kind::Template, &listed);
        assert_eq!(texts.len(), MAX_TEMPLATES);
        assert_eq!(
            warnings,
            [r#"left out template "t://256/{id}": a plugin has at most 256 of them"#]
        );
    }
}
