//! The `pattern` keyword, in a form that can be paused within a long string.

use std::sync::Arc;

use jsonschema::{
    Keyword, PatternOptions, Regex, ValidationError, Validator,
    json::{JsonText, JsonTextNode, Node},
};
use jsonschema_regex::{Search, search_form, to_rust_regex};
use regex_automata::{
    Input,
    hybrid::dfa::DFA,
    nfa::thompson::{self, NFA, WhichCaptures},
};
use serde_json::json;

use super::{
    document::{Metered, MeteredJson},
    meter::{Stop, look, require_slices, stop},
};

const MAX_COMPILED_BYTES: usize = 256 << 10;
const CACHE_BYTES: usize = 128 << 10;

/// At worst a match takes a step for each of the pattern's states and each byte of the text. This
/// many steps are taken between two looks at the meter.
const STEPS_PER_LOOK: usize = 256 << 10;
/// The most steps of a match that cannot be paused.
pub const MAX_UNPAUSED_STEPS: usize = 32 << 20;

/// This engine takes linear time, and so has no look-around and no back-references.
pub fn engine() -> PatternOptions<Regex> {
    PatternOptions::regex()
        .size_limit(MAX_COMPILED_BYTES)
        .dfa_size_limit(CACHE_BYTES)
}

pub struct Pattern {
    source: String,
    /// The library's own matcher, which also decides what a pattern may hold.
    whole: Validator<JsonText>,
    /// `None` if the library matches it in one plain pass.
    automaton: Option<NFA>,
}

impl Pattern {
    pub fn new(source: &str) -> Result<Self, ValidationError<'static>> {
        look();
        let options = jsonschema::options_for().with_pattern_options(engine());
        Ok(Self {
            whole: options.build(&json!({"pattern": source}))?,
            automaton: automaton(source),
            source: source.to_owned(),
        })
    }

    pub fn states(&self) -> usize {
        self.automaton.as_ref().map_or(1, |nfa| nfa.states().len())
    }

    /// An estimate: the library keeps the automaton in several forms, and a cache for two of them.
    pub fn memory_bytes(&self) -> usize {
        let compiled = self.automaton.as_ref().map_or(0, NFA::memory_usage);
        (8 << 10) + 4 * compiled + (self.states() << 10).min(2 * CACHE_BYTES)
    }

    fn matches(&self, value: Metered<JsonTextNode>) -> bool {
        let (Some(text), Some(automaton)) = (value.as_string(), &self.automaton) else {
            return self.whole.is_valid(value.0);
        };
        let steps = self.states() * text.len();
        if steps > STEPS_PER_LOOK / 16 {
            look();
        }
        if steps > STEPS_PER_LOOK {
            require_slices();
            if let Some(verdict) = match_in_steps(automaton, &text) {
                return verdict;
            }
            if steps > MAX_UNPAUSED_STEPS {
                stop(Stop::TooCostly);
            }
        }
        self.whole.is_valid(value.0)
    }
}

fn automaton(source: &str) -> Option<NFA> {
    let translated = to_rust_regex(source).ok()?;
    let config = thompson::Config::new()
        .which_captures(WhichCaptures::None)
        .nfa_size_limit(Some(2 * MAX_COMPILED_BYTES));
    let build = |pattern: &str| NFA::compiler().configure(config).build(pattern).ok();
    match search_form(source, &translated) {
        Some(Search::RepeatedClass(_)) => None,
        Some(Search::Collapsed(collapsed)) => build(&collapsed),
        None => build(&translated),
    }
}

/// `None` if the pattern has a word boundary and the text is not ASCII, which this kind of automaton
/// cannot decide.
fn match_in_steps(automaton: &NFA, text: &str) -> Option<bool> {
    let config = DFA::config()
        .cache_capacity(CACHE_BYTES)
        .skip_cache_capacity_check(true)
        .unicode_word_boundary(true);
    let dfa = DFA::builder()
        .configure(config)
        .build_from_nfa(automaton.clone())
        .ok()?;
    let mut cache = dfa.create_cache();
    let mut state = dfa
        .start_state_forward(&mut cache, &Input::new(text))
        .ok()?;
    let chunk_bytes = STEPS_PER_LOOK.div_ceil(automaton.states().len());
    for chunk in text.as_bytes().chunks(chunk_bytes) {
        look();
        for byte in chunk {
            state = dfa.next_state(&mut cache, state, *byte).ok()?;
            if state.is_match() || state.is_dead() || state.is_quit() {
                return (!state.is_quit()).then(|| state.is_match());
            }
        }
    }
    Some(dfa.next_eoi_state(&mut cache, state).ok()?.is_match())
}

/// One use of a pattern in a schema.
pub struct PatternKeyword(pub Arc<Pattern>);

impl<'i> Keyword<'i, MeteredJson> for PatternKeyword {
    fn validate(&self, value: Metered<JsonTextNode<'i>>) -> Result<(), ValidationError<'i>> {
        if self.is_valid(value) {
            return Ok(());
        }
        let message = format!("value does not match \"{}\"", self.0.source);
        Err(ValidationError::custom(message))
    }

    fn is_valid(&self, value: Metered<JsonTextNode<'i>>) -> bool {
        self.0.matches(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matching_in_steps_agrees_with_the_library() {
        let mut random = fastrand::Rng::with_seed(1);
        let atoms = [
            "a", "b", "é", ".", "[ab]", r"\d", r"\w", r"\s", "(a|bb)", r"\b", "^", "$",
        ];
        let repeats = ["", "", "*", "+", "?", "{2,3}"];
        let mut compared = 0;
        for _ in 0..300 {
            let mut piece = |_| {
                format!(
                    "{}{}",
                    random.choice(atoms).unwrap(),
                    random.choice(repeats).unwrap()
                )
            };
            let source: String = (0..3).map(&mut piece).collect();
            let Ok(pattern) = Pattern::new(&source) else {
                continue;
            };
            let Some(automaton) = &pattern.automaton else {
                continue;
            };
            for length in 0..8 {
                let letter = |_| random.choice(['a', 'b', 'é', '1', ' ', '\n']).unwrap();
                let text: String = (0..length).map(letter).collect();
                let json = json!(text).to_string();
                let expected = pattern
                    .whole
                    .is_valid(JsonText::parse(json.as_bytes()).unwrap().root());
                if let Some(verdict) = match_in_steps(automaton, &text) {
                    assert_eq!(verdict, expected, "{source} on {text:?}");
                    compared += 1;
                }
            }
        }
        assert!(compared > 1000, "{compared}");
    }
}
