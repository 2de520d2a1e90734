//! Rate limits.

use std::num::NonZeroU32;

use governor::{DefaultDirectRateLimiter, DefaultKeyedRateLimiter, Quota, RateLimiter};

/// A rate limiter. One without a limit allocates nothing.
#[derive(Default)]
pub struct Rate(Option<Box<DefaultDirectRateLimiter>>);

impl Rate {
    /// It has a burst of one second's worth. Zero means no limit.
    pub fn per_second(limit: u32) -> Self {
        Self(
            NonZeroU32::new(limit)
                .map(|limit| Box::new(RateLimiter::direct(Quota::per_second(limit)))),
        )
    }

    /// The same, with a burst of several seconds' worth.
    pub fn with_burst(limit: u32, seconds: u32) -> Self {
        let counts = NonZeroU32::new(limit).zip(NonZeroU32::new(limit * seconds));
        let quota = counts.map(|(limit, burst)| Quota::per_second(limit).allow_burst(burst));
        Self(quota.map(|quota| Box::new(RateLimiter::direct(quota))))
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
