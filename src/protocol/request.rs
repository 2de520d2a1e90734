//! A request as the dispatcher sees it, whichever era it came from.

use std::{collections::BTreeSet, time::Duration};

use serde::{Deserialize, Serialize};

use super::{
    ClientCapabilities, InputResponses, LogLevel, Meta, Method, Mirrored, PayloadKind, Raw, Version,
};

/// A JSON-RPC id or progress token, as the client wrote it.
#[derive(Clone, Debug)]
pub struct RequestId(Box<str>);

impl RequestId {
    const MAX_BYTES: usize = 512;

    pub(super) fn read(value: Raw) -> Option<Self> {
        let text = value.get();
        let is_integer = text
            .trim_start_matches('-')
            .bytes()
            .all(|byte| byte.is_ascii_digit());
        (text.len() <= Self::MAX_BYTES && (is_integer || value.text().is_some()))
            .then(|| Self(text.into()))
    }

    pub fn from_json(text: &str) -> Option<Self> {
        Self::read(Raw::parse(text).ok()?)
    }

    pub fn as_json(&self) -> &str {
        &self.0
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Client {
    pub version: Version,
    pub capabilities: ClientCapabilities,
    /// The handshake era's MCP session.
    pub session: Option<String>,
}

impl Client {
    /// Whether it gives input by sending the request again, not by answering the server's own.
    pub fn retries_with_input(&self) -> bool {
        self.version.is_modern()
    }
}

#[derive(Debug)]
pub struct Request {
    pub id: RequestId,
    pub method: Method,
    pub client: Client,
    pub meta: Meta,
    pub operation: Operation,
}

impl Request {
    /// A request of berth's own, in the modern era.
    pub fn local(method: Method, operation: Operation, capabilities: ClientCapabilities) -> Self {
        Self {
            id: RequestId("1".into()),
            method,
            client: Client {
                version: Version::V2026_07_28,
                capabilities,
                session: None,
            },
            meta: Meta::default(),
            operation,
        }
    }

    /// Whether messages may precede the answer.
    pub fn may_stream(&self) -> bool {
        match self.operation {
            Operation::Listen(_) | Operation::TaskResult(_) => true,
            Operation::Invoke(_) => {
                self.meta.progress_token.is_some()
                    || self.meta.log_level.is_some()
                    || !self.client.version.is_modern()
            }
            _ => false,
        }
    }

    /// Whether the work goes on when the client's connection closes.
    pub fn outlives_connection(&self) -> bool {
        !self.client.version.is_modern() && matches!(self.operation, Operation::Invoke(_))
    }
}

#[derive(Debug)]
pub enum Operation {
    /// `server/discover` or `initialize`.
    Introduce,
    Ping,
    List {
        kind: ListKind,
        cursor: Option<String>,
    },
    Invoke(Invocation),
    Complete(Completion),
    GetSkill(String),
    ReadDirectory {
        uri: String,
        cursor: Option<String>,
    },
    Listen(ListenFilter),
    SetLevel(LogLevel),
    Subscribe(String),
    Unsubscribe(String),
    GetTask(String),
    UpdateTask {
        id: String,
        responses: InputResponses,
    },
    CancelTask(String),
    TaskResult(String),
    ListTasks {
        cursor: Option<String>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ListKind {
    Tools,
    Prompts,
    Resources,
    Templates,
    Skills,
}

impl ListKind {
    pub const ALL: [Self; 5] = [
        Self::Tools,
        Self::Prompts,
        Self::Resources,
        Self::Templates,
        Self::Skills,
    ];

    /// The result's member that holds the items.
    pub fn member(self) -> &'static str {
        match self {
            Self::Tools => "tools",
            Self::Prompts => "prompts",
            Self::Resources => "resources",
            Self::Templates => "resourceTemplates",
            Self::Skills => "skills",
        }
    }

    pub fn of(self) -> Kind {
        match self {
            Self::Tools => Kind::Tool,
            Self::Prompts => Kind::Prompt,
            Self::Resources | Self::Templates | Self::Skills => Kind::Resource,
        }
    }
}

/// The three things that a server offers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Tool,
    Prompt,
    Resource,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Tool, Self::Prompt, Self::Resource];

    pub fn payload(self) -> PayloadKind {
        match self {
            Self::Tool => PayloadKind::Tool,
            Self::Prompt => PayloadKind::Prompt,
            Self::Resource => PayloadKind::Resource,
        }
    }
}

/// A tool call, a prompt or a resource read.
#[derive(Debug)]
pub struct Invocation {
    pub kind: Kind,
    /// The tool, the prompt or the URI.
    pub name: String,
    /// A JSON object.
    pub arguments: String,
    pub responses: Option<InputResponses>,
    pub sealed_state: Option<String>,
    /// The `Mcp-Param-*` headers, in the revisions that have them.
    pub mirrored: Option<Mirrored>,
    pub task: TaskMode,
    /// Whether the client has named the tool in the arguments of another, and so has not seen what
    /// this one asks of a request.
    pub is_indirect: bool,
}

impl Invocation {
    /// As the modern era has it. `arguments` is a JSON object.
    pub fn of_tool(name: String, arguments: String) -> Self {
        Self {
            task: TaskMode::ServerDecides,
            ..Self::new(Kind::Tool, name, arguments)
        }
    }

    pub(super) fn new(kind: Kind, name: String, arguments: String) -> Self {
        Self {
            kind,
            name,
            arguments,
            responses: None,
            sealed_state: None,
            mirrored: None,
            task: TaskMode::NotRequested,
            is_indirect: false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TaskMode {
    /// The server decides, if the client has the tasks extension.
    ServerDecides,
    Requested {
        ttl: Option<Duration>,
    },
    NotRequested,
}

#[derive(Debug)]
pub struct Completion {
    pub kind: Kind,
    /// The prompt or the URI template.
    pub name: String,
    /// `ref`, `argument` and `context`.
    pub arguments: String,
}

/// What a listener wants to hear of.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ListenFilter {
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub tools_list_changed: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub prompts_list_changed: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub resources_list_changed: bool,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub resource_subscriptions: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub task_ids: BTreeSet<String>,
}

impl ListenFilter {
    /// The most resources, and the most tasks, that one listener follows.
    pub const MAX_ITEMS: usize = 256;

    pub fn lists(&self) -> impl Iterator<Item = Kind> {
        Kind::ALL.into_iter().filter(|kind| match kind {
            Kind::Tool => self.tools_list_changed,
            Kind::Prompt => self.prompts_list_changed,
            Kind::Resource => self.resources_list_changed,
        })
    }
}
