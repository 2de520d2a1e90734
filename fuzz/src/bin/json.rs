//! Any text. berth's own reader of JSON must agree with serde_json on it.

#![no_main]

use std::collections::BTreeMap;

use berth::internals::{Members, Raw};
use serde_json::value::RawValue;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(text) = str::from_utf8(input) else {
        return;
    };
    let expected = serde_json::from_str::<&RawValue>(text).ok();
    assert_eq!(
        Raw::parse(text).ok().map(Raw::get),
        expected.map(RawValue::get)
    );

    let Ok(members) = Members::parse(text) else {
        return;
    };
    let expected: BTreeMap<String, &RawValue> = serde_json::from_str(text).unwrap();
    for (name, value) in expected {
        assert_eq!(members.get(&name).map(Raw::get), Some(value.get()));
    }
});
