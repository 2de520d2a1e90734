//! The reasons for which berth will not serve an MCP request, and the status and code of each.

use http::StatusCode;

use crate::{
    budget::Denied,
    clock::{format_time, now_ms},
    telemetry::Outcome,
};

/// Why a request was not served. The text is for the client.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Refusal {
    #[error("the request's body broke off")]
    BodyBrokeOff,
    #[error("this needs an Mcp-Session-Id; initialize first")]
    NoSession,
    #[error("the server needs Authorization: Bearer")]
    NoCredential,
    #[error("the key is unknown, revoked or expired")]
    UnknownKey,
    #[error("the token {0}")]
    InvalidToken(&'static str),
    #[error("the token has expired")]
    ExpiredToken,
    #[error("the credential was revoked or has expired")]
    CredentialEnded,
    /// It holds the OAuth scopes that would have allowed the request.
    #[error("the token needs the scope {}", .0.join(" "))]
    InsufficientScope(Vec<String>),
    #[error("the operator has suspended this tenant")]
    Suspended,
    #[error("the operator's policy does not permit the auth mode {0} for this tenant")]
    AuthNotPermitted(&'static str),
    #[error("the tool is no longer mounted here, or no longer shared with this caller")]
    Unshared,
    #[error("the key's role is for the admin API, and calls no server")]
    KeyCallsNothing,
    #[error(transparent)]
    Blocked(#[from] Blocked),
    #[error("the Host is neither a loopback name nor that of --public-url")]
    HostNotAllowed,
    #[error("the Origin is not allowed; see --allowed-origin")]
    OriginNotAllowed,
    #[error("not found; MCP servers are at /mcp/{{tenant}}/{{server}}")]
    UnknownRoute,
    #[error("there is no such server")]
    UnknownServer,
    #[error("the caller has no such connection")]
    UnknownConnection,
    #[error("the server was deleted")]
    ServerDeleted,
    #[error("unknown Mcp-Session-Id; initialize again")]
    UnknownSession,
    #[error("{0} is not allowed here; use POST")]
    MethodNotAllowed(http::Method),
    #[error("Accept must allow application/json or text/event-stream")]
    NothingAcceptable,
    #[error("Accept must allow text/event-stream")]
    EventsNotAcceptable,
    #[error("this needs a stream, so Accept must allow text/event-stream")]
    NeedsStream,
    #[error("the request's body did not arrive in time")]
    BodyTimeout,
    #[error("the request is over the limit of {0} bytes")]
    BodyTooLarge(usize),
    #[error("Content-Type must be application/json")]
    NotJson,
    #[error(transparent)]
    OverLimit(#[from] OverLimit),
    #[error(transparent)]
    Unavailable(#[from] Unavailable),
    #[error("the relay lost the node before it answered, so the request may have run")]
    NodeLost,
    /// The client gave the request up, and so gets no answer.
    #[error("the request was cancelled")]
    Cancelled,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("the operator has blocked {digest}: {reason}")]
pub struct Blocked {
    pub digest: String,
    pub reason: String,
}

/// The limit of its own that a tenant has reached.
#[derive(Clone, Debug, thiserror::Error)]
pub enum OverLimit {
    #[error("the tenant is at its limit of {in_flight} calls in flight and {queued} queued")]
    Calls { in_flight: u64, queued: u64 },
    #[error("too many calls are waiting for this plugin's upstream")]
    UpstreamCalls,
    #[error("too many of remote servers' questions are waiting for their answers")]
    OpenQuestions,
    #[error("the tenant's requests_per_second limit is {0}")]
    TenantRate(u64),
    #[error("the principal_requests_per_second limit is {0}")]
    PrincipalRate(u64),
    #[error("the tenant's cluster_requests_per_second limit is {0}")]
    ClusterRate(u64),
    #[error("the cluster_principal_requests_per_second limit is {0}")]
    ClusterPrincipalRate(u64),
    #[error("the tenant has used its {name} quota of {limit}, until {}", format_time(*.ends_at))]
    Quota {
        name: &'static str,
        limit: u64,
        ends_at: i64,
    },
    #[error("the tool {0} is at its limit of calls per second")]
    ToolRate(String),
    #[error("the tenant's streams limit is {0}")]
    TenantStreams(u64),
    #[error("the streams_per_principal limit is {0}")]
    PrincipalStreams(u64),
    #[error("too many of the tenant's large requests are being served")]
    LargeRequests,
    #[error("too many of the tenant's large answers are waiting to be read")]
    UnreadAnswers,
    #[error("too many of the tenant's requests are waiting for the store")]
    StoreQueue,
    #[error("too many uploads are waiting")]
    UploadQueue,
    #[error("the tenant's limit is {0} unfinished tasks")]
    Tasks(u64),
    #[error("the tenant's user_connections limit is {0}")]
    UserConnections(u64),
    #[error("this user has signed in or connected over {0} times lately")]
    SignIns(i64),
    #[error("the tenant's stored_bytes limit is {0}")]
    StoredBytes(u64),
    #[error("the tenant would store {total} bytes; stored_bytes is {limit}")]
    UploadedBytes { total: i64, limit: i64 },
    #[error("the plugin's key-value quota is {0} bytes")]
    KvBytes(i64),
    #[error("over {0} resources of this server have changed lately")]
    ChangedResources(i64),
    #[error("a session subscribes to at most {resources} resources, of {bytes} bytes in all")]
    SessionResources { resources: usize, bytes: usize },
}

/// Why the node cannot serve a request now, through no fault of the tenant's.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Unavailable {
    #[error("the store is unavailable")]
    Store,
    #[error("the store is overloaded")]
    StoreOverloaded,
    #[error("the store cannot be written, most likely because its disk is full")]
    StoreFull,
    #[error("it was changed or deleted meanwhile")]
    ConcurrentChange,
    #[error("the store has been out of reach for too long")]
    StaleCatalog,
    #[error("the keys of the token's issuer cannot be fetched")]
    IssuerKeys,
    #[error("the issuer cannot be asked about the token: {0}")]
    Introspection(String),
    #[error("too many requests without a known credential are arriving; ask again")]
    TokenFlood,
    #[error("the user's token for {name} cannot be renewed just now: {reason}")]
    Provider { name: String, reason: String },
    #[error("no instance is free to run the plugin")]
    NoInstance,
    #[error("this node is short of {0}, and the tenant has had its share; ask again")]
    Short(&'static str),
    #[error("this node is still preparing the plugin's code; ask again")]
    CodeNotReady,
    #[error("the filter {0} failed, so the message is refused")]
    Filter(String),
    #[error("this node is stopping; ask again")]
    Stopping,
    #[error("the relay has no node that is ready; ask again")]
    NoNode,
    #[error("this node cannot read {0}, which a newer release may have stored; ask another")]
    Unreadable(Stored),
}

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum Stored {
    #[error("the tenant's settings")]
    Tenant,
    #[error("a plugin's manifest")]
    Manifest,
    #[error("the task's record")]
    Task,
}

impl From<Denied> for Unavailable {
    fn from(Denied(resource): Denied) -> Self {
        Self::Short(resource)
    }
}

/// How a refusal appears to the client, and in the metrics.
pub struct RefusalCodes {
    pub status: StatusCode,
    /// The JSON-RPC code: -31000 minus the status, which is outside JSON-RPC's reserved range.
    pub code: i32,
    pub outcome: Outcome,
}

fn code_of_status(status: u16) -> i32 {
    -31000 - i32::from(status)
}

impl Refusal {
    /// Whether an error's code is that of a refusal for which `is_temporary` holds.
    pub fn is_temporary_code(code: i32) -> bool {
        [429, 503].map(code_of_status).contains(&code)
    }

    /// The one function that gives refusals their statuses and codes.
    pub fn codes(&self) -> RefusalCodes {
        let (status, outcome) = match self {
            Self::BodyBrokeOff | Self::NoSession => (400, Outcome::Error),
            Self::NoCredential
            | Self::UnknownKey
            | Self::InvalidToken(_)
            | Self::ExpiredToken
            | Self::CredentialEnded => (401, Outcome::Denied),
            Self::InsufficientScope(_)
            | Self::Suspended
            | Self::AuthNotPermitted(_)
            | Self::Unshared
            | Self::KeyCallsNothing
            | Self::Blocked(_)
            | Self::HostNotAllowed
            | Self::OriginNotAllowed => (403, Outcome::Denied),
            Self::UnknownRoute
            | Self::UnknownServer
            | Self::UnknownConnection
            | Self::ServerDeleted
            | Self::UnknownSession => (404, Outcome::Error),
            Self::MethodNotAllowed(_) => (405, Outcome::Error),
            Self::NothingAcceptable | Self::EventsNotAcceptable | Self::NeedsStream => {
                (406, Outcome::Error)
            }
            Self::BodyTimeout => (408, Outcome::Error),
            Self::BodyTooLarge(_) => (413, Outcome::Error),
            Self::NotJson => (415, Outcome::Error),
            Self::OverLimit(_) => (429, Outcome::Limited),
            // This status is never sent.
            Self::Cancelled => (499, Outcome::Cancelled),
            Self::NodeLost => (502, Outcome::Unavailable),
            Self::Unavailable(_) => (503, Outcome::Unavailable),
        };
        RefusalCodes {
            status: StatusCode::from_u16(status).expect("each of these is a status"),
            code: code_of_status(status),
            outcome,
        }
    }

    /// Whether it is given only before anything has run, and another node may not give it. A tenant
    /// can become unreadable in the middle of a call.
    pub fn leaves_request_to_others(&self) -> bool {
        matches!(
            self,
            Self::Unavailable(Unavailable::Unreadable(Stored::Manifest | Stored::Task))
        )
    }

    /// The value of `Retry-After`, for a refusal that is temporary.
    pub fn retry_after_seconds(&self) -> i64 {
        match self {
            Self::OverLimit(OverLimit::Quota { ends_at, .. }) => {
                (ends_at - now_ms()).max(0) / 1000 + 1
            }
            _ => 1,
        }
    }

    /// Whether the same request may succeed in a moment.
    pub fn is_temporary(&self) -> bool {
        matches!(self, Self::OverLimit(_) | Self::Unavailable(_))
    }
}
