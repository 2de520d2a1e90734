//! Replaces what `find` finds.

use serde_json::{Map, Value};

use crate::find;

const MASK: &str = "[redacted]";

pub struct Masker<'a> {
    words: Vec<&'a str>,
    edits: usize,
}

impl<'a> Masker<'a> {
    pub fn new(words: &'a str) -> Self {
        Self {
            words: words
                .split(',')
                .map(str::trim)
                .filter(|word| !word.is_empty())
                .collect(),
            edits: 0,
        }
    }

    pub fn changed(&self) -> bool {
        self.edits > 0
    }

    pub fn text(&mut self, text: &mut String) {
        // Tools often return JSON as text. Its escapes would hide a match, and masking part of one would break it.
        if text.trim_start().starts_with(['{', '['])
            && let Ok(mut value) = serde_json::from_str(text)
        {
            let before = self.edits;
            self.json(&mut value);
            if self.edits > before {
                *text = value.to_string();
                return;
            }
        }
        self.plain(text);
    }

    pub fn json(&mut self, value: &mut Value) {
        match value {
            Value::String(text) => self.text(text),
            // Zero rather than the mask, so that the value keeps the type that its schema promises.
            Value::Number(number)
                if !number.is_f64() && !find::cards(&number.to_string()).is_empty() =>
            {
                *number = 0.into();
                self.edits += 1;
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.json(item)),
            Value::Object(fields) => self.object(fields),
            _ => {}
        }
    }

    fn object(&mut self, fields: &mut Map<String, Value>) {
        for (position, (mut key, mut value)) in std::mem::take(fields).into_iter().enumerate() {
            self.plain(&mut key);
            self.json(&mut value);
            // Masked keys look alike, and must not replace each other.
            while fields.contains_key(&key) {
                key = format!("{key} {}", position + 1);
            }
            fields.insert(key, value);
        }
    }

    fn plain(&mut self, text: &mut String) {
        let mut spans = find::emails(text);
        spans.extend(find::cards(text));
        spans.extend(self.words.iter().flat_map(|word| find::word(text, word)));
        if spans.is_empty() {
            return;
        }
        spans.sort_unstable_by_key(|span| span.start);
        let mut masked = String::with_capacity(text.len());
        let mut done = 0;
        for span in spans {
            if span.start >= done {
                masked += &text[done..span.start];
                masked += MASK;
            }
            done = done.max(span.end);
        }
        *text = masked + &text[done..];
        self.edits += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masked(text: &str) -> String {
        let mut text = text.to_owned();
        Masker::new(" Zürich, project x,,example").text(&mut text);
        text.replace(MASK, "#")
    }

    #[test]
    fn addresses_are_masked_without_their_punctuation() {
        assert_eq!(
            masked("Ask <a.b+c@mail.example.org>, or josé@bücher.de."),
            "Ask <#>, or #."
        );
        assert_eq!(
            masked("@ada, root@localhost, serde@1.0.2"),
            "@ada, root@localhost, serde@1.0.2"
        );
    }

    #[test]
    fn cards_are_masked_in_any_grouping() {
        assert_eq!(masked("4111111111111111, 3782-822463-10005"), "#, #");
        assert_eq!(masked("room 12 4111 1111 1111 1111 123"), "room 12 # 123");
    }

    #[test]
    fn other_numbers_stay() {
        for text in [
            "4111 1111 1111 1112",
            "41111111111111110000",
            "1700000000004",
            "0.4111111111111111",
        ] {
            assert_eq!(masked(text), text);
        }
    }

    #[test]
    fn words_match_whole_and_in_any_case() {
        assert_eq!(
            masked("ZÜRICH runs Project X; examples stay"),
            "# runs #; examples stay"
        );
    }

    #[test]
    fn json_in_text_stays_json() {
        assert_eq!(
            masked(
                r#"{"note": "a\nexample\tb\u0040c.org", "card": 4111111111111111, "a@c.org": 1, "b@c.org": 2}"#
            ),
            r##"{"note":"a\n#\t#","card":0,"#":1,"# 4":2}"##
        );
    }
}
