//! The listening sockets: bound here, or inherited from the process that this one replaces.

use std::{
    collections::HashMap,
    net::{SocketAddr, TcpListener, UdpSocket},
    os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd},
};

use anyhow::Context;
use tokio::net::TcpSocket;

/// Names descriptors as JSON. Its form is fixed, since one release hands over to the next.
pub(super) const HANDOVER_VARIABLE: &str = "BERTH_HANDOVER";
const BACKLOG: u32 = 8192;

/// What a process passes on to its successor, by name.
pub(super) type Descriptors = HashMap<&'static str, RawFd>;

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

    fn tcp(&mut self, name: &str, wanted: SocketAddr) -> anyhow::Result<TcpListener> {
        match self.take(name).map(TcpListener::from) {
            Some(socket) if is_at(socket.local_addr(), wanted) => Ok(socket),
            _ => bind(wanted).with_context(|| format!("cannot listen on {wanted} for {name}")),
        }
    }

    fn quic(&mut self, wanted: SocketAddr) -> anyhow::Result<UdpSocket> {
        match self.take("quic").map(UdpSocket::from) {
            Some(socket) if is_at(socket.local_addr(), wanted) => Ok(socket),
            _ => UdpSocket::bind(wanted)
                .with_context(|| format!("cannot listen on {wanted} for HTTP/3")),
        }
    }
}

/// Where a process is to listen.
pub(super) struct Addresses {
    pub mcp: SocketAddr,
    /// `None` in a relay.
    pub admin: Option<SocketAddr>,
    pub metrics: SocketAddr,
    pub has_http3: bool,
}

pub(super) struct Sockets {
    pub mcp: TcpListener,
    pub admin: Option<TcpListener>,
    pub metrics: TcpListener,
    pub quic: Option<UdpSocket>,
}

impl Sockets {
    pub fn open(addresses: Addresses, inherited: &mut Inherited) -> anyhow::Result<Self> {
        let mcp = inherited.tcp("mcp", addresses.mcp)?;
        let admin = addresses.admin.map(|wanted| inherited.tcp("admin", wanted));
        let metrics = inherited.tcp("metrics", addresses.metrics)?;
        let address = mcp.local_addr()?;
        let quic = addresses.has_http3.then(|| inherited.quic(address));
        Ok(Self {
            mcp,
            admin: admin.transpose()?,
            metrics,
            quic: quic.transpose()?,
        })
    }

    pub fn descriptors(&self) -> Descriptors {
        let mut all = Descriptors::from([
            ("mcp", self.mcp.as_raw_fd()),
            ("metrics", self.metrics.as_raw_fd()),
        ]);
        all.extend(
            self.admin
                .iter()
                .map(|socket| ("admin", socket.as_raw_fd())),
        );
        all.extend(self.quic.iter().map(|socket| ("quic", socket.as_raw_fd())));
        all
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
