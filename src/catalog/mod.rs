//! Tenants, servers and plugin versions, as immutable snapshots that calls read without a lock.
//!
//! The `Catalog` holds the snapshots, the `SnapshotBuilder` makes them from stored rows, and the
//! `Follower` gives it the rows that have changed.

mod auth;
mod borrowed_filters;
mod builder;
mod caller;
mod directory;
mod follower;
mod guests;
mod index;
mod listing;
mod lookup;
mod members;
mod metrics;
mod mounters;
mod pins;
mod policy;
mod release;
mod rollout;
mod routes;
mod search;
mod servers;
mod settings;
mod sharing;
mod snapshot;
mod switchover;
mod tenant_index;
mod toolset;
mod user_credentials;

pub use auth::Auth;
pub use builder::{BuilderConfig, ServerScope, SnapshotBuilder};
pub use caller::Caller;
pub use follower::Follower;
pub use index::{MergeError, ServerIndex};
pub use listing::Paging;
pub use lookup::{Catalog, NoTenant};
pub use members::Member;
pub use metrics::export_metrics;
pub use pins::VersionPin;
pub use policy::{FilterPath, Policy};
pub use release::{Release, Subject, Target};
pub use rollout::Track;
pub use routes::{Checks, Hop};
pub use settings::{PluginSettings, ServerSettings, TenantSettings, check_name};
pub use sharing::ServerName;
pub use snapshot::{NotFound, Plugin, Server, Tenant};
pub use user_credentials::{Grant, UserCredential};
