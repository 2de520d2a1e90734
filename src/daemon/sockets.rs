//! The listening sockets: bound here, or inherited from the process that this one replaces.

use std::{
    collections::HashMap,
    net::{SocketAddr, TcpListener, UdpSocket},
    os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd},
};

use anyhow::Context;
use tokio::net::TcpSocket;

use super::Config;

/// Names descriptors as JSON. Its form is fixed, since one release hands over to the next.
pub(super) const HANDOVER_VARIABLE: &str = "BERTH_HANDOVER";
const BACKLOG: u32 = 8192;

pub(super) struct Inherited(HashMap<String, OwnedFd>);

impl Inherited {
    pub fn from_environment() -> anyhow::Result<Self> {
        let Ok(text) = std::env::var(HANDOVER_VARIABLE) else {
            return Ok(Self(HashMap::new()));
        };
        let numbers: HashMap<String, RawFd> =
            serde_json::from_str(&text).context(HANDOVER_VARIABLE)?;
        // SAFETY: the parent left each open for this process alone, and this runs once.
        let descriptors: HashMap<_, _> = numbers
            .into_iter()
            .map(|(name, number)| (name, unsafe { OwnedFd::from_raw_fd(number) }))
            .collect();
        descriptors.values().try_for_each(|descriptor| {
            rustix::io::fcntl_setfd(descriptor, rustix::io::FdFlags::CLOEXEC)
        })?;
        Ok(Self(descriptors))
    }

    pub fn take(&mut self, name: &str) -> Option<OwnedFd> {
        self.0.remove(name)
    }
}

pub(super) struct Sockets {
    pub mcp: TcpListener,
    pub admin: TcpListener,
    pub metrics: TcpListener,
    pub quic: Option<UdpSocket>,
}

impl Sockets {
    pub fn open(config: &Config, inherited: &mut Inherited) -> anyhow::Result<Self> {
        let mut tcp = |name, wanted| match inherited
            .take(name)
            .map(TcpListener::from)
            .filter(|socket| is_at(socket.local_addr(), wanted))
        {
            Some(socket) => Ok(socket),
            None => bind(wanted).with_context(|| format!("cannot listen on {wanted} for {name}")),
        };
        let mcp = tcp("mcp", config.listen)?;
        let admin = tcp("admin", config.admin_listen)?;
        let metrics = tcp("metrics", config.metrics_listen)?;
        let address = mcp.local_addr()?;
        let quic = config.http3.then(|| {
            match inherited
                .take("quic")
                .map(UdpSocket::from)
                .filter(|socket| is_at(socket.local_addr(), address))
            {
                Some(socket) => Ok(socket),
                None => UdpSocket::bind(address)
                    .with_context(|| format!("cannot listen on {address} for HTTP/3")),
            }
        });
        Ok(Self {
            mcp,
            admin,
            metrics,
            quic: quic.transpose()?,
        })
    }

    pub fn descriptors(&self) -> HashMap<&'static str, RawFd> {
        let tcp = [
            ("mcp", &self.mcp),
            ("admin", &self.admin),
            ("metrics", &self.metrics),
        ]
        .map(|(name, socket)| (name, socket.as_raw_fd()));
        tcp.into_iter()
            .chain(
                self.quic
                    .as_ref()
                    .map(|socket| ("quic", socket.as_raw_fd())),
            )
            .collect()
    }
}

fn is_at(bound: std::io::Result<SocketAddr>, wanted: SocketAddr) -> bool {
    bound.is_ok_and(|bound| bound.ip() == wanted.ip() && [0, bound.port()].contains(&wanted.port()))
}

fn bind(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() {
        TcpSocket::new_v4()
    } else {
        TcpSocket::new_v6()
    }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)?.into_std()
}
