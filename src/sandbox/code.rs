//! A component that is compiled and linked, and the reasons why bytes may not become one.

use wasmparser::{Parser, Validator};
use wasmtime::component::{Component, InstancePre, Linker};

use super::{engine::PluginPre, guest::Guest, plain::Functions};
use crate::{protocol::json::clip, store::StoreError};

#[derive(Clone, Debug, thiserror::Error)]
pub enum LoadError {
    #[error("the file is not WebAssembly")]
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
    #[error("too many components are waiting to be compiled")]
    Busy,
    #[error(transparent)]
    Store(#[from] StoreError),
}

pub(super) enum Entry {
    /// It exports berth's world.
    Plugin(PluginPre<Guest>),
    /// It knows nothing of berth, and its functions are its tools.
    Plain(InstancePre<Guest>, Functions),
}

pub struct Code {
    pub(super) component: Component,
    pub(super) entry: Entry,
}

impl Code {
    pub(super) fn compile(linker: &Linker<Guest>, bytes: &[u8]) -> Result<Self, LoadError> {
        if Parser::is_core_wasm(bytes) {
            return Err(LoadError::CoreModule);
        }
        if !Parser::is_component(bytes) {
            return Err(LoadError::NotWasm);
        }
        // The compiler would take long to reach a fault near the end.
        Validator::new_with_features(wasmparser::WasmFeatures::all())
            .validate_all(bytes)
            .map_err(|error| {
                let is_cut = error.message().contains("unexpected end")
                    || error.message().contains("section too large");
                let text = clip(&error.to_string(), 500).to_owned();
                if is_cut {
                    LoadError::Truncated(text)
                } else {
                    LoadError::Invalid(text)
                }
            })?;
        let component = Component::from_binary(linker.engine(), bytes)
            .map_err(|error| LoadError::Invalid(describe(&error)))?;
        Self::link(linker, component)
    }

    pub(super) fn link(linker: &Linker<Guest>, component: Component) -> Result<Self, LoadError> {
        let linked = linker
            .instantiate_pre(&component)
            .map_err(|error| LoadError::UnknownImport(describe(&error)))?;
        let entry = if ["describe", "handle"]
            .iter()
            .all(|name| component.get_export_index(None, *name).is_some())
        {
            Entry::Plugin(
                PluginPre::new(linked)
                    .map_err(|error| LoadError::WrongExports(describe(&error)))?,
            )
        } else {
            Entry::Plain(
                linked,
                Functions::find(&component).map_err(LoadError::WrongExports)?,
            )
        };
        Ok(Self { component, entry })
    }

    pub fn imports(&self) -> Vec<String> {
        self.component
            .component_type()
            .imports(self.component.engine())
            .map(|(name, _)| name.to_owned())
            .collect()
    }

    /// For a component that does not export berth's world: a manifest, given the component's bytes.
    pub fn derived_manifest(&self) -> Option<impl Fn(&[u8]) -> String> {
        let Entry::Plain(_, functions) = &self.entry else {
            return None;
        };
        Some(|bytes: &[u8]| functions.manifest(bytes))
    }

    /// The exported functions that could not become tools, each with the reason.
    pub fn skipped_functions(&self) -> &[String] {
        match &self.entry {
            Entry::Plain(_, functions) => &functions.skipped,
            Entry::Plugin(_) => &[],
        }
    }
}

fn describe(error: &wasmtime::Error) -> String {
    clip(&format!("{error:#}"), 500).to_owned()
}
