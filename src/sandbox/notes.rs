//! What the host sees of one call, and keeps in case that call is recorded.

use std::{
    collections::VecDeque,
    sync::{
        OnceLock,
        atomic::{AtomicI64, Ordering::Relaxed},
    },
    time::Duration,
};

use parking_lot::Mutex;
use serde::Serialize;

use crate::{
    protocol::{LogLevel, json::to_text},
    scheduler::CallTime,
    telemetry::{Failure, Reason},
};

const MAX_LOG_BYTES: usize = 4096;
/// How Python, Node and Rust begin a line of a stack trace.
const TRACE_STARTS: [&str; 3] = ["Traceback (most recent call last)", "    at ", "thread '"];
const SCRIPT_EXTENSIONS: [&str; 8] = ["js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx"];

#[derive(Default)]
pub struct CallNotes {
    time: CallTime,
    /// A call's filters may be another tenant's, so only what this plugin does is kept.
    plugin_id: AtomicI64,
    /// The tenant of that plugin, if the call may be recorded in others too.
    owner_id: OnceLock<i64>,
    /// Most calls have none.
    details: Mutex<Option<Box<Details>>>,
}

#[derive(Default)]
struct Details {
    failure: Option<Failure>,
    /// The tenant whose filter has caused it, if that is not the owner.
    failed_in: Option<i64>,
    /// What the filters of such tenants have taken.
    filter_times: Vec<(i64, Duration)>,
    /// Present if the latest HTTP request has failed.
    upstream: Option<Failure>,
    has_logged_exception: bool,
    /// Each is a `Line` as JSON, since escapes can make a text several times as long.
    lines: VecDeque<String>,
    line_bytes: usize,
}

#[derive(Serialize)]
struct Line<'a> {
    level: LogLevel,
    source: &'a str,
    message: &'a str,
}

impl AsRef<CallTime> for CallNotes {
    fn as_ref(&self) -> &CallTime {
        &self.time
    }
}

impl CallNotes {
    /// Names the plugin that serves the call.
    pub fn follow(&self, plugin_id: i64) {
        self.plugin_id.store(plugin_id, Relaxed);
    }

    /// Whether a step of that plugin has been started.
    pub fn has_run(&self) -> bool {
        self.plugin_id.load(Relaxed) != 0
    }

    pub fn set_owner(&self, tenant_id: i64) {
        self.owner_id.get_or_init(|| tenant_id);
    }

    /// Whether the call's plugin is this tenant's.
    pub fn is_owner(&self, tenant_id: i64) -> bool {
        self.owner_id.get().is_none_or(|id| *id == tenant_id)
    }

    /// Whether the cause of the call's failure lies in this tenant.
    pub fn has_failed_in(&self, tenant_id: i64) -> bool {
        let other = self.details.lock().as_ref().and_then(|one| one.failed_in);
        other.map_or(self.is_owner(tenant_id), |id| id == tenant_id)
    }

    /// The time of one tenant's plugins.
    pub fn cpu_micros(&self, tenant_id: i64) -> i64 {
        if self.is_owner(tenant_id) {
            return self.time.micros();
        }
        let details = self.details.lock();
        let times = details.iter().flat_map(|details| &details.filter_times);
        let own = times.filter(|(id, _)| *id == tenant_id);
        own.map(|(_, time)| time.as_micros() as i64).sum()
    }

    /// For a filter of another tenant than the owner.
    pub fn note_filter(&self, tenant_id: i64, time: Duration, has_failed: bool) {
        let mut details = self.details.lock();
        let details = details.get_or_insert_default();
        details.filter_times.push((tenant_id, time));
        details.failed_in = has_failed.then_some(tenant_id);
    }

    /// For a cause that the host knows for certain.
    pub fn fail(&self, failure: Failure) {
        self.details.lock().get_or_insert_default().failure = Some(failure);
    }

    /// `failure` is `None` for a request that succeeded.
    pub(super) fn note_request(&self, plugin_id: i64, failure: Option<Failure>) {
        let mut details = self.details.lock();
        if plugin_id == self.plugin_id.load(Relaxed) && (failure.is_some() || details.is_some()) {
            details.get_or_insert_default().upstream = failure;
        }
    }

    pub(super) fn note_line(&self, plugin_id: i64, level: LogLevel, source: &str, message: &str) {
        if plugin_id != self.plugin_id.load(Relaxed) {
            return;
        }
        let line = to_text(&Line {
            level,
            source,
            message,
        });
        let is_trace = is_of_stack_trace(message);
        let mut details = self.details.lock();
        let details = details.get_or_insert_default();
        details.has_logged_exception |= is_trace || level >= LogLevel::Error;
        details.line_bytes += line.len();
        details.lines.push_back(line);
        while details.line_bytes > MAX_LOG_BYTES {
            let oldest = details.lines.pop_front().expect("its bytes were counted");
            details.line_bytes -= oldest.len();
        }
    }

    /// The likeliest cause of the call's failure. `apparent` is what its answer says.
    pub fn explain(&self, apparent: Failure) -> Failure {
        let details = self.details.lock();
        let Some(details) = details.as_deref() else {
            return apparent;
        };
        let known = details.failure.clone().unwrap_or(apparent);
        if !matches!(known.reason, Reason::ToolError | Reason::Exception) {
            return known;
        }
        // A failed request is often what a plugin then raises an exception for.
        match &details.upstream {
            Some(upstream) => upstream.clone(),
            None if known.reason == Reason::ToolError && details.has_logged_exception => {
                Reason::Exception.because("the plugin raised an error, which is in its log lines")
            }
            None => known,
        }
    }

    /// The last lines, as a JSON list.
    pub fn lines(&self) -> Option<String> {
        let details = self.details.lock();
        let lines = &details.as_ref()?.lines;
        let lines: Vec<_> = lines.iter().map(String::as_str).collect();
        (!lines.is_empty()).then(|| format!("[{}]", lines.join(",")))
    }
}

fn is_of_stack_trace(line: &str) -> bool {
    TRACE_STARTS.iter().any(|start| line.starts_with(start)) || is_script_frame(line)
}

/// The engine of TypeScript plugins writes a frame as `function@file:line`, perhaps with a column.
fn is_script_frame(line: &str) -> bool {
    let file = line.trim_end_matches(|last: char| last.is_ascii_digit() || last == ':');
    let extension = file.rsplit_once('.').map_or("", |(_, extension)| extension);
    file.len() < line.len() && file.contains('@') && SCRIPT_EXTENSIONS.contains(&extension)
}

#[cfg(test)]
mod tests {
    use super::is_of_stack_trace;

    #[test]
    fn a_stack_trace_is_told_from_other_lines() {
        for (line, expected) in [
            ("@src/index.ts:49", true),
            ("handler/<@node_modules/@scope/lib/index.mjs:3:17", true),
            ("    at handler (src/index.js:3:17)", true),
            ("Traceback (most recent call last):", true),
            ("connecting to git@example.com:22", false),
            ("wrote src/index.ts:49", false),
            ("loaded @scope/chart.js", false),
        ] {
            assert_eq!(is_of_stack_trace(line), expected, "{line}");
        }
    }
}
