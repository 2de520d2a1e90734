//! The servers that berth is compared with. Each runs as a process of its own, on one thread.

mod bare;
mod native;

use std::{convert::Infallible, error::Error, net::Ipv4Addr, path::PathBuf};

use anyhow::Result;
use clap::{Args, Subcommand};
use hyper::{
    Request, Response,
    body::{Body, Incoming},
    server::conn::{http1, http2},
    service::Service,
};
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    service::TowerToHyperService,
};
use tokio::{net::TcpListener, runtime::Builder};

pub use self::native::Table;

/// As on berth's workers.
const TURNS_BETWEEN_IO_POLLS: u32 = 3 * 61;

#[derive(Args)]
pub struct Reference {
    /// Copies an answer's head and body into one write
    #[arg(long)]
    join_writes: bool,
    /// Speaks HTTP/2 without TLS, and not HTTP/1.1
    #[arg(long)]
    http2: bool,
    #[command(subcommand)]
    server: Server,
}

#[derive(Subcommand)]
enum Server {
    /// rmcp with native tools
    Rmcp {
        /// Offers this many tools instead
        #[arg(long)]
        tools: Option<usize>,
        /// The certificate that its fetch tool trusts
        #[arg(long)]
        ca_file: Option<PathBuf>,
    },
    /// hyper, answering every request with the result in a file
    Hyper { result: PathBuf },
}

impl Reference {
    pub fn serve(self) -> Result<()> {
        Builder::new_current_thread()
            .enable_all()
            .event_interval(TURNS_BETWEEN_IO_POLLS)
            .build()?
            .block_on(self.listen())
    }

    async fn listen(self) -> Result<()> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        println!("mcp http://{}/mcp", listener.local_addr()?);
        let mut http = http1::Builder::new();
        http.writev(!self.join_writes);
        let http = (!self.http2).then_some(http);
        let Err(error) = match self.server {
            Server::Rmcp { tools, ca_file } => {
                let service = native::service(tools, ca_file.as_deref())?;
                accept(listener, http, TowerToHyperService::new(service)).await
            }
            Server::Hyper { result } => {
                accept(listener, http, bare::service(std::fs::read(result)?)).await
            }
        };
        Err(error)
    }
}

/// Serves HTTP/1.1, or else HTTP/2, until the listener fails.
pub async fn accept<S, B>(
    listener: TcpListener,
    http1: Option<http1::Builder>,
    service: S,
) -> Result<Infallible>
where
    S: Service<Request<Incoming>, Response = Response<B>, Future: Send> + Clone + Send + 'static,
    S::Error: Into<Box<dyn Error + Send + Sync>>,
    B: Body<Data: Send, Error: Into<Box<dyn Error + Send + Sync>>> + Send + 'static,
{
    loop {
        let (socket, _) = listener.accept().await?;
        socket.set_nodelay(true)?;
        let socket = TokioIo::new(socket);
        let service = service.clone();
        match &http1 {
            Some(http1) => tokio::spawn(http1.serve_connection(socket, service)),
            None => {
                let http2 = http2::Builder::new(TokioExecutor::new());
                tokio::spawn(http2.serve_connection(socket, service))
            }
        };
    }
}
