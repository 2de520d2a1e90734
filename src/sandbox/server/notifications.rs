//! Does with a server's notification what a plugin of berth's own would ask of the host.

use super::messages::Notification;
use crate::{
    protocol::Members,
    sandbox::{
        bindings::host::{Host, Level},
        host_state::HostState,
    },
};

const LOG: &str = "notifications/message";

impl Notification {
    /// `token` is the running call's progress token.
    pub async fn pass_on(&self, host: &mut HostState, token: u64) -> wasmtime::Result<()> {
        let params = Members::parse(&self.params).unwrap_or_default();
        let text = |name| params.text(name).map(String::from);
        let number = |name| params.get(name)?.get().parse::<f64>().ok();
        match self.method.as_str() {
            LOG => {
                let data = params.get("data").map_or("null", |data| data.get());
                host.log(level(&params), text("logger"), data.into())
                    .await?;
            }
            "notifications/progress" if number("progressToken") == Some(token as f64) => {
                if let Some(progress) = number("progress") {
                    host.progress(progress, number("total"), text("message"))
                        .await?;
                }
            }
            "notifications/resources/updated" => {
                if let Some(uri) = text("uri") {
                    host.resource_updated(uri).await?;
                }
            }
            method if method.ends_with("/list_changed") => host.catalog_changed(),
            _ => {}
        }
        Ok(())
    }

    /// For one that belongs to no call. Only a log message is kept, in the plugin's log.
    pub fn keep(&self, host: &HostState) {
        let params = Members::parse(&self.params).unwrap_or_default();
        if let Some(data) = params.get("data").filter(|_| self.method == LOG) {
            let message = data.text().unwrap_or(data.get().into());
            host.logs.keep(level(&params), &message);
        }
    }
}

fn level(params: &Members) -> Level {
    match params.text("level").as_deref() {
        Some("debug") => Level::Debug,
        Some("notice") => Level::Notice,
        Some("warning") => Level::Warning,
        Some("error") => Level::Error,
        Some("critical") => Level::Critical,
        Some("alert") => Level::Alert,
        Some("emergency") => Level::Emergency,
        _ => Level::Info,
    }
}
