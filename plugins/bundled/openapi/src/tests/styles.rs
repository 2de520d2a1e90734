use percent_encoding::percent_decode_str;

use super::*;

fn with_parameter(location: &str, mut parameter: Value) -> Value {
    parameter["name"] = "color".into();
    parameter["in"] = location.into();
    let path = if location == "path" {
        "/a/{color}"
    } else {
        "/a"
    };
    posting(path, json!({"parameters": [parameter]}))
}

/// What follows `/a` in the URL.
fn sent(location: &str, parameter: Value, value: Value) -> Result<String, String> {
    let request = request(
        &with_parameter(location, parameter),
        json!({"color": value}),
    )?;
    Ok(request.url["https://api.test/a".len()..].to_owned())
}

#[test]
fn each_style_writes_a_string_an_array_and_an_object() {
    let values = [json!("x"), json!(["x", "y"]), json!({"R": 1, "G": 2})];
    let table = [
        ("path simple false", "/x /x,y /R,1,G,2"),
        ("path simple true", "/x /x,y /R=1,G=2"),
        ("path label false", "/.x /.x,y /.R,1,G,2"),
        ("path label true", "/.x /.x.y /.R=1.G=2"),
        ("path matrix false", "/;color=x /;color=x,y /;color=R,1,G,2"),
        ("path matrix true", "/;color=x /;color=x;color=y /;R=1;G=2"),
        ("query form false", "?color=x ?color=x,y ?color=R,1,G,2"),
        ("query form true", "?color=x ?color=x&color=y ?R=1&G=2"),
        (
            "query spaceDelimited false",
            "?color=x ?color=x%20y ?color=R%201%20G%202",
        ),
        (
            "query pipeDelimited false",
            "?color=x ?color=x%7Cy ?color=R%7C1%7CG%7C2",
        ),
        (
            "query pipeDelimited true",
            "?color=x ?color=x&color=y ?R=1&G=2",
        ),
        (
            "query deepObject true",
            "?color=x ?color%5B0%5D=x&color%5B1%5D=y ?color%5BR%5D=1&color%5BG%5D=2",
        ),
    ];
    for (case, expected) in table {
        let words: Vec<_> = case.split(' ').collect();
        let parameter = json!({"style": words[1], "explode": words[2] == "true"});
        let written = values
            .clone()
            .map(|value| sent(words[0], parameter.clone(), value).unwrap());
        assert_eq!(written.join(" "), expected, "{case}");
    }
}

#[test]
fn a_query_is_exploded_by_default_and_leaves_out_what_is_undefined() {
    let query = |value| sent("query", json!({}), value).unwrap();
    assert_eq!(query(json!([1, null, true])), "?color=1&color=true");
    assert_eq!(query(json!("")), "?color=");
    assert_eq!(query(json!([])), "");
    assert_eq!(query(Value::Null), "");
    assert_eq!(query(json!("a b&c=ü+")), "?color=a%20b%26c%3D%C3%BC%2B");
}

#[test]
fn a_separator_within_an_item_is_escaped() {
    let written = sent("query", json!({"explode": false}), json!(["a,b", "c"]));
    assert_eq!(written.unwrap(), "?color=a%2Cb,c");
}

#[test]
fn allow_reserved_cannot_add_a_parameter() {
    let value = json!("a/b:c?d%2F%z&key=1#x");
    let written = sent("query", json!({"allowReserved": true}), value);
    assert_eq!(written.unwrap(), "?color=a/b:c?d%2F%25z%26key%3D1%23x");
}

