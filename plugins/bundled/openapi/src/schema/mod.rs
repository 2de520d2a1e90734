//! Converts a document's schemas to JSON Schema 2020-12 that stands by itself.
//!
//! Only known keywords in a sound form are copied, because the host refuses a whole manifest for
//! one malformed schema. Whatever is left out makes a schema accept more, never less.

mod applicators;
mod keywords;
mod object;
mod references;

use std::collections::HashSet;

pub use applicators::RESERVED_NAME;
use indexmap::IndexMap;
pub use keywords::{add_to_description, description_of, has_type, is_annotation, remove_null};
pub use object::ObjectSchema;
use serde_json::{Map, Value, json};

use crate::document::Document;

pub type Keywords = Map<String, Value>;

/// A level takes up to four of JSON, and parsers commonly stop at 128 of those.
const MAX_DEPTH: usize = 24;
/// What one schema costs, beside the text in it.
const BYTES_PER_SCHEMA: usize = 16;
/// Constraints that are not copied. Most would refuse more once a schema near them is relaxed.
const LEFT_TO_THE_API: [&str; 6] = [
    "$dynamicRef",
    "dependentSchemas",
    "maxContains",
    "minContains",
    "unevaluatedItems",
    "unevaluatedProperties",
];

/// What becomes of references. A tool takes the first of these that keeps its schema small enough.
#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// Each is replaced by its target unless it is recursive. Every client reads this.
    Inline,
    /// Objects and arrays within an argument are written once, in `$defs`.
    Shared,
    /// Objects and arrays that are behind several references accept anything.
    Shallow,
}

impl Layout {
    pub const ALL: [Self; 3] = [Self::Inline, Self::Shared, Self::Shallow];

    fn max_bytes(self) -> usize {
        match self {
            Self::Inline => 48 << 10,
            Self::Shared | Self::Shallow => 192 << 10,
        }
    }
}

pub enum Error {
    /// Another layout may do.
    TooLarge,
    Unmappable(String),
}

impl From<String> for Error {
    fn from(reason: String) -> Self {
        Self::Unmappable(reason)
    }
}

/// Where in a tool's schema the converter is.
#[derive(Clone, Copy, Default)]
struct Position<'p> {
    /// The number of schemas around this one.
    depth: usize,
    /// The number of objects and arrays around the value. `allOf` and its like add none.
    nesting: usize,
    /// The value's read-only properties, as the schemas around this one declare them.
    read_only: Option<&'p HashSet<&'p str>>,
}

/// Converts the schemas of one tool.
pub struct Converter<'a> {
    document: &'a Document,
    layout: Layout,
    /// An estimate of the output's size. It also bounds the work.
    pub spent_bytes: usize,
    /// The references that are being expanded, each with the nesting at which that began.
    expanding: Vec<(&'a str, usize)>,
    /// Each reference that needs an entry in `$defs`, and that entry's name.
    definitions: IndexMap<&'a str, String>,
    max_patterns: usize,
    pub patterns: HashSet<&'a str>,
    pub has_dropped_patterns: bool,
    /// Counts the places where the output accepts more than the document does.
    relaxations: usize,
}

impl<'a> Converter<'a> {
    pub fn new(document: &'a Document, layout: Layout, max_patterns: usize) -> Self {
        Self {
            document,
            layout,
            spent_bytes: 0,
            expanding: Vec::new(),
            definitions: IndexMap::new(),
            max_patterns,
            patterns: HashSet::new(),
            has_dropped_patterns: false,
            relaxations: 0,
        }
    }

    /// Converts the schema of a parameter or a body.
    pub fn convert(&mut self, schema: &'a Value) -> Result<Keywords, Error> {
        self.convert_at(schema, Position::default())
    }

    fn convert_at(&mut self, schema: &'a Value, position: Position) -> Result<Keywords, Error> {
        self.spend(BYTES_PER_SCHEMA)?;
        if position.depth > MAX_DEPTH {
            return match self.layout {
                Layout::Shallow => Ok(self.anything()),
                _ => Err(Error::TooLarge),
            };
        }
        let source = match schema {
            Value::Object(source) => source,
            // Some clients refuse `true` and `false` as schemas.
            Value::Bool(false) => return Ok(single("not", json!({}))),
            _ => return Ok(Keywords::new()),
        };
        self.spend(source.len())?;
        let converted = match schema["$ref"].as_str() {
            Some(reference) => self.convert_reference(reference, source, position)?,
            None => self.convert_keywords(source, position)?,
        };
        if schema["nullable"] == true {
            return Ok(keywords::allow_null(converted));
        }
        Ok(converted)
    }

    fn convert_keywords(
        &mut self,
        source: &'a Keywords,
        position: Position,
    ) -> Result<Keywords, Error> {
        let mut output = keywords::plain_keywords(source);
        if LEFT_TO_THE_API
            .iter()
            .any(|keyword| source.contains_key(*keyword))
        {
            self.relaxations += 1;
        }
        if let Some(pattern) = source.get("pattern").and_then(Value::as_str) {
            if self.admit_pattern(pattern) {
                output.insert("pattern".into(), pattern.into());
            } else {
                add_to_description(&mut output, &format!("Must match {pattern}"));
            }
        }
        self.spend(keywords::size_of_members(&output))?;
        self.convert_applicators(source, position, &mut output)?;
        Ok(output)
    }

    /// Whether the host's limit on patterns leaves room for this one.
    fn admit_pattern(&mut self, pattern: &'a str) -> bool {
        if self.patterns.len() < self.max_patterns {
            self.patterns.insert(pattern);
        }
        let is_admitted = self.patterns.contains(pattern);
        if !is_admitted {
            self.has_dropped_patterns = true;
            self.relaxations += 1;
        }
        is_admitted
    }

    /// Stands in for a schema that is left out.
    fn anything(&mut self) -> Keywords {
        self.relaxations += 1;
        Keywords::new()
    }

    fn spend(&mut self, bytes: usize) -> Result<(), Error> {
        self.spent_bytes += bytes;
        if self.spent_bytes > self.layout.max_bytes() {
            return Err(Error::TooLarge);
        }
        Ok(())
    }
}

fn single(keyword: &str, value: Value) -> Keywords {
    Keywords::from_iter([(keyword.to_owned(), value)])
}
