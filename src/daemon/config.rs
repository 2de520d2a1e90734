//! The daemon's settings. Each is a flag, a `BERTH_*` variable and a key of the configuration file.

use std::{net::SocketAddr, num::NonZeroUsize, path::PathBuf, time::Duration};

use clap::{Args, builder::BoolishValueParser, value_parser};
use ipnet::IpNet;
use tracing_subscriber::filter::Targets;
use url::Url;

use super::values::{
    any_size, duration, duration_or_zero, levels, memory_size, node_name, origin, size, web_url,
};
use crate::{
    access::{IssuerConfig, MasterKey},
    sandbox::parse_proxy,
    telemetry::LogFormat,
    tenancy::LimitOverrides,
};

#[derive(Args, Clone)]
pub struct Config {
    /// A TOML file of these settings. Variables override it, and flags override both.
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Add the open server /mcp/demo/tools, with the demo plugin.
    #[arg(long, value_parser = BoolishValueParser::new())]
    pub demo: bool,
    /// What call records and spans call this node [default: the host's name].
    #[arg(long, value_name = "NAME", value_parser = node_name)]
    pub node_name: Option<String>,
    /// I/O threads, and as many compute threads [default: one for each core].
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    pub workers: Option<u16>,
    /// Let the I/O threads move between cores, even if there is one for each core.
    #[arg(long, value_parser = BoolishValueParser::new())]
    pub no_pinning: bool,

