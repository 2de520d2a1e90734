//! Shows each Prometheus a new series at zero first.
//!
//! Its `increase` and `rate` go by the differences between samples, and so would miss all that a
//! series had counted before it was first scraped.

use std::{
    hash::BuildHasher,
    net::IpAddr,
    time::{Duration, Instant},
};

use foldhash::{HashMap, HashSet, quality::RandomState};
use prometheus::proto::Metric;

use super::Family;

const MAX_SCRAPERS: usize = 16;
/// A scraper that first comes later than this would take old counts for a burst.
const NEW_PROCESS: Duration = Duration::from_secs(120);

pub(super) struct Scrapers {
    started: Instant,
    hasher: RandomState,
    by_address: HashMap<IpAddr, Seen>,
}

struct Seen {
    at: Instant,
    /// The hashes of the series of its last scrape.
    series: HashSet<u64>,
}

impl Default for Scrapers {
    fn default() -> Self {
        Self {
            started: Instant::now(),
            hasher: RandomState::default(),
            by_address: HashMap::default(),
        }
    }
}

impl Scrapers {
    /// Sets the series that this scraper has not seen to zero. Its next scrape gets their counts.
    pub fn zero_unseen(&mut self, scraper: IpAddr, families: &mut [Family]) {
        let earlier = self.by_address.remove(&scraper);
        let is_unseen = |hash| match &earlier {
            Some(earlier) => !earlier.series.contains(&hash),
            None => self.started.elapsed() < NEW_PROCESS,
        };
        let mut series = HashSet::default();
        for family in families {
            let name = self.hasher.hash_one(family.proto.name());
            for &index in &family.counted_from_zero {
                let metric = &mut family.proto.mut_metric()[index];
                let labels: Vec<_> = metric.get_label().iter().map(|pair| pair.value()).collect();
                let hash = self.hasher.hash_one((name, labels));
                series.insert(hash);
                if is_unseen(hash) {
                    zero(metric);
                }
            }
        }
        if self.by_address.len() == MAX_SCRAPERS {
            let oldest = self.by_address.values().map(|seen| seen.at).min();
            self.by_address.retain(|_, seen| Some(seen.at) != oldest);
        }
        let at = Instant::now();
        self.by_address.insert(scraper, Seen { at, series });
    }
}

fn zero(metric: &mut Metric) {
    metric.set_counter(Default::default());
    metric.set_histogram(super::Totals::default().histogram());
}
