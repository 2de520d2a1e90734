use std::time::Duration;

use serde_json::{Value, json};

use super::{CompiledSchema, Pace, meter::Stop};
use crate::scheduler::STACK_BYTES;

const LONG: Duration = Duration::from_secs(60);

/// The text of the mismatch, if there is one.
fn check_within(time: Duration, schema: Value, document: Value) -> Result<Option<String>, Stop> {
    let checking = move || {
        let compiled = CompiledSchema::new(&schema).unwrap();
        compiled.check(&document.to_string(), Pace::Within(time))
    };
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
    let verdict = thread.spawn(checking).unwrap().join().unwrap()?;
    Ok(verdict.err().map(|invalid| invalid.to_string()))
}

fn mismatch(schema: Value, document: Value) -> Option<String> {
    check_within(LONG, schema, document).unwrap()
}

fn schema_warnings(schema: &Value) -> Vec<String> {
    CompiledSchema::new(schema).unwrap().warnings
}

fn link(index: usize) -> Value {
    json!({"$ref": format!("#/definitions/d{index}")})
}

#[test]
fn a_mismatch_names_its_place_and_not_its_value() {
    let schema = json!({"items": {"$ref": "#/$defs/n"}, "$defs": {"n": {"type": "integer"}}});
    let mut items = vec![json!(1); 5000];
    assert_eq!(mismatch(schema.clone(), json!(items)), None);
    items[4999] = json!("secret");
    let found = mismatch(schema, json!(items)).unwrap();
    assert_eq!(found, "/4999: value is not of type \"integer\"");
    let found = mismatch(json!({"items": {"pattern": "^a+$"}}), json!(["secret"])).unwrap();
    assert_eq!(found, "/0: value does not match \"^a+$\"");
}

#[test]
fn legal_schemas_are_not_refused_in_advance() {
    let into_all_of = json!({"allOf": [{"type": "array"}], "items": {"$ref": "#/allOf/0"}});
    assert_eq!(mismatch(into_all_of.clone(), json!([[]])), None);
    assert!(mismatch(into_all_of, json!([1])).is_some());
    let examples =
        json!({"properties": {"examples": {"type": "null", "examples": {"a": {"value": 1}}}}});
    assert!(mismatch(examples, json!({"examples": 1})).is_some());
    let constant = json!({"const": {"$ref": "#"}});
    assert_eq!(mismatch(constant, json!({"$ref": "#"})), None);
    let wide = json!({"items": {"anyOf": vec![json!({"type": "integer"}); 9000]}});
    assert_eq!(mismatch(wide, json!(vec![0; 50_000])), None);
    let named_like_keywords = json!({"properties": {"pattern": {"type": "integer"}, "$ref": true}});
    assert!(mismatch(named_like_keywords, json!({"pattern": "x"})).is_some());
}

#[test]
fn what_cannot_be_enforced_is_named_and_refuses_nothing_valid() {
    let ahead = json!({"pattern": "^(?!\\.)[a-z.]+$"});
    let names = json!({"patternProperties": {"^(?!x)": true}, "additionalProperties": false});
    let referring = json!({"not": {"$ref": "#/$defs/a"}, "$defs": {"a": ahead}});
    for (schema, valid, named) in [
        (ahead.clone(), json!("a.b"), "pattern"),
        (json!({"pattern": r"(a)\1"}), json!("aa"), "pattern"),
        (
            json!({"pattern": r"^(\p{L}-){1,5000}$"}),
            json!("é-"),
            "pattern",
        ),
        (json!({"not": ahead}), json!(".a"), "pattern"),
        (
            json!({"oneOf": [ahead, {"const": ".a"}]}),
            json!(".a"),
            "pattern",
        ),
        (json!({"if": ahead, "then": false}), json!(".a"), "pattern"),
        (
            json!({"oneOf": [ahead], "items": {"$ref": "#/oneOf/0"}}),
            json!(["a"]),
            "$ref",
        ),
        (referring, json!(".a"), "pattern"),
        (names, json!({"a": 1}), "patternProperties"),
        (json!({"$ref": "#/$defs/gone"}), json!(1), "$ref"),
    ] {
        assert!(schema_warnings(&schema)[0].starts_with(named), "{schema}");
        assert_eq!(mismatch(schema, valid), None);
    }
    let beside = json!({"pattern": "(?=a)", "maxLength": 1});
    assert!(mismatch(beside, json!("aa")).is_some());
}

#[test]
fn the_forms_of_other_dialects_are_named_and_enforced() {
    let draft_4 = "http://json-schema.org/draft-04/schema#";
    let tuple = json!({"items": [{"type": "string"}], "additionalItems": false});
    let marked = json!({"properties": {"a": {"required": true}}});
    for (schema, valid, invalid, named) in [
        (
            json!({"minimum": 0, "exclusiveMinimum": true}),
            json!(1),
            json!(0),
            "exclusiveMinimum",
        ),
        (
            json!({"$schema": draft_4, "exclusiveMaximum": 1}),
            json!(0),
            json!(1),
            "exclusiveMaximum",
        ),
        (tuple, json!(["a"]), json!(["a", "b"]), "items"),
        (marked, json!({"a": 1}), json!({}), "required"),
        (
            json!({"type": "string", "nullable": true}),
            json!(null),
            json!(1),
            "nullable",
        ),
        (
            json!({"$schema": "urn:own", "type": "null"}),
            json!(null),
            json!(1),
            "its $schema",
        ),
    ] {
        assert!(schema_warnings(&schema)[0].starts_with(named), "{schema}");
        assert_eq!(mismatch(schema.clone(), valid), None);
        assert!(mismatch(schema, invalid).is_some());
    }
}

