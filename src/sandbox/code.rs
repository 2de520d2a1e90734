//! A component that is compiled and linked.

use wasmtime::{
    Module,
    component::{Component, InstancePre, Linker, types::ComponentItem},
};

use super::{
    bindings::{AdapterPre, PluginPre, ServerPre},
    compiler::{FILES_PREFIX, module_digest},
    host_state::{HostState, Needs},
    image::Image,
    load_error::{BadComponent, describe},
    plain::Functions,
};

const CONNECTION: &str = "berth:runtime/connection@1.0.0";
const SOURCE: &str = "berth:adapter/source@1.0.0";

pub(super) enum Entry {
    /// It exports berth's world.
    Plugin(PluginPre<HostState>),
    /// It makes a plugin of something else.
    Adapter(AdapterPre<HostState>),
    /// It holds an MCP server, whose client the host is.
    Server(ServerPre<HostState>),
    /// It knows nothing of berth, and its functions are its tools.
    Plain(InstancePre<HostState>, Functions),
}

pub struct Code {
    pub(super) component: Component,
    pub(super) entry: Entry,
    pub(super) needs: Needs,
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
        let names = import_names(&component);
        let mut images = Vec::new();
        for name in &names {
            let Some(module) = module_digest(name).and_then(|digest| module(&digest)) else {
                continue;
            };
            linker.root().module(name, module).map_err(unknown)?;
            if name.starts_with(FILES_PREFIX) {
                let lost = || BadComponent::Files("they are not in the compiled code".into());
                images.push(Image::find(module).ok_or_else(lost)?);
            }
        }
        let linked = linker.instantiate_pre(&component).map_err(unknown)?;
        let exports = |name: &str| component.get_export_index(None, name).is_some();
        let wrong = |error| BadComponent::WrongExports(describe(&error));
        let entry = if exports("describe") && exports("handle") {
            Entry::Plugin(PluginPre::new(linked).map_err(wrong)?)
        } else if exports(SOURCE) {
            Entry::Adapter(AdapterPre::new(linked).map_err(wrong)?)
        } else if exports(CONNECTION) {
            Entry::Server(ServerPre::new(linked).map_err(wrong)?)
        } else {
            Entry::Plain(
                linked,
                Functions::find(&component)
                    .map_err(|error| BadComponent::WrongExports(error.to_string()))?,
            )
        };
        let imports = |interface| names.iter().any(|name| name.starts_with(interface));
        let needs = Needs {
            images: images.into(),
            asks_for_environment: imports("berth:runtime/environment@"),
            sends_whole_bodies: imports("berth:runtime/http@"),
        };
        Ok(Self {
            component,
            entry,
            needs,
        })
    }

    pub fn is_adapter(&self) -> bool {
        matches!(self.entry, Entry::Adapter(_))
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
            Entry::Plugin(_) | Entry::Adapter(_) | Entry::Server(_) => None,
        }
    }

    /// The exported functions that could not become tools, each with the reason.
    pub fn skipped_functions(&self) -> &[String] {
        match &self.entry {
            Entry::Plain(_, functions) => &functions.skipped,
            Entry::Plugin(_) | Entry::Adapter(_) | Entry::Server(_) => &[],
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
