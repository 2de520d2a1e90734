//! What one round of a case showed, held against the targets.

use super::{
    cases::ALL,
    quiet::{Timings, Work},
    tally::{Counts, Events},
    trial::MAX_MEMORY_MIB,
};
use crate::report::number;

const MAX_SCRAPE_MB: f64 = 4.0;
const MAX_PROBE_MS: f64 = 100.0;

pub struct Findings {
    pub name: &'static str,
    pub alone: Timings,
    pub beside: Timings,
    pub loads: Vec<(&'static str, Counts)>,
    pub peak_mib: f64,
    pub death: Option<&'static str>,
}

impl Findings {
    /// The loads that did not do what they are there for, so that the figures prove nothing.
    pub fn idle_loads(&self) -> Vec<&'static str> {
        // A death is a miss already, and may come before a load has had its turn.
        if self.death.is_some() {
            return Vec::new();
        }
        // Among all the others, a load may be refused too often to finish a check.
        let needs_proof = self.name != ALL;
        let is_idle = |counts: &Counts| !counts.got_going() || (needs_proof && counts.owes_proof);
        let idle = self.loads.iter().filter(|(_, counts)| is_idle(counts));
        idle.map(|(name, _)| *name).collect()
    }

    /// The targets that must hold in every round, and did not in this one.
    pub fn faults(&self) -> Vec<&'static str> {
        let mut checks = vec![
            ("death", self.death.is_some()),
            ("errors", self.errors() > 0),
            ("check", self.sum(|load| load.checks_failed.count) > 0),
        ];
        if self.name != ALL {
            checks.push(("probe", self.beside_ms(Work::Probe) > MAX_PROBE_MS));
            checks.push(("memory", self.peak_mib > MAX_MEMORY_MIB));
            checks.push(("metrics size", self.scrape_mb() > MAX_SCRAPE_MB));
        }
        checks.retain(|(_, is_missed)| *is_missed);
        checks.into_iter().map(|(name, _)| name).collect()
    }

    /// The p99 of this work as a part of its bound, if it has one.
    pub fn part_of_bound(&self, work: Work) -> Option<f64> {
        let bound = work.bound_ms(self.alone_ms(work))?;
        (self.name != ALL).then(|| self.beside_ms(work) / bound)
    }

    fn missed(&self) -> Vec<&'static str> {
        let is_slow = |work: &Work| self.part_of_bound(*work).is_some_and(|part| part > 1.0);
        let slow = Work::ALL.into_iter().filter(is_slow).map(Work::name);
        self.faults().into_iter().chain(slow).collect()
    }

    fn alone_ms(&self, work: Work) -> f64 {
        self.alone.percentile_ms(work, work.percent())
    }

    fn beside_ms(&self, work: Work) -> f64 {
        self.beside.percentile_ms(work, work.percent())
    }

    fn errors(&self) -> usize {
        self.alone.errors.count + self.beside.errors.count
    }

    fn scrape_mb(&self) -> f64 {
        let sizes = self.loads.iter().map(|(_, load)| load.largest_scrape);
        sizes.max().unwrap_or(0) as f64 / 1e6
    }

    fn sum(&self, count: impl Fn(&Counts) -> usize) -> usize {
        self.loads.iter().map(|(_, load)| count(load)).sum()
    }

    /// The figures other than times.
    fn totals(&self) -> [(&'static str, f64); 6] {
        [
            ("errors", self.errors() as f64),
            ("MiB", self.peak_mib.round()),
            ("sent", self.sum(|load| load.sent) as f64),
            ("served", self.sum(|load| load.served) as f64),
            ("refused", self.sum(|load| load.refused.count) as f64),
            ("cut", self.sum(|load| load.cut.count) as f64),
        ]
    }

    /// Every figure, with the name of its column.
    pub fn figures(&self) -> Vec<(&'static str, f64)> {
        let mut figures = Vec::new();
        for work in Work::ALL {
            figures.extend(alone_column(work).map(|name| (name, self.alone_ms(work))));
            figures.push((work.name(), self.beside_ms(work)));
        }
        figures.extend(self.totals());
        figures.push(("scrape MB", self.scrape_mb()));
        figures
    }

    /// The round's figures in one line, and below it whatever needs words.
    pub fn progress(&self, is_verbose: bool) -> String {
        let mut line = format!("{:<20}", self.name);
        for work in Work::ALL {
            line += &format!(" {} ", work.name());
            if alone_column(work).is_some() {
                line += &format!("{}>", number(self.alone_ms(work)));
            }
            line += &format!("{},", number(self.beside_ms(work)));
        }
        for (name, value) in self.totals() {
            line += &format!(" {value} {name},");
        }
        match self.missed().as_slice() {
            [] => line += " met",
            missed => line += &format!(" MISSED {}", missed.join(", ")),
        }
        for note in self.notes(is_verbose) {
            line += &format!("\n    {note}");
        }
        line
    }

    fn notes(&self, is_verbose: bool) -> Vec<String> {
        let mut notes = Vec::from_iter(self.death.map(String::from));
        notes.extend(describe("errors alone", &self.alone.errors));
        notes.extend(describe("errors beside the load", &self.beside.errors));
        for (name, load) in &self.loads {
            let of_load = load_notes(load, is_verbose).into_iter();
            notes.extend(of_load.map(|note| format!("{name}: {note}")));
        }
        let idle = self.idle_loads().into_iter();
        notes.extend(idle.map(|name| format!("{name}: FAILED, it never got going")));
        notes
    }
}

fn load_notes(load: &Counts, is_verbose: bool) -> Vec<String> {
    let mut notes = Vec::new();
    if is_verbose {
        notes.push(format!("sent: {}, served: {}", load.sent, load.served));
        notes.extend(describe("refused", &load.refused));
        notes.extend(describe("cut", &load.cut));
    }
    notes.extend(describe("unexpected answers", &load.unexpected));
    notes.extend(describe("checks that failed", &load.checks_failed));
    if load.checks_passed > 0 {
        notes.push(format!("checks that passed: {}", load.checks_passed));
    }
    if load.largest_scrape > 0 {
        let megabytes = load.largest_scrape as f64 / 1e6;
        notes.push(format!("/metrics is {} MB", number(megabytes)));
    }
    if load.owes_proof {
        notes.push("it finished no check".into());
    }
    notes
}

fn describe(what: &str, events: &Events) -> Option<String> {
    let first = events.first.as_ref()?;
    Some(format!("{what}: {}, first: {first:.300}", events.count))
}

/// Only for work whose bound depends on its time alone.
fn alone_column(work: Work) -> Option<&'static str> {
    match work {
        Work::Call => Some("call alone"),
        Work::LargeCall => Some("large alone"),
        Work::Write => Some("kv alone"),
        Work::Task => Some("task alone"),
        Work::Upload => Some("upload alone"),
        Work::Probe | Work::Operator => None,
    }
}
