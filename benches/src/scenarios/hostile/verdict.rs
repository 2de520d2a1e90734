//! Judges each case by all of its rounds.

use std::collections::BTreeSet;

use super::{cases, findings::Findings, quiet::Work};
use crate::{
    report::{Row, Section, Series, Target},
    servers::StoreKind,
};

/// A row and its targets for each case that was measured.
pub fn section(store: StoreKind, measured: &[Findings]) -> Section {
    let rounds_of = |name| Vec::from_iter(measured.iter().filter(|round| round.name == name));
    let cases: Vec<_> = cases::names()
        .map(rounds_of)
        .filter(|rounds| !rounds.is_empty())
        .collect();
    let title = format!("hostile on {store}: p99 in ms; for probe and operator, the slowest");
    let mut section = Section::new(title, cases.iter().map(|rounds| row(rounds)));
    for rounds in &cases {
        let case = format!("hostile {} on {store}", rounds[0].name);
        section = section.target(no_faults(&case, rounds));
        if let Some((work, parts)) = slowest_work(rounds) {
            let figure = format!("{case}, p99 over its bound, at worst for {}", work.name());
            section = section.target(Target::at_most(figure, parts, 1.0));
        }
    }
    section
}

fn row(rounds: &[&Findings]) -> Row {
    let mut row = Row::new(rounds[0].name);
    for (column, (name, _)) in rounds[0].figures().into_iter().enumerate() {
        row = row.figure(name, Series::of(rounds, |round| round.figures()[column].1));
    }
    row
}

fn no_faults(case: &str, rounds: &[&Findings]) -> Target {
    let kinds: BTreeSet<_> = rounds.iter().flat_map(|round| round.faults()).collect();
    let mut figure = format!("{case}, faults");
    if !kinds.is_empty() {
        figure += &format!(" ({})", Vec::from_iter(kinds).join(", "));
    }
    let counts = Series::of(rounds, |round| round.faults().len() as f64);
    Target::never(figure, &counts)
}

/// The kind of work whose median is the largest part of its bound, with that part in each round.
fn slowest_work(rounds: &[&Findings]) -> Option<(Work, Series)> {
    let with_parts = |work| {
        let parts = rounds.iter().map(|round| round.part_of_bound(work));
        let parts: Vec<f64> = parts.collect::<Option<_>>()?;
        Some((work, Series::of(&parts, |part| *part)))
    };
    let bounded = Work::ALL.into_iter().filter_map(with_parts);
    bounded.max_by(|(_, a), (_, b)| a.median().total_cmp(&b.median()))
}
