use super::*;

fn configured(document: &Value, config: &[(&str, &str)]) -> Result<Value, String> {
    read_text(
        &document.to_string(),
        Given {
            config,
            secrets: &[],
        },
    )
}

#[test]
fn names_are_legal_and_unique() {
    let named = |id: &str| json!({"get": {"operationId": id}});
    let manifest = read(&document(json!({
        "/a": named("list pets!"),
        "/b": named("list_pets"),
        "/c": named("list_pets"),
        "/d": named("pets/get.v2"),
        "/e": named(&"x".repeat(200)),
        "/pets/{id}.json": named("一覧"),
    })));
    let long = "x".repeat(120);
    let expected = [
        "list_pets_2",
        "list_pets",
        "list_pets_3",
        "pets/get.v2",
        &long,
        "get_pets_id_json",
    ];
    assert_eq!(names(&manifest), expected);
}

#[test]
fn config_chooses_operations() {
    let operation = |id: &str, tag: &str| json!({"get": {"operationId": id, "tags": [tag]}});
    let document = document(json!({
        "/a": operation("listPets", "pet store"),
        "/b": operation("deletePet", "pet store"),
        "/c": operation("listUsers", "users"),
    }));
    let chosen = |config| names(&configured(&document, config).unwrap()).join(" ");
    assert_eq!(chosen(&[("tags", "pet store")]), "listPets deletePet");
    assert_eq!(chosen(&[("operations", "l*t*s")]), "listPets listUsers");
    assert_eq!(
        chosen(&[("tags", "users"), ("operations", "x, *Pet")]),
        "deletePet listUsers"
    );
    assert_eq!(
        chosen(&[("tags", ""), ("exclude", "delete*, users")]),
        "listPets"
    );
    let manifest = configured(&document, &[("exclude", "list")]).unwrap();
    assert_eq!(
        warnings(&manifest),
        "config exclude: \"list\" matches no operation"
    );
    assert_has(
        &configured(&document, &[("tags", "cats")]).unwrap_err(),
        "\"cats\" matches no",
    );
}

#[test]
fn the_nearest_servers_count_unless_base_url_is_set() {
    let variables = json!({"zone": {"default": "EU"}, "port": {"default": 8443}});
    let document = document(json!({
        "/a": {"get": {}},
        "/b": {
            "servers": [{"url": "/v1"}, {"url": "https://{zone}.test:{port}/v1/", "variables": variables}],
            "get": {},
            "put": {"servers": [{"url": "HTTPS://uploads.test:443"}]},
        },
    }));
    let source = &read(&document)["source"];
    let origins = [
        "https://api.test",
        "https://eu.test:8443",
        "https://uploads.test",
    ];
    assert_eq!(source["origins"], json!(origins));
    assert_eq!(
        source["toolPlans"]["get_b"]["server"],
        "https://eu.test:8443/v1"
    );
    let manifest = configured(&document, &[("base_url", "http://[::1]:81/x")]).unwrap();
    assert_eq!(manifest["source"]["origins"], json!(["http://[::1]:81"]));
    let refusal = configured(&document, &[("base_url", "https://me:pw@a.test")]).unwrap_err();
    assert_eq!(refusal, "config base_url has a user name or a password");
}

#[test]
fn https_is_taken_where_the_same_server_has_it() {
    for (second, expected) in [
        ("https://a.test/v1/", "https://a.test"),
        ("https://b.test/v1", "http://a.test"),
    ] {
        let servers = json!([{"url": "http://a.test/v1"}, {"url": second}]);
        let document = document(json!({"/a": {"get": {"servers": servers}}}));
        assert_eq!(read(&document)["source"]["origins"], json!([expected]));
    }
}

#[test]
fn a_server_that_is_not_one_origin_needs_base_url() {
    for (url, fault) in [
        ("/v1", "is relative"),
        ("https://*.test", "has no valid host"),
        ("https://a.test\\.b.test", "has no valid host"),
        ("https://{zone}.test", "has no default for {zone}"),
        ("ws://a.test", "is not http or https"),
    ] {
        let document = document(json!({"/a": {"get": {"servers": [{"url": url}]}}}));
        let expected = format!("{fault}, so set the config value base_url");
        assert_has(&configured(&document, &[]).unwrap_err(), &expected);
    }
}

#[test]
fn parameters_are_merged_and_those_of_one_name_get_a_prefix() {
    let parameter = |name: &str, location: &str| json!({"name": name, "in": location});
    let own = json!([
        parameter("id", "header"),
        {"name": "id", "in": "query", "required": true},
        parameter("query_id", "query"),
        parameter("Host", "header"),
        parameter("unused", "path"),
    ]);
    let mut document = posting("/{id}", json!({"parameters": own}));
    document["paths"]["/{id}"]["parameters"] = json!([parameter("id", "query")]);
    let schema = input_schema(&document);
    let arguments: Vec<_> = schema["properties"].as_object().unwrap().keys().collect();
    assert_eq!(arguments, ["id", "query_query_id", "query_id", "header_id"]);
    assert_eq!(schema["required"], json!(["id", "query_query_id"]));
    let request = request(
        &document,
        json!({"id": 1, "query_query_id": 2, "header_id": 3}),
    )
    .unwrap();
    assert_eq!(request.url, "https://api.test/1?id=2");
    assert_eq!(header(&request, "id"), Some("3"));
}

#[test]
fn hints_follow_the_method() {
    let methods = json!({"get": {}, "post": {}, "put": {}, "patch": {}, "delete": {}});
    let manifest = read(&document(json!({"/": methods})));
    let of_tools = |hint: &str| -> Value {
        let tools = manifest["tools"].as_array().unwrap().iter();
        tools
            .map(|tool| tool["annotations"][hint].clone())
            .collect()
    };
    assert_eq!(
        of_tools("readOnlyHint"),
        json!([true, false, false, false, false])
    );
    assert_eq!(
        of_tools("idempotentHint"),
        json!([true, false, true, false, true])
    );
    assert_eq!(
        of_tools("destructiveHint"),
        json!([false, null, true, true, true])
    );
}
