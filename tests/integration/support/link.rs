//! A loopback address that forwards to another, and stands in for the network between two programs.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream, tcp},
    task::JoinSet,
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

pub struct Link {
    pub port: u16,
    shared: Arc<Shared>,
    _accepting: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct Shared {
    target: Mutex<u16>,
    connections: Mutex<JoinSet<()>>,
    /// Fires for the connections that are to lose all that is sent on them.
    dropping: Mutex<CancellationToken>,
    /// The texts of `fail_after`.
    loses_answer: Mutex<bool>,
    fuse: Mutex<Option<Vec<&'static str>>>,
}

impl Link {
    pub async fn to(port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let own_port = listener.local_addr().unwrap().port();
        let shared = Arc::new(Shared {
            target: port.into(),
            ..Shared::default()
        });
        let accepting = shared.clone();
        let accepting = tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let mut connections = accepting.connections.lock();
                while connections.try_join_next().is_some() {}
                connections.spawn(accepting.clone().forward(client));
            }
        });
        Self {
            port: own_port,
            shared,
            _accepting: AbortOnDropHandle::new(accepting),
        }
    }

    pub async fn to_url(url: &str) -> Self {
        Self::to(url::Url::parse(url).unwrap().port().unwrap()).await
    }

    pub fn http_url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// Open connections stay where they are.
    pub fn point_at(&self, port: u16) {
        *self.shared.target.lock() = port;
    }

    /// Closes the open connections.
    pub fn cut(&self) {
        self.shared.connections.lock().abort_all();
    }

    /// Leaves them open, but passes nothing more on them.
    pub fn drop_packets(&self) {
        std::mem::take(&mut *self.shared.dropping.lock()).cancel();
    }

    /// Fails for good just after the server has answered the last of these texts, which one client
    /// must send in this order.
    pub fn fail_after(&self, texts: &[&'static str]) {
        *self.shared.fuse.lock() = Some(texts.to_vec());
    }

    /// The same, but the client never gets that answer.
    pub fn fail_before_answering(&self, texts: &[&'static str]) {
        *self.shared.loses_answer.lock() = true;
        self.fail_after(texts);
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.cut();
    }
}

impl Shared {
    async fn forward(self: Arc<Self>, mut client: TcpStream) {
        let target = *self.target.lock();
        let dropping = self.dropping.lock().clone();
        let Ok(mut server) = TcpStream::connect(("127.0.0.1", target)).await else {
            return;
        };
        let _ = (client.set_nodelay(true), server.set_nodelay(true));
        let (from_client, to_client) = client.split();
        let (from_server, to_server) = server.split();
        let texts_seen = Mutex::new(0);
        let sent = |bytes: &[u8]| self.note_sent(bytes, &mut texts_seen.lock());
        let answered = |_: &[u8]| self.note_answered(*texts_seen.lock());
        let is_lost = || {
            let seen = *texts_seen.lock();
            let is_last = self
                .fuse
                .lock()
                .as_ref()
                .is_some_and(|texts| texts.len() == seen);
            is_last && *self.loses_answer.lock()
        };
        tokio::select! {
            biased;
            () = dropping.cancelled() => {}
            _ = copy(from_client, to_server, || false, sent) => return,
            _ = copy(from_server, to_client, is_lost, answered) => return,
        }
        std::future::pending().await
    }

    fn note_sent(&self, bytes: &[u8], seen: &mut usize) {
        let fuse = self.fuse.lock();
        let next = fuse.as_ref().and_then(|texts| texts.get(*seen));
        if next.is_some_and(|text| String::from_utf8_lossy(bytes).contains(text)) {
            *seen += 1;
        }
    }

    fn note_answered(&self, seen: usize) {
        if self
            .fuse
            .lock()
            .take_if(|texts| texts.len() == seen)
            .is_some()
        {
            *self.target.lock() = 0;
            self.connections.lock().abort_all();
        }
    }
}

async fn copy(
    mut from: tcp::ReadHalf<'_>,
    mut to: tcp::WriteHalf<'_>,
    is_lost: impl Fn() -> bool,
    passed: impl Fn(&[u8]),
) -> std::io::Result<()> {
    let mut buffer = vec![0; 16 << 10];
    while let count @ 1.. = from.read(&mut buffer).await? {
        if !is_lost() {
            to.write_all(&buffer[..count]).await?;
        }
        passed(&buffer[..count]);
    }
    Ok(())
}
