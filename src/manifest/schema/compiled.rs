//! Compiles a schema, and checks a document against it on the calling thread.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::Instant,
};

use jsonschema::{ValidationError, Validator, json::JsonText};
use parking_lot::Mutex;
use serde_json::Value;

use super::{
    document::{ERROR_BYTES_LEFT, MAX_NAME_BYTES, Metered, MeteredJson},
    enforceable::enforceable,
    meter::{Pace, Stop, metered, stoppable},
    pattern::{self, MAX_UNPAUSED_STEPS, Pattern, PatternKeyword},
};
use crate::protocol::{Invalid, json::clip};

const MAX_BYTES: usize = 256 << 10;
pub const MAX_PATTERNS: usize = 512;
const MAX_WARNINGS: usize = 16;
const MAX_PATTERN_BYTES: usize = 128 << 20;
/// A compiled schema is about this many times the size of its text, beside its patterns.
const COMPILED_BYTES_PER_BYTE: usize = 32;
/// What the description of a mismatch may take, beside a few copies of the document.
const ERROR_BYTES: usize = 4 << 20;

pub struct CompiledSchema {
    validator: Validator<MeteredJson>,
    max_name_bytes: usize,
    pub distinct_patterns: usize,
    /// What berth does not enforce of it, or reads in another dialect.
    pub warnings: Vec<String>,
    /// An estimate.
    pub memory_bytes: usize,
}

/// The patterns of one schema, each compiled once. One that does not compile is `None`.
#[derive(Default)]
struct Patterns(Mutex<HashMap<String, Option<Arc<Pattern>>>>);

impl Patterns {
    /// An error is a limit on all the patterns together.
    fn get(&self, source: &str) -> Result<Option<Arc<Pattern>>, String> {
        let mut known = self.0.lock();
        if let Some(pattern) = known.get(source) {
            return Ok(pattern.clone());
        }
        if known.len() == MAX_PATTERNS {
            return Err(format!("it has over {MAX_PATTERNS} patterns"));
        }
        if memory_bytes(&known) > MAX_PATTERN_BYTES {
            return Err(format!(
                "its patterns take over {MAX_PATTERN_BYTES} bytes when compiled"
            ));
        }
        let pattern = Pattern::new(source).ok().map(Arc::new);
        known.insert(source.to_owned(), pattern.clone());
        Ok(pattern)
    }

    /// Over a limit the answer is yes, so that the schema is then refused for that limit.
    fn can_match(&self, source: &str) -> bool {
        !matches!(self.get(source), Ok(None))
    }
}

fn memory_bytes(patterns: &HashMap<String, Option<Arc<Pattern>>>) -> usize {
    let compiled = patterns.values().flatten();
    compiled.map(|pattern| pattern.memory_bytes()).sum()
}

impl CompiledSchema {
    pub fn new(schema: &Value) -> Result<Self, Invalid> {
        let bytes = schema.to_string().len();
        if bytes > MAX_BYTES {
            return Err(format!("it is over {MAX_BYTES} bytes").into());
        }
        let patterns = Arc::<Patterns>::default();
        let (schema, notes) = enforceable(schema, |source| patterns.can_match(source));
        let schema = &schema;
        let mut of_names = BTreeSet::new();
        find_name_patterns(schema, &mut of_names);
        if of_names.len() > MAX_PATTERNS {
            return Err(format!("it has over {MAX_PATTERNS} patterns").into());
        }
        let mut name_states = 0;
        for source in of_names {
            name_states += patterns.get(source)?.map_or(0, |pattern| pattern.states());
        }

        let shared = patterns.clone();
        let validator = jsonschema::options_for()
            .offline()
            .should_validate_formats(false)
            .with_pattern_options(pattern::engine())
            .with_keyword("pattern", move |_, source, _| {
                let invalid = || ValidationError::custom("a pattern cannot be matched");
                let pattern = shared.get(source.as_str().ok_or_else(invalid)?);
                let pattern = pattern.map_err(ValidationError::custom)?;
                Ok(Box::new(PatternKeyword(pattern.ok_or_else(invalid)?)))
            })
            .build(schema)
            .map_err(|error| clip(&error.to_string(), 500).to_owned())?;
        let patterns = patterns.0.lock();
        Ok(Self {
            validator,
            max_name_bytes: MAX_UNPAUSED_STEPS
                .checked_div(name_states)
                .unwrap_or(usize::MAX),
            distinct_patterns: patterns.len(),
            warnings: notes.into_iter().take(MAX_WARNINGS).collect(),
            memory_bytes: COMPILED_BYTES_PER_BYTE * bytes + memory_bytes(&patterns),
        })
    }

    /// The same, unless it takes until `deadline`.
    pub fn new_by(schema: &Value, deadline: Instant) -> Result<Self, Invalid> {
        let time = deadline.checked_duration_since(Instant::now());
        let compiled = time.map(|time| metered(Pace::Within(time), || Self::new(schema)));
        compiled
            .and_then(Result::ok)
            .ok_or("the manifest's schemas take too long to compile")?
    }

    /// The outer result says whether the check finished, and the inner is its verdict.
    pub fn check(&self, text: &str, pace: Pace) -> Result<Result<(), Invalid>, Stop> {
        MAX_NAME_BYTES.set(self.max_name_bytes);
        ERROR_BYTES_LEFT.set(ERROR_BYTES + 4 * text.len());
        let checking = || {
            let document = match JsonText::parse(text.as_bytes()) {
                Ok(document) => document,
                Err(error) => return Ok(Err(Invalid::new(error))),
            };
            let root = Metered(document.root());
            if self.validator.is_valid(root) {
                return Ok(Ok(()));
            }
            match stoppable(|| {
                self.validator
                    .validate(root)
                    .map_err(|error| describe(&error))
            }) {
                Err(Stop::TooCostly) => Ok(Err("it does not match the schema".into())),
                described => described,
            }
        };
        metered(pace, checking).flatten()
    }
}

/// Looks everywhere, so it may also find what is not in a schema's place.
fn find_name_patterns<'a>(value: &'a Value, found: &mut BTreeSet<&'a str>) {
    if let Some(patterns) = value.get("patternProperties").and_then(Value::as_object) {
        found.extend(patterns.keys().map(String::as_str));
    }
    let members = value
        .as_object()
        .into_iter()
        .flat_map(|members| members.values());
    for inner in members.chain(value.as_array().into_iter().flatten()) {
        find_name_patterns(inner, found);
    }
}

/// Describes a mismatch. It leaves the value out, which may be long or secret.
fn describe(error: &ValidationError) -> Invalid {
    let invalid = Invalid::new(clip(&error.masked().to_string(), 500));
    match error.instance_path().as_str() {
        "" => invalid,
        path => invalid.within(clip(path, 200)),
    }
}
