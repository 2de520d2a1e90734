//! Rate limits, each with a burst of one second's worth.

use std::num::NonZeroU32;

use governor::{DefaultDirectRateLimiter, DefaultKeyedRateLimiter, Quota, RateLimiter};

/// A rate limiter. One without a limit allocates nothing.
#[derive(Default)]
pub struct Rate(Option<Box<DefaultDirectRateLimiter>>);

impl Rate {
    /// Zero means no limit.
    pub fn per_second(limit: u32) -> Self {
        Self(
            NonZeroU32::new(limit)
                .map(|limit| Box::new(RateLimiter::direct(Quota::per_second(limit)))),
        )
    }

    pub fn allows(&self) -> bool {
        self.0
            .as_ref()
            .is_none_or(|limiter| limiter.check().is_ok())
    }
}

pub struct PrincipalRates(Option<Box<DefaultKeyedRateLimiter<String>>>);

impl PrincipalRates {
    /// Zero means no limit.
    pub fn per_second(limit: u32) -> Self {
        Self(
            NonZeroU32::new(limit)
                .map(|limit| Box::new(RateLimiter::keyed(Quota::per_second(limit)))),
        )
    }

    pub fn allows(&self, principal: &super::Principal) -> bool {
        self.0
            .as_ref()
            .is_none_or(|limiter| limiter.check_key(&principal.id).is_ok())
    }

    /// Keeps the map to the principals that have called lately.
    pub fn forget_quiet(&self) {
        if let Some(limiter) = &self.0 {
            limiter.retain_recent();
            limiter.shrink_to_fit();
        }
    }
}
