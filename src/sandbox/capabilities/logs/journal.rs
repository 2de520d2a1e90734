//! A plugin's log lines and usage, gathered in memory and written to the store now and then.

use std::{
    collections::VecDeque,
    sync::{
        Arc,
        atomic::{
            AtomicBool, AtomicI64,
            Ordering::{Relaxed, SeqCst},
        },
    },
    time::Duration,
};

use futures_util::StreamExt;
use parking_lot::Mutex;
use serde_json::json;

use crate::{
    clock::{format_time, now_ms},
    protocol::{LogLevel, json::clip},
    sandbox::context::CallContext,
    store::{JournalEntry, Store},
    telemetry::Trace,
};

pub(super) const MAX_LINE_BYTES: usize = 2048;
const MAX_SOURCE_BYTES: usize = 64;

type Unwritten = Arc<Mutex<Vec<Arc<Journal>>>>;

/// The journals of all plugins on this node.
pub struct Journals {
    unwritten: Unwritten,
    store: Store,
}

impl Journals {
    pub fn new(store: Store) -> Self {
        Self {
            unwritten: Arc::default(),
            store,
        }
    }

    /// `path` is tenant/server/plugin.
    pub fn open(&self, plugin_id: i64, path: String) -> Arc<Journal> {
        Arc::new(Journal {
            plugin_id,
            path,
            unwritten: self.unwritten.clone(),
            ..Journal::default()
        })
    }

    /// Writes what this node has gathered, of the plugins whose ids are wanted. While the store is
    /// down it is kept.
    pub async fn flush(&self, is_wanted: impl Fn(i64) -> bool) {
        if !self.store.is_up() {
            return;
        }
        let wanted = |journal: &mut Arc<Journal>| is_wanted(journal.plugin_id);
        let entries: Vec<_> = self
            .unwritten
            .lock()
            .extract_if(.., wanted)
            .map(|journal| journal.take())
            .collect();
        // An error means that the plugin is gone, or that the store has just gone down.
        futures_util::stream::iter(entries)
            .for_each_concurrent(64, async |entry| {
                drop(self.store.add_to_journal(entry).await)
            })
            .await;
    }
}

/// One plugin's log lines and usage that this node has not yet written.
#[derive(Default)]
pub struct Journal {
    plugin_id: i64,
    path: String,
    calls: AtomicI64,
    errors: AtomicI64,
    cpu_nanos: AtomicI64,
    lines: Mutex<VecDeque<Line>>,
    /// Whether it is in `unwritten`.
    listed: AtomicBool,
    unwritten: Unwritten,
}

struct Line {
    at: i64,
    level: LogLevel,
    source: String,
    message: String,
    trace_id: Option<String>,
}

impl Line {
    fn to_json(&self) -> String {
        let line = json!({
            "time": format_time(self.at),
            "level": self.level,
            "source": self.source,
            "message": self.message,
            "trace_id": self.trace_id,
        });
        line.to_string()
    }
}

impl Journal {
    /// Also keeps the line for the record of the call that it belongs to.
    pub fn log_for_call(
        self: &Arc<Self>,
        level: LogLevel,
        source: &str,
        message: &str,
        call: &CallContext,
    ) {
        let source = clip(source, MAX_SOURCE_BYTES);
        let message = clip(message, MAX_LINE_BYTES);
        call.notes.note_line(self.plugin_id, level, source, message);
        self.log(level, source, message, &call.trace);
    }

    pub fn log(self: &Arc<Self>, level: LogLevel, source: &str, message: &str, trace: &Trace) {
        let source = clip(source, MAX_SOURCE_BYTES).to_owned();
        let message = clip(message, MAX_LINE_BYTES).to_owned();
        let line = Line {
            at: now_ms(),
            level,
            source,
            message,
            trace_id: trace.id(),
        };
        // Debug formatting escapes the tenant's text, so it cannot forge a line.
        tracing::debug!(
            target: "berth::plugin",
            plugin = self.path,
            source = line.source,
            trace_id = line.trace_id,
            text = line.message
        );
        let mut lines = self.lines.lock();
        if lines.len() == JournalEntry::KEPT_LINES {
            lines.pop_front();
        }
        lines.push_back(line);
        drop(lines);
        self.list();
    }

    /// Adds a step's CPU time. Only the step that ends a call counts as a call.
    pub fn count(self: &Arc<Self>, cpu_time: Duration, ends_call: bool, is_error: bool) {
        self.cpu_nanos
            .fetch_add(cpu_time.as_nanos() as i64, Relaxed);
        self.calls.fetch_add(ends_call.into(), Relaxed);
        if is_error {
            self.errors.fetch_add(1, Relaxed);
        }
        self.list();
    }

    fn list(self: &Arc<Self>) {
        if !self.listed.load(SeqCst) && !self.listed.swap(true, SeqCst) {
            self.unwritten.lock().push(self.clone());
        }
    }

    fn take(&self) -> JournalEntry {
        self.listed.store(false, SeqCst);
        let lines = std::mem::take(&mut *self.lines.lock());
        JournalEntry {
            plugin_id: self.plugin_id,
            calls: self.calls.swap(0, Relaxed),
            errors: self.errors.swap(0, Relaxed),
            cpu_micros: self.cpu_nanos.swap(0, Relaxed) / 1000,
            lines: lines.iter().map(Line::to_json).collect(),
        }
    }
}
