//! How two manifests differ in what clients see of them.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::Manifest;

#[derive(Serialize, ToSchema)]
pub struct CatalogChange {
    /// `instructions`, `tool`, `prompt`, `resource`, `template` or `skill`.
    kind: &'static str,
    name: String,
    /// `null` if it is new.
    before: Option<Value>,
    /// `null` if it is gone.
    after: Option<Value>,
}

impl Manifest {
    /// It blocks the thread for as long as they are large.
    pub fn changes_to(&self, next: &Self) -> Vec<CatalogChange> {
        let mut pairs: BTreeMap<_, [Option<Value>; 2]> = BTreeMap::new();
        for (side, manifest) in [self, next].into_iter().enumerate() {
            for (kind, name, definition) in manifest.visible_items() {
                pairs.entry((kind, name)).or_default()[side] = Some(definition);
            }
        }
        pairs.retain(|_, [before, after]| before != after);
        let changes = pairs.into_iter();
        let changes = changes.map(|((kind, name), [before, after])| CatalogChange {
            kind,
            name: name.to_owned(),
            before,
            after,
        });
        changes.collect()
    }

    fn visible_items(&self) -> Vec<(&'static str, &str, Value)> {
        let mut items = Vec::new();
        if let Some(text) = &self.instructions {
            items.push(("instructions", "", json!(text)));
        }
        for tool in &self.tools {
            items.push(("tool", &tool.name, json!(tool.definition)));
        }
        for prompt in &self.prompts {
            items.push(("prompt", &prompt.name, json!(prompt.definition)));
        }
        for (kind, list) in [("resource", &self.resources), ("template", &self.templates)] {
            items.extend(
                list.iter()
                    .map(|one| (kind, &*one.uri, json!(one.definition))),
            );
        }
        for skill in &self.skills {
            items.push(("skill", &skill.uri, json!(skill.entry)));
        }
        items
    }
}
