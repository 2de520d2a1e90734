//! A bar chart of server CPU time per call, as SVG.

use std::fmt::Write;

use anyhow::{Result, ensure};

use super::{CPU_PER_CALL, Section, text::number};

const WIDTH: usize = 640;
const MARGIN: usize = 16;
const LINE: usize = 22;
const BAR_START: usize = 110;
const LONGEST_BAR: f64 = 440.0;

/// Each section has a scale of its own, since their costs differ a hundredfold.
pub fn chart(sections: &[Section]) -> Result<String> {
    let charted: Vec<_> = sections
        .iter()
        .filter(|section| section.is_charted)
        .collect();
    ensure!(
        !charted.is_empty(),
        "nothing to chart: no scenario that ran compares CPU time with another server"
    );
    let (mut shapes, mut y) = (String::new(), MARGIN + 12);
    let heading = "Server CPU time per call (shorter is better; each group has its own scale)";
    writeln!(
        shapes,
        r#"<text x="{MARGIN}" y="{y}" font-size="14">{heading}</text>"#
    )?;
    for section in charted {
        y += LINE + 12;
        writeln!(
            shapes,
            r#"<text x="{MARGIN}" y="{y}" font-weight="600">{}</text>"#,
            escape(&section.title)
        )?;
        let bars = bars(section);
        let highest = bars
            .iter()
            .map(|(_, micros)| *micros)
            .fold(f64::MIN_POSITIVE, f64::max);
        for (label, micros) in bars {
            y += LINE;
            let length = (micros / highest * LONGEST_BAR).ceil() as usize;
            let colour = if label.starts_with("berth") {
                "#0969da"
            } else {
                "#afb8c1"
            };
            let (top, label_end, value_start) = (y - 13, BAR_START - 8, BAR_START + length + 6);
            writeln!(
                shapes,
                r#"<text x="{label_end}" y="{y}" text-anchor="end">{}</text>"#,
                escape(label)
            )?;
            writeln!(
                shapes,
                r#"<rect x="{BAR_START}" y="{top}" width="{length}" height="17" fill="{colour}"/>"#
            )?;
            writeln!(
                shapes,
                r#"<text x="{value_start}" y="{y}">{} µs</text>"#,
                number(micros)
            )?;
        }
    }
    let height = y + MARGIN;
    // A background of its own keeps the text legible on a dark page.
    Ok(format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" role="img">
<title>{heading}</title>
<rect width="{WIDTH}" height="{height}" rx="6" fill="#ffffff"/>
<g font-family="system-ui, sans-serif" font-size="13" fill="#1f2328">
{shapes}</g>
</svg>
"##
    ))
}

fn bars(section: &Section) -> Vec<(&str, f64)> {
    let bars = section.rows.iter().filter_map(|row| {
        let figure = row
            .figures
            .iter()
            .find(|figure| figure.name == CPU_PER_CALL)?;
        Some((row.label.as_str(), figure.series.median()))
    });
    bars.collect()
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;")
}
