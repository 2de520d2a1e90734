//! Leaves out of an adapter's manifest the tools that would have all of it refused.
//!
//! A plugin's author can mend one bad schema. Whoever pushes a vendor's document or URL cannot.

use std::{collections::BTreeMap, time::Instant};

use serde_json::value::{RawValue, to_raw_value};

use super::{MAX_BYTES, MAX_COMPILE_TIME, Tool, read_all};
use crate::protocol::{Invalid, json::to_text};

type Members = BTreeMap<String, Box<RawValue>>;

/// Each gets a warning instead. Any other fault is left for `Manifest::parse` to name. It blocks the
/// thread.
pub fn without_refused_tools(text: String) -> String {
    prune(&text).unwrap_or(text)
}

fn prune(text: &str) -> Option<String> {
    if text.len() > MAX_BYTES {
        return None;
    }
    let mut manifest: Members = serde_json::from_str(text).ok()?;
    let mut tools: Vec<Box<RawValue>> = serde_json::from_str(manifest.get("tools")?.get()).ok()?;
    let deadline = Instant::now() + MAX_COMPILE_TIME;
    let mut warnings = Vec::new();
    tools.retain(|tool| {
        let fault = check(tool, deadline).err();
        warnings.extend(fault.iter().map(|fault| format!("left out {fault}")));
        fault.is_none()
    });
    if warnings.is_empty() || Instant::now() > deadline {
        return None;
    }
    let mut source: Members = serde_json::from_str(manifest.get("source")?.get()).ok()?;
    if let Some(own) = source.get("warnings") {
        warnings.extend(serde_json::from_str::<Vec<String>>(own.get()).ok()?);
    }
    source.insert("warnings".into(), to_raw_value(&warnings).ok()?);
    manifest.insert("source".into(), to_raw_value(&source).ok()?);
    manifest.insert("tools".into(), to_raw_value(&tools).ok()?);
    Some(to_text(&manifest))
}

fn check(tool: &RawValue, deadline: Instant) -> Result<(), Invalid> {
    let definition = serde_json::from_str(tool.get()).map_err(Invalid::new)?;
    let read = |name, definition| {
        let tool = Tool::read(name, definition)?;
        tool.compile(deadline)
    };
    read_all("tool", "name", vec![definition], read).map(drop)
}
