//! Makes a manifest of a document: a tool and a plan for each operation.

mod body;
mod form;
mod input;
mod names;
mod operations;
mod parameters;
mod security;
mod selection;
mod servers;
mod tool;

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use self::{
    input::Budget,
    operations::Operation,
    selection::Selection,
    servers::Server,
    tool::{Context, Mapped},
};
use crate::{Settings, document::Document, text::clip};

/// These keep a manifest within what the host accepts.
const MAX_TOOLS: usize = 10_000;
const MAX_BYTES: usize = 14 << 20;
const MAX_WARNINGS: usize = 900;
const MAX_WARNING_BYTES: usize = 900;
const MAX_ORIGINS: usize = 32;

const CHOOSE_FEWER: &str = "choose fewer with the config values tags, operations or exclude";

/// Tools and plans are kept as text, which takes a tenth of the memory that values would.
#[derive(Default, Serialize)]
struct Manifest {
    tools: Vec<Box<RawValue>>,
    source: Source,
    #[serde(skip)]
    bytes: usize,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Source {
    kind: &'static str,
    live: bool,
    origins: IndexSet<String>,
    warnings: Vec<String>,
    tool_plans: IndexMap<String, Box<RawValue>>,
}

/// Returns the manifest's JSON, or says why the document gives none.
pub fn build(source: Vec<u8>, settings: &dyn Settings) -> Result<String, String> {
    let document = Document::parse(&source)?;
    drop(source);
    let mut left_out = Vec::new();
    let mut operations = operations::find_all(&document, &mut left_out)?;
    // Names come first, so that a tool's name does not depend on which others are chosen.
    names::assign(&mut operations);
    let selection = Selection::new(settings);
    let mut warnings = selection.warnings(&operations);
    operations.retain(|operation| selection.includes(operation));
    if operations.len() > MAX_TOOLS {
        return Err(format!(
            "the document has over {MAX_TOOLS} operations; {CHOOSE_FEWER}"
        ));
    }

    let mut context = Context {
        document: &document,
        base_url: Server::from_config(settings)?,
        schemes: security::Schemes::new(&document, settings),
        budget: Budget::default(),
    };
    let mut manifest = Manifest::default();
    for operation in &operations {
        let mapped = tool::map(operation, &mut context);
        if let Err(reason) = mapped.and_then(|mapped| manifest.add(operation, mapped)) {
            left_out.push(format!("{operation} is left out: {reason}"));
        }
        if manifest.bytes > MAX_BYTES || context.budget.is_exhausted() {
            return Err(format!(
                "the schemas of these operations are too large for one plugin; {CHOOSE_FEWER}"
            ));
        }
    }
    if manifest.tools.is_empty() {
        warnings.extend(left_out);
        return Err(why_no_tools(&warnings));
    }
    warnings.extend(context.schemes.warnings());
    warnings.extend(context.budget.warnings());
    warnings.extend(left_out);
    manifest.source.kind = "openapi";
    manifest.source.warnings = bounded(&warnings);
    drop(context);
    drop(operations);
    drop(document);
    serde_json::to_string(&manifest).map_err(|error| error.to_string())
}

impl Manifest {
    fn add(&mut self, operation: &Operation, mapped: Mapped) -> Result<(), String> {
        let origins = &mut self.source.origins;
        if origins.len() == MAX_ORIGINS && !origins.contains(&mapped.origin) {
            return Err(format!("the document names over {MAX_ORIGINS} origins"));
        }
        origins.insert(mapped.origin);
        let tool = to_raw_value(&mapped.tool).map_err(|error| error.to_string())?;
        let plan = to_raw_value(&mapped.plan).map_err(|error| error.to_string())?;
        self.bytes += tool.get().len() + plan.get().len() + operation.name.len();
        self.tools.push(tool);
        self.source.tool_plans.insert(operation.name.clone(), plan);
        Ok(())
    }
}

fn why_no_tools(reasons: &[String]) -> String {
    if reasons.is_empty() {
        return "/paths: the document has no operations, or the config excludes them all".into();
    }
    let first: Vec<_> = reasons.iter().take(3).map(|text| clip(text, 600)).collect();
    format!("no operation can be made a tool: {}", first.join("; "))
}

fn bounded(warnings: &[String]) -> Vec<String> {
    let shown = warnings.iter().take(MAX_WARNINGS);
    let mut shown: Vec<_> = shown
        .map(|warning| clip(warning, MAX_WARNING_BYTES).into_owned())
        .collect();
    if warnings.len() > shown.len() {
        let more = warnings.len() - shown.len();
        shown.push(format!("{more} more operations are left out"));
    }
    shown
}
