//! A bound on a figure, judged by the median of the rounds.

use serde::Serialize;

use super::Series;

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Bound {
    AtMost(f64),
    AtLeast(f64),
}

impl Bound {
    fn admits(self, value: f64) -> bool {
        match self {
            Self::AtMost(limit) => value <= limit,
            Self::AtLeast(limit) => value >= limit,
        }
    }
}

#[derive(Serialize)]
pub struct Target {
    pub(super) figure: String,
    #[serde(flatten)]
    pub(super) bound: Bound,
    #[serde(flatten)]
    pub(super) measured: Series,
    pub(super) met: bool,
}

impl Target {
    pub fn at_most(figure: impl Into<String>, measured: Series, limit: f64) -> Self {
        Self::new(figure.into(), measured, Bound::AtMost(limit))
    }

    pub fn at_least(figure: impl Into<String>, measured: Series, limit: f64) -> Self {
        Self::new(figure.into(), measured, Bound::AtLeast(limit))
    }

    /// For faults, where a median would hide a bad round.
    pub fn never(figure: impl Into<String>, counts: &Series) -> Self {
        Self::at_most(figure, Series::single(counts.sum()), 0.0)
    }

    fn new(figure: String, measured: Series, bound: Bound) -> Self {
        Self {
            met: bound.admits(measured.median()),
            figure,
            bound,
            measured,
        }
    }

    /// Whether rounds fell on both sides of the bound.
    pub(super) fn is_close(&self) -> bool {
        self.bound.admits(self.measured.min()) != self.bound.admits(self.measured.max())
    }
}
