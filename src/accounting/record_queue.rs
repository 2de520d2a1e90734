//! The records that wait to be written, and each tenant's and each source's share of that room.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use dashmap::DashMap;
use foldhash::HashMap;

use crate::store::CallRow;

const NODE_BYTES: usize = 32 << 20;
const TENANT_BYTES: usize = 2 << 20;
/// What a tenant may have waiting however full the node is.
const RESERVED_BYTES: usize = 16 << 10;
/// What a source may have waiting once it has offered more than its share. Most of its records are
/// dropped anyway, and storing a full share each second only to trim it would slow the store for all.
const FLOOD_BYTES: usize = 64 << 10;
/// What a record counts for beside its log lines.
const ROW_BYTES: usize = 1024;

#[derive(Default)]
pub(super) struct RecordQueue {
    tenants: DashMap<i64, TenantRecords>,
    bytes: AtomicUsize,
}

#[derive(Default)]
pub(super) struct TenantRecords {
    pub rows: Vec<CallRow>,
    /// The tenant's `call_records`.
    pub limit: u32,
    bytes: usize,
    sources: HashMap<i64, Source>,
}

#[derive(Default)]
struct Source {
    bytes: usize,
    /// Also those that were dropped.
    offered_rows: usize,
    /// Whether it offered more than its share before the queue was last emptied.
    is_flooding: bool,
}

impl TenantRecords {
    /// Takes the records, and keeps only which sources are flooding.
    fn take(&mut self) -> Self {
        let mut taken = std::mem::take(self);
        for (id, source) in taken.sources.drain() {
            if source.offered_rows * ROW_BYTES > TENANT_BYTES / 2 {
                self.sources.entry(id).or_default().is_flooding = true;
            }
        }
        taken
    }
}

pub(super) fn bytes_of(row: &CallRow) -> usize {
    ROW_BYTES + row.logs.as_ref().map_or(0, String::len)
}

impl RecordQueue {
    /// Returns whether there was room. If there is none, the row is not even made.
    pub fn push(
        &self,
        tenant_id: i64,
        source: i64,
        limit: u32,
        row: impl FnOnce() -> CallRow,
    ) -> bool {
        let mut waiting = self.tenants.entry(tenant_id).or_default();
        let room = if self.bytes.load(Relaxed) < NODE_BYTES {
            TENANT_BYTES
        } else {
            RESERVED_BYTES
        };
        let mut of_source = 0;
        if let Some(known) = waiting.sources.get_mut(&source) {
            known.offered_rows += 1;
            if known.is_flooding && known.bytes >= FLOOD_BYTES {
                return false;
            }
            of_source = known.bytes;
        }
        // A source gets no more than stays free, so that there is always some left for the next.
        if waiting.bytes + of_source >= room {
            return false;
        }
        let row = row();
        let bytes = bytes_of(&row);
        waiting.rows.push(row);
        waiting.limit = limit;
        waiting.bytes += bytes;
        waiting.sources.entry(source).or_default().bytes += bytes;
        self.bytes.fetch_add(bytes, Relaxed);
        true
    }

    /// Takes all that waits, by tenant id. The tenants with the least come first.
    pub fn take(&self) -> Vec<(i64, TenantRecords)> {
        let mut taken = Vec::new();
        self.tenants.retain(|tenant_id, waiting| {
            self.bytes.fetch_sub(waiting.bytes, Relaxed);
            taken.push((*tenant_id, waiting.take()));
            !waiting.sources.is_empty()
        });
        taken.retain(|(_, waiting)| !waiting.rows.is_empty());
        taken.sort_by_key(|(_, waiting)| waiting.bytes);
        taken
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_leaves_room_for_other_sources_and_tenants() {
        let queue = RecordQueue::default();
        let flood = |tenant_id, source| {
            let pushes =
                std::iter::repeat_with(|| queue.push(tenant_id, source, 1, CallRow::default));
            pushes.take_while(|had_room| *had_room).count()
        };
        assert_eq!([flood(1, 1), flood(1, 2), flood(1, 3)], [1024, 512, 256]);
        let total: usize = (2..100).map(|tenant_id| flood(tenant_id, 1)).sum();
        assert!(total * ROW_BYTES < NODE_BYTES, "{total}");
        assert_eq!(flood(100, 1), 8);
        assert_eq!(queue.take().len(), 100);
        assert_eq!(flood(100, 1), 1024);
    }

    #[test]
    fn a_source_gets_little_for_as_long_as_it_floods() {
        let queue = RecordQueue::default();
        let kept_of = |offered| {
            let pushes = (0..offered).map(|_| queue.push(1, 1, 1, CallRow::default));
            let kept = pushes.filter(|had_room| *had_room).count();
            queue.take();
            kept
        };
        let offered = [1000, 1000, 5000, 5000, 500, 500, 5000, 0];
        assert_eq!(
            offered.map(kept_of),
            [1000, 1000, 1024, 64, 64, 500, 1024, 0]
        );
        assert!(queue.tenants.is_empty());
    }
}
