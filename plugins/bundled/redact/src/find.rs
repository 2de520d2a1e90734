//! Finds sensitive text, as byte ranges that may overlap.

use std::ops::Range;

type Span = Range<usize>;

const CARD_DIGITS: std::ops::RangeInclusive<usize> = 13..=19;

pub fn emails(text: &str) -> Vec<Span> {
    let in_local = |c: char| c.is_alphanumeric() || "._%+-'".contains(c);
    let in_domain = |c: char| c.is_alphanumeric() || ".-".contains(c);
    let address = |(at, _): (usize, &str)| {
        let (before, after) = (&text[..at], &text[at + 1..]);
        let local =
            before[before.trim_end_matches(in_local).len()..].trim_start_matches(['.', '\'']);
        let domain = after[..after.len() - after.trim_start_matches(in_domain).len()]
            .trim_end_matches(['.', '-']);
        // A top-level domain starts with a letter, which tells an address from `package@1.2.3`.
        let has_top_level = domain
            .split('.')
            .skip(1)
            .any(|label| label.starts_with(char::is_alphabetic));
        (!local.is_empty() && has_top_level).then(|| at - local.len()..at + 1 + domain.len())
    };
    text.match_indices('@').filter_map(address).collect()
}

/// Tries every run of whole digit groups, since a card may stand next to another number.
pub fn cards(text: &str) -> Vec<Span> {
    let bytes = text.as_bytes();
    let is_digit = |at: usize| bytes.get(at).is_some_and(u8::is_ascii_digit);
    let mut spans = Vec::new();
    // Payment networks issue from 2 to 6. That spares timestamps, a tenth of which pass the checksum.
    for start in (0..bytes.len()).filter(|&at| (b'2'..=b'6').contains(&bytes[at])) {
        if matches!(bytes[..start], [.., b'0'..=b'9'] | [.., b'0'..=b'9', b'.']) {
            continue;
        }
        let mut digits = Vec::new();
        let mut at = start;
        while is_digit(at) && digits.len() < *CARD_DIGITS.end() {
            digits.push(bytes[at] - b'0');
            at += 1;
            if !is_digit(at) && CARD_DIGITS.contains(&digits.len()) && luhn(&digits) {
                spans.push(start..at);
            }
            at += usize::from(matches!(bytes.get(at), Some(b' ' | b'-')));
        }
    }
    spans
}

fn luhn(digits: &[u8]) -> bool {
    let weigh = |(place, &digit): (usize, &u8)| {
        if place % 2 == 0 {
            digit
        } else {
            digit * 2 % 10 + digit / 5
        }
    };
    digits
        .iter()
        .rev()
        .enumerate()
        .map(weigh)
        .map(u32::from)
        .sum::<u32>()
        % 10
        == 0
}

/// Whole occurrences of a word or phrase, in any case.
pub fn word(text: &str, word: &str) -> Vec<Span> {
    let occurrence = |(start, _): (usize, char)| {
        if text[..start].ends_with(char::is_alphanumeric) {
            return None;
        }
        let mut rest = text[start..].chars();
        let same = word.chars().all(|want| {
            rest.next()
                .is_some_and(|c| c.to_lowercase().eq(want.to_lowercase()))
        });
        let rest = rest.as_str();
        (same && !rest.starts_with(char::is_alphanumeric)).then(|| start..text.len() - rest.len())
    };
    text.char_indices().filter_map(occurrence).collect()
}
