//! Gives each operation a tool name that is legal and unique.

use std::collections::{HashMap, HashSet};

use super::operations::Operation;

const MAX_BYTES: usize = 128;
/// Leaves room for a number.
const MAX_DERIVED_BYTES: usize = 120;

pub fn assign(operations: &mut [Operation]) {
    let mut taken = HashSet::new();
    // Legal ids go first, so that no derived name takes one's place.
    for operation in operations.iter_mut() {
        if let Some(id) = operation.id()
            && is_legal(id)
            && taken.insert(id.to_owned())
        {
            operation.name = id.to_owned();
        }
    }
    let mut last_numbers = HashMap::new();
    for operation in operations.iter_mut() {
        if !operation.name.is_empty() {
            continue;
        }
        let stem = derive(operation);
        let number = last_numbers.entry(stem.clone()).or_insert(1);
        operation.name = stem.clone();
        while !taken.insert(operation.name.clone()) {
            *number += 1;
            operation.name = format!("{stem}_{number}");
        }
    }
}

fn is_legal(name: &str) -> bool {
    (1..=MAX_BYTES).contains(&name.len()) && name.chars().all(is_legal_letter)
}

fn is_legal_letter(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || "_-./".contains(letter)
}

fn derive(operation: &Operation) -> String {
    let mut name = join_words(operation.id().unwrap_or_default(), is_legal_letter);
    if name.is_empty() {
        let route = format!("{} {}", operation.method.to_lowercase(), operation.path);
        // Some clients refuse a dot or a slash.
        name = join_words(&route, |letter| {
            is_legal_letter(letter) && !"./".contains(letter)
        });
    }
    name.truncate(MAX_DERIVED_BYTES);
    name
}

fn join_words(text: &str, is_in_word: impl Fn(char) -> bool) -> String {
    let words = text.split(|letter| !is_in_word(letter));
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    words.join("_")
}
