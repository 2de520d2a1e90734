//! All SQL, for SQLite and Postgres. Transactions run on the store's own thread, so a caller
//! that goes away cannot leave one half done.

mod catalog;
mod connection;
mod edits;
mod error;
mod exchanges;
mod feed;
mod hints;
mod journal;
mod kv;
mod lanes;
mod maintenance;
mod migrations;
mod new_tasks;
mod subscriptions;
mod tasks;

use std::sync::{Arc, atomic::Ordering::Relaxed};

use tokio::sync::{broadcast, oneshot};

pub use catalog::{
    AuditRow, CatalogUpdate, KeyRow, PluginRow, SecretRow, ServerRow, TenantRow, VersionRow,
};
pub use connection::Location;
use connection::Tx;
pub use edits::{Change, Edit};
pub use error::StoreError;
pub use exchanges::Exchange;
pub use feed::Topic;
pub use hints::Hint;
pub use journal::{JournalEntry, Usage};
pub use kv::{KvEntry, KvWrite, KvWritten};
use lanes::{Lanes, Pending};
pub use maintenance::back_up;
pub use subscriptions::{SubscriptionKey, SubscriptionRow};
pub use tasks::{Lease, TaskRow, TaskSelection};

use crate::telemetry::Metrics;

pub type Result<T> = std::result::Result<T, StoreError>;

#[derive(Clone)]
pub struct Store(Arc<Lanes>);

impl Store {
    /// Connects and migrates.
    pub async fn open(location: Location, metrics: &Metrics) -> anyhow::Result<Self> {
        let lanes = Arc::new(Lanes::new(location, metrics));
        let (report, opened) = oneshot::channel();
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let store = Self(lanes.clone());
        std::thread::Builder::new()
            .name("berth-store".into())
            .spawn(move || {
                runtime.block_on(async {
                    let migrated = migrations::run(&lanes.location).await;
                    let usable = migrated.is_ok();
                    if report.send(migrated).is_ok() && usable {
                        lanes.run().await;
                    }
                });
            })?;
        opened.await??;
        Ok(store)
    }

    pub fn is_up(&self) -> bool {
        !self.0.down.load(Relaxed)
    }

    /// Early word of commits. Hints can be lost, so whoever uses them polls as well.
    pub fn hints(&self) -> broadcast::Receiver<Hint> {
        self.0.hints.subscribe()
    }

    fn read<T: Send + 'static>(
        &self,
        work: impl AsyncFnOnce(&mut Tx) -> Result<T> + Send + 'static,
    ) -> Pending<T> {
        self.0.submit(&self.0.reads, work)
    }

    fn write<T: Send + 'static>(
        &self,
        work: impl AsyncFnOnce(&mut Tx) -> Result<T> + Send + 'static,
    ) -> Pending<T> {
        self.0.submit(&self.0.writes, work)
    }
}

/// Numbers for an `IN (...)` list.
fn id_list(ids: impl IntoIterator<Item = i64>) -> String {
    ids.into_iter()
        .map(|id| id.to_string())
        .collect::<Vec<_>>()
        .join(", ")
}
