//! What is measured, and the target that each figure is held to.

mod baseline;
mod changes;
mod cluster;
mod contest;
mod cost;
mod costly;
mod existing;
mod fairness;
mod fetch;
mod front_door;
pub mod hostile;
mod interpreters;
mod latency;
mod multitude;
mod oauth;
mod overload;
mod records;
mod relay;
mod scaling;
mod sdks;
mod soak;
mod streams;
mod tasks;
mod tenants;
mod traced;

use std::fmt;

use anyhow::Result;
use clap::ValueEnum;

use crate::{
    bench::{Bench, Placement},
    report::Section,
};

/// The name of the tenant, where a scenario has only one.
const TENANT: &str = "acme";

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Scenario {
    /// A small echo on a reused instance
    Echo,
    /// The same over four HTTP/2 connections
    Http2,
    /// The same with a new instance for each call
    Isolated,
    /// tools/list of 100 tools
    List,
    /// Echoes of 100 KiB and 1 MiB
    Large,
    /// A structured result of 5,000 rows
    Structured,
    /// A tool that fetches 2 kB, over HTTP and over TLS
    Fetch,
    /// Echo with 1% of calls traced
    Traced,
    /// Echo with a JWT, against one with a key
    Oauth,
    /// Echo through another tenant's mount, against a direct one
    Mounted,
    /// Echo at a remote server, against a plugin's own HTTP request
    Proxied,
    /// Echo in Python and TypeScript, against the official SDKs
    Sdks,
    /// The tool that fetches in both, against the same
    SdksFetch,
    /// Unmodified Python and Node servers as plugins, against their own processes
    Existing,
    /// What a further Python or TypeScript plugin costs a node
    Interpreters,
    /// 200 such plugins, a node that joins, and new versions under load
    Cluster,
    /// Uploads that are very costly to compile
    Costly,
    /// A quiet tenant beside each way to take too much of a node, then beside all of them
    Hostile,
    /// A CPU-bound tool on two workers against one
    Scaling,
    /// Open loop at half of rmcp's peak rate
    Latency,
    /// 10,000 tenants
    Tenants,
    /// 100,000 tenants, of which more are called than the instance pool holds
    Multitude,
    /// Changes and uploads in a tenant of 3,200 plugins
    Changes,
    /// Searches and reports with a million call records, and a flood of failures
    Records,
    /// 10,000 listen streams
    Streams,
    /// As many through a relay, when their node is killed
    Relay,
    /// Durable task creation
    Tasks,
    /// One tenant's latency beside a hostile one
    Fairness,
    /// Ten times what berth can serve
    Overload,
    /// A long mix of work, watched for leaks
    Soak,
    /// Echo against another build of berth, named by --baseline
    Baseline,
}

impl Scenario {
    pub fn is_default(self) -> bool {
        !matches!(
            self,
            Self::Hostile | Self::Records | Self::Soak | Self::Baseline
        )
    }

    pub fn placement(self) -> Placement {
        match self {
            Self::Echo
            | Self::Baseline
            | Self::Isolated
            | Self::List
            | Self::Large
            | Self::Http2
            | Self::Structured
            | Self::Fetch
            | Self::SdksFetch
            | Self::Multitude
            | Self::Changes
            | Self::Traced
            | Self::Oauth
            | Self::Mounted
            | Self::Proxied
            | Self::Sdks
            | Self::Existing
            | Self::Latency
            | Self::Tenants
            | Self::Overload => Placement::Pinned,
            Self::Interpreters
            | Self::Cluster
            | Self::Costly
            | Self::Hostile
            | Self::Scaling
            | Self::Records
            | Self::Streams
            | Self::Relay
            | Self::Tasks
            | Self::Fairness
            | Self::Soak => Placement::Free,
        }
    }

    pub async fn run(self, bench: &Bench<'_>) -> Result<Vec<Section>> {
        match self {
            Self::Echo => cost::echo(bench).await,
            Self::Isolated => cost::isolated(bench).await,
            Self::List => cost::list(bench).await,
            Self::Large => cost::large(bench).await,
            Self::Traced => traced::run(bench).await,
            Self::Oauth => oauth::run(bench).await,
            Self::Mounted => front_door::mounted(bench).await,
            Self::Proxied => front_door::proxied(bench).await,
            Self::Sdks => sdks::echo(bench).await,
            Self::SdksFetch => sdks::fetch(bench).await,
            Self::Http2 => cost::http2(bench).await,
            Self::Structured => cost::structured(bench).await,
            Self::Fetch => fetch::run(bench).await,
            Self::Multitude => multitude::run(bench).await,
            Self::Changes => changes::run(bench).await,
            Self::Existing => existing::run(bench).await,
            Self::Interpreters => interpreters::run(bench).await,
            Self::Cluster => cluster::run(bench).await,
            Self::Costly => costly::run(bench).await,
            Self::Hostile => hostile::run(bench).await,
            Self::Scaling => scaling::run(bench).await,
            Self::Latency => latency::run(bench).await,
            Self::Tenants => tenants::run(bench).await,
            Self::Records => records::run(bench).await,
            Self::Streams => streams::run(bench).await,
            Self::Relay => relay::run(bench).await,
            Self::Tasks => tasks::run(bench).await,
            Self::Fairness => fairness::run(bench).await,
            Self::Overload => overload::run(bench).await,
            Self::Soak => soak::run(bench).await,
            Self::Baseline => baseline::run(bench).await,
        }
    }
}

impl fmt::Display for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let value = self.to_possible_value().expect("none is skipped");
        f.write_str(value.get_name())
    }
}
