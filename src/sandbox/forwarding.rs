//! The `berth:adapter/forwarding` interface.
//!
//! A handshake-era server asks its questions in the middle of a response, and goes on with that
//! response once it has the answer. The answer may come to another node. So the node that has the
//! connection copies the rest of the response into the plugin's key-value state.

use std::{sync::Arc, time::Duration};

use futures_util::{StreamExt, stream::BoxStream};
use tracing::Span;

use super::{
    bindings::{
        forwarding,
        http::{Event, Request},
    },
    capabilities::kv::is_key,
    config::ProgramConfig,
    host_state::HostState,
};
use crate::store::{KvWrite, KvWritten, StoreError};

const LIFETIME: Duration = Duration::from_secs(600);
const RENEWAL_INTERVAL: Duration = Duration::from_secs(10);
const MARKER_LIFETIME: Duration = Duration::from_secs(30);
const PIECE_BYTES: usize = 256 << 10;
/// Each is a write to the store.
const MAX_PIECES: usize = 4096;
/// Events that have come together share a write.
const EVENTS_PER_WRITE: usize = 16;

impl forwarding::Host for HostState {
    async fn open(&mut self, request: Request) -> wasmtime::Result<Event> {
        Ok(self.transfers().open(request).await?)
    }

    fn trace_context(&mut self) -> Vec<(String, String)> {
        let headers = self.call().trace.incoming.under(&Span::current());
        headers.pairs()
    }

    async fn keep_reading(&mut self, id: u32, key: String) -> wasmtime::Result<Result<(), String>> {
        self.call().check_writable()?;
        if key.is_empty() || !is_key(&format!("{key}/{MAX_PIECES}")) {
            return Ok(Err("the key is not one that the store takes".into()));
        }
        let caller = self.call().identity.as_deref().unwrap_or_default();
        let permit = match self.config.owner.tenant.kept_response_permit(caller) {
            Ok(permit) => permit,
            Err(limit) => return Ok(Err(limit.to_string())),
        };
        let Some((events, memory)) = self.transfers.detach(id) else {
            return Ok(Err("there is no such response".into()));
        };
        let mut copy = ResponseCopy {
            config: self.config.clone(),
            key,
            marker_version: None,
            pieces: 0,
        };
        if let Err(error) = copy.put_marker(MARKER_LIFETIME).await {
            return Ok(Err(error.to_string()));
        }
        tokio::spawn(async move {
            let _held = (permit, memory);
            copy.run(events).await;
        });
        Ok(Ok(()))
    }
}

/// Why a response is not copied to its end.
#[derive(Debug, thiserror::Error)]
enum CopyError {
    #[error("nobody reads the response any more")]
    Abandoned,
    #[error("the response has over {MAX_PIECES} pieces")]
    TooManyPieces,
    #[error(
        "the response did not end within {}",
        humantime::format_duration(LIFETIME)
    )]
    TooLong,
    #[error("{0}")]
    Upstream(String),
    #[error("{}", .0.refusal())]
    Store(#[from] StoreError),
}

struct ResponseCopy {
    config: Arc<ProgramConfig>,
    key: String,
    /// Of the entry `key`, which tells readers that more may come.
    marker_version: Option<i64>,
    pieces: usize,
}

impl ResponseCopy {
    async fn run(mut self, events: BoxStream<'static, Event>) {
        let last = match self.copy_body(events).await {
            Ok(()) => ".".to_owned(),
            Err(CopyError::Abandoned) => return,
            Err(error) => format!("!{error}"),
        };
        // If either write fails the marker expires, which tells readers enough.
        if self.put_piece(last.into_bytes()).await.is_ok() {
            let _ = self.put_marker(LIFETIME).await;
        }
    }

    async fn copy_body(&mut self, events: BoxStream<'static, Event>) -> Result<(), CopyError> {
        let mut batches = events.ready_chunks(EVENTS_PER_WRITE);
        let started = tokio::time::Instant::now();
        let mut renewals = tokio::time::interval_at(started + RENEWAL_INTERVAL, RENEWAL_INTERVAL);
        while started.elapsed() < LIFETIME {
            tokio::select! {
                _ = renewals.tick() => self.put_marker(MARKER_LIFETIME).await?,
                batch = batches.next() => match batch {
                    Some(batch) => self.copy_events(batch).await?,
                    None => return Ok(()),
                },
            }
        }
        Err(CopyError::TooLong)
    }

    async fn copy_events(&mut self, events: Vec<Event>) -> Result<(), CopyError> {
        let mut body = Vec::new();
        let mut error = None;
        for mut event in events {
            body.append(&mut event.body);
            error = event.error;
        }
        for piece in body.chunks(PIECE_BYTES) {
            if self.pieces == MAX_PIECES {
                return Err(CopyError::TooManyPieces);
            }
            self.put_piece([b"+", piece].concat()).await?;
        }
        error.map_or(Ok(()), |error| Err(CopyError::Upstream(error.message)))
    }

    async fn put_piece(&mut self, value: Vec<u8>) -> Result<(), CopyError> {
        let key = format!("{}/{}", self.key, self.pieces);
        self.write(self.entry(key, value, LIFETIME)).await?;
        self.pieces += 1;
        Ok(())
    }

    async fn put_marker(&mut self, lifetime: Duration) -> Result<(), CopyError> {
        let write = KvWrite {
            expected: self.marker_version.map(Some),
            ..self.entry(self.key.clone(), Vec::new(), lifetime)
        };
        self.marker_version = Some(self.write(write).await?);
        Ok(())
    }

    fn entry(&self, key: String, value: Vec<u8>, lifetime: Duration) -> KvWrite {
        let plugin_id = self.config.owner.plugin_id;
        let ttl_ms = Some(lifetime.as_millis() as u64);
        let grant = &self.config.grants.kv;
        grant.write(plugin_id, key, Some(value), ttl_ms)
    }

    async fn write(&self, write: KvWrite) -> Result<i64, CopyError> {
        match self.config.owner.tenant.store().kv_write(write).await? {
            KvWritten::Version(version) => Ok(version),
            KvWritten::Conflict => Err(CopyError::Abandoned),
            KvWritten::OverLimit(limit) => Err(StoreError::from(limit).into()),
        }
    }
}
