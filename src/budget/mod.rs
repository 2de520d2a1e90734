//! The one way in which parties share something finite, such as memory or connections.
//!
//! A `Budget` is a resource's capacity. Each party takes from it through its own `Share`, and owns
//! what it took as a `Holding`. `fairness.rs` has the rules for when there is not enough for all.

mod fairness;
mod holding;
mod keyed;
mod leaky_bucket;
mod ledger;
mod party;
mod registry;
mod revocation;
mod standing;
#[cfg(test)]
mod tests;
mod waiting;

pub use holding::{Denied, Holding};
pub use keyed::KeyedShares;
pub use leaky_bucket::LeakyBucket;
pub use ledger::{Budget, BudgetMeter, Share, Spare, SpareOf};
pub use party::Party;
pub use registry::{BudgetStatus, Budgets};
pub use revocation::{Revocable, Revocation, is_revoking};
pub use standing::Standing;
#[cfg(test)]
pub use tests::steady_party;
