//! Keeps a metric to a fixed number of label sets, and shares them between tenants.
//!
//! Each tenant's busiest set is named before any tenant's second. What is not named is added to its
//! tenant's `(other)`, or to the node's if the tenant has no set named. Only growth is added, so those
//! counters never fall when a set moves in or out.

use std::collections::{HashMap, HashSet};

use parking_lot::Mutex;

use super::meter::{Meter, Totals};

/// The label value of what is folded together. No tenant, server or tool can have this name.
pub const OTHER: &str = "(other)";
/// How much of its activity a set keeps from one scrape to the next.
pub const ACTIVITY_DECAY: f64 = 0.9;
/// A named set gives way only to one that is this much busier, since each change is a new series.
pub const NAMED_ADVANTAGE: f64 = 4.0;

/// One label set. Its first label is the tenant.
pub struct Series<'a> {
    pub labels: [&'a str; 4],
    pub meter: &'a Meter,
}

pub struct Folder {
    limit: usize,
    /// By tenant.
    others: Mutex<HashMap<String, Totals>>,
}

struct Candidate<'a> {
    series: Series<'a>,
    totals: Totals,
    score: f64,
    /// Its place among its tenant's sets.
    rank: usize,
}

impl Folder {
    pub fn new(limit: usize) -> Self {
        Self {
            limit,
            others: Mutex::default(),
        }
    }

    /// Gives `export` each set that is named, and each `(other)`.
    pub fn fold<'a>(
        &self,
        all: impl Iterator<Item = Series<'a>>,
        mut export: impl FnMut([&str; 4], &Totals),
    ) {
        let mut others = self.others.lock();
        let mut candidates: Vec<_> = all.filter_map(Candidate::new).collect();
        if candidates.len() > self.limit {
            sort_fairly(&mut candidates);
        }
        let named = &candidates[..self.limit.min(candidates.len())];
        let tenants: HashSet<_> = named.iter().map(|named| named.series.labels[0]).collect();
        others.retain(|tenant, _| tenant == OTHER || tenants.contains(tenant.as_str()));
        for (index, candidate) in candidates.into_iter().enumerate() {
            let Candidate {
                series, mut totals, ..
            } = candidate;
            let mut last_scrape = series.meter.last_scrape.lock();
            let last_scrape = last_scrape.get_or_insert_default();
            last_scrape.was_named = index < self.limit;
            last_scrape.was_folded |= !last_scrape.was_named;
            totals.was_folded = last_scrape.was_folded;
            if last_scrape.was_named {
                export(series.labels, &totals);
            } else {
                let tenant = tenants.get(series.labels[0]).unwrap_or(&OTHER);
                let other = others.entry((*tenant).to_owned()).or_default();
                other.add_growth(&last_scrape.totals, &totals);
            }
            last_scrape.totals = totals;
        }
        for (tenant, totals) in others.iter().filter(|(_, totals)| totals.requests() > 0) {
            export([tenant, OTHER, OTHER, OTHER], totals);
        }
    }
}

impl<'a> Candidate<'a> {
    /// `None` if the meter has counted nothing.
    fn new(series: Series<'a>) -> Option<Self> {
        let totals = Some(series.meter.totals()).filter(|totals| totals.requests() > 0)?;
        let mut guard = series.meter.last_scrape.lock();
        let last_scrape = guard.get_or_insert_default();
        let new_requests = totals.requests() - last_scrape.totals.requests();
        last_scrape.activity = last_scrape.activity * ACTIVITY_DECAY + new_requests as f64;
        let advantage = if last_scrape.was_named {
            NAMED_ADVANTAGE
        } else {
            1.0
        };
        let score = last_scrape.activity * advantage;
        drop(guard);
        Some(Self {
            series,
            totals,
            score,
            rank: 0,
        })
    }
}

fn sort_fairly(candidates: &mut [Candidate]) {
    candidates.sort_by(|a, b| b.score.total_cmp(&a.score));
    let mut ranked = HashMap::<&str, usize>::new();
    for candidate in candidates.iter_mut() {
        let count = ranked.entry(candidate.series.labels[0]).or_default();
        candidate.rank = *count;
        *count += 1;
    }
    candidates.sort_by_key(|candidate| candidate.rank);
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::telemetry::Outcome;

    #[test]
    fn the_busiest_of_each_tenant_are_named_and_no_counter_falls() {
        let names = [("a", "1"), ("a", "2"), ("a", "3"), ("b", "1"), ("c", "1")];
        let meters: [Meter; 5] = Default::default();
        let folder = Folder::new(2);
        let scrape_after = |requests: [usize; 5]| {
            for (meter, count) in meters.iter().zip(requests) {
                (0..count).for_each(|_| meter.count(Outcome::Ok));
            }
            let series = names
                .iter()
                .zip(&meters)
                .map(|((tenant, tool), meter)| Series {
                    labels: [tenant, "", "", tool],
                    meter,
                });
            let mut exported = BTreeMap::new();
            folder.fold(series, |[tenant, .., tool], totals| {
                exported.insert(format!("{tenant}/{tool}"), totals.requests());
            });
            format!("{exported:?}").replace('"', "")
        };
        assert_eq!(
            scrape_after([90, 80, 70, 2, 1]),
            "{(other)/(other): 1, a/(other): 150, a/1: 90, b/1: 2}"
        );
        assert_eq!(
            scrape_after([1, 900, 0, 0, 2]),
            "{(other)/(other): 3, a/(other): 151, a/2: 980, b/1: 2}"
        );
    }
}
