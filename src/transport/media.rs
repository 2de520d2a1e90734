//! `Accept` and `Content-Type`, read by HTTP's grammar.

use http::{
    HeaderMap,
    header::{ACCEPT, CONTENT_TYPE},
};
use mime::Mime;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Accepted {
    pub json: bool,
    pub events: bool,
}

impl Accepted {
    pub fn by(headers: &HeaderMap) -> Self {
        if headers
            .get(ACCEPT)
            .is_none_or(|value| value == "application/json, text/event-stream")
        {
            return Self {
                json: true,
                events: true,
            };
        }
        let lines = headers
            .get_all(ACCEPT)
            .iter()
            .filter_map(|line| line.to_str().ok());
        let ranges: Vec<Mime> = lines
            .flat_map(|line| line.split(','))
            .filter_map(parse)
            .collect();
        Self {
            json: accepts(&ranges, &mime::APPLICATION_JSON),
            events: accepts(&ranges, &mime::TEXT_EVENT_STREAM),
        }
    }
}

/// HTTP allows spaces before a `;`, and the library does not.
fn parse(text: &str) -> Option<Mime> {
    text.split(';')
        .map(str::trim)
        .collect::<Vec<_>>()
        .join(";")
        .parse()
        .ok()
}

/// The most specific range that matches decides.
fn accepts(ranges: &[Mime], wanted: &Mime) -> bool {
    let fits = |range: &&Mime| {
        [wanted.type_(), mime::STAR].contains(&range.type_())
            && [wanted.subtype(), mime::STAR].contains(&range.subtype())
    };
    let decisive = ranges
        .iter()
        .filter(fits)
        .max_by_key(|range| (range.type_() != mime::STAR, range.subtype() != mime::STAR));
    decisive.is_some_and(|range| {
        range
            .get_param("q")
            .is_none_or(|quality| quality.as_str().parse() != Ok(0.0))
    })
}

pub(super) fn is_json(headers: &HeaderMap) -> bool {
    headers.get(CONTENT_TYPE).is_some_and(|value| {
        value == "application/json"
            || value
                .to_str()
                .ok()
                .and_then(parse)
                .is_some_and(|mime| mime.essence_str() == "application/json")
    })
}
