//! One open `subscriptions/listen` stream.

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::{Call, Connection, Endpoint, request::Request};

pub struct Listener {
    connection: Connection,
    id: usize,
    unread: Vec<u8>,
}

impl Listener {
    /// Returns once the server has acknowledged every one of `uris`.
    pub async fn open(endpoint: &Endpoint, id: usize, uris: &[&str]) -> Result<Self> {
        let mut connection = Connection::open(endpoint.address).await?;
        let (head, framing) = connection
            .begin(&Request::new(endpoint, &Call::listen(uris), id).http1)
            .await?;
        if !head.is_event_stream {
            let body = connection.body(framing).await?;
            bail!(
                "listen {id} was answered with {} {}",
                head.status,
                String::from_utf8_lossy(&body)
            );
        }
        let mut listener = Self {
            connection,
            id,
            unread: Vec::new(),
        };
        let params = listener
            .expect("notifications/subscriptions/acknowledged")
            .await?;
        let granted = params["notifications"]["resourceSubscriptions"].as_array();
        let is_granted = |uri: &&str| granted.is_some_and(|granted| granted.contains(&json!(uri)));
        ensure!(
            uris.iter().all(is_granted),
            "listen {id} was acknowledged with {params}"
        );
        Ok(listener)
    }

    pub async fn expect_update(&mut self, uri: &str) -> Result<()> {
        let params = self.expect("notifications/resources/updated").await?;
        ensure!(
            params["uri"] == uri,
            "expected an update of {uri}, not {params}"
        );
        Ok(())
    }

    async fn expect(&mut self, method: &str) -> Result<Value> {
        let mut message = self.next_message().await?;
        let subscription = &message["params"]["_meta"]["io.modelcontextprotocol/subscriptionId"];
        ensure!(
            message["method"] == method && subscription == self.id,
            "expected {method}, not {message}"
        );
        Ok(message["params"].take())
    }

    async fn next_message(&mut self) -> Result<Value> {
        loop {
            while let Some(end) = self.unread.iter().position(|byte| *byte == b'\n') {
                let message = self.unread[..end]
                    .strip_prefix(b"data:")
                    .map(serde_json::from_slice);
                self.unread.drain(..=end);
                if let Some(message) = message {
                    return Ok(message?);
                }
            }
            self.unread.extend_from_slice(
                &self
                    .connection
                    .chunk()
                    .await?
                    .context("the server ended the stream")?,
            );
        }
    }
}
