//! How a party has fared lately, which decides who gives way on a node that is overloaded.
//!
//! Equal shares would be too small for anyone's work when very many ask at once. So the node keeps
//! serving those whom it has been serving, and sheds the surge.

use std::{
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    time::Duration,
};

use serde::Serialize;
use utoipa::ToSchema;

use super::leaky_bucket::LeakyBucket;

/// Each refusal is forgiven after this long, one after another. A client that asks again once a second
/// so never presses.
pub(super) const FORGIVEN_AFTER: Duration = Duration::from_millis(750);
/// A party presses while it has more than this many that are not yet forgiven.
pub(super) const TOLERATED: u32 = 3;
const MOST_REMEMBERED: u32 = 16;

/// A success earns one point, but only once in this time, so that a flood earns no more than a trickle.
const POINT_INTERVAL: Duration = Duration::from_millis(100);
const POINTS_PER_REFUSAL: u32 = 4;
const STEADY_POINTS: u32 = 10;
const MOST_POINTS: u32 = 40;

/// Who gives way when the node is overloaded: a later one to an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// Its work has been succeeding for a while, and is seldom refused.
    Steady,
    /// Nothing speaks for it or against it.
    Unproven,
    /// It keeps asking for more than there is for it.
    Pressing,
}

#[derive(Default)]
pub(super) struct TrackRecord {
    points: AtomicU32,
    until_next_point: LeakyBucket,
    refusals: LeakyBucket,
}

impl TrackRecord {
    pub fn standing(&self) -> Standing {
        if self.points.load(Relaxed) >= STEADY_POINTS {
            Standing::Steady
        } else if self.refusals.level() > FORGIVEN_AFTER * TOLERATED {
            Standing::Pressing
        } else {
            Standing::Unproven
        }
    }

    pub fn note_success(&self) {
        // Most calls end here, without a write to memory that the threads share.
        if self.points.load(Relaxed) == MOST_POINTS || !self.until_next_point.level().is_zero() {
            return;
        }
        if self.until_next_point.add(POINT_INTERVAL, POINT_INTERVAL) {
            self.change_points(|points| (points + 1).min(MOST_POINTS));
        }
    }

    pub fn note_refusals(&self, count: usize) {
        let count = count.min(MOST_REMEMBERED as usize) as u32;
        self.change_points(|points| points.saturating_sub(count * POINTS_PER_REFUSAL));
        self.refusals
            .add(FORGIVEN_AFTER * count, FORGIVEN_AFTER * MOST_REMEMBERED);
    }

    fn change_points(&self, change: impl Fn(u32) -> u32) {
        let _ = self
            .points
            .fetch_update(Relaxed, Relaxed, |points| Some(change(points)));
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;

    async fn succeed_for(record: &TrackRecord, time: Duration) {
        for _ in 0..time.as_millis() / 10 {
            record.note_success();
            advance(Duration::from_millis(10)).await;
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_flood_of_successes_earns_no_standing() {
        let record = TrackRecord::default();
        (0..1000).for_each(|_| record.note_success());
        assert_eq!(record.standing(), Standing::Unproven);
    }

    #[tokio::test(start_paused = true)]
    async fn a_steady_party_outlasts_a_pause_and_a_few_refusals() {
        let record = TrackRecord::default();
        succeed_for(&record, Duration::from_secs(4)).await;
        advance(Duration::from_secs(3600)).await;
        record.note_refusals(7);
        assert_eq!(record.standing(), Standing::Steady);
        record.note_refusals(1);
        assert_eq!(record.standing(), Standing::Pressing);
    }

    #[tokio::test(start_paused = true)]
    async fn a_party_stops_pressing_by_succeeding_or_by_waiting() {
        let [working, waiting] = [(); 2].map(|()| TrackRecord::default());
        working.note_refusals(1000);
        waiting.note_refusals(1000);
        for _ in 0..3 {
            working.note_refusals(1);
            succeed_for(&working, Duration::from_secs(1)).await;
        }
        assert_eq!(working.standing(), Standing::Steady);
        assert_eq!(waiting.standing(), Standing::Pressing);
        advance(Duration::from_secs(7)).await;
        assert_eq!(waiting.standing(), Standing::Unproven);
    }

    #[tokio::test(start_paused = true)]
    async fn successes_do_not_hide_frequent_refusals() {
        let record = TrackRecord::default();
        for _ in 0..50 {
            succeed_for(&record, Duration::from_millis(200)).await;
            record.note_refusals(1);
        }
        assert_eq!(record.standing(), Standing::Pressing);
    }
}