    /// Where MCP is served.
    #[arg(
        long,
        value_name = "ADDRESS",
        default_value = "127.0.0.1:7400",
        help_heading = "Listeners"
    )]
    pub listen: SocketAddr,
    /// Where the admin API and the console are served.
    #[arg(
        long,
        value_name = "ADDRESS",
        default_value = "127.0.0.1:7401",
        help_heading = "Listeners"
    )]
    pub admin_listen: SocketAddr,
    /// Where /metrics, /healthz and /readyz are served.
    #[arg(
        long,
        value_name = "ADDRESS",
        default_value = "127.0.0.1:7402",
        help_heading = "Listeners"
    )]
    pub metrics_listen: SocketAddr,
    /// The URL at which clients reach the MCP listener, if that is not its own address.
    #[arg(long, value_name = "URL", value_parser = web_url, help_heading = "Listeners")]
    pub public_url: Option<Url>,
    /// A web origin that may call MCP servers from a browser, or `*`.
    #[arg(long, value_name = "ORIGIN", value_delimiter = ',', value_parser = origin, help_heading = "Listeners")]
    pub allowed_origin: Vec<String>,
    /// A network of proxies, which are not limited by address and whose X-Forwarded-For is believed.
    #[arg(
        long,
        value_name = "CIDR",
        value_delimiter = ',',
        help_heading = "Listeners"
    )]
    pub trusted_proxy: Vec<IpNet>,
    /// A PEM certificate chain for the MCP and admin listeners. It is reloaded when it changes.
    #[arg(long, value_name = "FILE", help_heading = "Listeners")]
    pub tls_cert: Option<PathBuf>,
    /// Its PEM private key.
    #[arg(long, value_name = "FILE", help_heading = "Listeners")]
    pub tls_key: Option<PathBuf>,
    /// Also serve HTTP/3 on the MCP port, over UDP. Needs TLS.
    #[arg(long, value_parser = BoolishValueParser::new(), help_heading = "Listeners")]
    pub http3: bool,

    /// Holds the SQLite file, generated keys, compiled code and berth.pid.
    #[arg(
        long,
        value_name = "DIR",
        default_value = "./berth-data",
        help_heading = "State"
    )]
    pub data_dir: PathBuf,
    /// Keep state in Postgres, which several nodes can share. It may list several hosts. Needs
    /// --master-key.
    #[arg(long, value_name = "URL", help_heading = "State")]
    pub database_url: Option<String>,
    /// The most connections of this node to Postgres.
    #[arg(long, value_name = "N", default_value_t = 13, value_parser = value_parser!(u16).range(3..=256), help_heading = "State")]
    pub database_connections: u16,
    /// 64 hex digits that seal secrets, request state and session ids [default: generated into the
    /// data directory].
    #[arg(long, value_name = "HEX", help_heading = "State")]
    pub master_key: Option<MasterKey>,
    /// A further key that opens sealed values, during a rotation.
    #[arg(
        long,
        value_name = "HEX",
        value_delimiter = ',',
        help_heading = "State"
    )]
    pub extra_master_key: Vec<MasterKey>,
    /// How long a task is kept from its creation.
    #[arg(long, value_name = "TIME", default_value = "24h", value_parser = duration, help_heading = "State")]
    pub task_ttl: Duration,
    /// How long a silent node keeps a task's step before another takes it.
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = duration, help_heading = "State")]
    pub task_lease: Duration,
    /// How long a subscription can be caught up on after its last stream.
    #[arg(long, value_name = "TIME", default_value = "24h", value_parser = duration, help_heading = "State")]
    pub subscription_ttl: Duration,
    /// How old a change must be before a live stream counts it as received.
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = duration, help_heading = "State")]
    pub subscription_grace: Duration,
    /// How long calls are served while the store is out of reach.
    #[arg(long, value_name = "TIME", default_value = "15m", value_parser = duration, help_heading = "State")]
    pub max_snapshot_age: Duration,
    /// How long the record of admin changes is kept.
    #[arg(long, value_name = "TIME", default_value = "400d", value_parser = duration, help_heading = "State")]
    pub audit_retention: Duration,
    /// How long usage by day is kept.
    #[arg(long, value_name = "TIME", default_value = "800d", value_parser = duration, help_heading = "State")]
    pub usage_retention: Duration,
    /// How long after Postgres is migrated nodes of the previous release may still be running.
    #[arg(long, value_name = "TIME", default_value = "24h", value_parser = duration_or_zero, help_heading = "State")]
    pub upgrade_window: Duration,

    /// The operator's bearer token [default: generated into the data directory].
    #[arg(long, value_name = "TOKEN", help_heading = "Access")]
    pub admin_token: Option<String>,
    /// An issuer of OAuth tokens, as ISSUER or ISSUER=JWKS_URL.
    #[arg(
        long,
        value_name = "URL",
        value_delimiter = ',',
        help_heading = "Access"
    )]
    pub oauth_issuer: Vec<IssuerConfig>,
    /// A TOML file of issuers with their settings, and of who is an operator or a viewer.
    #[arg(long, value_name = "FILE", help_heading = "Access")]
    pub access_file: Option<PathBuf>,
    /// The claim that holds a token's groups, or else its path, like realm_access.roles.
    #[arg(
        long,
        value_name = "CLAIM",
        default_value = "groups",
        help_heading = "Access"
    )]
    pub oauth_groups_claim: String,
    /// A loopback, private or link-local network that plugins' allowed hosts may resolve to.
    #[arg(
        long,
        value_name = "CIDR",
        value_delimiter = ',',
        help_heading = "Access"
    )]
    pub egress_allow_network: Vec<IpNet>,
    /// An HTTP proxy that tunnels plugins' requests [default: as HTTPS_PROXY, HTTP_PROXY and
    /// NO_PROXY say].
    #[arg(long, value_name = "URL", value_parser = parse_proxy, help_heading = "Access")]
    pub egress_proxy: Option<http::Uri>,
    /// A domain or network that is reached without --egress-proxy.
    #[arg(
        long,
        value_name = "HOST",
        value_delimiter = ',',
        help_heading = "Access"
    )]
    pub egress_no_proxy: Vec<String>,
    /// Let the proxy resolve names. It must then keep plugins from private addresses itself.
    #[arg(long, help_heading = "Access")]
    pub egress_proxy_resolves: bool,
    /// PEM certificates that plugins' requests trust, beside the system's.
    #[arg(
        long,
        value_name = "FILE",
        value_delimiter = ',',
        help_heading = "Access"
    )]
    pub egress_ca_file: Vec<PathBuf>,
    /// Append a JSON line for each call and denial to this file.
    #[arg(long, value_name = "FILE", help_heading = "Access")]
    pub audit_log: Option<PathBuf>,

    /// A default for tenants' limits, as NAME=VALUE.
    #[arg(
        long,
        value_name = "LIMIT",
        value_delimiter = ',',
        help_heading = "Limits"
    )]
    pub tenant_limit: Vec<LimitOverrides>,
    /// The most memory of the node, with its compilers [default: three quarters of its control
    /// group's or its machine's].
    #[arg(long, value_name = "SIZE", value_parser = memory_size, help_heading = "Limits")]
    pub max_memory: Option<u64>,
    /// The largest MCP request.
    #[arg(long, value_name = "SIZE", default_value = "4MiB", value_parser = size, help_heading = "Limits")]
    pub max_request_bytes: usize,
    /// The deepest nesting of a request's JSON.
    #[arg(long, value_name = "N", default_value_t = 128, value_parser = value_parser!(u16).range(8..=128), help_heading = "Limits")]
    pub max_json_depth: u16,
    /// The largest result of a plugin.
    #[arg(long, value_name = "SIZE", default_value = "16MiB", value_parser = size, help_heading = "Limits")]
    pub max_result_bytes: usize,
    /// The largest component.
    #[arg(long, value_name = "SIZE", default_value = "128MiB", value_parser = size, help_heading = "Limits")]
    pub max_upload_bytes: usize,
    /// Plugin instances at once, running and idle.
    #[arg(long, value_name = "N", default_value_t = 4096, value_parser = value_parser!(u32).range(1..=30_000), help_heading = "Limits")]
    pub max_instances: u32,
    /// Open connections of the MCP listener that have shown a credential.
    #[arg(
        long,
        value_name = "N",
        default_value = "65536",
        help_heading = "Limits"
    )]
    pub max_connections: NonZeroUsize,
    /// How long a request's head may take to arrive, and then its body.
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = duration, help_heading = "Limits")]
    pub request_timeout: Duration,
    /// How long a client may take for the next 64 KiB of an answer before it is cut off.
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = duration, help_heading = "Limits")]
    pub send_timeout: Duration,
    /// The label sets that each metric by tenant names. The rest are added up as "(other)".
    #[arg(
        long,
        value_name = "N",
        default_value = "1000",
        help_heading = "Limits"
    )]
    pub max_metric_series: NonZeroUsize,
    /// How long a client may take to give a call the input that it asks for.
    #[arg(long, value_name = "TIME", default_value = "15m", value_parser = duration, help_heading = "Limits")]
    pub input_timeout: Duration,
    /// How long an unused instance is kept.
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = duration, help_heading = "Limits")]
    pub instance_idle_time: Duration,
    /// Items in a page of an MCP list.
    #[arg(
        long,
        value_name = "N",
        default_value = "1000",
        help_heading = "Limits"
    )]
    pub page_size: NonZeroUsize,
    /// How long clients may cache a list.
    #[arg(long, value_name = "TIME", default_value = "0s", value_parser = humantime::parse_duration, help_heading = "Limits")]
    pub list_ttl: Duration,

    /// The most memory of one compiler process. Up to eight run at once.
    #[arg(long, value_name = "SIZE", default_value = "1GiB", value_parser = any_size, help_heading = "Code")]
    pub compile_memory: u64,
    /// The most CPU time for compiling one component.
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = duration, help_heading = "Code")]
    pub compile_cpu_time: Duration,
    /// The berth program to compile with, which must be of this very release [default: this one].
    #[arg(long, value_name = "FILE", help_heading = "Code")]
    pub compiler: Option<PathBuf>,
    /// Holds compiled code [default: code/ in the data directory].
    #[arg(long, value_name = "DIR", help_heading = "Code")]
    pub code_dir: Option<PathBuf>,
    /// How much compiled code that no plugin needs is kept there.
    #[arg(long, value_name = "SIZE", default_value = "0B", value_parser = any_size, help_heading = "Code")]
    pub spare_code_bytes: u64,
    /// How long a new node may take to get its plugins' code, before it is ready without.
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = duration_or_zero, help_heading = "Code")]
    pub warmup_timeout: Duration,

    #[command(flatten)]
    pub process: ProcessConfig,
}

