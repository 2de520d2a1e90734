//! One node's view of a quota and of a rate that all nodes share. Nothing here does I/O.

use chrono::{DateTime, Datelike, Days, Months, NaiveTime};

use crate::{
    clock::DAY_MS,
    store::{BeforeAdding, CounterChange, CounterRow},
    tenancy::Limits,
};

pub(super) const QUOTA_PREFIX: &str = "quota:";
const NANOS_PER_MS: i64 = 1_000_000;
const NANOS_PER_SECOND: i64 = 1_000_000_000;
/// Longer than any debt that the nodes can run up.
const RATE_LIFETIME_MS: i64 = 600_000;

/// The time over which a quota counts.
#[derive(Clone, Copy)]
pub enum Span {
    Day,
    Month,
}

impl Span {
    pub const ALL: [Self; 2] = [Self::Day, Self::Month];

    pub fn limit_name(self) -> &'static str {
        match self {
            Self::Day => "calls_per_day",
            Self::Month => "calls_per_month",
        }
    }

    pub fn limit_in(self, limits: &Limits) -> u64 {
        match self {
            Self::Day => limits.calls_per_day,
            Self::Month => limits.calls_per_month,
        }
    }

    /// The start and the end of the one that holds this time.
    pub fn around(self, ms: i64) -> (i64, i64) {
        let today = DateTime::from_timestamp_millis(ms)
            .unwrap_or_default()
            .date_naive();
        let (first, next) = match self {
            Self::Day => (today, today + Days::new(1)),
            Self::Month => {
                let first = today - Days::new(today.day0().into());
                (first, first + Months::new(1))
            }
        };
        let [start, end] = [first, next].map(|day| day.and_time(NaiveTime::MIN).and_utc());
        (start.timestamp_millis(), end.timestamp_millis())
    }
}

/// A tenant's calls in one day or month.
#[derive(Default)]
pub(super) struct Quota {
    pub name: String,
    starts_at: i64,
    pub ends_at: i64,
    /// All nodes' count as this one last heard it.
    heard: i64,
    /// Present until the store's count has been compared with the usage, which also has the calls
    /// from while no quota was set. It holds how many of `unconfirmed` may be in that usage too.
    to_compare: Option<i64>,
    /// What it has admitted since, with what is on its way to the store.
    pub unconfirmed: i64,
    /// Whether a call has been judged by it since its last change was taken.
    is_used: bool,
}

impl Quota {
    /// Begins anew if its day or month is over.
    pub fn move_to(&mut self, span: Span, now: i64) {
        if now < self.ends_at {
            return;
        }
        let (starts_at, ends_at) = span.around(now);
        *self = Self {
            name: format!("{QUOTA_PREFIX}{}:{}", span.limit_name(), starts_at / DAY_MS),
            starts_at,
            ends_at,
            to_compare: Some(0),
            ..Self::default()
        };
    }

    /// For when the tenant has changed, since its quota may have been lifted and set again.
    pub fn compare_with_usage(&mut self) {
        self.to_compare = Some(self.unconfirmed);
    }

    pub fn used(&self) -> i64 {
        self.heard + self.unconfirmed
    }

    /// A node also reports after a refusal, so that it hears of calls that others have given back.
    pub fn mark_used(&mut self) {
        self.is_used = true;
    }

    /// Whether it has admitted so much that the others must hear of it now.
    pub fn is_urgent(&self, limit: u64) -> bool {
        self.to_compare.is_some() || self.unconfirmed >= limit as i64 / 100
    }

    /// Whether admitting more, before it has heard from the others, could pass the stated overshoot.
    pub fn must_wait(&self, limit: u64) -> bool {
        self.unconfirmed >= (limit as i64 / 20).max(10)
    }

    pub fn take_change(&mut self, tenant_id: i64, tenant: &str) -> Option<CounterChange> {
        if !std::mem::take(&mut self.is_used) && self.unconfirmed == 0 {
            return None;
        }
        let before = match &mut self.to_compare {
            None => BeforeAdding::Nothing,
            Some(in_both) => BeforeAdding::RaiseToUsage {
                // If this attempt fails, all may be in the usage by the next.
                less: std::mem::replace(in_both, i64::MAX).min(self.unconfirmed),
                tenant: tenant.to_owned(),
                first_day: self.starts_at / DAY_MS,
            },
        };
        let row = CounterRow {
            tenant_id,
            name: self.name.clone(),
            value: self.unconfirmed,
            expires_at: self.ends_at,
        };
        Some(CounterChange { row, before })
    }

