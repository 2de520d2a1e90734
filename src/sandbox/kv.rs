//! The `berth:plugin/kv` interface.

use super::{
    Fault,
    engine::berth::plugin::kv::{self, Entry, WriteError},
    guest::Guest,
};
use crate::{
    store::{KvWrite, KvWritten},
    telemetry::now_ms,
};

const MAX_KEY_BYTES: usize = 512;
const MAX_VALUE_BYTES: usize = 1 << 20;

type Written = wasmtime::Result<Result<u64, WriteError>>;

/// Postgres has no NUL in text.
fn is_key(text: &str) -> bool {
    text.len() <= MAX_KEY_BYTES && !text.contains('\0')
}

impl Guest {
    async fn write(
        &mut self,
        key: String,
        value: Option<Vec<u8>>,
        ttl_ms: Option<u64>,
        expected: Option<Option<u64>>,
    ) -> Written {
        self.check_writable()?;
        if key.is_empty()
            || !is_key(&key)
            || value
                .as_ref()
                .is_some_and(|value| value.len() > MAX_VALUE_BYTES)
        {
            let limit = format!(
                "a key has 1 to {MAX_KEY_BYTES} bytes and no NUL, and a value at most {MAX_VALUE_BYTES} bytes"
            );
            return Ok(Err(WriteError::OverLimit(limit)));
        }
        let terms = self.terms.clone();
        let write = KvWrite {
            tenant_id: terms.tenancy.account.tenant_id,
            plugin_id: terms.tenancy.journal.plugin_id,
            key,
            value,
            expires_at: ttl_ms.map(|ttl| now_ms().saturating_add_unsigned(ttl)),
            expected: expected.map(|version| version.map(u64::cast_signed)),
            lease: self.call().lease.clone(),
            plugin_limit: terms.limits.kv_bytes,
            tenant_limit: terms.limits.tenant_stored_bytes,
        };
        Ok(
            match terms
                .sandbox
                .store
                .kv_write(write)
                .await
                .map_err(Fault::Store)?
            {
                KvWritten::Version(version) => Ok(version.cast_unsigned()),
                KvWritten::Conflict => Err(WriteError::Conflict),
                KvWritten::OverLimit(limit) => Err(WriteError::OverLimit(limit)),
            },
        )
    }
}

impl kv::Host for Guest {
    async fn get(&mut self, key: String) -> wasmtime::Result<Option<Entry>> {
        if !is_key(&key) {
            return Ok(None);
        }
        let entry = self
            .terms
            .sandbox
            .store
            .kv_get(self.terms.tenancy.journal.plugin_id, key)
            .await
            .map_err(Fault::Store)?;
        Ok(entry.map(|entry| Entry {
            value: entry.value,
            version: entry.version.cast_unsigned(),
        }))
    }

    async fn set(&mut self, key: String, value: Vec<u8>, ttl_ms: Option<u64>) -> Written {
        self.write(key, Some(value), ttl_ms, None).await
    }

    async fn compare_and_swap(
        &mut self,
        key: String,
        expected: Option<u64>,
        value: Vec<u8>,
        ttl_ms: Option<u64>,
    ) -> Written {
        self.write(key, Some(value), ttl_ms, Some(expected)).await
    }

    async fn delete(&mut self, key: String) -> wasmtime::Result<()> {
        self.write(key, None, None, None).await.map(drop)
    }

    async fn list_keys(
        &mut self,
        prefix: String,
        after: Option<String>,
    ) -> wasmtime::Result<Vec<String>> {
        let after = after.unwrap_or_default();
        if !is_key(&prefix) || !is_key(&after) {
            return Ok(Vec::new());
        }
        Ok(self
            .terms
            .sandbox
            .store
            .kv_keys(self.terms.tenancy.journal.plugin_id, prefix, after)
            .await
            .map_err(Fault::Store)?)
    }
}
