//! Passes messages to and from the server in an instance.

use serde::de::DeserializeOwned;
use serde_json::json;
use wasmtime::Store;

use super::messages::{Message, Reply, ServerRequest};
use crate::{
    budget::Holding,
    protocol::{code, json::read_with_path, one_line},
    sandbox::{
        bindings::Server,
        fault::Fault,
        host_state::HostState,
        random::{CallRandom, Seed},
    },
    scheduler::{Work, leave_worker_for},
    tenancy::UNCOUNTED_BYTES,
};

/// The guest's turns end by the clock, but it is not running while its messages are read. So the
/// host yields after this much, where each message counts as at least `MESSAGE_BYTES`.
const BYTES_PER_TURN: usize = 128 << 10;
const MESSAGE_BYTES: usize = 2 << 10;
/// A server cannot make the host hold more than this of replies that it has yet to take.
const MAX_UNSENT_BYTES: usize = 32 << 20;

pub(super) struct Connection {
    guest: Server,
    random: CallRandom,
    /// Both go with the next exchange.
    unsent: Vec<String>,
    seed: Option<u32>,
    unsent_bytes: usize,
    /// What the server has sent, and the host has yet to read.
    unread: std::vec::IntoIter<String>,
    unread_memory: Option<Holding>,
    bytes_in_turn: usize,
    last_id: u64,
}

impl Connection {
    pub fn new(guest: Server, random: CallRandom) -> Self {
        Self {
            guest,
            random,
            unsent: Vec::new(),
            seed: Some(rand::random()),
            unsent_bytes: 0,
            unread: Vec::new().into_iter(),
            unread_memory: None,
            bytes_in_turn: 0,
            last_id: 0,
        }
    }

    pub fn reseed(&mut self, seed: Seed) {
        self.seed = Some(self.random.reseed(seed));
    }

    pub fn next_id(&self) -> u64 {
        self.last_id + 1
    }

    /// `params` is JSON text. Returns the request's id.
    pub fn request(&mut self, method: &str, params: &str) -> u64 {
        self.last_id += 1;
        let id = self.last_id;
        self.push(format!(
            r#"{{"jsonrpc":"2.0","id":{id},"method":"{method}","params":{params}}}"#
        ));
        id
    }

    pub fn notify(&mut self, method: &str) {
        self.push(format!(r#"{{"jsonrpc":"2.0","method":"{method}"}}"#));
    }

    pub fn answer(&mut self, id: &str, result: &str) {
        self.push(format!(
            r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#
        ));
    }

    /// Answers a request that will not reach a client.
    pub fn answer_alone(&mut self, request: &ServerRequest) {
        match request.method.as_str() {
            "ping" => self.answer(&request.id, "{}"),
            "roots/list" => self.answer(&request.id, r#"{"roots":[]}"#),
            _ => {
                let message = "no client can answer this request";
                let error = json!({"code": code::METHOD_NOT_FOUND, "message": message});
                let id = &request.id;
                self.push(format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{error}}}"#));
            }
        }
    }

    /// A message must be one line, and a client's JSON may have line breaks between its tokens.
    fn push(&mut self, message: String) {
        let message = one_line(message);
        self.unsent_bytes += message.len();
        self.unsent.push(message);
    }

    pub fn has_unread(&self) -> bool {
        self.unread.len() > 0
    }

    /// The server's next message. It runs the server if there is none yet.
    pub async fn receive(&mut self, store: &mut Store<HostState>) -> wasmtime::Result<Message> {
        if self.unsent_bytes > MAX_UNSENT_BYTES {
            return Err(Fault::TooLarge(MAX_UNSENT_BYTES).into());
        }
        while !self.has_unread() {
            self.exchange(store).await?;
        }
        let text = self.unread.next().expect("one is unread");
        leave_worker_for(Work::ScanJson { bytes: text.len() }).await;
        self.bytes_in_turn += text.len().max(MESSAGE_BYTES);
        if self.has_unread() && self.bytes_in_turn > BYTES_PER_TURN {
            self.bytes_in_turn = 0;
            tokio::task::yield_now().await;
        }
        if !self.has_unread() {
            self.unread = Default::default();
            self.unread_memory = None;
        }
        Ok(Message::parse(text).map_err(Fault::Invalid)?)
    }

    async fn exchange(&mut self, store: &mut Store<HostState>) -> wasmtime::Result<()> {
        let messages = std::mem::take(&mut self.unsent);
        self.unsent_bytes = 0;
        self.bytes_in_turn = 0;
        let exported = self.guest.berth_runtime_connection();
        let exchanged = exported.call_exchange(&mut *store, &messages, self.seed.take());
        let sent = exchanged.await?.map_err(|text| Fault::stopped(&text))?;
        let sizes = sent.iter().map(|text| size_of::<String>() + text.len());
        let bytes: usize = sizes.sum();
        if bytes > UNCOUNTED_BYTES {
            let memory = store.data().config.owner.tenant.memory();
            self.unread_memory = Some(memory.try_take(bytes).map_err(Fault::from)?);
        }
        self.unread = sent.into_iter();
        Ok(())
    }

    /// Waits for the reply to a request of the host's own. No client hears what comes meanwhile.
    pub async fn reply_to(
        &mut self,
        store: &mut Store<HostState>,
        request: u64,
    ) -> wasmtime::Result<Reply> {
        let mut result = None;
        loop {
            if let Some(reply) = result.take_if(|_| !self.has_unread()) {
                return Ok(reply);
            }
            match self.receive(store).await? {
                Message::Reply { id, reply } if id.is_none_or(|id| id == request) => {
                    result = Some(reply);
                }
                Message::Request(request) => self.answer_alone(&request),
                Message::Notification(notification) => notification.keep(store.data()),
                Message::Reply { .. } => {}
            }
        }
    }
}

pub(super) async fn read_reply<T: DeserializeOwned>(
    method: &str,
    reply: Reply,
) -> Result<T, Fault> {
    let failed = |message| Fault::stopped(&format!("{method} failed: {message}"));
    let text = reply.map_err(|failure| failed(failure.message))?;
    leave_worker_for(Work::BuildValues { bytes: text.len() }).await;
    read_with_path(&text).map_err(|invalid| Fault::Invalid(invalid.within(method)))
}
