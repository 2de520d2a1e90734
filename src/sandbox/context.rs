//! What the host knows of the call that an instance is running.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
};

use futures_util::future::{BoxFuture, Shared};

use super::{fault::Fault, notes::CallNotes, user_tokens::UserTokens};
use crate::{
    protocol::{ClientCapabilities, LogLevel, Outbox, Outgoing, RequestId, json::clip},
    store::Lease,
    telemetry::Trace,
};

/// Progress and log messages are cut to this length.
pub(super) const MAX_MESSAGE_BYTES: usize = 64 << 10;

/// What the host's functions answer from, for all the steps of one call.
#[derive(Default)]
pub struct CallContext {
    /// The principal as a plugin sees it. `None` while the plugin is being described.
    pub identity: Option<Arc<str>>,
    /// The same at each further server that a call of a mounted tool passes.
    pub hop_identities: Vec<Arc<str>>,
    /// How many of those servers lie before the plugin that runs now.
    pub hops_passed: AtomicUsize,
    pub client_capabilities: ClientCapabilities,
    pub meta: Option<Box<str>>,
    /// Present if the call is a task's step.
    pub lease: Option<Lease>,
    pub reporter: Option<Reporter>,
    pub trace: Trace,
    pub notes: Arc<CallNotes>,
    /// Set by a plugin whose manifest has changed during the step.
    pub manifest_changed: AtomicBool,
    /// Set before each step of a plugin that has user credentials.
    pub user_tokens: parking_lot::Mutex<Option<Arc<UserTokens>>>,
}

impl CallContext {
    /// The principal as the server of the running plugin knows it.
    pub(super) fn current_identity(&self) -> Option<&str> {
        match self.hops_passed.load(Relaxed).checked_sub(1) {
            Some(hop) => self.hop_identities.get(hop).map(|identity| &**identity),
            None => self.identity.as_deref(),
        }
    }

    /// The call's filters share this context, and get none of them.
    pub(super) fn user_tokens_for(&self, plugin_id: i64) -> Option<Arc<UserTokens>> {
        let tokens = self.user_tokens.lock().clone();
        tokens.filter(|tokens| tokens.plugin_id == plugin_id)
    }

    /// Refuses writes from `describe`, which runs before an upload has been accepted.
    pub(super) fn check_writable(&self) -> Result<(), Fault> {
        match self.identity {
            Some(_) => Ok(()),
            None => Err(Fault::Trap("describe may not write".into())),
        }
    }
}

/// Where progress and log messages go.
pub struct Reporter {
    pub outbox: Outbox,
    pub progress_token: Option<RequestId>,
    /// MCP requires progress to rise over all the steps of a call.
    pub last_progress: parking_lot::Mutex<Option<f64>>,
    /// The least level that the client wants. Only a plugin that logs makes the host look it up.
    pub log_level: Shared<BoxFuture<'static, Option<LogLevel>>>,
}

impl Reporter {
    /// Sends nothing unless the client asked for progress and this is more than the last.
    pub(super) async fn progress(&self, progress: f64, total: Option<f64>, message: Option<&str>) {
        let Some(token) = &self.progress_token else {
            return;
        };
        let has_risen = self.last_progress.lock().is_none_or(|last| progress > last);
        if !progress.is_finite() || !has_risen {
            return;
        }
        *self.last_progress.lock() = Some(progress);
        let total = total.filter(|total| total.is_finite());
        let message = message.map(|text| clip(text, MAX_MESSAGE_BYTES));
        self.outbox
            .send(Outgoing::Progress {
                token,
                progress,
                total,
                message,
            })
            .await;
    }
}
