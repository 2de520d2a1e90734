//! A server's index: the tools, prompts and resources of all its plugins, by the names that clients
//! use.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use super::{
    listing::Listings,
    release::{Contents, Release, Subject, Target},
};
use crate::{
    manifest::{Definition, FilterStage, SkillFile},
    protocol::{Invalid, Kind, ListKind, json::to_text, uri},
};

#[derive(Debug, thiserror::Error)]
pub enum MergeError {
    #[error("the manifest of plugin {0} is invalid: {1}")]
    Manifest(String, Invalid),
    #[error(
        "name clash: {name} is offered by both plugin {first} and plugin {second}; a plugin's \
         prefix setting renames its tools and prompts"
    )]
    Clash {
        name: String,
        first: String,
        second: String,
    },
}

#[derive(Default)]
pub struct ServerIndex {
    /// Indexed by `Kind`.
    targets: [foldhash::HashMap<String, Arc<Target>>; 3],
    templates: Vec<Arc<Target>>,
    /// The listed URIs that are not in their normal spelling, by that spelling.
    spellings: HashMap<String, String>,
    pub(super) skill_files: BTreeMap<String, Arc<SkillFile>>,
    /// By the id of each plugin that answers completions.
    completers: HashMap<i64, Arc<Target>>,
    /// `None` if the server has no filters.
    filters: Option<Result<FilterChains, MissingFilter>>,
    pub(super) instructions: Vec<String>,
    pub(super) listings: Listings,
    /// For searching its tools.
    pub(super) embeddings: tokio::sync::OnceCell<Vec<bm25::Embedding>>,
}

/// A filter that the server's settings name, but that none of its plugins provides.
#[derive(Debug, thiserror::Error)]
#[error("the server's filter {0} is not a plugin that filters")]
pub struct MissingFilter(String);

/// The filters in the order in which they run. A result passes them in the opposite order.
struct FilterChains {
    request: Vec<Arc<Target>>,
    result: Vec<Arc<Target>>,
}

impl FilterChains {
    fn new(names: &[String], plugins: &HashMap<&String, &Contents>) -> Result<Self, MissingFilter> {
        let mut chains = Self {
            request: Vec::new(),
            result: Vec::new(),
        };
        for name in names {
            let plugin = plugins
                .get(name)
                .ok_or_else(|| MissingFilter(name.clone()))?;
            if plugin.manifest.filters.contains(&FilterStage::Request) {
                chains.request.push(plugin.plugin_itself.clone());
            }
            if plugin.manifest.filters.contains(&FilterStage::Result) {
                chains.result.insert(0, plugin.plugin_itself.clone());
            }
        }
        Ok(chains)
    }
}

fn contents_of(release: &Release) -> Result<&Contents, MergeError> {
    let invalid = |error| MergeError::Manifest(release.runner.plugin.clone(), error);
    release.contents().map_err(invalid)
}

impl ServerIndex {
    /// Whether they can be merged. Like `merge`, it may block the thread.
    pub fn check_names(releases: &[Arc<Release>]) -> Result<(), MergeError> {
        let mut owners = HashMap::new();
        for release in releases {
            let plugin = &release.runner.plugin;
            let contents = contents_of(release)?;
            let targets = contents.targets.iter();
            let targets = targets.map(|target| (target.kind(), &target.listed_name));
            let skills = contents.manifest.skills.iter();
            let files = skills.flat_map(|skill| &skill.files);
            for (kind, name) in targets.chain(files.map(|file| (Kind::Resource, &file.uri))) {
                if let Some(first) = owners.insert((kind, name), plugin) {
                    return Err(MergeError::Clash {
                        name: name.clone(),
                        first: first.clone(),
                        second: plugin.clone(),
                    });
                }
            }
        }
        Ok(())
    }

