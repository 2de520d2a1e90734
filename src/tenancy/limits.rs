//! A tenant's limits: the daemon's defaults, and what the operator sets for one tenant.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::protocol::Invalid;

const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;

/// A body up to this size is covered by what its connection or its request is charged.
pub const UNCOUNTED_BYTES: usize = 16 << 10;

/// The HTTP requests that one tenant's plugins may have open on a node.
pub const MAX_OUTGOING_REQUESTS: usize = 256;

macro_rules! limits {
    ($(#[doc = $doc:literal] $name:ident = $default:expr, $range:expr;)*) => {
        /// The limits in force.
        #[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
        pub struct Limits { $(#[doc = $doc] pub $name: u64,)* }

        /// Limits that differ from the daemon's defaults.
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
        #[serde(default, deny_unknown_fields)]
        pub struct LimitOverrides {
            $(
                #[doc = $doc]
                #[serde(skip_serializing_if = "Option::is_none")]
                pub $name: Option<u64>,
            )*
        }

        impl Default for Limits {
            fn default() -> Self {
                Self { $($name: $default,)* }
            }
        }

        impl Limits {
            pub fn with(&self, overrides: &LimitOverrides) -> Self {
                Self { $($name: overrides.$name.unwrap_or(self.$name),)* }
            }
        }

        impl LimitOverrides {
            pub fn check(&self) -> Result<(), Invalid> {
                $(if self.$name.is_some_and(|value| !$range.contains(&value)) {
                    let name = stringify!($name);
                    let (least, most) = $range.into_inner();
                    return Err(format!("limits.{name} must be from {least} to {most}").into());
                })*
                Ok(())
            }
        }
    };
}

limits! {
    /// Its share of whatever a busy node is short of.
    weight = 1, 1..=1000;
    /// Steps running at once on one node.
    calls_in_flight = 128, 1..=100_000;
    /// Calls that may wait for a permit on one node.
    queued_calls = 512, 0..=1_000_000;
    /// Requests a second on one node; 0 is no limit.
    requests_per_second = 0, 0..=100_000_000;
    /// Each principal's requests a second on one node; 0 is no limit.
    principal_requests_per_second = 0, 0..=100_000_000;
    /// Requests a second on all nodes together; 0 is no limit.
    cluster_requests_per_second = 0, 0..=1_000_000;
    /// Each principal's requests a second on all nodes together; 0 is no limit.
    cluster_principal_requests_per_second = 0, 0..=1_000_000;
    /// Calls in a day (UTC) on all nodes together; 0 is no limit.
    calls_per_day = 0, 0..=1_000_000_000_000_u64;
    /// Calls in a calendar month on all nodes together; 0 is no limit.
    calls_per_month = 0, 0..=1_000_000_000_000_u64;
    /// The memory of all its instances on one node.
    memory_bytes = GIB, MIB..=1024 * GIB;
    /// The memory of one instance.
    instance_memory_bytes = 128 * MIB, MIB..=4 * GIB;
    /// The time of one call, or of one step of a task.
    call_timeout_ms = 30_000, 1..=3_600_000;
    /// Open streams on one node.
    streams = 1000, 0..=1_000_000;
    /// Each principal's open streams on one node.
    streams_per_principal = 100, 0..=1_000_000;
    /// Uploads being checked at once on one node.
    compilations = 2, 1..=16;
    /// Plugin versions, key-value entries and tasks together.
    stored_bytes = GIB, 0..=1024 * 1024 * GIB;
    /// Its settings, keys, secrets and live manifests, which every node keeps in memory.
    catalog_bytes = 16 * MIB, 0..=GIB;
    /// One plugin's key-value entries.
    kv_bytes = 16 * MIB, 0..=1024 * GIB;
    /// Unfinished tasks.
    tasks = 10_000, 0..=100_000_000;
    /// Servers.
    servers = 100, 0..=10_000;
    /// Plugins in one server.
    plugins_per_server = 32, 0..=1000;
    /// API keys.
    keys = 1000, 0..=100_000;
    /// Secrets.
    secrets = 100, 0..=10_000;
    /// Users' connections to its plugins' providers.
    user_connections = 10_000, 0..=10_000_000;
    /// The call records that are kept; 0 keeps none.
    call_records = 10_000, 0..=10_000_000;
    /// The days for which a call record is kept.
    call_record_days = 7, 1..=3650;
    /// The successful calls, of a million, that are recorded too.
    sampled_calls_per_million = 0, 0..=1_000_000;
    /// Combinations of server, tool and principal whose usage a node keeps apart in a day.
    usage_rows = 10_000, 1..=1_000_000;
}

/// Reads one limit, written as `NAME=VALUE`.
impl std::str::FromStr for LimitOverrides {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let (name, value) = text
            .split_once('=')
            .ok_or("a limit is written NAME=VALUE")?;
        let value: u64 = value
            .trim()
            .parse()
            .map_err(|_| format!("{name} must be a whole number"))?;
        let overrides: Self = serde_json::from_value(serde_json::json!({name.trim(): value}))
            .map_err(Invalid::new)?;
        overrides.check().map(|()| overrides)
    }
}