    /// `total` includes the `sent` calls of this node.
    pub fn hear(&mut self, sent: i64, total: i64) {
        self.unconfirmed -= sent;
        self.heard = total;
        self.to_compare = None;
    }
}

/// A rate limiter by the generic cell rate algorithm. Each request puts a time forward by its share
/// of a second, and none may put it over a second ahead of the clock. The store has that time for
/// all nodes together.
#[derive(Default)]
pub(super) struct Rate {
    busy_until_nanos: i64,
    /// By how much this node has put it forward since its last change was taken, and from when on.
    unsent_nanos: i64,
    unsent_since_nanos: i64,
}

impl Rate {
    pub fn allows(&mut self, per_second: u64, now: i64) -> bool {
        let now = now * NANOS_PER_MS;
        let interval = NANOS_PER_SECOND / per_second as i64;
        let until = self.busy_until_nanos.max(now) + interval;
        if until - now > NANOS_PER_SECOND {
            return false;
        }
        if self.unsent_nanos == 0 {
            self.unsent_since_nanos = now;
        }
        self.busy_until_nanos = until;
        self.unsent_nanos += interval;
        true
    }

    pub fn is_idle(&self, now: i64) -> bool {
        self.unsent_nanos == 0 && self.busy_until_nanos < now * NANOS_PER_MS
    }

    pub fn take_change(&mut self, tenant_id: i64, name: &str) -> Option<CounterChange> {
        let value = Some(std::mem::take(&mut self.unsent_nanos)).filter(|nanos| *nanos > 0)?;
        let row = CounterRow {
            tenant_id,
            name: name.to_owned(),
            value,
            expires_at: self.unsent_since_nanos / NANOS_PER_MS + RATE_LIFETIME_MS,
        };
        let before = BeforeAdding::RaiseTo(self.unsent_since_nanos);
        Some(CounterChange { row, before })
    }

    pub fn hear(&mut self, busy_until_nanos: i64) {
        let with_own = busy_until_nanos + self.unsent_nanos;
        self.busy_until_nanos = self.busy_until_nanos.max(with_own);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::clock::format_time;

    #[test]
    fn a_month_ends_where_the_calendar_has_it() {
        for (now, start, end) in [
            ("2028-02-29T23:59:59Z", "2028-02-01", "2028-03-01"),
            ("2026-12-01T00:00:00Z", "2026-12-01", "2027-01-01"),
        ] {
            let now = DateTime::parse_from_rfc3339(now).unwrap();
            let (starts_at, ends_at) = Span::Month.around(now.timestamp_millis());
            assert_eq!(format_time(starts_at), format!("{start}T00:00:00.000Z"));
            assert_eq!(format_time(ends_at), format!("{end}T00:00:00.000Z"));
        }
    }

    /// Each node is offered a request every millisecond, and reports every 250.
    #[test]
    fn nodes_under_full_load_keep_to_one_rate_together() {
        for node_count in 1..=5 {
            let mut nodes: Vec<_> = (0..node_count).map(|_| Rate::default()).collect();
            let mut shared = 0;
            let mut admitted = 0;
            for now in 1..=60_000 {
                for (index, node) in nodes.iter_mut().enumerate() {
                    admitted += i64::from(node.allows(100, now));
                    let is_due = (now + 37 * index as i64) % 250 == 0;
                    if let Some(change) = is_due.then(|| node.take_change(1, "")).flatten() {
                        let BeforeAdding::RaiseTo(floor) = change.before else {
                            panic!("a rate has a floor")
                        };
                        shared = floor.max(shared) + change.row.value;
                        node.hear(shared);
                    }
                }
            }
            let most = 6000 + 125 * node_count;
            assert!(
                (5900..=most).contains(&admitted),
                "{node_count}: {admitted}"
            );
        }
    }
}
