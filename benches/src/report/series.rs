//! One figure, as each round measured it.

use std::time::Duration;

use serde::{Serialize, Serializer, ser::SerializeStruct};

#[derive(Clone, Default)]
pub struct Series(Vec<f64>);

impl Series {
    pub fn of<T>(rounds: &[T], figure: impl Fn(&T) -> f64) -> Self {
        Self(rounds.iter().map(figure).collect())
    }

    pub fn single(value: f64) -> Self {
        Self(vec![value])
    }

    pub fn push(&mut self, value: f64) {
        self.0.push(value);
    }

    pub fn map(&self, change: impl Fn(f64) -> f64) -> Self {
        Self::of(&self.0, |value| change(*value))
    }

    /// Divides round by round, so that a slow spell of the machine falls on both sides.
    pub fn over(&self, divisor: &Self) -> Self {
        Self(
            self.0
                .iter()
                .zip(&divisor.0)
                .map(|(dividend, divisor)| dividend / divisor)
                .collect(),
        )
    }

    pub fn median(&self) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        match sorted.len() {
            0 => f64::NAN,
            count => f64::midpoint(sorted[(count - 1) / 2], sorted[count / 2]),
        }
    }

    pub fn min(&self) -> f64 {
        self.0.iter().copied().fold(f64::NAN, f64::min)
    }

    pub fn max(&self) -> f64 {
        self.0.iter().copied().fold(f64::NAN, f64::max)
    }

    pub fn sum(&self) -> f64 {
        self.0.iter().sum()
    }
}

impl Serialize for Series {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut series = serializer.serialize_struct("Series", 2)?;
        series.serialize_field("median", &self.median())?;
        series.serialize_field("rounds", &self.0)?;
        series.end()
    }
}

/// By nearest rank. Reorders `latencies`.
pub fn percentile_ms(latencies: &mut [Duration], percent: usize) -> f64 {
    match (latencies.len() * percent).div_ceil(100).checked_sub(1) {
        Some(rank) => latencies.select_nth_unstable(rank).1.as_secs_f64() * 1e3,
        None => f64::NAN,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ratios_pair_the_rounds() {
        let ratio = Series(vec![1.0, 30.0, 8.0, 4.0]).over(&Series(vec![1.0, 10.0, 2.0, 2.0]));
        assert_eq!([ratio.min(), ratio.median(), ratio.max()], [1.0, 2.5, 4.0]);
    }

    #[test]
    fn percentiles_take_the_nearest_rank() {
        let mut latencies: Vec<_> = (1..=200).rev().map(Duration::from_secs).collect();
        assert_eq!(
            [50, 99, 100].map(|percent| percentile_ms(&mut latencies, percent)),
            [100e3, 198e3, 200e3]
        );
        assert!(percentile_ms(&mut [], 99).is_nan());
    }
}
