//! Which operations the config values `tags`, `operations` and `exclude` choose.

use super::operations::Operation;
use crate::Settings;

pub struct Selection {
    tags: Vec<String>,
    operations: Vec<String>,
    exclude: Vec<String>,
}

impl Selection {
    pub fn new(settings: &dyn Settings) -> Self {
        let patterns = |name| {
            let list = settings.config(name).unwrap_or_default();
            let patterns = list.split(',').map(str::trim);
            let patterns = patterns.filter(|pattern| !pattern.is_empty());
            patterns.map(str::to_owned).collect()
        };
        Self {
            tags: patterns("tags"),
            operations: patterns("operations"),
            exclude: patterns("exclude"),
        }
    }

    pub fn includes(&self, operation: &Operation) -> bool {
        let any = |patterns: &[String], test: Test| {
            patterns.iter().any(|pattern| test(operation, pattern))
        };
        let is_chosen = self.tags.is_empty() && self.operations.is_empty()
            || any(&self.tags, has_tag)
            || any(&self.operations, has_name);
        is_chosen && !any(&self.exclude, has_name_or_tag)
    }

    /// Names the patterns that match nothing, which are likely mistyped.
    pub fn warnings(&self, operations: &[Operation]) -> Vec<String> {
        let lists: [(_, _, Test); 3] = [
            ("tags", &self.tags, has_tag),
            ("operations", &self.operations, has_name),
            ("exclude", &self.exclude, has_name_or_tag),
        ];
        let mut warnings = Vec::new();
        for (setting, patterns, test) in lists {
            for pattern in patterns {
                if !operations.iter().any(|operation| test(operation, pattern)) {
                    warnings.push(format!(
                        "config {setting}: {pattern:?} matches no operation"
                    ));
                }
            }
        }
        warnings
    }
}

type Test = fn(&Operation, &str) -> bool;

fn has_tag(operation: &Operation, pattern: &str) -> bool {
    operation.tags().any(|tag| matches(pattern, tag))
}

fn has_name(operation: &Operation, pattern: &str) -> bool {
    matches(pattern, &operation.name) || operation.id().is_some_and(|id| matches(pattern, id))
}

fn has_name_or_tag(operation: &Operation, pattern: &str) -> bool {
    has_name(operation, pattern) || has_tag(operation, pattern)
}

/// `*` stands for any text.
fn matches(pattern: &str, text: &str) -> bool {
    let mut literals = pattern.split('*');
    let Some(mut rest) = literals.next().and_then(|first| text.strip_prefix(first)) else {
        return false;
    };
    let Some(last) = literals.next_back() else {
        return rest.is_empty();
    };
    for literal in literals {
        match rest.split_once(literal) {
            Some((_, after)) => rest = after,
            None => return false,
        }
    }
    rest.ends_with(last)
}
