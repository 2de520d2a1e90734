//! The rate limiters that enforce one set of a tenant's limits.

use super::limits::Limits;
use crate::access::{PrincipalRates, Rate};

/// These cannot be resized, so a change of limits replaces them.
pub(super) struct Limiters {
    pub limits: Limits,
    pub rate: Rate,
    pub principal_rates: PrincipalRates,
}

impl Limiters {
    pub fn new(limits: &Limits) -> Self {
        Self {
            limits: limits.clone(),
            rate: Rate::per_second(limits.requests_per_second as u32),
            principal_rates: PrincipalRates::per_second(
                limits.principal_requests_per_second as u32,
            ),
        }
    }
}
