//! Why bytes did not become a component that is ready to run.

use crate::{protocol::Invalid, scheduler::CompilePoolError, store::StoreError};

#[derive(Clone, Debug, thiserror::Error)]
pub enum LoadError {
    #[error("the file is not WebAssembly")]
    NotWasm,
    #[error("the file is a core module, not a component; build it for wasm32-wasip2")]
    CoreModule,
    #[error("the component is truncated: {0}")]
    Truncated(Invalid),
    #[error("the component is invalid: {0}")]
    Invalid(Invalid),
    #[error("the component has an unknown import: {0}")]
    UnknownImport(Invalid),
    #[error("the component's exports do not fit berth:plugin: {0}")]
    WrongExports(Invalid),
    #[error("too many components are waiting to be compiled")]
    Busy(#[source] CompilePoolError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl From<CompilePoolError> for LoadError {
    fn from(error: CompilePoolError) -> Self {
        match error {
            CompilePoolError::Panicked => Self::Invalid("it made the compiler fail".into()),
            CompilePoolError::QueueFull | CompilePoolError::NoThreads(_) => Self::Busy(error),
        }
    }
}
