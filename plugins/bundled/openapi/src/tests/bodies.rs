use super::*;

fn text_of(request: &Request) -> &str {
    str::from_utf8(&request.body).unwrap()
}

fn pet() -> Value {
    let properties = json!({"name": {"type": "string"}, "age": {"type": "integer"}});
    json!({"type": "object", "properties": properties, "required": ["name"]})
}

#[test]
fn an_objects_properties_are_arguments_and_numbers_keep_their_digits() {
    let document = with_body("application/json", json!({"schema": pet()}));
    assert_eq!(input_schema(&document)["required"], json!(["name"]));
    let arguments = r#"{"name":null,"age":123456789012345678901234567890.10}"#;
    let request = request_with(&document, arguments, Given::default()).unwrap();
    assert_eq!(text_of(&request), arguments);
    assert_eq!(header(&request, "content-type"), Some("application/json"));
}

#[test]
fn an_optional_body_is_sent_only_if_it_has_a_property() {
    let body = json!({"content": {"application/json": {"schema": pet()}}});
    let document = posting("/", json!({"requestBody": body}));
    let schema = input_schema(&document);
    assert_eq!(schema["required"], Value::Null);
    assert_eq!(schema["dependentRequired"], json!({"age": ["name"]}));
    assert!(request(&document, json!({})).unwrap().headers.is_empty());
}

#[test]
fn a_clash_puts_the_whole_body_in_one_argument() {
    let mut document = with_body("application/json", json!({"schema": pet()}));
    document["paths"]["/"]["parameters"] =
        json!([{"name": "name", "in": "query"}, {"name": "body", "in": "query"}]);
    assert_eq!(input_schema(&document)["required"], json!(["request_body"]));
    let request = request(
        &document,
        json!({"name": "a", "request_body": {"name": "b"}}),
    )
    .unwrap();
    assert_eq!(request.url, "https://api.test/?name=a");
    assert_eq!(text_of(&request), r#"{"name":"b"}"#);
}

#[test]
fn a_body_that_is_no_plain_object_is_the_argument_body() {
    let mut open = pet();
    open["additionalProperties"] = true.into();
    let choice = json!({"oneOf": [pet(), {"type": "string"}]});
    for schema in [
        json!({"type": "array"}),
        json!({"type": "object"}),
        open,
        choice,
    ] {
        let document = with_body("application/json", json!({"schema": schema}));
        assert_eq!(input_schema(&document)["required"], json!(["body"]));
    }
}

#[test]
fn json_is_preferred_to_other_media_types() {
    let content = json!({"text/xml": {}, "multipart/form-data": {}, "application/x.a+json": {}});
    let document = posting("/", json!({"requestBody": {"content": content}}));
    let request = request(&document, json!({"body": [1]})).unwrap();
    assert_eq!(
        header(&request, "content-type"),
        Some("application/x.a+json")
    );
}

#[test]
fn a_form_follows_its_encoding() {
    let encoding = json!({
        "deep": {"style": "deepObject"},
        "joined": {"explode": false},
        "json": {"contentType": "application/json"},
    });
    let document = with_body(
        "application/x-www-form-urlencoded",
        json!({"encoding": encoding}),
    );
    let form = json!({
        "text": "a b&", "list": [1, 2], "object": {"a": 1}, "none": null,
        "deep": {"a": 1}, "joined": [1, 2], "json": [1],
    });
    assert_eq!(
        text_of(&request(&document, json!({"body": form})).unwrap()),
        "text=a%20b%26&list=1&list=2&object=%7B%22a%22%3A1%7D&deep%5Ba%5D=1&joined=1,2&json=%5B1%5D"
    );
}

#[test]
fn a_multipart_body_has_files_text_and_json() {
    let properties = json!({
        "files": {"type": "array", "items": {"type": "string", "format": "binary"}},
        "a\"b": {},
        "meta": {},
    });
    let encoding = json!({"files": {"contentType": "image/*, image/png"}});
    let media = json!({"schema": {"properties": properties}, "encoding": encoding});
    let document = with_body("multipart/form-data", media);
    let items = &input_schema(&document)["properties"]["files"]["items"];
    assert_eq!(items["contentEncoding"], "base64");

    let files = ["aGk=", "data:text/csv;name=a%20b.csv;base64,eW8"];
    let request = request(
        &document,
        json!({"files": files, "a\"b": 1, "meta": {"a": 1}}),
    )
    .unwrap();
    let (_, boundary) = header(&request, "content-type")
        .unwrap()
        .split_once('=')
        .unwrap();
    let text = text_of(&request).replace(boundary, "B");
    assert_eq!(
        text.replace("\r\nContent-Disposition: form-data;", "")
            .replace("\r\n", "|"),
        "--B name=\"files\"; filename=\"files\"|Content-Type: image/png||hi|\
         --B name=\"files\"; filename=\"a b.csv\"|Content-Type: text/csv||yo|\
         --B name=\"a%22b\"||1|\
         --B name=\"meta\"|Content-Type: application/json||{\"a\":1}|\
         --B--|"
    );
}

#[test]
fn text_is_sent_in_its_charset_and_bytes_are_decoded() {
    let send = |media_type, body: &str| {
        let request = request(&with_body(media_type, json!({})), json!({"body": body}))?;
        let media_type = header(&request, "content-type").unwrap().to_owned();
        Ok::<_, String>((media_type, request.body))
    };
    assert_eq!(
        send("application/xml", "<ü/>").unwrap().1,
        "<ü/>".as_bytes()
    );
    assert_eq!(send("text/plain; charset=latin1", "ü").unwrap().1, [0xfc]);
    assert_has(
        &send("text/plain; charset=latin1", "語").unwrap_err(),
        "cannot be written",
    );
    let image = send("image/*", "data:image/gif;base64,AP8=").unwrap();
    assert_eq!(image, ("image/gif".into(), vec![0, 255]));
    assert_has(
        &send("application/zip", "not base64!").unwrap_err(),
        "not base64",
    );
}

#[test]
fn a_file_of_3_1_is_known_by_its_media_type() {
    let properties = json!({
        "a": {"contentMediaType": "image/png"},
        "b": {},
        "encoded": {"type": "string", "contentEncoding": "base64"},
    });
    let png = json!({"contentType": "image/png"});
    let media =
        json!({"schema": {"properties": properties}, "encoding": {"b": png, "encoded": png}});
    let fields = plan(&with_body("multipart/form-data", media))
        .body
        .unwrap()
        .fields;
    assert_eq!(
        ["a", "b", "encoded"].map(|name| fields[name].file),
        [true, true, false]
    );
}
