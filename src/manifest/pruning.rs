//! Leaves out of an adapter's manifest the tools that would have all of it refused.
//!
//! A plugin's author can mend one bad schema. Whoever pushes a vendor's document or URL cannot.

use std::{collections::BTreeMap, time::Instant};

use serde_json::value::{RawValue, to_raw_value};

use super::{MAX_BYTES, MAX_COMPILE_TIME, MAX_PATTERNS, Tool, read_all};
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
    let mut patterns_left = MAX_PATTERNS;
    tools.retain(|tool| {
        let fault = check(tool, &mut patterns_left, deadline).err();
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

fn check(tool: &RawValue, patterns_left: &mut usize, deadline: Instant) -> Result<(), Invalid> {
    let definition = serde_json::from_str(tool.get()).map_err(Invalid::new)?;
    let read = |name, definition| {
        let patterns = Tool::read(name, definition)?.compile(deadline)?;
        let too_many = || format!("with it the schemas would have over {MAX_PATTERNS} patterns");
        Ok(patterns_left.checked_sub(patterns).ok_or_else(too_many)?)
    };
    *patterns_left = *read_all("tool", "name", vec![definition], read)?[0];
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::{super::Manifest, *};

    fn tool(name: &str, property: Value) -> Value {
        json!({"name": name, "inputSchema": {"type": "object", "properties": {"a": property}}})
    }

    #[test]
    fn what_is_left_is_a_manifest_that_the_host_takes() {
        let mut tools = vec![
            tool("bad name", json!({})),
            tool("remote", json!({"$ref": "https://example.com/schema"})),
        ];
        let patterned = |number| tool(&format!("t{number}"), json!({"pattern": "^a"}));
        tools.extend((0..=MAX_PATTERNS).map(patterned));
        tools.push(tool("plain", json!({})));
        let text = json!({"tools": tools, "source": {"warnings": ["its own"]}}).to_string();
        let manifest = Manifest::parse(&without_refused_tools(text)).unwrap();
        manifest.compile_schemas().unwrap();
        assert_eq!(manifest.tools.len(), MAX_PATTERNS + 1);
        let warnings = manifest.warnings("");
        assert_eq!(warnings.len(), 4);
        for (warning, part) in warnings
            .iter()
            .zip(["bad name", "remote", "t512", "its own"])
        {
            assert!(warning.contains(part), "{warning}");
        }
    }
}
