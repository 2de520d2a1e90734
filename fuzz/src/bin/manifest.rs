//! A manifest, a line break, and text to try against its schemas and templates.

#![no_main]

use std::time::Duration;

use berth::internals::{CompiledSchema, Manifest, Pace};

libfuzzer_sys::fuzz_target!(|input: &str| {
    let (text, sample) = input.split_once('\n').unwrap_or((input, "{}"));
    let Ok(manifest) = Manifest::parse(text) else {
        return;
    };
    if manifest.compile_schemas().is_err() {
        return;
    }
    manifest.warnings("");
    for tool in &manifest.tools {
        let schema = CompiledSchema::new(&tool.definition["inputSchema"]).expect("it compiled");
        let _ = schema.check(sample, Pace::Within(Duration::from_millis(100)));
    }
    for template in manifest
        .templates
        .iter()
        .filter_map(|resource| resource.template.as_ref())
    {
        template.matches(sample);
    }
});
