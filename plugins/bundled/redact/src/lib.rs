//! A result filter that masks e-mail addresses, payment card numbers and the comma-separated config `words`.
//!
//! It reads text content, text resources, prompt messages and structured content. Binary data and URIs pass.

mod find;
mod mask;

use berth_sdk::{Plugin, Value, config};

use mask::Masker;

berth_sdk::export!(plugin);

fn plugin(p: &mut Plugin) {
    p.result_filter(|_, message| Ok(redact(message.result, &config("words").unwrap_or_default())));
}

/// `None` if there was nothing to mask, so that the host can send the original bytes.
fn redact(mut result: Value, words: &str) -> Option<Value> {
    let mut masker = Masker::new(words);
    for (key, value) in result.as_object_mut()? {
        match key.as_str() {
            "content" | "contents" | "messages" | "description" => prose(&mut masker, value),
            "structuredContent" => masker.json(value),
            _ => {}
        }
    }
    masker.changed().then_some(result)
}

/// Follows the fields that lead to readable text, leaving those that the protocol interprets.
fn prose(masker: &mut Masker, value: &mut Value) {
    match value {
        Value::String(text) => masker.text(text),
        Value::Array(items) => items.iter_mut().for_each(|item| prose(masker, item)),
        Value::Object(fields) => fields
            .iter_mut()
            .filter(|(key, _)| {
                [
                    "content",
                    "resource",
                    "text",
                    "name",
                    "title",
                    "description",
                ]
                .contains(&key.as_str())
            })
            .for_each(|(_, field)| prose(masker, field)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use berth_sdk::json;

    use super::*;

    #[test]
    fn every_place_for_text_is_masked() {
        let results = |text: &str| {
            let block = json!({"type": "text", "text": text});
            let contents = json!({"uri": "a://text", "text": text});
            [
                json!({"content": [block, {"type": "resource", "resource": contents}]}),
                json!({"content": [{"type": "resource_link", "uri": "a://text", "name": text}]}),
                json!({"content": [], "structuredContent": {"to": [text]}}),
                json!({"contents": [contents]}),
                json!({"description": text, "messages": [{"role": "user", "content": block}]}),
            ]
        };
        for (result, masked) in results("ada@example.com")
            .into_iter()
            .zip(results("[redacted]"))
        {
            assert_eq!(redact(result, "user"), Some(masked));
        }
    }

    #[test]
    fn protocol_fields_and_binary_data_pass() {
        let result = json!({"content": [{"type": "image", "data": "4111111111111111", "mimeType": "image/png"}]});
        assert_eq!(redact(result, "image"), None);
    }
}
