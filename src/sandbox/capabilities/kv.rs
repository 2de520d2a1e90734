//! A plugin's key-value state: the `berth:plugin/kv` interface.

use wasmtime::component::{HasData, Linker};

use crate::{
    clock::now_ms,
    sandbox::{
        bindings::kv::{self, Entry, WriteError},
        context::CallContext,
        fault::Fault,
    },
    store::{KvWrite, KvWritten, TenantStore},
    tenancy::{Limits, TenantHandle},
};

const MAX_KEY_BYTES: usize = 512;
const MAX_VALUE_BYTES: usize = 1 << 20;

/// How many bytes a plugin may store.
#[derive(Clone, PartialEq)]
pub struct KvGrant {
    plugin_limit: i64,
    tenant_limit: i64,
}

impl KvGrant {
    /// An unconditional write of no task's. A `value` of `None` deletes.
    pub fn write(
        &self,
        plugin_id: i64,
        key: String,
        value: Option<Vec<u8>>,
        ttl_ms: Option<u64>,
    ) -> KvWrite {
        KvWrite {
            plugin_id,
            key,
            value,
            expires_at: ttl_ms.map(|ttl| now_ms().saturating_add_unsigned(ttl)),
            expected: None,
            lease: None,
            plugin_limit: self.plugin_limit,
            tenant_limit: self.tenant_limit,
        }
    }

    pub fn new(limits: &Limits) -> Self {
        Self {
            plugin_limit: limits.kv_bytes as i64,
            tenant_limit: limits.stored_bytes as i64,
        }
    }
}

/// What the interface's functions see of an instance while it calls one.
pub struct KvView<'a> {
    pub tenant: &'a TenantHandle,
    pub plugin_id: i64,
    pub grant: &'a KvGrant,
    pub call: &'a CallContext,
}

struct HasKv;

impl HasData for HasKv {
    type Data<'a> = KvView<'a>;
}

pub fn link<T: Send + 'static>(
    linker: &mut Linker<T>,
    view: fn(&mut T) -> KvView<'_>,
) -> wasmtime::Result<()> {
    kv::add_to_linker::<T, HasKv>(linker, view)
}

type Written = wasmtime::Result<Result<u64, WriteError>>;

/// Postgres has no NUL in text.
pub fn is_key(text: &str) -> bool {
    text.len() <= MAX_KEY_BYTES && !text.contains('\0')
}

impl KvView<'_> {
    fn store(&self) -> &TenantStore {
        self.tenant.store()
    }

    /// A `value` of `None` deletes. If `expected` is given, the key must be at that version.
    async fn write(
        &self,
        key: String,
        value: Option<Vec<u8>>,
        ttl_ms: Option<u64>,
        expected: Option<Option<u64>>,
    ) -> Written {
        self.call.check_writable()?;
        let is_too_large = value
            .as_ref()
            .is_some_and(|value| value.len() > MAX_VALUE_BYTES);
        if key.is_empty() || !is_key(&key) || is_too_large {
            let limit = format!(
                "a key has 1 to {MAX_KEY_BYTES} bytes and no NUL, \
                 and a value at most {MAX_VALUE_BYTES} bytes"
            );
            return Ok(Err(WriteError::OverLimit(limit)));
        }
        let write = KvWrite {
            expected: expected.map(|version| version.map(u64::cast_signed)),
            lease: self.call.lease.clone(),
            ..self.grant.write(self.plugin_id, key, value, ttl_ms)
        };
        let written = self.store().kv_write(write).await.map_err(Fault::Store)?;
        Ok(match written {
            KvWritten::Version(version) => Ok(version.cast_unsigned()),
            KvWritten::Conflict => Err(WriteError::Conflict),
            KvWritten::OverLimit(limit) => Err(WriteError::OverLimit(limit.to_string())),
        })
    }
}

impl kv::Host for KvView<'_> {
    async fn get(&mut self, key: String) -> wasmtime::Result<Option<Entry>> {
        if !is_key(&key) {
            return Ok(None);
        }
        let found = self.store().kv_get(self.plugin_id, key).await;
        let entry = found.map_err(Fault::Store)?;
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
        let keys = self.store().kv_keys(self.plugin_id, prefix, after).await;
        Ok(keys.map_err(Fault::Store)?)
    }
}
