//! A skill: files that the host serves itself, and their entry in `skills/list`.

use std::collections::BTreeMap;

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Definition;
use crate::{
    access::digest,
    protocol::{Invalid, check_uri},
};

const MAX_FILES: usize = 512;
const MAX_FRONTMATTER_BYTES: usize = 16 << 10;
const MAIN_FILE: &str = "SKILL.md";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct DeclaredSkill {
    pub path: String,
    files: BTreeMap<String, DeclaredFile>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct DeclaredFile {
    text: Option<String>,
    blob: Option<String>,
    mime_type: Option<String>,
}

pub struct Skill {
    /// The URI of its `SKILL.md`.
    pub uri: String,
    pub entry: Definition,
    pub files: Vec<std::sync::Arc<SkillFile>>,
}

pub struct SkillFile {
    pub uri: String,
    /// An MCP `Resource`.
    pub definition: Definition,
    /// A `ReadResourceResult`.
    pub result: String,
}

impl Skill {
    pub(super) fn read(DeclaredSkill { path, files }: DeclaredSkill) -> Result<Self, Invalid> {
        if files.len() > MAX_FILES {
            return Err(format!("it has over {MAX_FILES} files").into());
        }
        let main = files
            .get(MAIN_FILE)
            .and_then(|file| file.text.as_deref())
            .ok_or("it has no SKILL.md as text")?;
        let frontmatter = frontmatter(main)?;
        if frontmatter["name"].as_str() != path.rsplit('/').next()
            || !frontmatter["description"].is_string()
        {
            let reason = "its frontmatter needs a description, \
                          and a name that equals the path's last segment";
            return Err(reason.into());
        }
        let mut listed = Vec::new();
        let mut served = Vec::new();
        for (name, file) in files {
            let uri = format!("skill://{path}/{name}");
            check_uri(&uri)?;
            if path
                .split('/')
                .chain(name.split('/'))
                .any(|segment| matches!(segment, "" | "." | ".."))
            {
                return Err(format!("{uri} has an empty or dot segment").into());
            }
            let (bytes, member, content, usual_type) = match (file.text, file.blob) {
                (Some(text), None) => (
                    text.clone().into_bytes(),
                    "text",
                    text,
                    if name.ends_with(".md") {
                        "text/markdown"
                    } else {
                        "text/plain"
                    },
                ),
                (None, Some(blob)) => (
                    STANDARD
                        .decode(&blob)
                        .map_err(|_| format!("{name} is not Base64"))?,
                    "blob",
                    blob,
                    "application/octet-stream",
                ),
                _ => return Err(format!("{name} needs either text or blob").into()),
            };
            let mime_type = file
                .mime_type
                .as_deref()
                .filter(|_| name != MAIN_FILE)
                .unwrap_or(usual_type);
            let mut definition = json!({
                "uri": uri,
                "name": name.rsplit('/').next(),
                "mimeType": mime_type,
                "size": bytes.len(),
            });
            if name == MAIN_FILE {
                definition["name"] = frontmatter["name"].clone();
                definition["description"] = frontmatter["description"].clone();
            }
            listed.push(json!({"uri": uri, "digest": digest(&bytes), "size": bytes.len()}));
            let result =
                json!({"contents": [{"uri": uri, "mimeType": mime_type, member: content}]})
                    .to_string();
            served.push(
                SkillFile {
                    uri,
                    definition: object(definition),
                    result,
                }
                .into(),
            );
        }
        let uri = format!("skill://{path}/{MAIN_FILE}");
        Ok(Self {
            entry: object(json!({"uri": uri, "frontmatter": frontmatter, "resources": listed})),
            uri,
            files: served,
        })
    }
}

fn object(value: Value) -> Definition {
    let Value::Object(members) = value else {
        unreachable!("it is written as an object")
    };
    members
}

fn frontmatter(text: &str) -> Result<Value, Invalid> {
    let mut lines = text
        .trim_start_matches('\u{feff}')
        .lines()
        .map(str::trim_end);
    if lines.next() != Some("---") || !lines.clone().any(|line| line == "---") {
        return Err("SKILL.md does not start with frontmatter between --- lines".into());
    }
    let yaml = lines
        .take_while(|line| *line != "---")
        .collect::<Vec<_>>()
        .join("\n");
    if yaml.len() > MAX_FRONTMATTER_BYTES {
        return Err(format!("its frontmatter is over {MAX_FRONTMATTER_BYTES} bytes").into());
    }
    // YAML aliases can expand a small document to gigabytes, so they are looked for before parsing.
    let mut anchors = yaml.split('&').skip(1).filter_map(|rest| {
        rest.split(|next: char| !next.is_ascii_alphanumeric() && !"-_".contains(next))
            .next()
    });
    if anchors.any(|anchor| !anchor.is_empty() && yaml.contains(&format!("*{anchor}"))) {
        return Err("its frontmatter uses YAML aliases".into());
    }
    serde_yaml_ng::from_str(&yaml)
        .map_err(|error| format!("its frontmatter is not YAML: {error}").into())
}
