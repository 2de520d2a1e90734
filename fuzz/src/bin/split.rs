//! A component, which is cut into parts for the store and, if it is valid, split for the compiler.

#![no_main]

use berth::internals::{StoredComponent, Thresholds, digest, pack, split_component, unpack};
use wasmparser::{Parser, Payload, Validator, WasmFeatures};

/// So that the smallest module is shared, and its memory separated.
const EVERYTHING: Thresholds = Thresholds {
    code_bytes: 0,
    data_bytes: 0,
};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // It takes text as well as binaries, since text mutates into other shapes more easily.
    let Ok(component) = wat::parse_bytes(input) else {
        return;
    };
    let parts = StoredComponent::Parts(pack(&component).unwrap());
    assert_eq!(unpack(parts, &digest(&component)).unwrap(), *component);
    if !Parser::is_component(&component) || !is_valid(&component) {
        return;
    }
    let split = split_component(&component, EVERYTHING);
    assert!(is_valid(&split.shell));
    let mut pieces = contents(&split.shell);
    for module in &split.modules {
        assert!(is_valid(&module.bytes));
        assert_eq!(digest(&module.bytes), module.digest);
        pieces.extend(contents(&module.bytes));
    }
    // A module that occurs twice is kept once.
    for piece in contents(&component) {
        assert!(pieces.contains(&piece), "a function or a segment was lost");
    }
});

fn is_valid(bytes: &[u8]) -> bool {
    let mut validator = Validator::new_with_features(WasmFeatures::all());
    validator.validate_all(bytes).is_ok()
}

/// The body of each function, and each segment of data.
fn contents(bytes: &[u8]) -> Vec<&[u8]> {
    let mut found = Vec::new();
    for payload in Parser::new(0).parse_all(bytes) {
        match payload.unwrap() {
            Payload::CodeSectionEntry(body) => found.push(&bytes[body.range()]),
            Payload::DataSection(segments) => {
                found.extend(segments.into_iter().map(|data| &bytes[data.unwrap().range]));
            }
            _ => {}
        }
    }
    found
}
