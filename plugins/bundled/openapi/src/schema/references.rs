//! Expands a schema's `$ref`, or points it into the tool's own `$defs`.

use serde_json::{Value, json};

use super::{Converter, Error, Keywords, Layout, Position, keywords, single};

/// How many references deep the shallow layout goes.
const SHALLOW_REFERENCES: usize = 2;
const MAX_EXPANDING: usize = 64;

impl<'a> Converter<'a> {
    pub(super) fn convert_reference(
        &mut self,
        reference: &'a str,
        source: &'a Keywords,
        position: Position,
    ) -> Result<Keywords, Error> {
        let (annotations, constraints) = self.siblings(source, position)?;
        let position = Position {
            depth: position.depth + usize::from(!constraints.is_empty()),
            ..position
        };
        let mut output = self.expand(reference, position)?;
        if !constraints.is_empty() {
            output = single("allOf", json!([output, constraints]));
        }
        output.extend(annotations);
        Ok(output)
    }

    /// Converts what stands beside a `$ref`, into its annotations and its constraints.
    fn siblings(
        &mut self,
        source: &'a Keywords,
        position: Position,
    ) -> Result<(Keywords, Keywords), Error> {
        let is_annotation = |(keyword, _): &(String, Value)| keywords::is_annotation(keyword);
        if self.document.is_3_0 {
            let siblings = keywords::plain_keywords(source);
            self.spend(keywords::size_of_members(&siblings))?;
            let annotations = siblings.into_iter().filter(is_annotation);
            return Ok((annotations.collect(), Keywords::new()));
        }
        let position = Position {
            depth: position.depth + 1,
            ..position
        };
        let siblings = self.convert_keywords(source, position)?;
        Ok(siblings.into_iter().partition(is_annotation))
    }

    fn expand(&mut self, reference: &'a str, position: Position) -> Result<Keywords, Error> {
        let target = self.document.resolve(reference)?;
        let is_compound = is_compound(self.document.follow(target)?);
        // A base that lists its subtypes, which each extend it, says nothing new the second time.
        // Checking a value against such a circle would never end.
        if self.expanding.contains(&(reference, position.nesting)) {
            return Ok(self.anything());
        }
        let is_recursive = self.expanding.iter().any(|(open, _)| *open == reference);
        let is_nested = position.nesting > 0;
        let needs_definition = match self.layout {
            Layout::Inline => is_recursive || is_nested && self.definitions.contains_key(reference),
            Layout::Shared => is_nested && is_compound,
            Layout::Shallow if is_compound && self.expanding.len() >= SHALLOW_REFERENCES => {
                return Ok(self.anything());
            }
            Layout::Shallow => false,
        };
        if needs_definition {
            let pointer = format!("#/$defs/{}", self.definition_name(reference));
            self.spend(pointer.len())?;
            return Ok(single("$ref", pointer.into()));
        }
        self.convert_target(reference, position)
    }

    fn convert_target(
        &mut self,
        reference: &'a str,
        position: Position,
    ) -> Result<Keywords, Error> {
        if self.expanding.len() == MAX_EXPANDING {
            return Err(Error::TooLarge);
        }
        let target = self.document.resolve(reference)?;
        self.expanding.push((reference, position.nesting));
        let converted = self.convert_at(target, position);
        self.expanding.pop();
        converted
    }

    fn definition_name(&mut self, reference: &'a str) -> &str {
        if !self.definitions.contains_key(reference) {
            let last = reference.rsplit('/').next().unwrap_or_default();
            let is_plain = |letter: &char| letter.is_ascii_alphanumeric() || *letter == '_';
            let mut name: String = last.chars().filter(is_plain).take(64).collect();
            if name.is_empty() || self.definitions.values().any(|taken| *taken == name) {
                // No other name has a dot, so the number makes this one unique.
                name = format!("{name}.{}", self.definitions.len());
            }
            self.definitions.insert(reference, name);
        }
        &self.definitions[reference]
    }

    /// The `$defs` that the schemas converted so far refer to.
    pub fn definitions(&mut self) -> Result<Keywords, Error> {
        let mut converted = Keywords::new();
        // Converting one may add others.
        while let Some((&reference, name)) = self.definitions.get_index(converted.len()) {
            let name = name.clone();
            let schema = self.convert_target(reference, Position::default())?;
            converted.insert(name, schema.into());
        }
        Ok(converted)
    }
}

/// Whether it has schemas within it.
fn is_compound(schema: &Value) -> bool {
    let keywords = [
        "additionalProperties",
        "allOf",
        "anyOf",
        "items",
        "not",
        "oneOf",
        "patternProperties",
        "prefixItems",
        "properties",
    ];
    keywords.iter().any(|keyword| schema.get(keyword).is_some())
}
