use super::*;

fn reference(name: impl std::fmt::Display) -> Value {
    json!({"$ref": format!("#/components/schemas/{name}")})
}

fn with_schemas(body: Value, schemas: Value) -> Value {
    let mut document = with_body("application/json", json!({"schema": body}));
    document["components"] = json!({"schemas": schemas});
    document
}

fn converted_in(version: &str, schema: Value, schemas: Value) -> Value {
    let mut document = with_schemas(json!({"properties": {"it": schema}}), schemas);
    document["openapi"] = version.into();
    input_schema(&document)["properties"]["it"].take()
}

fn converted(schema: Value) -> Value {
    converted_in("3.0.3", schema, json!({}))
}

#[test]
fn forms_of_3_0_become_2020_12() {
    assert_eq!(
        converted(json!({"type": "string", "enum": ["a"], "nullable": true, "example": "a"})),
        json!({"type": ["string", "null"], "enum": ["a", null]})
    );
    assert_eq!(
        converted(
            json!({"minimum": 1, "exclusiveMinimum": true, "maximum": 2, "exclusiveMaximum": false})
        ),
        json!({"exclusiveMinimum": 1, "maximum": 2})
    );
    assert_eq!(
        converted(json!({"allOf": [{"type": "string"}], "nullable": true, "title": "T"})),
        json!({"anyOf": [{"allOf": [{"type": "string"}]}, {"type": "null"}], "title": "T"})
    );
    assert_eq!(
        converted(json!({"format": "byte"})),
        json!({"contentEncoding": "base64"})
    );
}

#[test]
fn what_the_host_would_refuse_is_dropped() {
    let odd = json!({
        "type": "int", "minLength": -1, "multipleOf": 0, "enum": [], "allOf": [], "pattern": 5,
        "required": ["a", "a", 1], "properties": [], "items": "string", "maximum": "many",
        "$id": "http://a.test", "$schema": "x", "$dynamicRef": "#a", "x-mcp-header": "a b",
        "dependentRequired": {"a": ["b", "b"]},
    });
    assert_eq!(converted(odd), json!({"required": ["a"]}));
}

#[test]
fn a_property_may_have_a_keywords_name() {
    let properties = json!({"example": {}, "nullable": {}, "$ref": {}, "responses": {}});
    assert_eq!(
        converted(json!({"properties": properties}))["properties"],
        properties
    );
}

#[test]
fn constraints_beside_a_reference_count_only_in_3_1() {
    let schemas = json!({"Name": {"type": "string", "description": "general"}});
    let mut schema = reference("Name");
    schema["maxLength"] = 3.into();
    schema["description"] = "special".into();
    assert_eq!(
        converted_in("3.0.3", schema.clone(), schemas.clone()),
        json!({"type": "string", "description": "special"})
    );
    let all = json!([schemas["Name"], {"maxLength": 3}]);
    assert_eq!(converted_in("3.1.0", schema, schemas)["allOf"], all);
}

#[test]
fn read_only_properties_are_left_out_across_all_of() {
    let schemas = json!({
        "Id": {"type": "integer", "readOnly": true},
        "Base": {"properties": {"id": reference("Id"), "name": {}}},
    });
    let body = json!({"allOf": [reference("Base"), {"required": ["id", "name"]}]});
    let schema = input_schema(&with_schemas(body, schemas));
    assert_eq!(schema["properties"], json!({"name": {}}));
    assert_eq!(schema["required"], json!(["name"]));
}

#[test]
fn a_recursive_schema_goes_to_defs() {
    let node = |next: Value| json!({"properties": {"next": next}});
    let schemas = json!({"Node": node(reference("Node"))});
    let schema = input_schema(&with_schemas(reference("Node"), schemas));
    let local = json!({"$ref": "#/$defs/Node"});
    assert_eq!(schema["properties"]["next"], local);
    assert_eq!(schema["$defs"], json!({"Node": node(local)}));
}

#[test]
fn subtypes_that_extend_their_base_do_not_loop() {
    let cat = json!({"required": ["claws"]});
    let schemas = json!({
        "Pet": {"oneOf": [reference("Cat")], "discriminator": {"propertyName": "kind"}},
        "Cat": {"allOf": [reference("Pet"), cat]},
    });
    let schema = converted_in("3.0.3", reference("Pet"), schemas);
    assert_eq!(schema, json!({"anyOf": [{"allOf": [{}, cat]}]}));
}

/// Each level has two of the next.
fn doubling(levels: usize, level: impl Fn(Value) -> Value) -> Value {
    let mut schemas = json!({levels.to_string(): {"type": "string"}});
    for number in 0..levels {
        schemas[number.to_string()] = level(reference(number + 1));
    }
    with_schemas(reference(0), schemas)
}

#[test]
fn references_that_multiply_are_shared_or_cut() {
    let schema = input_schema(&doubling(
        60,
        |next| json!({"properties": {"a": next, "b": next}}),
    ));
    assert_eq!(schema["$defs"].as_object().unwrap().len(), 59);
    let manifest = read(&doubling(60, |next| json!({"allOf": [next, next]})));
    assert_has(&warnings(&manifest), "inner parts accept anything: run");
    assert!(manifest.to_string().len() < 2000);
}

#[test]
fn a_deep_schema_is_cut_before_parsers_refuse_it() {
    let deep = (0..50).fold(
        json!({}),
        |inner, _| json!({"allOf": [inner], "nullable": true}),
    );
    assert_has(
        &warnings(&read(&with_schemas(deep, json!({})))),
        "accept anything",
    );
}

#[test]
fn patterns_beyond_the_hosts_limit_are_only_described() {
    let mut paths = json!({});
    for number in 0..600 {
        let schema = json!({"pattern": format!("^{number}$")});
        let parameter = json!({"name": "a", "in": "query", "schema": schema});
        paths[format!("/{number}")] = json!({"get": {"parameters": [parameter]}});
    }
    let manifest = read(&document(paths));
    let schema = |tool: usize| &manifest["tools"][tool]["inputSchema"]["properties"]["a"];
    assert_eq!(*schema(0), json!({"pattern": "^0$"}));
    assert_eq!(*schema(599), json!({"description": "Must match ^599$"}));
    assert_has(&warnings(&manifest), "in 88 tools");
}

#[test]
fn one_of_is_kept_unless_its_branches_may_have_come_to_overlap() {
    let keyword_for = |branch: Value| {
        let schema = converted(json!({"oneOf": [branch, {"type": "string"}]}));
        schema.as_object().unwrap().keys().next().unwrap().clone()
    };
    assert_eq!(keyword_for(json!({"type": "integer"})), "oneOf");
    assert_eq!(keyword_for(json!({"format": "date"})), "anyOf");
    assert_eq!(
        keyword_for(json!({"unevaluatedProperties": false})),
        "anyOf"
    );
}

#[test]
fn a_path_parameter_cannot_be_null() {
    let schema = json!({"anyOf": [{"type": "integer"}, {"type": "null"}]});
    let parameters = json!([{"name": "id", "in": "path", "schema": schema}]);
    let schema = input_schema(&posting("/{id}", json!({"parameters": parameters})));
    assert_eq!(
        schema["properties"]["id"],
        json!({"anyOf": [{"type": "integer"}]})
    );
}

#[test]
fn a_bound_may_be_quoted_or_have_a_point() {
    let schema = converted(json!({"minimum": "-1.5", "maxLength": 12.0, "minItems": "2"}));
    assert_eq!(
        schema,
        json!({"minimum": -1.5, "maxLength": 12, "minItems": 2})
    );
}
