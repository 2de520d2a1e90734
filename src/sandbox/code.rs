//! A component that is compiled and linked.

use wasmparser::{Chunk, Parser, Payload, Validator};
use wasmtime::component::{Component, InstancePre, Linker};

use super::{bindings::PluginPre, host_state::HostState, load_error::LoadError, plain::Functions};
use crate::protocol::{Invalid, json::clip};

pub(super) enum Entry {
    /// It exports berth's world.
    Plugin(PluginPre<HostState>),
    /// It knows nothing of berth, and its functions are its tools.
    Plain(InstancePre<HostState>, Functions),
}

pub struct Code {
    pub(super) component: Component,
    pub(super) entry: Entry,
}

impl Code {
    pub(super) fn compile(linker: &Linker<HostState>, bytes: &[u8]) -> Result<Self, LoadError> {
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
                let text = clip(&error.to_string(), 500).into();
                if is_truncated(bytes) {
                    LoadError::Truncated(text)
                } else {
                    LoadError::Invalid(text)
                }
            })?;
        let component = Component::from_binary(linker.engine(), bytes)
            .map_err(|error| LoadError::Invalid(describe(&error)))?;
        Self::link(linker, component)
    }

    pub(super) fn link(
        linker: &Linker<HostState>,
        component: Component,
    ) -> Result<Self, LoadError> {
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

    /// The manifest of a component that does not export berth's world, made from its functions and
    /// from the WIT comments in its `bytes`.
    pub fn derived_manifest(&self, bytes: &[u8]) -> Option<String> {
        match &self.entry {
            Entry::Plain(_, functions) => Some(functions.manifest(bytes)),
            Entry::Plugin(_) => None,
        }
    }

    /// The exported functions that could not become tools, each with the reason.
    pub fn skipped_functions(&self) -> &[String] {
        match &self.entry {
            Entry::Plain(_, functions) => &functions.skipped,
            Entry::Plugin(_) => &[],
        }
    }
}

/// Whether the file ends in the middle of one of the component's sections.
fn is_truncated(bytes: &[u8]) -> bool {
    let mut parser = Parser::new(0);
    let mut offset = 0;
    while offset < bytes.len() {
        let (consumed, payload) = match parser.parse(&bytes[offset..], false) {
            Ok(Chunk::Parsed { consumed, payload }) => (consumed, payload),
            Ok(Chunk::NeedMoreData(_)) => return true,
            Err(_) => return false,
        };
        offset += consumed;
        // The parser leaves it to its caller to read or skip what is nested.
        if let Payload::ModuleSection {
            unchecked_range, ..
        }
        | Payload::ComponentSection {
            unchecked_range, ..
        } = payload
        {
            offset = unchecked_range.end;
        }
    }
    offset > bytes.len()
}

fn describe(error: &wasmtime::Error) -> Invalid {
    clip(&format!("{error:#}"), 500).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_component_is_truncated_wherever_a_cut_makes_it_invalid() {
        let whole = wat::parse_str(
            r#"(component
                (core module $m (memory 1) (data (i32.const 0) "text") (func (export "f")))
                (component (core module))
                (core instance $i (instantiate $m))
                (func (export "f") (canon lift (core func $i "f"))))"#,
        )
        .unwrap();
        assert!(!is_truncated(&whole));
        let cuts = (1..whole.len()).map(|length| &whole[..length]);
        // The validator takes a cut between two sections for a smaller component.
        for cut in cuts.filter(|cut| Validator::new().validate_all(cut).is_err()) {
            assert!(is_truncated(cut), "{} bytes", cut.len());
        }
    }
}
