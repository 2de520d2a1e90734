//! The `berth:plugin/host` interface: what a plugin can learn of its call, and announce.

use std::sync::atomic::Ordering::Relaxed;

use super::{
    bindings::{environment, host, types},
    fault::Fault,
    host_state::HostState,
};
use crate::{
    protocol::check_uri,
    store::{StoreError, Topic},
};

impl types::Host for HostState {}

impl environment::Host for HostState {
    fn variables(&mut self) -> Vec<(String, String)> {
        self.config.grants.settings.environment()
    }
}

impl host::Host for HostState {
    fn caller(&mut self) -> String {
        self.call()
            .current_identity()
            .unwrap_or(r#"{"kind":"host","id":"host"}"#)
            .to_owned()
    }

    fn client_capabilities(&mut self) -> String {
        self.call().client_capabilities.as_json().to_owned()
    }

    fn request_meta(&mut self) -> String {
        self.call().meta.as_deref().unwrap_or("{}").to_owned()
    }

    fn task_id(&mut self) -> Option<String> {
        self.call()
            .lease
            .as_ref()
            .map(|lease| lease.task_id.clone())
    }

    async fn progress(
        &mut self,
        progress: f64,
        total: Option<f64>,
        message: Option<String>,
    ) -> wasmtime::Result<()> {
        if let Some(reporter) = &self.call().reporter {
            reporter.progress(progress, total, message.as_deref()).await;
        }
        Ok(())
    }

    async fn log(
        &mut self,
        level: host::Level,
        logger: Option<String>,
        data: String,
    ) -> wasmtime::Result<()> {
        self.logs
            .log(self.call(), level, logger.as_deref(), data)
            .await;
        Ok(())
    }

    async fn resource_updated(&mut self, uri: String) -> wasmtime::Result<()> {
        self.call().check_writable()?;
        check_uri(&uri).map_err(|invalid| Fault::Trap(invalid.into()))?;
        let owner = &self.config.owner;
        let store = owner.tenant.store();
        let lease = self.call().lease.clone();
        match store
            .announce(owner.server_id, Topic::Resource(uri), lease)
            .await
        {
            Err(StoreError::OverLimit(limit)) => Err(Fault::Trap(limit.to_string()).into()),
            announced => Ok(announced.map_err(Fault::Store)?),
        }
    }

    fn catalog_changed(&mut self) {
        self.call().manifest_changed.store(true, Relaxed);
    }

    fn config(&mut self, name: String) -> Option<String> {
        self.config.grants.settings.config(&name)
    }

    fn secret(&mut self, name: String) -> Option<String> {
        self.config.grants.settings.secret(&name)
    }
}
