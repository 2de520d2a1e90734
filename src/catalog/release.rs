//! One version of a plugin under its current settings, and the things in it that can be called.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock, Weak},
};

use dashmap::DashMap;

use super::{Manifest, PluginSettings, Prompt, Resource, Tool};
use crate::{
    access::{Rate, sha256},
    protocol::Kind,
    sandbox::Program,
    shard::Cost,
    store::VersionRow,
    telemetry::{Meter, ServerMeters},
};

/// Parsed manifests by content, so that tenants who run the same plugin share its compiled schemas.
#[derive(Clone, Default)]
pub(super) struct Manifests(Arc<DashMap<[u8; 32], Weak<Manifest>>>);

impl Manifests {
    pub fn parse(&self, text: &str) -> Result<Arc<Manifest>, String> {
        let key = sha256(text.as_bytes());
        if let Some(known) = self.0.get(&key).and_then(|known| known.upgrade()) {
            return Ok(known);
        }
        let manifest = Arc::new(Manifest::parse(text)?);
        self.0.insert(key, Arc::downgrade(&manifest));
        Ok(manifest)
    }

    pub fn forget_unused(&self) {
        self.0.retain(|_, manifest| manifest.strong_count() > 0);
    }
}

/// What runs a release's calls. It outlives changes that leave its limits and grants alone.
pub struct Runner {
    pub plugin: String,
    pub plugin_id: i64,
    pub version: i64,
    pub digest: String,
    pub program: Arc<Program>,
    pub meter: Meter,
}

pub struct Release {
    pub row: VersionRow,
    pub runner: Arc<Runner>,
    pub(super) settings: Arc<PluginSettings>,
    pub(super) meters: Arc<ServerMeters>,
    pub(super) manifests: Manifests,
    pub(super) contents: OnceLock<Result<Contents, String>>,
}

pub struct Contents {
    pub manifest: Arc<Manifest>,
    /// In the manifest's order: tools, prompts, resources, templates.
    pub(super) targets: Vec<Arc<Target>>,
    by_name: [HashMap<String, Arc<Target>>; 3],
    /// For its filters and its completions.
    pub plugin_itself: Arc<Target>,
}

pub enum Subject {
    Tool(Arc<Tool>),
    Prompt(Arc<Prompt>),
    Resource(Arc<Resource>),
    Plugin,
}

/// Something that a step can be run for.
pub struct Target {
    pub runner: Arc<Runner>,
    pub subject: Subject,
    pub cost: Cost,
    pub rate: Rate,
    /// As clients know it.
    pub listed_name: String,
    meters: Arc<ServerMeters>,
    meter: OnceLock<Arc<Meter>>,
}

impl Target {
    /// As its plugin knows it.
    pub fn name(&self) -> &str {
        match &self.subject {
            Subject::Tool(tool) => &tool.name,
            Subject::Prompt(prompt) => &prompt.name,
            Subject::Resource(resource) => &resource.uri,
            Subject::Plugin => "",
        }
    }

    pub fn kind(&self) -> Kind {
        match self.subject {
            Subject::Tool(_) => Kind::Tool,
            Subject::Prompt(_) => Kind::Prompt,
            Subject::Resource(_) | Subject::Plugin => Kind::Resource,
        }
    }

    pub fn tool(&self) -> Option<&Tool> {
        if let Subject::Tool(tool) = &self.subject {
            Some(tool)
        } else {
            None
        }
    }

    pub fn tool_meter(&self) -> Option<&Meter> {
        self.tool().map(|_| {
            &**self
                .meter
                .get_or_init(|| self.meters.tool(&self.listed_name))
        })
    }
}

impl Release {
    /// Blocks while it parses the manifest, on first use.
    pub fn contents(&self) -> Result<&Contents, String> {
        self.contents
            .get_or_init(|| self.read_contents())
            .as_ref()
            .map_err(String::clone)
    }

    fn read_contents(&self) -> Result<Contents, String> {
        let manifest = self.manifests.parse(&self.row.manifest)?;
        let (prefix, rates) = (
            &self.settings.prefix,
            &self.settings.limits.tool_calls_per_second,
        );
        let target = |subject, listed_name, rate: Option<&u32>| {
            let (runner, meters, rate) = (
                self.runner.clone(),
                self.meters.clone(),
                Rate::per_second(rate.copied().unwrap_or(0)),
            );
            Arc::new(Target {
                runner,
                subject,
                cost: Cost::default(),
                rate,
                listed_name,
                meters,
                meter: OnceLock::new(),
            })
        };
        let tools = manifest.tools.iter().map(|tool| {
            target(
                Subject::Tool(tool.clone()),
                format!("{prefix}{}", tool.name),
                rates.get(&tool.name).or(rates.get("*")),
            )
        });
        let prompts = manifest.prompts.iter().map(|prompt| {
            target(
                Subject::Prompt(prompt.clone()),
                format!("{prefix}{}", prompt.name),
                None,
            )
        });
        let resources = manifest.resources.iter().chain(&manifest.templates);
        let resources = resources.map(|resource| {
            target(
                Subject::Resource(resource.clone()),
                resource.uri.clone(),
                None,
            )
        });
        let targets: Vec<_> = tools.chain(prompts).chain(resources).collect();
        let mut by_name: [HashMap<_, _>; 3] = Default::default();
        for target in &targets {
            by_name[target.kind() as usize].insert(target.name().to_owned(), target.clone());
        }
        Ok(Contents {
            plugin_itself: target(Subject::Plugin, String::new(), None),
            manifest,
            targets,
            by_name,
        })
    }
}

impl Contents {
    /// By the name, URI or template that the plugin declares.
    pub fn target(&self, kind: Kind, name: &str) -> Option<&Arc<Target>> {
        self.by_name[kind as usize].get(name)
    }
}
