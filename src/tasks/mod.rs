//! Durable tasks: rows in the store, whose steps any node may claim and run.

mod connecting;
mod endings;
mod meters;
mod quotas;
mod record;
mod renewals;
mod runner;
mod service;
mod step;

pub use renewals::Renewals;
pub use runner::TaskRunner;
pub use service::{NewTask, Tasks};