// What a node and a relay have in common as processes.
#[derive(Args, Clone)]
pub struct ProcessConfig {
    /// How long calls may take to finish after SIGTERM.
    #[arg(long, value_name = "TIME", default_value = "25s", value_parser = duration, help_heading = "Process")]
    pub drain_timeout: Duration,
    /// How long the old process keeps its streams after a hot restart.
    #[arg(long, value_name = "TIME", default_value = "24h", value_parser = duration, help_heading = "Process")]
    pub linger_timeout: Duration,
    /// How log lines are written to standard error.
    #[arg(
        long,
        value_name = "FORMAT",
        default_value = "text",
        help_heading = "Process"
    )]
    pub log_format: LogFormat,
    /// A level, or levels by module, like `warn,berth=debug`.
    #[arg(long, value_name = "LEVELS", default_value = "warn,berth=info", value_parser = levels, help_heading = "Process")]
    pub log_level: Targets,
}

impl Config {
    pub(super) fn name_of_node(&self) -> String {
        let of_host = || {
            rustix::system::uname()
                .nodename()
                .to_string_lossy()
                .into_owned()
        };
        self.node_name.clone().unwrap_or_else(of_host)
    }

    pub(super) fn worker_count(&self) -> usize {
        worker_count(self.workers)
    }
}

pub(super) fn worker_count(chosen: Option<u16>) -> usize {
    match chosen {
        Some(count) => count.into(),
        None => std::thread::available_parallelism().map_or(1, usize::from),
    }
}
