//! One version of a plugin under its current settings, and the things in it that can be called.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
};

use serde_json::value::RawValue;

use super::settings::PluginSettings;
use crate::{
    access::Rate,
    manifest::{Manifest, ManifestCache, Prompt, Resource, Tool},
    protocol::Stored,
    protocol::Unavailable,
    protocol::{Invalid, Kind},
    sandbox::Program,
    scheduler::{RunHistory, Work},
    store::VersionRow,
    telemetry::{Meter, ServerMeters},
    tenancy::Upstream,
};

/// What runs a release's calls. It outlives changes that leave its limits and grants alone.
pub struct Runner {
    pub plugin: String,
    pub plugin_id: i64,
    pub version: i64,
    pub digest: String,
    pub program: Arc<Program>,
    pub meter: Meter,
    /// Made on first use, if the plugin passes its calls on.
    pub upstream: OnceLock<Arc<Upstream>>,
}

/// One version of a plugin under the plugin's current settings.
pub struct Release {
    pub row: VersionRow,
    pub runner: Arc<Runner>,
    pub(super) settings: Arc<PluginSettings>,
    pub(super) meters: Arc<ServerMeters>,
    pub(super) manifests: ManifestCache,
    pub(super) contents: OnceLock<Result<Contents, Invalid>>,
}

/// What a release offers.
pub struct Contents {
    pub manifest: Arc<Manifest>,
    /// In the manifest's order: tools, prompts, resources, templates.
    pub(super) targets: Vec<Arc<Target>>,
    by_name: [HashMap<String, Arc<Target>>; 3],
    /// The target of its filters and its completions, which have no name.
    pub plugin_itself: Arc<Target>,
}

pub enum Subject {
    Tool(Arc<Tool>),
    Prompt(Arc<Prompt>),
    Resource(Arc<Resource>),
    Plugin,
}

/// What a call is aimed at: one tool, prompt or resource of one release.
pub struct Target {
    pub runner: Arc<Runner>,
    pub subject: Subject,
    pub history: RunHistory,
    pub rate: Rate,
    pub settings: Arc<PluginSettings>,
    /// The name that clients know it by, with the plugin's prefix.
    pub listed_name: String,
    /// Whether an adapter passes its calls on.
    pub has_source: bool,
    plan: Option<Arc<RawValue>>,
    meters: Arc<ServerMeters>,
    meter: OnceLock<Arc<Meter>>,
}

impl Target {
    /// The name that its plugin knows it by.
    pub fn name(&self) -> &str {
        match &self.subject {
            Subject::Tool(tool) => &tool.name,
            Subject::Prompt(prompt) => &prompt.name,
            Subject::Resource(resource) => &resource.uri,
            Subject::Plugin => "",
        }
    }

    /// What its adapter is given with each step.
    pub fn plan(&self) -> Option<&str> {
        self.plan.as_deref().map(RawValue::get)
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

pub(super) const UNREADABLE_MANIFEST: Unavailable = Unavailable::Unreadable(Stored::Manifest);

impl Release {
    pub(super) fn is_ready(&self) -> bool {
        self.runner.program.code_slot().is_ready()
    }

    /// Its manifest, parsed on the tenant's time if that is still to do.
    pub async fn manifest(self: &Arc<Self>) -> Result<Arc<Manifest>, Invalid> {
        let release = self.clone();
        let parse = async move { Ok(release.contents()?.manifest.clone()) };
        if self.contents.get().is_some() {
            return parse.await;
        }
        self.runner
            .program
            .tenant()
            .run(Work::Unbounded, parse)
            .await
    }

    /// Parses the manifest on first use, which blocks the thread.
    pub fn contents(&self) -> Result<&Contents, Invalid> {
        self.contents
            .get_or_init(|| self.read_contents())
            .as_ref()
            .map_err(Invalid::clone)
    }

    fn read_contents(&self) -> Result<Contents, Invalid> {
        let manifest = self.manifests.parse(&self.row.manifest)?;
        let prefix = &self.settings.prefix;
        let rates = &self.settings.limits.tool_calls_per_second;
        let source = manifest.source.as_ref();
        let target = |subject, listed_name, rate: Option<&u32>| {
            let tool = match &subject {
                Subject::Tool(tool) => Some(tool.name.as_str()),
                _ => None,
            };
            let plan = source.and_then(|source| source.plan(tool)).cloned();
            let runner = self.runner.clone();
            let meters = self.meters.clone();
            let rate = Rate::per_second(rate.copied().unwrap_or(0));
            Arc::new(Target {
                runner,
                subject,
                history: RunHistory::default(),
                rate,
                settings: self.settings.clone(),
                listed_name,
                has_source: source.is_some(),
                plan,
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
    /// Finds a target by the name, URI or template that the plugin declares.
    pub fn target(&self, kind: Kind, name: &str) -> Option<&Arc<Target>> {
        self.by_name[kind as usize].get(name)
    }
}
