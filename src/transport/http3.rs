//! HTTP/3 on the MCP port, through the same endpoint as the other versions.

use std::{net::UdpSocket, sync::Arc, time::Duration};

use bytes::{Buf, Bytes};
use h3::server::RequestResolver;
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use quinn::crypto::rustls::QuicServerConfig;
use tokio_util::task::TaskTracker;

use super::{
    Endpoint, Tls,
    listener::{MAX_CONCURRENT_STREAMS, MAX_HEAD_BYTES},
};
use crate::scheduler::{Lifecycle, Phase, Quota, Workers};

const IDLE_TIMEOUT: Duration = Duration::from_secs(60);
/// What one connection may send ahead of being read.
const RECEIVE_WINDOW: u32 = 4 << 20;
/// Lets answers in flight, and streams' closing results, reach the client.
const CLOSING_TIME: Duration = Duration::from_millis(250);

/// Runs on a thread of its own, which does QUIC's cryptography. Requests go to the workers.
pub fn serve_http3(
    socket: UdpSocket,
    tls: &Arc<Tls>,
    endpoint: Arc<Endpoint>,
    workers: Workers,
    connections: Arc<Quota>,
    lifecycle: Lifecycle,
) -> anyhow::Result<()> {
    let mut transport = quinn::TransportConfig::default();
    transport
        .max_concurrent_bidi_streams(MAX_CONCURRENT_STREAMS.into())
        .receive_window(RECEIVE_WINDOW.into());
    transport.max_idle_timeout(Some(IDLE_TIMEOUT.try_into()?));
    let mut config = quinn::ServerConfig::with_crypto(Arc::new(QuicServerConfig::try_from(
        tls.server_config(&["h3"]),
    )?));
    config.transport_config(Arc::new(transport));
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let quic = {
        let _entered = runtime.enter();
        quinn::Endpoint::new(
            Default::default(),
            Some(config),
            socket,
            Arc::new(quinn::TokioRuntime),
        )?
    };

    let token = lifecycle.delay_exit();
    std::thread::Builder::new()
        .name("berth-quic".into())
        .spawn(move || {
            runtime.block_on(async {
                let requests = TaskTracker::new();
                let accepting = async {
                    while let Some(incoming) = quic.accept().await {
                        let Some(counted) = connections.try_reserve(1) else {
                            continue;
                        };
                        let serving = serve_connection(
                            incoming,
                            endpoint.clone(),
                            workers.clone(),
                            requests.clone(),
                        );
                        tokio::spawn(async move {
                            let _counted = counted;
                            serving.await
                        });
                    }
                };
                tokio::select! {
                    () = accepting => {}
                    () = lifecycle.reached(Phase::HandedOver) => {}
                }
                // After a hand-over two processes would take each other's packets, so this one lets
                // go at once.
                if lifecycle.phase() == Phase::Draining {
                    requests.close();
                    requests.wait().await;
                    tokio::time::sleep(CLOSING_TIME).await;
                }
                quic.close(
                    quinn::VarInt::from_u32(h3::error::Code::H3_NO_ERROR.value() as u32),
                    b"",
                );
                let _ = tokio::time::timeout(CLOSING_TIME, quic.wait_idle()).await;
            });
            drop((runtime, token));
        })?;
    Ok(())
}

async fn serve_connection(
    incoming: quinn::Incoming,
    endpoint: Arc<Endpoint>,
    workers: Workers,
    requests: TaskTracker,
) -> anyhow::Result<()> {
    let quic = tokio::time::timeout(endpoint.config.request_timeout, incoming).await??;
    let mut builder = h3::server::builder();
    let mut connection = builder
        .max_field_section_size(MAX_HEAD_BYTES.into())
        .build(h3_quinn::Connection::new(quic.clone()))
        .await?;
    while let Some(resolver) = connection.accept().await? {
        let endpoint = endpoint.clone();
        let quic = quic.clone();
        let token = requests.token();
        workers.spawn_request(async move {
            tokio::select! {
                _ = serve_request(resolver, endpoint) => {}
                _ = quic.closed() => {}
            }
            drop(token);
        });
    }
    Ok(())
}

async fn serve_request(
    resolver: RequestResolver<h3_quinn::Connection, Bytes>,
    endpoint: Arc<Endpoint>,
) -> anyhow::Result<()> {
    let (head, stream) =
        tokio::time::timeout(endpoint.config.request_timeout, resolver.resolve_request()).await??;
    let (mut sender, mut receiver) = stream.split();
    let chunks = futures_util::stream::poll_fn(move |context| {
        let received = std::task::ready!(receiver.poll_recv_data(context)).transpose();
        std::task::Poll::Ready(received.map(|chunk| {
            chunk.map(|mut chunk| Frame::data(chunk.copy_to_bytes(chunk.remaining())))
        }))
    });
    let (head, mut body) = endpoint
        .handle(head.map(|()| StreamBody::new(chunks)))
        .await
        .into_parts();
    sender
        .send_response(http::Response::from_parts(head, ()))
        .await?;
    while let Some(Ok(frame)) = body.frame().await {
        sender
            .send_data(frame.into_data().unwrap_or_default())
            .await?;
    }
    Ok(sender.finish().await?)
}