#[test]
fn a_content_parameter_is_compact_json() {
    let document = with_parameter("query", json!({"content": {"application/json": {}}}));
    let arguments = r#"{"color": {"a": [1, "b \" \\"] }}"#;
    let request = request_with(&document, arguments, Given::default()).unwrap();
    let url = percent_decode_str(&request.url).decode_utf8().unwrap();
    assert_eq!(url, r#"https://api.test/a?color={"a":[1,"b \" \\"]}"#);
}

#[test]
fn deep_objects_nest_within_a_bound() {
    let deep = |value| sent("query", json!({"style": "deepObject"}), value);
    let written = deep(json!({"a": [{"b": 1}]})).unwrap();
    assert_eq!(written, "?color%5Ba%5D%5B0%5D%5Bb%5D=1");
    let nested = (0..20).fold(json!(1), |inner, _| json!([inner]));
    assert_has(&deep(nested).unwrap_err(), "levels deep");
}

#[test]
fn numbers_keep_their_digits() {
    let document = with_parameter("query", json!({}));
    let arguments = r#"{"color": [123456789012345678901234567890, 0.10, -1e400]}"#;
    let request = request_with(&document, arguments, Given::default()).unwrap();
    let query = "?color=123456789012345678901234567890&color=0.10&color=-1e400";
    assert_has(&request.url, query);
}

#[test]
fn headers_and_cookies_cannot_add_others() {
    let send = |location, value: Value| {
        request(
            &with_parameter(location, json!({})),
            json!({"color": value}),
        )
    };
    let request = send("header", json!(["a b", "ü"])).unwrap();
    assert_eq!(header(&request, "color"), Some("a b,\u{c3}\u{bc}"));
    assert_has(
        &send("header", json!("a\r\nb: c")).unwrap_err(),
        "line break",
    );
    let request = send("cookie", json!(["YQ==", "b; admin=1"])).unwrap();
    let cookies = "color=YQ==; color=b%3B%20admin=1";
    assert_eq!(header(&request, "cookie"), Some(cookies));
}

#[test]
fn no_value_leaves_its_path_segment() {
    let pieces = [
        ".", ".", "/", "\\", "?", "#", "%2e", "%2F", ";", "a", "\t", "ü",
    ];
    let mut state = 19_u64;
    let mut below = |limit: usize| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1);
        (state >> 33) as usize % limit
    };
    // `allowReserved` has no meaning in a path.
    let parameter = json!({"allowReserved": true});
    for _ in 0..500 {
        let value: String = (0..below(4)).map(|_| pieces[below(pieces.len())]).collect();
        let written = sent("path", parameter.clone(), json!(value));
        if ["", ".", ".."].contains(&value.as_str()) {
            assert_has(&written.unwrap_err(), "segment {color}");
            continue;
        }
        let segment = &written.unwrap()[1..];
        assert!(
            !segment.contains(['/', '\\', '?', '#', ';', '\t']),
            "{segment}"
        );
        assert_eq!(percent_decode_str(segment).decode_utf8().unwrap(), value);
    }
}

#[test]
fn dots_that_only_form_when_values_are_joined_are_refused() {
    assert!(sent("path", json!({"style": "label"}), json!(".")).is_err());
    let document = posting("/{a}{b}/c", json!({}));
    assert!(request(&document, json!({"a": ".", "b": "."})).is_err());
}

#[test]
fn a_path_may_have_a_fixed_query_and_a_fragment() {
    let parameters = json!([{"name": "n", "in": "query"}]);
    let document = posting(
        "/a b/{id}/?op=list#variant",
        json!({"parameters": parameters}),
    );
    let request = request(&document, json!({"id": 7, "n": 1})).unwrap();
    assert_eq!(request.url, "https://api.test/a%20b/7/?op=list&n=1");
}

#[test]
fn an_exploded_object_cannot_set_another_parameter() {
    let parameters = json!([
        {"name": "filter", "in": "query"},
        {"name": "account", "in": "query", "schema": {"enum": ["mine"]}},
        {"name": "page", "in": "query", "style": "deepObject"},
        {"name": "page[size]", "in": "query"},
        {"name": "zone", "in": "header"},
    ]);
    let document = posting("/?action=list", json!({"parameters": parameters}));
    for name in ["account", "account[]", "action"] {
        let refusal = request(&document, json!({"filter": {name: "x"}})).unwrap_err();
        assert_has(&refusal, "is another parameter");
    }
    let arguments = json!({"filter": {"zone": 1}, "page": {"at": 2}, "page[size]": 3});
    assert_eq!(
        request(&document, arguments).unwrap().url,
        "https://api.test/?action=list&zone=1&page%5Bat%5D=2&page%5Bsize%5D=3"
    );
}
