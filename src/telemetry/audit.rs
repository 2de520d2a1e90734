//! The JSON-lines record of calls and denials.

use std::{fs::OpenOptions, io, os::unix::fs::OpenOptionsExt, path::Path};

use serde::Serialize;

use super::{Metrics, Outcome, lines::LineWriter};

/// One line of the audit log. It leaves out arguments and results, which may hold secrets.
#[derive(Serialize)]
pub struct AuditEntry<'a> {
    pub time: String,
    pub tenant: &'a str,
    pub server: &'a str,
    pub principal: Option<&'a str>,
    pub method: &'a str,
    /// The name under which the tool, prompt, resource or template is listed.
    pub name: Option<&'a str>,
    pub plugin: Option<&'a str>,
    pub digest: Option<&'a str>,
    pub outcome: Outcome,
    pub duration_ms: f64,
    pub trace_id: Option<String>,
}

pub struct AuditLog(LineWriter);

impl AuditLog {
    pub fn open(path: &Path, metrics: &Metrics) -> io::Result<Self> {
        let file = OpenOptions::new()
            .create(true)
            .append(true)
            .mode(0o600)
            .open(path)?;
        LineWriter::start("audit", metrics, file).map(Self)
    }

    pub fn record(&self, entry: &AuditEntry) {
        let mut line = serde_json::to_vec(entry).expect("the entry has a JSON form");
        line.push(b'\n');
        self.0.write_line(line);
    }

    pub fn flush(&self) {
        self.0.flush_queued();
    }
}
