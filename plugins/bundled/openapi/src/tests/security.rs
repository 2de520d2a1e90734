use super::*;

pub(super) fn secured(security: Value) -> Value {
    let parameters = json!([
        {"name": "filter", "in": "query"},
        {"name": "key", "in": "query"},
        {"name": "x-key", "in": "header"},
        {"name": "Authorization", "in": "header"},
    ]);
    let mut document = posting("/", json!({"parameters": parameters}));
    document["security"] = security;
    document["components"] = json!({"securitySchemes": {
        "query": {"type": "apiKey", "in": "query", "name": "key"},
        "header": {"type": "apiKey", "in": "header", "name": "X-Key"},
        "cookie": {"type": "apiKey", "in": "cookie", "name": "session"},
        "basic": {"type": "http", "scheme": "Basic"},
        "oauth": {"type": "oauth2"},
        "tls": {"type": "mutualTLS"},
    }});
    document
}

/// The query and the headers of a request with these secrets.
fn sent(security: &Value, secrets: &[(&str, &str)]) -> String {
    let given = Given {
        config: &[("secret.oauth", "TOKEN")],
        secrets,
    };
    let request = request_with(&secured(security.clone()), "{}", given).unwrap();
    let mut text = request.url["https://api.test/".len()..].to_owned();
    for (name, value) in request.headers {
        text += &format!("[{name}: {value}]");
    }
    text
}

#[test]
fn each_kind_of_scheme_has_its_place() {
    let one = |scheme: &str, name, secret| sent(&json!([{scheme: []}]), &[(name, secret)]);
    assert_eq!(one("query", "query", "a&b"), "?key=a%26b");
    assert_eq!(one("header", "header", "k\n"), "[X-Key: k]");
    assert_eq!(one("cookie", "cookie", "k="), "[cookie: session=k=]");
    assert_eq!(one("basic", "basic", "a:b"), "[authorization: Basic YTpi]");
    assert_eq!(one("oauth", "TOKEN", "t"), "[authorization: Bearer t]");
    assert_eq!(one("oauth", "oauth", "t"), "");
}

#[test]
fn the_first_complete_alternative_is_sent_and_otherwise_the_fullest() {
    let security = json!([{}, {"query": [], "header": []}, {"cookie": []}]);
    let all = [("query", "q"), ("header", "h"), ("cookie", "c")];
    assert_eq!(sent(&security, &all), "?key=q[X-Key: h]");
    assert_eq!(sent(&security, &all[1..]), "[cookie: session=c]");
    assert_eq!(sent(&security, &all[..1]), "?key=q");
    assert_eq!(sent(&security, &[]), "");
}

#[test]
fn an_operation_can_turn_security_off() {
    let mut document = secured(json!([{"oauth": []}]));
    document["paths"]["/"]["post"]["security"] = json!([]);
    let given = Given {
        config: &[],
        secrets: &[("oauth", "t")],
    };
    assert!(
        request_with(&document, "{}", given)
            .unwrap()
            .headers
            .is_empty()
    );
}

#[test]
fn only_a_requirement_that_is_not_met_is_a_warning() {
    let text = secured(json!([{"oauth": []}, {"tls": []}])).to_string();
    let unmet = warnings(&read_text(&text, Given::default()).unwrap());
    for part in [
        "secret.oauth",
        "secret_headers",
        "user_credentials",
        "tls is of a kind",
    ] {
        assert_has(&unmet, part);
    }
    let given = Given {
        config: &[],
        secrets: &[("oauth", "hunter2")],
    };
    let manifest = read_text(&text, given).unwrap();
    assert_eq!(warnings(&manifest), "");
    assert!(!manifest.to_string().contains("hunter2"));
}

#[test]
fn no_argument_sets_a_credential() {
    let document = secured(json!([{"query": []}, {"header": []}]));
    assert_eq!(input_schema(&document)["properties"], json!({"filter": {}}));
    for name in ["key", "KEY", "key[]"] {
        let refusal = request(&document, json!({"filter": {name: "mine"}})).unwrap_err();
        assert_has(&refusal, "is a credential");
    }
}

#[test]
fn a_malformed_secret_is_refused_without_showing_it() {
    for secret in ["hunter2", "a:hunter2\r\nb"] {
        let given = Given {
            config: &[],
            secrets: &[("basic", secret)],
        };
        let refusal = request_with(&secured(json!([{"basic": []}])), "{}", given).unwrap_err();
        assert_has(&refusal, "security scheme basic");
        assert!(!refusal.contains("hunter2"));
    }
}
