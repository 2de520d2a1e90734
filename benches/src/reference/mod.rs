//! The servers that berth is compared with. Each runs as a process of its own, on one thread.

mod bare;
mod native;

use std::{convert::Infallible, error::Error, net::Ipv4Addr, path::PathBuf};

use anyhow::Result;
use clap::{Args, Subcommand};
use hyper::{
    Request, Response,
    body::{Body, Incoming},
    server::conn::http1,
    service::Service,
};
use hyper_util::{rt::TokioIo, service::TowerToHyperService};
use tokio::{net::TcpListener, runtime::Builder};

/// As on berth's workers.
const TURNS_BETWEEN_IO_POLLS: u32 = 3 * 61;

#[derive(Args)]
pub struct Reference {
    /// Copies an answer's head and body into one write
    #[arg(long)]
    join_writes: bool,
    #[command(subcommand)]
    server: Server,
}

#[derive(Subcommand)]
enum Server {
    /// rmcp with a native echo tool
    Rmcp {
        /// Offers this many tools instead
        #[arg(long)]
        tools: Option<usize>,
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
        let Err(error) = match self.server {
            Server::Rmcp { tools } => {
                accept(
                    listener,
                    http,
                    TowerToHyperService::new(native::service(tools)?),
                )
                .await
            }
            Server::Hyper { result } => {
                accept(listener, http, bare::service(std::fs::read(result)?)).await
            }
        };
        Err(error)
    }
}

/// Serves HTTP/1.1 until the listener fails.
pub async fn accept<S, B>(
    listener: TcpListener,
    http: http1::Builder,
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
        tokio::spawn(http.serve_connection(TokioIo::new(socket), service.clone()));
    }
}
