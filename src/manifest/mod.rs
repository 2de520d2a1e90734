//! What a plugin says that it offers, read and checked.

mod cache;
mod differences;
mod pruning;
mod schema;
mod skill;
mod source;
mod template;
mod tool;

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
    time::{Duration, Instant},
};

pub use cache::ManifestCache;
pub use differences::CatalogChange;
pub use pruning::without_refused_tools;
use schema::MAX_PATTERNS;
pub use schema::{Allowance, CheckError, CompiledSchema, Pace};
use serde::Deserialize;
use serde_json::{Map, Value};
pub use skill::{Skill, SkillFile};
pub use source::Source;
use template::UriTemplate;
pub use tool::{TaskSupport, Tool};

use crate::protocol::{
    Invalid, Kind, check_uri,
    json::{clip, read_with_path},
};

const MAX_BYTES: usize = 16 << 20;
const MAX_ITEMS: usize = 10_000;
/// Templates are tried one after another for every read, so there may be fewer of them.
const MAX_TEMPLATES: usize = 256;
const MAX_COMPILE_TIME: Duration = Duration::from_secs(60);
const MAX_INSTRUCTION_BYTES: usize = 64 << 10;
const MAX_REPEATS: usize = 10;

/// An item of an MCP list, in the newest shape.
pub type Definition = Map<String, Value>;

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FilterStage {
    Request,
    Result,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Declared {
    instructions: Option<String>,
    tools: Vec<Definition>,
    prompts: Vec<Definition>,
    resources: Vec<Definition>,
    resource_templates: Vec<Definition>,
    skills: Vec<skill::DeclaredSkill>,
    completions: bool,
    filters: Vec<FilterStage>,
    source: Option<Source>,
}

pub struct Prompt {
    pub name: String,
    pub definition: Definition,
    required: Vec<String>,
}

pub struct Resource {
    /// The resource's URI, or the template's text.
    pub uri: String,
    pub definition: Definition,
    pub template: Option<UriTemplate>,
}

pub struct Manifest {
    pub instructions: Option<String>,
    pub tools: Vec<Arc<Tool>>,
    pub prompts: Vec<Arc<Prompt>>,
    pub resources: Vec<Arc<Resource>>,
    pub templates: Vec<Arc<Resource>>,
    pub skills: Vec<Skill>,
    pub completions: bool,
    pub filters: Vec<FilterStage>,
    /// Present if an adapter has made it.
    pub source: Option<Source>,
}

impl Manifest {
    /// Reads and checks a manifest. Its schemas are compiled later, on first use.
    pub fn parse(text: &str) -> Result<Self, Invalid> {
        if text.len() > MAX_BYTES {
            return Err(format!("it is over {MAX_BYTES} bytes").into());
        }
        let declared: Declared = read_with_path(text)?;
        if !text.trim_start().starts_with('{') {
            return Err("it is not a JSON object".into());
        }
        if declared
            .instructions
            .as_ref()
            .is_some_and(|text| text.len() > MAX_INSTRUCTION_BYTES)
        {
            return Err(format!("its instructions are over {MAX_INSTRUCTION_BYTES} bytes").into());
        }
        if declared.resource_templates.len() > MAX_TEMPLATES
            || declared.skills.len() > MAX_TEMPLATES
        {
            return Err(format!("it has over {MAX_TEMPLATES} resource templates or skills").into());
        }
        let skills = declared.skills.into_iter().map(|skill| {
            let path = clip(&skill.path, 128).to_owned();
            Skill::read(skill).map_err(|error| error.within(format!("skill {path:?}")))
        });
        Ok(Self {
            instructions: declared.instructions,
            tools: read_all("tool", "name", declared.tools, Tool::read)?,
            prompts: read_all("prompt", "name", declared.prompts, Prompt::read)?,
            resources: read_all("resource", "uri", declared.resources, |uri, definition| {
                Ok(Resource {
                    uri,
                    definition,
                    template: None,
                })
            })?,
            templates: read_all(
                "template",
                "uriTemplate",
                declared.resource_templates,
                |uri, definition| {
                    Ok(Resource {
                        template: Some(UriTemplate::parse(&uri)?),
                        uri,
                        definition,
                    })
                },
            )?,
            skills: skills.collect::<Result<_, _>>()?,
            completions: declared.completions,
            filters: declared.filters,
            source: declared.source.map(Source::checked).transpose()?,
        })
    }

    /// Compiles every tool's schemas, which blocks the thread for as long as they are large.
    pub fn compile_schemas(&self) -> Result<(), Invalid> {
        let deadline = Instant::now() + MAX_COMPILE_TIME;
        let mut patterns = 0;
        for tool in &self.tools {
            patterns += tool
                .compile(deadline)
                .map_err(|error| error.within(format!("tool {:?}", tool.name)))?;
            if patterns > MAX_PATTERNS {
                return Err(format!("its schemas have over {MAX_PATTERNS} patterns").into());
            }
        }
        Ok(())
    }

    pub fn were_schemas_compiled(&self) -> bool {
        self.tools.iter().all(|tool| tool.was_compiled())
    }

    /// Those of the schemas are among them only after `compile_schemas`.
    pub fn warnings(&self, prefix: &str) -> Vec<String> {
        let of_tools = self.tools.iter().flat_map(|tool| tool.warnings(prefix));
        let of_source = self.source.iter().flat_map(|source| &source.warnings);
        of_source.cloned().chain(fold_repeats(of_tools)).collect()
    }

    /// Whether it can change by itself, and so is read again from time to time.
    pub fn is_live(&self) -> bool {
        self.source.as_ref().is_some_and(|source| source.live)
    }

    pub fn has_any(&self, kind: Kind) -> bool {
        match kind {
            Kind::Tool => !self.tools.is_empty(),
            Kind::Prompt => !self.prompts.is_empty(),
            Kind::Resource => self.resources.len() + self.templates.len() + self.skills.len() > 0,
        }
    }
}

/// A warning is `tool NAME: TEXT`. Where many tools have the same text, only the first few are named.
fn fold_repeats(warnings: impl Iterator<Item = String>) -> Vec<String> {
    let mut counts: BTreeMap<String, usize> = BTreeMap::new();
    let is_among_first = |warning: &String| {
        let text = warning.split_once(": ").map_or("", |(_, text)| text);
        let count = counts.entry(text.to_owned()).or_default();
        *count += 1;
        *count <= MAX_REPEATS
    };
    let mut kept: Vec<_> = warnings.filter(is_among_first).collect();
    counts.retain(|_, count| *count > MAX_REPEATS);
    for (text, count) in counts {
        kept.push(format!("{} more tools: {text}", count - MAX_REPEATS));
    }
    kept
}

fn read_all<T>(
    what: &str,
    key: &str,
    definitions: Vec<Definition>,
    read: impl Fn(String, Definition) -> Result<T, Invalid>,
) -> Result<Vec<Arc<T>>, Invalid> {
    if definitions.len() > MAX_ITEMS {
        return Err(format!("it has over {MAX_ITEMS} {what}s").into());
    }
    let mut seen = HashSet::new();
    let items = definitions.into_iter().map(|mut definition| {
        let id = definition
            .get(key)
            .and_then(Value::as_str)
            .ok_or_else(|| format!("a {what} has no {key}"))?
            .to_owned();
        definition.retain(|_, value| !value.is_null());
        let checked = match key {
            _ if !seen.insert(id.clone()) => Err("it is declared twice".into()),
            "name" => check_item_name(&id),
            _ => check_uri(&id),
        };
        let item = checked
            .and_then(|()| check_members(&definition))
            .and_then(|()| read(id.clone(), definition));
        item.map(Arc::new)
            .map_err(|error| error.within(format!("{what} {:?}", clip(&id, 128))))
    });
    items.collect()
}

fn check_item_name(name: &str) -> Result<(), Invalid> {
    let is_legal = (1..=128).contains(&name.len())
        && name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_-./".contains(&byte));
    if is_legal {
        Ok(())
    } else {
        Err("a name has 1 to 128 letters, digits, '_', '-', '.' or '/'".into())
    }
}

/// One member of the wrong type would make clients refuse the whole list.
fn check_members(definition: &Definition) -> Result<(), Invalid> {
    let wrong = definition.iter().find(|(key, value)| match key.as_str() {
        "name" | "title" | "description" | "mimeType" => !value.is_string(),
        "annotations" | "_meta" | "execution" | "outputSchema" => !value.is_object(),
        "icons" | "arguments" => !value.is_array(),
        "size" => !value.is_u64(),
        _ => false,
    });
    match wrong {
        Some((key, _)) => Err(format!("{key} has the wrong type").into()),
        None if !definition.contains_key("name") => Err("it has no name".into()),
        None => Ok(()),
    }
}

impl Prompt {
    fn read(name: String, definition: Definition) -> Result<Self, Invalid> {
        let mut required = Vec::new();
        for argument in definition
            .get("arguments")
            .and_then(Value::as_array)
            .into_iter()
            .flatten()
        {
            let name = argument["name"].as_str().ok_or("an argument has no name")?;
            required.extend((argument["required"] == true).then(|| name.to_owned()));
        }
        Ok(Self {
            name,
            definition,
            required,
        })
    }

    pub fn check_arguments(&self, arguments: &str) -> Result<(), Invalid> {
        let given: std::collections::HashMap<String, String> = read_with_path(arguments)?;
        match self.required.iter().find(|name| !given.contains_key(*name)) {
            Some(name) => Err(format!("{name} is missing").into()),
            None => Ok(()),
        }
    }
}
