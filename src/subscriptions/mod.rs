//! The change feed's fan-out, and subscriptions that catch up on what they missed.

mod exchange;
mod feeds;
mod session;

mod subscription;
mod watch;

pub use exchange::ExpectedMessage;
pub use feeds::{Feeds, Retention};
pub use session::{Interests, Speaker};

pub use subscription::Subscription;
pub use watch::Watch;
