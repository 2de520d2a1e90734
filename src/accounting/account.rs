//! To whom a request is put down.

use crate::{access::Principal, tenancy::Limits};

#[derive(Clone, Copy)]
pub struct Account<'a> {
    pub tenant_id: i64,
    pub tenant: &'a str,
    pub server: &'a str,
    /// `None` for a stranger.
    pub principal: Option<&'a Principal>,
    pub limits: RecordLimits,
}

/// The tenant's limits on what is kept. They are copied, since a stream must hold no snapshot.
#[derive(Clone, Copy)]
pub struct RecordLimits {
    pub(super) records: u32,
    pub(super) record_days: u32,
    sampled_per_million: u32,
    pub(super) usage_rows: u32,
}

impl RecordLimits {
    pub fn of(limits: &Limits) -> Self {
        Self {
            records: limits.call_records as u32,
            record_days: limits.call_record_days as u32,
            sampled_per_million: limits.sampled_calls_per_million as u32,
            usage_rows: limits.usage_rows as u32,
        }
    }

    pub fn keeps_records(self) -> bool {
        self.records > 0
    }

    /// Draws whether to record a call that has succeeded.
    pub fn samples(self) -> bool {
        self.sampled_per_million > 0 && rand::random_ratio(self.sampled_per_million, 1_000_000)
    }
}
