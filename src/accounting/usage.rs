//! Counts usage where calls end. Each thread has counts of its own, so that none waits for another.

use foldhash::HashMap;
use parking_lot::Mutex;
use thread_local::ThreadLocal;

use super::account::Account;
use crate::{
    clock::{MINUTE_MS, now_ms},
    protocol::json::clip,
    store::{Counts, Period, UsageKey, UsageValue},
};

/// A resource's URI can be long.
pub(super) const MAX_TOOL_BYTES: usize = 256;

#[derive(Default)]
pub(super) struct UsageCounter(ThreadLocal<Mutex<Shard>>);

#[derive(Default)]
struct Shard {
    /// Kept between calls, so that finding a row allocates nothing.
    key: Vec<u8>,
    rows: HashMap<Vec<u8>, Counted>,
}

/// What one thread has counted for one key. The key's period is a minute.
pub(super) struct Counted {
    pub key: UsageKey,
    pub value: UsageValue,
    /// The tenant's `usage_rows`.
    pub row_limit: usize,
}

impl UsageCounter {
    pub fn add(&self, account: &Account, tool: &str, counts: Counts) {
        let minute = now_ms() / MINUTE_MS;
        let tool = clip(tool, MAX_TOOL_BYTES);
        let principal = account.principal.map_or("", |principal| &principal.id);
        let mut shard = self.0.get_or_default().lock();
        let Shard { key, rows } = &mut *shard;
        key.clear();
        key.extend(minute.to_le_bytes());
        key.extend(account.tenant_id.to_le_bytes());
        for text in [account.server, tool, principal] {
            key.extend_from_slice(text.as_bytes());
            // UTF-8 has no such byte.
            key.push(0xff);
        }
        if let Some(row) = rows.get_mut(key.as_slice()) {
            row.value.counts += counts;
            return;
        }
        let name = account.principal.and_then(|principal| principal.name());
        let counted = Counted {
            key: UsageKey {
                period: Period {
                    number: minute,
                    tenant_id: account.tenant_id,
                    tenant: account.tenant.to_owned(),
                },
                server: account.server.to_owned(),
                tool: storable(tool),
                principal: storable(principal),
            },
            value: UsageValue {
                principal_name: name.map(storable),
                counts,
            },
            row_limit: account.limits.usage_rows as usize,
        };
        rows.insert(key.clone(), counted);
    }

    /// Takes all that has been counted.
    pub fn take(&self) -> impl Iterator<Item = Counted> {
        let maps = self.0.iter();
        let maps = maps.map(|shard| std::mem::take(&mut shard.lock().rows));
        maps.flat_map(HashMap::into_values)
    }
}

/// Postgres refuses a NUL, and with it the whole batch. It also bounds what an index can hold.
pub(super) fn storable(text: &str) -> String {
    clip(text, 1024).replace('\0', "\u{fffd}")
}
