//! The union of a server's plugins: where each name leads.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use super::{Definition, FilterStage, Release, SkillFile, Subject, Target, listing::Listings};
use crate::protocol::{Kind, ListKind};

#[derive(Debug, thiserror::Error)]
pub enum OfferError {
    #[error("the manifest of plugin {0} is invalid: {1}")]
    Manifest(String, String),
    #[error(
        "name clash: {name} is offered by both plugin {first} and plugin {second}; a plugin's prefix setting renames its tools and prompts"
    )]
    Clash {
        name: String,
        first: String,
        second: String,
    },
}

#[derive(Default)]
pub struct Offer {
    targets: [foldhash::HashMap<String, Arc<Target>>; 3],
    templates: Vec<Arc<Target>>,
    pub(super) skill_files: BTreeMap<String, Arc<SkillFile>>,
    /// By the id of each plugin that answers completions.
    completers: HashMap<i64, Arc<Target>>,
    /// In the order in which each stage runs them, or the name of a filter that is not there.
    filters: Option<Result<[Vec<Arc<Target>>; 2], String>>,
    pub(super) instructions: Vec<String>,
    pub(super) listings: Listings,
}

impl Offer {
    /// Blocks while manifests are parsed.
    pub(super) fn merge(releases: &[Arc<Release>], filters: &[String]) -> Result<Self, OfferError> {
        let (mut offer, mut owners, mut filterers) =
            (Self::default(), HashMap::new(), HashMap::new());
        for release in releases {
            let plugin = &release.runner.plugin;
            let contents = release
                .contents()
                .map_err(|error| OfferError::Manifest(plugin.clone(), error))?;
            let mut claim =
                |kind: Kind, name: &str| match owners.insert((kind, name.to_owned()), plugin) {
                    Some(first) => Err(OfferError::Clash {
                        name: name.to_owned(),
                        first: first.clone(),
                        second: plugin.clone(),
                    }),
                    None => Ok(()),
                };
            for target in &contents.targets {
                claim(target.kind(), &target.listed_name)?;
                offer.add(target);
            }
            for skill in &contents.manifest.skills {
                offer
                    .listings
                    .add(ListKind::Skills, &skill.uri, skill.entry.clone());
                for file in &skill.files {
                    claim(Kind::Resource, &file.uri)?;
                    offer
                        .listings
                        .add(ListKind::Resources, &file.uri, file.definition.clone());
                    offer.skill_files.insert(file.uri.clone(), file.clone());
                }
            }
            if contents.manifest.completions {
                offer
                    .completers
                    .insert(release.runner.plugin_id, contents.plugin_itself.clone());
            }
            if !contents.manifest.filters.is_empty() {
                filterers.insert(plugin, contents);
            }
            offer
                .instructions
                .extend(contents.manifest.instructions.clone());
        }
        let chain = filters
            .iter()
            .map(|name| filterers.get(name).ok_or_else(|| name.clone()))
            .collect::<Result<Vec<_>, _>>();
        offer.filters = (!filters.is_empty()).then(|| {
            let chain = chain?;
            let of = |stage| {
                chain
                    .iter()
                    .filter(move |filter| filter.manifest.filters.contains(&stage))
                    .map(|filter| filter.plugin_itself.clone())
            };
            Ok([
                of(FilterStage::Request).collect(),
                of(FilterStage::Result).rev().collect(),
            ])
        });
        Ok(offer)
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

    /// By the name, URI or template that is listed.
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
        candidates
            .find_map(|target| Some((target, crate::protocol::json::to_text(&variables(target)?))))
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

    /// The error is the name of a configured filter that no plugin provides.
    pub fn filters(&self, stage: FilterStage) -> Result<&[Arc<Target>], &str> {
        match &self.filters {
            None => Ok(&[]),
            Some(Ok(chains)) => Ok(&chains[stage as usize]),
            Some(Err(missing)) => Err(missing),
        }
    }
}
