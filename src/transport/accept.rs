//! Accepts TCP connections, and brings each to the thread that serves it.

use std::{pin::pin, sync::Arc, time::Duration};

use rustix::net::sockopt;
use tokio::{
    net::{TcpListener, TcpStream},
    sync::{OwnedSemaphorePermit, Semaphore},
};

use super::{
    listener::{Handler, Listener, Threads},
    peer::{Connection, Unread},
};

/// A TLS connection paces the accepting for this long while it is silent, and as long again during its
/// handshake. A stranger so has time for some round trips, and slow ones cannot hold up others.
const HANDSHAKE_ALLOWANCE: Duration = Duration::from_millis(25);
/// A connection that stays silent for this long goes to its thread all the same, which times it out.
/// By then an address that has too many has lost them.
const SILENCE_ALLOWANCE: Duration = Duration::from_millis(1200);

impl Listener {
    /// Accepts until it is dropped. The connections that it has accepted go on.
    pub async fn accept(self, listening: TcpListener, handler: impl Handler) {
        // Accepting faster than the threads can read would displace strangers that have had no
        // chance to show a credential.
        let unread = Arc::new(Semaphore::new(self.gate.stranger_capacity().div_ceil(4)));
        let listener = Arc::new(self);
        loop {
            let turn = unread
                .clone()
                .acquire_owned()
                .await
                .expect("it is never closed");
            match listening.accept().await {
                Ok((socket, address)) => {
                    let connection = Connection::admit(&listener.gate, address.ip());
                    let passing = listener.clone().pass_on(
                        socket,
                        connection,
                        handler.clone(),
                        turn,
                        listener.lifecycle.delay_exit(),
                    );
                    tokio::spawn(passing);
                    // Those that have spoken get in line for `unread` ahead of this loop.
                    tokio::task::yield_now().await;
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            }
        }
    }

    /// Gives a connection to its thread once it has spoken. A flood of silent ones so takes no time
    /// of the workers, and does not back up into the kernel's queue, where all would wait.
    async fn pass_on(
        self: Arc<Self>,
        socket: TcpStream,
        connection: Arc<Connection>,
        handler: impl Handler,
        turn: OwnedSemaphorePermit,
        exit_token: impl Send + 'static,
    ) {
        let speaking = async {
            let unread = turn.semaphore().clone();
            if self.tls.is_some() {
                let _ = tokio::time::timeout(HANDSHAKE_ALLOWANCE, socket.readable()).await;
            }
            drop(turn);
            let _ = tokio::time::timeout(SILENCE_ALLOWANCE, socket.readable()).await;
            Unread::in_turn(&connection, unread).await
        };
        let unread = tokio::select! {
            unread = speaking => unread,
            () = connection.must_end() => return,
        };
        let Ok(socket) = socket.into_std() else {
            return;
        };
        let listener = self.clone();
        let running = async move {
            tokio::select! {
                () = listener.open(socket, &connection, handler, unread) => {}
                () = connection.must_end() => {}
            }
            drop(exit_token);
        };
        match &self.threads {
            Threads::Workers(workers) => workers.spawn_connection(running),
            Threads::Runtime(runtime) => drop(runtime.spawn(running)),
        }
    }

    async fn open(
        self: Arc<Self>,
        socket: std::net::TcpStream,
        connection: &Arc<Connection>,
        handler: impl Handler,
        unread: Unread,
    ) {
        // These fail only for a connection that is already gone.
        let _ = socket.set_nodelay(true);
        // The kernel counts both bytes that are not acknowledged and a window that stays shut.
        let timeout_ms = self.send_timeout.as_millis().min(i32::MAX as u128) as u32;
        let _ = sockopt::set_tcp_user_timeout(&socket, timeout_ms);
        let Ok(socket) = TcpStream::from_std(socket) else {
            return;
        };
        // The thread now looks for I/O, and so finds what the client has sent already.
        tokio::task::yield_now().await;
        let Some(tls) = &self.tls else {
            return self.serve(socket, connection, handler, Some(unread)).await;
        };
        // Boxed, so that a plain connection does not carry the room for a TLS session.
        let handshake = Box::pin(async {
            let mut handshake = pin!(tokio::time::timeout(
                self.request_timeout,
                tls.accept(socket)
            ));
            let early = tokio::time::timeout(HANDSHAKE_ALLOWANCE, &mut handshake).await;
            drop(unread);
            match early {
                Ok(made) => made,
                Err(_) => handshake.await,
            }
        });
        if let Ok(Ok(socket)) = handshake.await.map(|made| made.map(Box::new)) {
            self.serve(socket, connection, handler, None).await;
        }
    }
}