    /// Parses the manifests that are not yet parsed, which blocks the thread.
    pub fn merge(releases: &[Arc<Release>], filters: &[String]) -> Result<Self, MergeError> {
        Self::check_names(releases)?;
        let mut index = Self::default();
        let mut filterers = HashMap::new();
        for release in releases {
            let plugin = &release.runner.plugin;
            let contents = contents_of(release)?;
            for target in &contents.targets {
                index.add(target);
            }
            for skill in &contents.manifest.skills {
                index
                    .listings
                    .add(ListKind::Skills, &skill.uri, skill.entry.clone());
                for file in &skill.files {
                    index
                        .listings
                        .add(ListKind::Resources, &file.uri, file.definition.clone());
                    index.add_spelling(&file.uri);
                    index.skill_files.insert(file.uri.clone(), file.clone());
                }
            }
            if contents.manifest.completions {
                index
                    .completers
                    .insert(release.runner.plugin_id, contents.plugin_itself.clone());
            }
            if !contents.manifest.filters.is_empty() {
                filterers.insert(plugin, contents);
            }
            index
                .instructions
                .extend(contents.manifest.instructions.clone());
        }
        index.filters = (!filters.is_empty()).then(|| FilterChains::new(filters, &filterers));
        Ok(index)
    }

    fn add(&mut self, target: &Arc<Target>) {
        let renamed = |definition: &Definition| {
            let mut definition = definition.clone();
            definition["name"] = target.listed_name.as_str().into();
            definition
        };
        let (list, definition) = match &target.subject {
            Subject::Tool(tool) => (ListKind::Tools, renamed(&tool.definition)),
            Subject::Prompt(prompt) => (ListKind::Prompts, renamed(&prompt.definition)),
            Subject::Resource(resource) if resource.template.is_none() => {
                self.add_spelling(&resource.uri);
                (ListKind::Resources, resource.definition.clone())
            }
            Subject::Resource(resource) => {
                self.templates.push(target.clone());
                (ListKind::Templates, resource.definition.clone())
            }
            Subject::Plugin => return,
        };
        self.listings.add(list, &target.listed_name, definition);
        self.targets[target.kind() as usize].insert(target.listed_name.clone(), target.clone());
    }

    fn add_spelling(&mut self, listed: &str) {
        let normal = uri::normalize(listed);
        if normal != listed {
            self.spellings.insert(normal.into(), listed.into());
        }
    }

    /// The spelling in which this server's plugins know a URI, if it is not the given one. A listed
    /// resource comes before a template in any spelling.
    pub fn respell(&self, given: &str) -> Option<String> {
        let is_listed = |uri: &str| {
            self.target(Kind::Resource, uri).is_some() || self.skill_file(uri).is_some()
        };
        if is_listed(given) {
            return None;
        }
        let normal = uri::normalize(given);
        if is_listed(&normal) {
            return Some(normal.into());
        }
        if let Some(listed) = self.spellings.get(&*normal) {
            return Some(listed.clone());
        }
        let mut others = vec![uri::decode(given).into(), normal.into(), uri::encode(given)];
        others.retain(|other| other != given);
        others.dedup();
        if others.is_empty() || self.resource(given).is_some() {
            return None;
        }
        others.into_iter().find(|uri| self.resource(uri).is_some())
    }

    /// Finds a target by the name, URI or template under which it is listed.
    pub fn target(&self, kind: Kind, name: &str) -> Option<&Arc<Target>> {
        self.targets[kind as usize].get(name)
    }

    /// The resource or first template that serves a URI, with the template's variables as JSON.
    pub fn resource(&self, uri: &str) -> Option<(&Arc<Target>, String)> {
        let variables = |target: &Target| match &target.subject {
            Subject::Resource(resource) => resource
                .template
                .as_ref()
                .map_or(Some(Definition::new()), |template| template.matches(uri)),
            _ => None,
        };
        let mut candidates = self
            .target(Kind::Resource, uri)
            .into_iter()
            .chain(&self.templates);
        candidates.find_map(|target| Some((target, to_text(&variables(target)?))))
    }

    pub fn skill_file(&self, uri: &str) -> Option<&SkillFile> {
        self.skill_files.get(uri).map(|file| &**file)
    }

    /// What completes the target's arguments, if its plugin does.
    pub fn completer(&self, target: &Target) -> Option<&Arc<Target>> {
        self.completers.get(&target.runner.plugin_id)
    }

    pub fn has_filters(&self) -> bool {
        self.filters.is_some()
    }

    pub fn filters(&self, stage: FilterStage) -> Result<&[Arc<Target>], &MissingFilter> {
        match &self.filters {
            None => Ok(&[]),
            Some(Ok(chains)) => Ok(match stage {
                FilterStage::Request => &chains.request,
                FilterStage::Result => &chains.result,
            }),
            Some(Err(missing)) => Err(missing),
        }
    }
}
