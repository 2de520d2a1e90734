//! The `berth:plugin/host` interface.

use std::sync::atomic::Ordering::Relaxed;

use serde_json::Value;

use super::{
    Fault,
    engine::berth::plugin::{host, types},
    guest::Guest,
};
use crate::{
    protocol::{LogLevel, Outgoing, check_uri, json::clip},
    store::{StoreError, Topic},
};

const MAX_MESSAGE_BYTES: usize = 64 << 10;

impl types::Host for Guest {}

impl host::Host for Guest {
    fn caller(&mut self) -> String {
        self.call()
            .caller
            .as_deref()
            .unwrap_or(r#"{"kind":"host","id":"host"}"#)
            .to_owned()
    }

    fn client_capabilities(&mut self) -> String {
        self.call().capabilities.as_json().to_owned()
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
        let call = self.call();
        if let Some(reporter) = &call.reporter
            && let Some(token) = &reporter.progress_token
            && progress.is_finite()
            && reporter
                .last_progress
                .lock()
                .is_none_or(|last| progress > last)
        {
            *reporter.last_progress.lock() = Some(progress);
            let (total, message) = (
                total.filter(|total| total.is_finite()),
                message.as_deref().map(|text| clip(text, MAX_MESSAGE_BYTES)),
            );
            reporter
                .outbox
                .send(Outgoing::Progress {
                    token,
                    progress,
                    total,
                    message,
                })
                .await;
        }
        Ok(())
    }

    async fn log(
        &mut self,
        level: host::Level,
        logger: Option<String>,
        data: String,
    ) -> wasmtime::Result<()> {
        use LogLevel::*;
        let level = [
            Debug, Info, Notice, Warning, Error, Critical, Alert, Emergency,
        ][level as usize];
        let (logger, text) = (
            logger.as_deref().map(|logger| clip(logger, 256)),
            clip(&data, MAX_MESSAGE_BYTES),
        );
        let data = serde_json::from_str(text).unwrap_or_else(|_| Value::from(text));
        let call = self.call();
        self.terms.tenancy.journal.log(
            level,
            logger.unwrap_or("log"),
            data.as_str().unwrap_or(text),
            &call.trace,
        );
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
        Ok(())
    }

    async fn resource_updated(&mut self, uri: String) -> wasmtime::Result<()> {
        self.check_writable()?;
        check_uri(&uri).map_err(Fault::Trap)?;
        let (terms, lease) = (self.terms.clone(), self.call().lease.clone());
        match terms
            .sandbox
            .store
            .announce(terms.tenancy.server_id, Topic::Resource(uri), lease)
            .await
        {
            Err(StoreError::OverLimit(limit)) => Err(Fault::Trap(limit).into()),
            announced => Ok(announced.map_err(Fault::Store)?),
        }
    }

    fn catalog_changed(&mut self) {
        self.call().catalog_changed.store(true, Relaxed);
    }

    fn config(&mut self, name: String) -> Option<String> {
        self.terms.grants.config.get(&name).cloned()
    }

    fn secret(&mut self, name: String) -> Option<String> {
        self.terms.grants.secrets.get(&name).cloned()
    }
}

impl Guest {
    /// `describe` runs before an upload is accepted, when nothing may change yet.
    pub fn check_writable(&self) -> Result<(), Fault> {
        self.call()
            .caller
            .as_ref()
            .map(drop)
            .ok_or_else(|| Fault::Trap("describe may not write".into()))
    }
}
