use serde::Deserialize;
use serde_json::{Map, Value};

use crate::raw::host;
pub use crate::raw::host::Level;
use crate::{Context, Result};

/// A value of the plugin's `config` setting.
pub fn config(name: &str) -> Option<String> {
    host::config(name)
}

/// A secret that the plugin's settings grant it.
pub fn secret(name: &str) -> Option<String> {
    host::secret(name)
}

/// Tells subscribers that a resource changed.
pub fn resource_updated(uri: &str) {
    host::resource_updated(uri);
}

/// Has the host rebuild the manifest, and tell clients which lists changed, before it answers this call.
pub fn catalog_changed() {
    host::catalog_changed();
}

/// Who is calling.
#[derive(Debug, Deserialize)]
pub struct Caller {
    pub kind: String,
    #[serde(default)]
    pub id: Option<String>,
    /// Whatever else the host knows about this kind of caller.
    #[serde(flatten)]
    pub details: Map<String, Value>,
}

impl Context<'_> {
    pub fn caller(&self) -> Result<Caller> {
        Ok(serde_json::from_str(&host::caller())?)
    }

    pub fn client_capabilities(&self) -> Result<Value> {
        Ok(serde_json::from_str(&host::client_capabilities())?)
    }

    /// Whether the client declared a capability, such as `elicitation`, `sampling` or `roots`.
    pub fn client_supports(&self, capability: &str) -> bool {
        self.client_capabilities()
            .is_ok_and(|declared| !declared[capability].is_null())
    }

    /// The request's `_meta`.
    pub fn meta(&self) -> Result<Value> {
        Ok(serde_json::from_str(&host::request_meta())?)
    }

    /// The task that this step belongs to, if any.
    pub fn task_id(&self) -> Option<String> {
        host::task_id()
    }

    /// Tells the client how far the call is, if it asked. `done` must grow with each report.
    pub fn progress(&self, done: f64, total: Option<f64>, message: Option<&str>) {
        host::progress(done, total, message);
    }

    /// Writes text or JSON to the plugin's log, and to the client if it asked for this level.
    pub fn log(&self, level: Level, data: impl Into<Value>) {
        host::log(level, None, &data.into().to_string());
    }

    /// Like [`log`](Self::log), under a logger's name.
    pub fn log_as(&self, logger: &str, level: Level, data: impl Into<Value>) {
        host::log(level, Some(logger), &data.into().to_string());
    }
}
