use super::{security::secured, *};
use crate::call::result::{self, Response};

const SECRETS: Given = Given {
    config: &[],
    secrets: &[("query", "k/é y+\"1"), ("basic", "someone:hunter2")],
};

fn secured_plan() -> Plan {
    plan(&secured(json!([{"query": [], "basic": []}])))
}

fn result_text(status: u16, headers: &[(&str, &str)], body: &[u8]) -> String {
    let headers = headers
        .iter()
        .map(|&(name, value)| (name.into(), value.into()));
    let response = Response {
        status,
        headers: headers.collect(),
        body: body.into(),
    };
    let plan = secured_plan();
    result::of_response(&plan, response, &Credentials::choose(&plan, &SECRETS))
}

fn result_of(status: u16, media_type: &str, body: &[u8]) -> Value {
    serde_json::from_str(&result_text(status, &[("content-type", media_type)], body)).unwrap()
}

fn text_of(result: &Value) -> &str {
    result["content"][0]["text"].as_str().unwrap()
}

#[test]
fn only_a_json_object_is_also_structured() {
    let body = b"\xef\xbb\xbf{\n\"id\": 123456789012345678901234567890}\n";
    let text = result_text(200, &[("content-type", "application/hal+json")], body);
    assert_has(
        &text,
        r#""structuredContent":{"id":123456789012345678901234567890}"#,
    );
    for body in ["[1]", "{broken"] {
        let result = result_of(200, "application/json", body.as_bytes());
        assert_eq!(text_of(&result), body);
        assert_eq!(result.get("structuredContent"), None);
    }
}

#[test]
fn a_body_is_text_media_or_a_blob() {
    assert_eq!(
        text_of(&result_of(200, "text/csv; Charset=\"ISO-8859-1\"", b"\xfc")),
        "ü"
    );
    assert_eq!(
        text_of(&result_of(200, "application/x.diff", b"+ a\n")),
        "+ a\n"
    );
    assert_eq!(
        text_of(&result_of(204, "image/png", b"")),
        "HTTP 204, with no body"
    );
    let block = |media_type| result_of(200, media_type, b"\0\xff")["content"][0].take();
    let image = json!({"type": "image", "mimeType": "image/png", "data": "AP8="});
    assert_eq!(block("image/PNG"), image);
    assert_eq!(block("audio/wav")["type"], "audio");
    let blob =
        json!({"uri": "https://api.test/", "mimeType": "application/octet-stream", "blob": "AP8="});
    assert_eq!(block("")["resource"], blob);
}

#[test]
fn an_error_has_the_status_and_a_bounded_body() {
    let result = result_of(503, "text/html", "ü".repeat(100_000).as_bytes());
    assert_eq!(result["isError"], true);
    assert!(text_of(&result).starts_with("HTTP 503: üü"));
    assert!(text_of(&result).len() < 9000);
}

#[test]
fn a_secret_is_removed_in_any_spelling() {
    for spelling in [
        "k/é y+\"1",
        "k%2F%C3%A9%20y%2B%221",
        "k%2f%c3%a9+y%2b%221",
        r#"k\/\u00e9 y+\"1"#,
        "c29tZW9uZTpodW50ZXIy",
        "hunter2",
    ] {
        let text = format!("someone <{spelling}>");
        let result = result_of(200, "text/plain", text.as_bytes());
        assert_eq!(text_of(&result), "someone <[redacted]>");
        let link = result_text(200, &[("link", &text)], b"");
        assert_has(&link, "link: someone <[redacted]>");
        let plan = secured_plan();
        let failure = result::of_failure(&text, &Credentials::choose(&plan, &SECRETS));
        assert_has(&failure, "someone <[redacted]>");
    }
}

#[test]
fn a_secret_across_the_cut_does_not_show_in_part() {
    let body = format!("{}hunter2", "x".repeat((8 << 10) - 4));
    assert!(!text_of(&result_of(401, "text/plain", body.as_bytes())).contains("hunt"));
}

#[test]
fn a_key_that_is_given_as_the_user_is_removed() {
    let plan = secured_plan();
    let key = "0123456789abcdef0123456789abcdef";
    for (password, expected) in [
        ("x", "[redacted]"),
        ("api_token", "[redacted]"),
        // Beside a token, it is an account's id.
        ("9f8e7d6c5b4a", key),
    ] {
        let secret = format!("{key}:{password}");
        let given = Given {
            config: &[],
            secrets: &[("basic", &secret)],
        };
        let credentials = Credentials::choose(&plan, &given);
        assert_eq!(credentials.redact_text(key.into()), expected);
    }
}
