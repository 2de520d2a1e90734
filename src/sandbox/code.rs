//! A component that is compiled and linked.

use wasmtime::{
    Module,
    component::{Component, InstancePre, Linker, types::ComponentItem},
};

use super::{
    bindings::PluginPre,
    compiler::module_digest,
    host_state::HostState,
    load_error::{BadComponent, describe},
    plain::Functions,
};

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
    /// `module` gives each of the shared modules that `component` imports, by its digest.
    pub(super) fn link<'a>(
        host: &Linker<HostState>,
        component: Component,
        module: impl Fn(&str) -> Option<&'a Module>,
    ) -> Result<Self, BadComponent> {
        let unknown = |error| BadComponent::UnknownImport(describe(&error));
        let mut linker = host.clone();
        for name in import_names(&component) {
            if let Some(module) = module_digest(&name).and_then(|digest| module(&digest)) {
                linker.root().module(&name, module).map_err(unknown)?;
            }
        }
        let linked = linker.instantiate_pre(&component).map_err(unknown)?;
        let entry = if ["describe", "handle"]
            .iter()
            .all(|name| component.get_export_index(None, *name).is_some())
        {
            Entry::Plugin(
                PluginPre::new(linked)
                    .map_err(|error| BadComponent::WrongExports(describe(&error)))?,
            )
        } else {
            Entry::Plain(
                linked,
                Functions::find(&component)
                    .map_err(|error| BadComponent::WrongExports(error.to_string()))?,
            )
        };
        Ok(Self { component, entry })
    }

    /// What the component imports as its author wrote it.
    pub fn imports(&self) -> Vec<String> {
        let mut names = import_names(&self.component);
        names.retain(|name| module_digest(name).is_none());
        names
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

/// The digests of the shared modules that a shell imports.
pub(super) fn shared_modules(shell: &Component) -> Vec<String> {
    let shell_type = shell.component_type();
    shell_type
        .imports(shell.engine())
        .filter(|(_, import)| matches!(import.ty, ComponentItem::Module(_)))
        .filter_map(|(name, _)| module_digest(name))
        .collect()
}

fn import_names(component: &Component) -> Vec<String> {
    let component_type = component.component_type();
    let imports = component_type.imports(component.engine());
    imports.map(|(name, _)| name.to_owned()).collect()
}
