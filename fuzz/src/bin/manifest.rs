//! A manifest, a line break, and text to try against its schemas and templates.

#![no_main]

use berth::internals::Manifest;
use futures_util::FutureExt;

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
        let _ = tool
            .check_arguments(sample)
            .now_or_never()
            .expect("only a worker is ever left");
    }
    for template in manifest
        .templates
        .iter()
        .filter_map(|resource| resource.template.as_ref())
    {
        template.matches(sample);
    }
});
