//! A plugin's log: what it passes to `host.log`, and what it prints.

mod journal;
mod stdio;

use std::sync::Arc;

pub use journal::{Journal, Journals};
use serde_json::Value;
use stdio::{CurrentCall, Output};
use wasmtime_wasi::WasiCtxBuilder;

use crate::{
    protocol::{
        LogLevel, Outgoing,
        json::{clip, mend_surrogates},
    },
    sandbox::{
        bindings::host::Level,
        context::{CallContext, MAX_MESSAGE_BYTES},
    },
    telemetry::Trace,
};

const MAX_LOGGER_BYTES: usize = 256;

/// One instance's ways into its plugin's log.
pub struct Logs {
    journal: Arc<Journal>,
    call: CurrentCall,
    stdout: Output,
    stderr: Output,
}

impl Logs {
    /// Also makes the log the instance's standard output and error.
    pub fn new(journal: &Arc<Journal>, wasi: &mut WasiCtxBuilder) -> Self {
        let call = CurrentCall::default();
        let stdout = Output::new(journal.clone(), "stdout", call.clone());
        let stderr = Output::new(journal.clone(), "stderr", call.clone());
        wasi.stdout(stdout.clone()).stderr(stderr.clone());
        Self {
            journal: journal.clone(),
            call,
            stdout,
            stderr,
        }
    }

    /// Names the call to which what is printed belongs.
    pub fn set_call(&self, call: Option<Arc<CallContext>>) {
        *self.call.lock() = call;
    }

    /// Keeps a message, and also sends it to the client if that has asked for its level.
    pub async fn log(
        &self,
        call: &CallContext,
        level: Level,
        logger: Option<&str>,
        mut data: String,
    ) {
        let level = log_level(level);
        let logger = logger.map(|logger| clip(logger, MAX_LOGGER_BYTES));
        data.truncate(data.floor_char_boundary(MAX_MESSAGE_BYTES));
        let text = &*mend_surrogates(data);
        let data = serde_json::from_str(text).unwrap_or_else(|_| Value::from(text));
        let message = data.as_str().unwrap_or(text);
        self.journal
            .log_for_call(level, logger.unwrap_or("log"), message, call);
        if let Some(reporter) = &call.reporter
            && reporter
                .log_level
                .clone()
                .await
                .is_some_and(|least| level >= least)
        {
            reporter
                .outbox
                .send(Outgoing::Log {
                    level,
                    logger,
                    data,
                })
                .await;
        }
    }

    /// Keeps a message that belongs to no call.
    pub fn keep(&self, level: Level, message: &str) {
        self.journal
            .log(log_level(level), "log", message, &Trace::default());
    }

    /// From now on `errors` gives the last lines of the standard error.
    pub fn remember_errors(&self) {
        self.stderr.remember();
    }

    pub fn errors(&self) -> String {
        self.stderr.last_lines()
    }

    /// Keeps what was printed without a final line break.
    pub fn flush(&self) {
        self.stdout.end_line();
        self.stderr.end_line();
    }
}

fn log_level(level: Level) -> LogLevel {
    match level {
        Level::Debug => LogLevel::Debug,
        Level::Info => LogLevel::Info,
        Level::Notice => LogLevel::Notice,
        Level::Warning => LogLevel::Warning,
        Level::Error => LogLevel::Error,
        Level::Critical => LogLevel::Critical,
        Level::Alert => LogLevel::Alert,
        Level::Emergency => LogLevel::Emergency,
    }
}
