//! The report as plain text.

use std::fmt::{self, Display, Formatter};

use super::{Report, Row, Section, Series, Target, target::Bound};

impl Report {
    pub fn conditions(&self) -> String {
        let Self {
            processor,
            cores,
            kernel,
            rounds,
            seconds,
            ..
        } = self;
        format!(
            "{processor}, {cores} cores, Linux {kernel}\nmedian (lowest to highest) of {rounds} × {seconds} s"
        )
    }

    pub fn verdicts(&self) -> String {
        let targets: Vec<_> = self
            .sections
            .iter()
            .flat_map(|section| &section.targets)
            .collect();
        let met = targets.iter().filter(|target| target.met).count();
        let lines: String = targets
            .iter()
            .map(|target| format!("\n  {target}"))
            .collect();
        format!("targets: {met} of {} met{lines}", targets.len())
    }
}

impl Display for Section {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let names = self
            .rows
            .iter()
            .take(1)
            .flat_map(|row| &row.figures)
            .map(|figure| figure.name);
        let header: Vec<_> = [""].into_iter().chain(names).map(String::from).collect();
        let lines: Vec<_> = [header]
            .into_iter()
            .chain(self.rows.iter().map(cells))
            .collect();
        let width = |column: usize| {
            lines
                .iter()
                .map(|cells| cells[column].chars().count())
                .max()
                .unwrap_or(0)
        };
        f.write_str(&self.title)?;
        for cells in &lines {
            let padded = cells
                .iter()
                .enumerate()
                .map(|(column, cell)| format!("  {cell:<0$} ", width(column)));
            write!(f, "\n{}", padded.collect::<String>().trim_end())?;
        }
        Ok(())
    }
}

fn cells(row: &Row) -> Vec<String> {
    [row.label.clone()]
        .into_iter()
        .chain(row.figures.iter().map(|figure| figure.series.to_string()))
        .collect()
}

impl Display for Series {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(&number(self.median()))?;
        if self.min() < self.max() {
            write!(f, " ({} to {})", number(self.min()), number(self.max()))?;
        }
        Ok(())
    }
}

impl Display for Target {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let verdict = if self.met { "met" } else { "MISSED" };
        let (relation, limit) = match self.bound {
            Bound::AtMost(limit) => ("at most", limit),
            Bound::AtLeast(limit) => ("at least", limit),
        };
        let caveat = if self.is_close() {
            "; the rounds disagree"
        } else {
            ""
        };
        write!(
            f,
            "{verdict:<7} {}: {}, {relation} {}{caveat}",
            self.figure,
            self.measured,
            number(limit)
        )
    }
}

/// About three significant digits, and never an exponent.
pub fn number(value: f64) -> String {
    let decimals = match value.abs() {
        size if size >= 100.0 || size.fract() == 0.0 => 0,
        10.0.. => 1,
        1.0.. => 2,
        _ => 3,
    };
    format!("{value:.decimals$}")
}
