//! The relay's settings. Each is a flag, a `BERTH_*` variable and a key of the configuration file.

use std::{net::SocketAddr, num::NonZeroUsize, path::PathBuf, time::Duration};

use clap::{Args, builder::BoolishValueParser, value_parser};
use ipnet::IpNet;
use url::Url;

use crate::{
    daemon::{
        config::ProcessConfig,
        values::{duration, memory_size, size, web_url},
    },
    relay::Upstream,
};

#[derive(Args, Clone)]
pub struct RelayConfig {
    /// A TOML file of these settings. Variables override it, and flags override both.
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The MCP listener of one or more nodes. Each address of its name is a node.
    #[arg(long, value_name = "URL", value_delimiter = ',')]
    pub upstream: Vec<Upstream>,
    /// How long a stream waits for a node before it is ended. Keep it two minutes below the nodes'
    /// --subscription-grace.
    #[arg(long, value_name = "TIME", default_value = "8m", value_parser = duration)]
    pub reconnect_timeout: Duration,
    /// How long a new request waits for a node before it gets 503.
    #[arg(long, value_name = "TIME", default_value = "3s", value_parser = duration)]
    pub node_wait: Duration,
    /// I/O threads [default: one for each core].
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    pub workers: Option<u16>,

    /// Where MCP is served.
    #[arg(
        long,
        value_name = "ADDRESS",
        default_value = "127.0.0.1:7410",
        help_heading = "Listeners"
    )]
    pub listen: SocketAddr,
    /// Where /metrics, /healthz and /readyz are served.
    #[arg(
        long,
        value_name = "ADDRESS",
        default_value = "127.0.0.1:7412",
        help_heading = "Listeners"
    )]
    pub metrics_listen: SocketAddr,
    /// The URL at which clients reach the relay. Its port is announced for HTTP/3.
    #[arg(long, value_name = "URL", value_parser = web_url, help_heading = "Listeners")]
    pub public_url: Option<Url>,
    /// A network of proxies, which are not limited by address and whose X-Forwarded-For is passed on.
    #[arg(
        long,
        value_name = "CIDR",
        value_delimiter = ',',
        help_heading = "Listeners"
    )]
    pub trusted_proxy: Vec<IpNet>,
    /// A PEM certificate chain. It is reloaded when it changes.
    #[arg(long, value_name = "FILE", help_heading = "Listeners")]
    pub tls_cert: Option<PathBuf>,
    /// Its PEM private key.
    #[arg(long, value_name = "FILE", help_heading = "Listeners")]
    pub tls_key: Option<PathBuf>,
    /// Also serve HTTP/3 on the MCP port, over UDP. Needs TLS.
    #[arg(long, value_parser = BoolishValueParser::new(), help_heading = "Listeners")]
    pub http3: bool,

    /// The most memory of the relay [default: three quarters of its control group's or its machine's].
    #[arg(long, value_name = "SIZE", value_parser = memory_size, help_heading = "Limits")]
    pub max_memory: Option<u64>,
    /// Open connections whose credential a node has accepted.
    #[arg(
        long,
        value_name = "N",
        default_value = "65536",
        help_heading = "Limits"
    )]
    pub max_connections: NonZeroUsize,
    /// The largest request.
    #[arg(long, value_name = "SIZE", default_value = "4MiB", value_parser = size, help_heading = "Limits")]
    pub max_request_bytes: usize,
    /// How long a request's head may take to arrive, and then its body.
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = duration, help_heading = "Limits")]
    pub request_timeout: Duration,
    /// How long a client may take for the next 64 KiB of an answer before it is cut off.
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = duration, help_heading = "Limits")]
    pub send_timeout: Duration,

    /// Write the id of the serving process to this file.
    #[arg(long, value_name = "FILE", help_heading = "Process")]
    pub pid_file: Option<PathBuf>,
    #[command(flatten)]
    pub process: ProcessConfig,
}
