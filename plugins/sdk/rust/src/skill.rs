use serde_json::{Value, json};

use crate::{Plugin, content};

/// A skill being declared. The host serves its files as `skill://<path>/<file>`.
pub struct Skill<'a>(Option<&'a mut Value>);

impl Plugin<'_> {
    /// Declares a skill from the text of its `SKILL.md`. `path` ends in the frontmatter's `name`.
    pub fn skill(&mut self, path: &str, skill_md: &str) -> Skill<'_> {
        Skill(self.push("skills", || json!({"path": path}))).text("SKILL.md", skill_md)
    }
}

impl Skill<'_> {
    pub fn text(self, file: &str, text: &str) -> Self {
        self.file(file, || json!({"text": text}))
    }

    pub fn blob(self, file: &str, bytes: &[u8], mime_type: &str) -> Self {
        self.file(
            file,
            || json!({"blob": content::encode(bytes), "mimeType": mime_type}),
        )
    }

    fn file(mut self, file: &str, contents: impl FnOnce() -> Value) -> Self {
        if let Some(skill) = &mut self.0 {
            skill["files"][file] = contents();
        }
        self
    }
}
