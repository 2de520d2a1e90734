//! Why bytes did not become a component that is ready to run.

use std::{io, sync::Arc, time::Duration};

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

use crate::{protocol::json::clip, scheduler::BackgroundError, store::StoreError};

/// Only `Bad` is the component's fault. After the others, another attempt may succeed.
#[derive(Clone, Debug, thiserror::Error)]
pub enum LoadError {
    #[error(transparent)]
    Bad(#[from] BadComponent),
    #[error("the node is too busy to compile the component")]
    Busy,
    #[error("the node has too little memory free to compile the component; see --max-memory")]
    NoMemory,
    /// A tenant reads this text. The cause is for the log.
    #[error("the node cannot prepare the component; its log says why")]
    Node(#[source] Arc<io::Error>),
    #[error(transparent)]
    Store(#[from] StoreError),
}

#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
pub enum BadComponent {
    #[error("the file is not WebAssembly, nor an OpenAPI document or a URL in UTF-8")]
    NotWasm,
    #[error("the file is a core module, not a component; build it for wasm32-wasip2")]
    CoreModule,
    #[error("the component is truncated: {0}")]
    Truncated(String),
    #[error("the component is invalid: {0}")]
    Invalid(String),
    #[error("the component has an unknown import: {0}")]
    UnknownImport(String),
    #[error("the component's exports do not fit berth:plugin: {0}")]
    WrongExports(String),
    #[error("the component's files cannot be read: {0}")]
    Files(String),
    #[error("compiling the component takes more memory than the {} of --compile-memory", ByteSize(*.0))]
    CompileMemory(u64),
    #[error("compiling the component takes more CPU time than the {} of --compile-cpu-time", humantime::format_duration(*.0))]
    CompileTime(Duration),
    #[error("the component's compiled code is over {}, the limit for a file of its size", ByteSize(*.0))]
    CodeSize(u64),
}

/// wasmtime's error with its causes, in a text of bounded length.
pub(super) fn describe(error: &wasmtime::Error) -> String {
    clip(&format!("{error:#}"), 500).into()
}

impl From<io::Error> for LoadError {
    fn from(error: io::Error) -> Self {
        tracing::error!(%error, "cannot prepare a component");
        Self::Node(Arc::new(error))
    }
}

impl From<BackgroundError> for LoadError {
    fn from(error: BackgroundError) -> Self {
        match error {
            BackgroundError::QueueFull => Self::Busy,
            BackgroundError::Failed => io::Error::other(error).into(),
        }
    }
}
