//! What a run found: tables of figures, and targets that are met or missed.

mod chart;
mod series;
mod target;
mod text;

use anyhow::Result;
use serde::Serialize;

pub use self::{
    chart::chart,
    series::{Series, percentile_ms},
    target::Target,
    text::number,
};
use crate::options::Options;

/// The column that the chart draws.
pub const CPU_PER_CALL: &str = "CPU µs/call";

#[derive(Serialize)]
pub struct Report {
    processor: String,
    cores: usize,
    kernel: String,
    rounds: usize,
    seconds: f64,
    pub sections: Vec<Section>,
    /// Scenarios that ended in an error, and so have no section.
    pub failed: Vec<String>,
}

impl Report {
    pub fn new(options: &Options) -> Result<Self> {
        let cpuinfo = std::fs::read_to_string("/proc/cpuinfo")?;
        let model = cpuinfo
            .lines()
            .find_map(|line| line.strip_prefix("model name")?.split_once(": "));
        Ok(Self {
            processor: model
                .map_or(std::env::consts::ARCH, |(_, name)| name)
                .to_owned(),
            cores: std::thread::available_parallelism()?.get(),
            kernel: std::fs::read_to_string("/proc/sys/kernel/osrelease")?
                .trim()
                .to_owned(),
            rounds: options.rounds,
            seconds: options.window.as_secs_f64(),
            sections: Vec::new(),
            failed: Vec::new(),
        })
    }
}

/// One table, whose rows all have the same columns, and the targets that rest on it.
#[derive(Serialize)]
pub struct Section {
    title: String,
    rows: Vec<Row>,
    targets: Vec<Target>,
    #[serde(skip)]
    is_charted: bool,
}

impl Section {
    pub fn new(title: impl Into<String>, rows: impl IntoIterator<Item = Row>) -> Self {
        Self {
            title: title.into(),
            rows: rows.into_iter().collect(),
            targets: Vec::new(),
            is_charted: false,
        }
    }

    pub fn target(mut self, target: Target) -> Self {
        self.targets.push(target);
        self
    }

    pub fn charted(self) -> Self {
        Self {
            is_charted: true,
            ..self
        }
    }
}

#[derive(Serialize)]
pub struct Row {
    label: String,
    figures: Vec<Figure>,
}

#[derive(Serialize)]
struct Figure {
    name: &'static str,
    #[serde(flatten)]
    series: Series,
}

impl Row {
    pub fn new(label: impl Into<String>) -> Self {
        Self {
            label: label.into(),
            figures: Vec::new(),
        }
    }

    pub fn figure(mut self, name: &'static str, series: Series) -> Self {
        self.figures.push(Figure { name, series });
        self
    }
}