#[test]
fn annotations_refuse_nothing_in_any_draft() {
    for draft in ["04", "06", "07"] {
        let schema = json!({
            "$schema": format!("http://json-schema.org/draft-{draft}/schema#"),
            "format": "email", "contentEncoding": "base64", "description": null, "required": [],
        });
        assert!(schema_warnings(&schema).is_empty());
        assert_eq!(mismatch(schema, json!("not an address")), None);
    }
}

#[test]
fn costly_work_is_stopped() {
    let briefly = |schema, document| check_within(Duration::from_millis(5), schema, document);
    let wide = json!({"items": {"not": {"anyOf": vec![json!({"minimum": 1}); 4000]}}});
    assert_eq!(briefly(wide, json!(vec![0; 500_000])), Err(Stop::OutOfTime));
    let unique = json!({"uniqueItems": true});
    assert_eq!(
        briefly(unique, json!(Vec::from_iter(0..500_000))),
        Err(Stop::OutOfTime)
    );
    // Few reads, each of a long text.
    let again = json!({"allOf": vec![json!({"not": {"uniqueItems": true}}); 40]});
    let long = "\n".repeat(1 << 20);
    assert_eq!(briefly(again, json!([long, long])), Err(Stop::OutOfTime));
    let names =
        json!({"patternProperties": {"(a|b)*a(a|b){1000}c": true}, "additionalProperties": false});
    assert_eq!(
        briefly(names, json!({"a".repeat(1 << 20): 1})),
        Err(Stop::TooCostly)
    );
}

/// Either the library remembers what it has checked, or it reads the document and so is metered.
#[test]
fn references_that_double_at_each_level_end() {
    for leaf in [json!(true), json!({}), json!({"type": "integer"})] {
        for extra in [json!({}), json!({"unevaluatedProperties": false})] {
            let mut schema = json!({"allOf": [link(0)], "definitions": {"d64": leaf}});
            for index in 0..64 {
                let mut level = extra.clone();
                level["allOf"] = json!([link(index + 1), link(index + 1)]);
                schema["definitions"][format!("d{index}")] = level;
            }
            for document in [json!(1), json!({})] {
                let ended = check_within(Duration::from_millis(20), schema.clone(), document);
                assert!(matches!(ended, Ok(_) | Err(Stop::OutOfTime)));
            }
        }
    }
}

#[test]
fn a_long_chain_of_references_does_not_overflow_the_stack() {
    for draft in [
        "http://json-schema.org/draft-07/schema#",
        "https://json-schema.org/draft/2020-12/schema",
    ] {
        let last = json!({"items": link(0)});
        let mut schema =
            json!({"$schema": draft, "items": link(0), "definitions": {"d3000": last}});
        for index in 0..3000 {
            schema["definitions"][format!("d{index}")] = json!({"allOf": [link(index + 1)]});
        }
        let nested = (0..120).fold(json!([]), |inner, _| json!([inner]));
        let ended = check_within(LONG, schema, nested);
        assert!(matches!(ended, Ok(None) | Err(Stop::TooDeep)), "{ended:?}");
    }
}

#[test]
fn a_mismatch_with_too_many_parts_is_not_described() {
    let schema = json!({"anyOf": [{"items": {"type": "string"}}, {"type": "null"}]});
    let found = mismatch(schema, json!(vec![0; 100_000])).unwrap();
    assert_eq!(found, "it does not match the schema");
}

#[test]
fn items_are_unique_by_their_values() {
    for (items, is_unique) in [
        (json!([1, 1.0]), false),
        (json!([0, -0.0]), false),
        (json!([{"a": 1, "b": [2]}, {"b": [2.0], "a": 1}]), false),
        (json!([9007199254740992_u64, 9007199254740993_u64]), true),
        (
            json!([[], {}, null, false, 0, "", [[]], [1, 2], [2, 1]]),
            true,
        ),
    ] {
        let found = mismatch(json!({"uniqueItems": true}), items.clone());
        assert_eq!(found.is_none(), is_unique, "{items}");
    }
}

#[test]
fn remote_and_outsized_schemas_are_refused() {
    let refusal = |schema| CompiledSchema::new(&schema).err().unwrap().to_string();
    refusal(json!({"$ref": "https://example.com/schema.json"}));
    refusal(json!({"type": "nonsense"}));
    assert!(refusal(json!({"title": "x".repeat(300_000)})).contains("bytes"));
    let patterns: Vec<_> = (0..600)
        .map(|index| json!({"pattern": format!("^{index}")}))
        .collect();
    assert!(refusal(json!({"allOf": patterns})).contains("over 512 patterns"));
}
