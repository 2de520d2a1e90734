//! All SQL, for SQLite and Postgres. Transactions run on the store's own thread, so a caller
//! that goes away cannot leave one half done.

mod audit;
mod catalog;
mod connection;
mod edits;
mod error;
mod exchanges;
mod feed;
mod handles;
mod hints;
mod journal;
mod kv;
mod leases;
mod maintenance;
mod migrations;
mod notify;
mod pool;
mod revisions;
mod subscriptions;
mod task_batches;
mod task_row;
mod tasks;
mod topics;
mod usage;
mod versions;

pub use audit::{AuditRecord, AuditRow};
pub use catalog::{CatalogUpdate, KeyRow, PluginRow, SecretRow, ServerRow, StagedRow, TenantRow};
pub use connection::Location;
pub use edits::{Change, ChangedTenant, Edit};
pub use error::StoreError;
pub use exchanges::Exchange;
pub use handles::{Store, TenantStore};
pub use hints::Hint;
pub use journal::JournalEntry;
pub use kv::{KvWrite, KvWritten};
pub use leases::{ClaimedTask, Lease};
pub use maintenance::back_up;
pub use subscriptions::{SubscriptionKey, SubscriptionRow};
pub use task_row::TaskRow;
pub use tasks::{EditedTask, TaskSelection};
pub use topics::{Topic, TopicChange};
pub use usage::TenantTotals;
pub use versions::VersionRow;
