//! One instance's session with its server, and how it is opened.

use std::{
    hash::{BuildHasher, RandomState},
    sync::LazyLock,
};

use serde_json::{Map, Value, json};
use wasmtime::Store;

use super::{connection::Connection, peer::Peer, profile::Profile, running::Running, saving};
use crate::{
    protocol::{Version, meta},
    sandbox::{
        affinity::Affinity, bindings::Server, context::CallContext, host_state::HostState,
        random::CallRandom, step::StepInput,
    },
};

/// A server announces changes only of the resources that its client has subscribed to.
const MAX_SUBSCRIPTIONS: usize = 64;
const MAX_TASK_TOOLS: usize = 256;

pub struct Session {
    pub(super) connection: Connection,
    pub(super) profile: Profile,
    /// Set once the server holds something of one caller, whom alone it then serves.
    pub(super) owner: Option<u64>,
    /// `None` until the session is open.
    peer: Option<Peer>,
    /// A call that waits in this instance for its client's answers.
    pub(super) parked: Option<Box<Running>>,
}

/// The idle instances that can run a step, the better first.
pub fn wanted_instances(step: &StepInput, context: &CallContext) -> [Option<Affinity>; 3] {
    let parked = step.state.as_deref().and_then(saving::call_id);
    let profile = Profile::of(&context.client_capabilities);
    let own = || Affinity::Caller(profile.0, caller_hash(context));
    [
        parked.map(Affinity::Parked),
        profile.can_answer_any().then(own),
        Some(Affinity::Profile(profile.0)),
    ]
}

pub(super) fn caller_hash(context: &CallContext) -> u64 {
    static KEYS: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    KEYS.hash_one(&context.identity)
}

impl Session {
    pub fn new(guest: Server, random: CallRandom) -> Self {
        Self {
            connection: Connection::new(guest, random),
            profile: Profile::default(),
            owner: None,
            peer: None,
            parked: None,
        }
    }

    pub fn affinity(&self) -> Affinity {
        match (&self.parked, self.owner) {
            (Some(call), _) => Affinity::Parked(call.step_id),
            (None, Some(owner)) => Affinity::Caller(self.profile.0, owner),
            (None, None) => Affinity::Profile(self.profile.0),
        }
    }

    pub(super) fn is_open(&self) -> bool {
        self.peer.is_some()
    }

    pub(super) fn peer(&self) -> &Peer {
        self.peer.as_ref().expect("the session is open")
    }

    /// Starts the server. The handshake comes first, since only in its era can a handler ask a
    /// question and go on, and since an old server may stop at any other first message.
    pub(super) async fn open(
        &mut self,
        store: &mut Store<HostState>,
        profile: Profile,
    ) -> wasmtime::Result<()> {
        self.profile = profile;
        let capabilities = profile.to_capabilities();
        let client = json!({"name": "berth", "version": env!("CARGO_PKG_VERSION")});
        let params = json!({
            "protocolVersion": Version::V2025_11_25,
            "capabilities": capabilities,
            "clientInfo": client,
        });
        let id = self.connection.request("initialize", &params.to_string());
        let reply = self.connection.reply_to(store, id).await?;
        if reply.is_ok() {
            self.connection.notify("notifications/initialized");
            self.peer = Some(Peer::read(reply).await?);
            return Ok(());
        }
        let envelope = Map::from_iter([
            (meta::PROTOCOL_VERSION.into(), json!(Version::V2026_07_28)),
            (meta::CLIENT_CAPABILITIES.into(), capabilities),
            (meta::CLIENT_INFO.into(), client),
            (meta::LOG_LEVEL.into(), "debug".into()),
        ]);
        let params = json!({"_meta": envelope}).to_string();
        let id = self.connection.request("server/discover", &params);
        let discovered = self.connection.reply_to(store, id).await?;
        // If it knows neither, its reason for refusing the handshake says more.
        let peer = Peer::read(discovered.or(reply)).await?;
        self.peer = Some(Peer { envelope, ..peer });
        Ok(())
    }

    /// Asks a server of the handshake era for all that a caller might want to hear of.
    pub(super) async fn prepare_for_calls(
        &mut self,
        store: &mut Store<HostState>,
    ) -> wasmtime::Result<()> {
        if !self.peer().envelope.is_empty() {
            return Ok(());
        }
        // What a server does as it starts, such as asking for roots, is so kept from the first call.
        self.try_request(store, "ping", json!({})).await?;
        if self.peer().has("logging") {
            let params = json!({"level": "debug"});
            self.try_request(store, "logging/setLevel", params).await?;
        }
        if self.peer().has("subscribe") {
            let resources = self.list(store, "resources/list", "resources").await?;
            for resource in resources.items.iter().take(MAX_SUBSCRIPTIONS) {
                let params = json!({"uri": resource["uri"]});
                self.try_request(store, "resources/subscribe", params)
                    .await?;
            }
        }
        if self.peer().has("tasks") {
            let mut tools = self.list(store, "tools/list", "tools").await?.items;
            tools.retain(|tool| tool["execution"]["taskSupport"] == "required");
            let names = tools.iter().filter_map(|tool| tool["name"].as_str());
            let names = names.filter(|name| name.len() <= 128).take(MAX_TASK_TOOLS);
            let peer = self.peer.as_mut().expect("the session is open");
            peer.task_tools = names.map(str::to_owned).collect();
        }
        Ok(())
    }

    /// Calls can do without it, so a refusal is no fault.
    async fn try_request(
        &mut self,
        store: &mut Store<HostState>,
        method: &str,
        params: Value,
    ) -> wasmtime::Result<()> {
        let id = self.connection.request(method, &params.to_string());
        self.connection.reply_to(store, id).await.map(drop)
    }
}
