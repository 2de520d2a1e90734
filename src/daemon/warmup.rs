//! A new node's wait for its plugins' code.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use sd_notify::NotifyState;

use crate::{
    sandbox::CodeCache,
    telemetry::{Family, Metrics},
};

pub(super) struct Warmup {
    code_cache: Arc<CodeCache>,
    began: Instant,
    /// How long it took, once it is over.
    took: Arc<Mutex<Option<Duration>>>,
}

impl Warmup {
    pub fn new(code_cache: Arc<CodeCache>, metrics: &Metrics) -> Self {
        let began = Instant::now();
        let took = Arc::new(Mutex::new(None));
        let sampled = took.clone();
        metrics.sample(move || {
            let took = sampled.lock().unwrap_or_else(|| began.elapsed());
            let help = "Time that this node has waited for code before it was ready.";
            vec![Family::gauge("berth_warmup_seconds", help).with(took.as_secs_f64())]
        });
        Self {
            code_cache,
            began,
            took,
        }
    }

    /// Resolves once every live plugin can run here, or `limit` after the catalog was loaded.
    pub async fn wait(&self, limit: Duration) {
        if self.took.lock().is_some() {
            return;
        }
        // systemd would otherwise give up on the start. The field holds up to 71 minutes.
        let extension = (limit + Duration::from_secs(10)).as_micros();
        let extension = NotifyState::ExtendTimeoutUsec(extension.try_into().unwrap_or(u32::MAX));
        let _ = sd_notify::notify(&[extension]);
        let deadline = (self.began + limit).into();
        let prepared = tokio::time::timeout_at(deadline, self.code_cache.prepared());
        if prepared.await.is_err() {
            tracing::warn!("the warm-up's time is over; calls of the remaining plugins will wait");
        }
        *self.took.lock() = Some(self.began.elapsed());
    }
}
