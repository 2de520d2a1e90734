use super::*;

const HEAD: &str = "openapi: 3.0\nservers: [{url: 'https://api.test'}]\n";

fn refusal(text: &str) -> String {
    read_text(text, Given::default()).unwrap_err()
}

#[test]
fn yaml_has_its_usual_forms() {
    let rest = "\
info: {version: 2024-01-01}
x-query: &query {in: query, required: true}
paths:
  /a:
    get:
      parameters:
        - <<: *query
          name: country
          schema: {type: string, enum: [NO, on, 2024-01-01, 1, 007]}
        - <<: *query
          name: counts
          schema:
            properties: {200: {type: [integer, null]}, null: {}, true: {maximum: .inf}}
      responses:
        200:
          content: {text/csv: {example: .nan}}
";
    let text = format!("{HEAD}{rest}");
    let manifest = read_text(&text, Given::default()).unwrap();
    let schema = &manifest["tools"][0]["inputSchema"];
    assert_eq!(schema["required"], json!(["country", "counts"]));
    let choices = json!(["NO", "on", "2024-01-01", "1", "007"]);
    assert_eq!(schema["properties"]["country"]["enum"], choices);
    let counts = json!({"200": {"type": ["integer", "null"]}, "null": {}, "true": {}});
    assert_eq!(schema["properties"]["counts"]["properties"], counts);
    assert_eq!(
        manifest["source"]["toolPlans"]["get_a"]["accept"],
        "text/csv"
    );

    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_eq!(read_text(&windows, Given::default()).unwrap(), manifest);
}

#[test]
fn a_broken_document_is_refused_with_the_place() {
    assert_has(
        &refusal("{\"openapi\": \"3.1.0\",\n\"paths\": {,}}"),
        "line 2 column 11",
    );
    assert_has(&refusal("openapi: 3.1.0\npaths:\n  a: b: c\n"), "line 3");
    assert_has(&refusal("openapi: 3.1.0\npaths: {}\npaths: {}\n"), "line 3");
    assert_has(
        &refusal("openapi: 3.1.0\npaths: []"),
        "/paths: it must be an object",
    );
    assert_has(
        &refusal("openapi: 3.1.0\npaths: {/a/b: {get: 1}}"),
        "/paths/~1a~1b/get:",
    );
    assert_has(&refusal("swagger: '2.0'"), "Swagger 2.0 is not supported");
    assert_has(&refusal("openapi: 3.10.0"), "/openapi: version \"3.10.0\"");
    assert_has(
        &refusal("info: openapi"),
        "/openapi: the version is missing",
    );
    assert_has(&refusal("a page about openapi"), "no OpenAPI document");
    let latin_1 = manifest::build(b"openapi: 3.1.0\ninfo: \xfc".into(), &Given::default());
    assert_has(&latin_1.unwrap_err(), "not UTF-8 at line 2");
}

#[test]
fn aliases_are_bounded() {
    let mut text = format!("{HEAD}a0: &a0 [x, x]\n");
    for level in 1..40 {
        text += &format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1);
    }
    assert_has(&refusal(&text), "aliases repeat too much, at line");
    let long = "x".repeat(1 << 20);
    let text = format!("{HEAD}a: &a {long}\nb: [{}]", "*a, ".repeat(100));
    assert_has(&refusal(&text), "not valid YAML");
}

#[test]
fn depth_is_bounded() {
    let nested = format!("{}{}", "[".repeat(10_000), "]".repeat(10_000));
    assert_has(&refusal(&format!("{{\"openapi\": {nested}}}")), "line 1");
    assert_has(&refusal(&format!("{HEAD}a: {nested}")), "line 3");
}

#[test]
fn a_reference_may_lead_into_a_response() {
    let pointer = "#/paths/~1%7Bid%7D/get/responses/200/content/application~1json/schema";
    let mut document = with_body("application/json", json!({"schema": {"$ref": pointer}}));
    let content = json!({"application/json": {"schema": {"type": "integer"}}});
    document["paths"]["/{id}"] = json!({"get": {"responses": {"200": {"content": content}}}});
    assert_eq!(
        input_schema(&document)["properties"]["body"]["type"],
        "integer"
    );
}

#[test]
fn an_operation_that_cannot_be_mapped_is_named() {
    let parameter = |parameter: Value| json!({"get": {"parameters": [parameter]}});
    let manifest = read(&document(json!({
        "/fine": {"get": {}, "trace": {}},
        "/far": parameter(json!({"name": "a", "in": "query", "schema": {"$ref": "other.yaml"}})),
        "/gone": parameter(json!({"$ref": "#/nothing"})),
        "/loop": parameter(json!({"$ref": "#/paths/~1loop/get/parameters/0"})),
        "/old": parameter(json!({"name": "a", "in": "body"})),
        "/style": parameter(json!({"name": "a", "in": "query", "style": "matrix"})),
        "/mixed": {"put": {"requestBody": {"content": {"multipart/mixed": {}}}}},
        "/{open": {"get": {}},
        "@evil.test/": {"get": {}},
        "/elsewhere": {"$ref": "paths.yaml"},
    })));
    assert_eq!(names(&manifest), ["get_fine"]);
    for expected in [
        "operation trace_fine (TRACE /fine) is left out",
        "get_far (GET /far) is left out: $ref \"other.yaml\" leads to another document",
        "(GET /gone) is left out: $ref \"#/nothing\" leads nowhere",
        "(GET /loop) is left out: a $ref leads in a circle",
        "(GET /old) is left out: parameter \"a\" is not in path",
        "(GET /style) is left out: parameter \"a\" has the style \"matrix\"",
        "(PUT /mixed) is left out: berth cannot write a body of multipart/mixed",
        "(GET /{open) is left out: its path has an unpaired brace",
        "(GET @evil.test/) is left out: its path does not begin with a slash",
        "path /elsewhere is left out",
    ] {
        assert_has(&warnings(&manifest), expected);
    }
}
