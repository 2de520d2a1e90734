//! Splits a component into shared modules and a shell that imports them.
//!
//! Plugins in an interpreted language differ only in the snapshot of their memory. So each core
//! module with much code is taken out of the component, to be compiled once for all who have it. If
//! it holds a snapshot too, that is first moved to a module of its own, which stays in the shell.

use std::{borrow::Cow, collections::HashMap};

use wasm_encoder::{ComponentSectionId, ModuleType, SectionId};
use wasmparser::{ComponentAlias, ComponentExternalKind, ComponentInstance, Parser, Payload};

use super::{
    core_module::{CoreModule, Interface},
    scope::{MovedModule, Scope},
    validation::is_valid,
};
use crate::access::digest;

/// Part of the engine's fingerprint. Raise it when a component would split in another way.
pub const SPLIT_VERSION: u32 = 2;

/// Each costs a process to compile, and a file and a descriptor to load.
const MAX_SHARED_MODULES: usize = 64;
/// wasmtime limits the size of a component's core instances, but leaves imported modules out of the
/// sum. So a component whose shared modules would take more is compiled whole.
const MAX_SHARED_INSTANCE_BYTES: usize = 4 << 20;
/// A word of an import's name cannot begin with a digit, so the digest follows an `x`.
const IMPORT_PREFIX: &str = "berth-module-x";
/// The same for a module that carries files.
pub const FILES_PREFIX: &str = "berth-files-x";

#[derive(Clone, Copy)]
pub struct Thresholds {
    /// A module with less code stays in the shell.
    pub code_bytes: usize,
    /// A module with less data keeps its memory, which it then reaches with one load less.
    pub data_bytes: usize,
}

impl Thresholds {
    pub const DEFAULT: Self = Self {
        code_bytes: 8 << 10,
        data_bytes: 512 << 10,
    };
}

pub struct Split<'a> {
    pub shell: Cow<'a, [u8]>,
    pub modules: Vec<SharedModule<'a>>,
}

pub struct SharedModule<'a> {
    pub digest: String,
    pub bytes: Cow<'a, [u8]>,
}

/// The digest of the shared module that a shell imports by this name.
pub fn module_digest(import: &str) -> Option<String> {
    let code = import.strip_prefix(IMPORT_PREFIX);
    let hex = code.or_else(|| import.strip_prefix(FILES_PREFIX))?;
    Some(format!("sha256:{hex}"))
}

fn import_name(digest: &str) -> String {
    digest.replacen("sha256:", IMPORT_PREFIX, 1)
}

/// Splits a valid component. One that cannot be split is its own shell.
pub fn split(component: &[u8], thresholds: Thresholds) -> Split<'_> {
    let splitter = Splitter {
        component,
        thresholds,
        scopes: Vec::new(),
        modules: Vec::new(),
        imports: HashMap::new(),
    };
    // The shell is invalid if, say, another module needs a separated memory to have its full size.
    let is_usable = |split: &Split| !split.modules.is_empty() && is_valid(&split.shell);
    splitter.run().filter(is_usable).unwrap_or(Split {
        shell: component.into(),
        modules: Vec::new(),
    })
}

/// Its methods return `None` when they meet what they cannot rewrite.
struct Splitter<'a> {
    component: &'a [u8],
    thresholds: Thresholds,
    /// The component that is being read, after those that it is nested in.
    scopes: Vec<Scope>,
    modules: Vec<SharedModule<'a>>,
    /// Each shared module's index in the outermost component, by digest.
    imports: HashMap<String, u32>,
}

impl<'a> Splitter<'a> {
    fn run(mut self) -> Option<Split<'a>> {
        let mut is_in_module = false;
        for payload in Parser::new(0).parse_all(self.component) {
            let payload = payload.ok()?;
            if is_in_module {
                is_in_module = !matches!(payload, Payload::End(_));
                continue;
            }
            match payload {
                Payload::Version { .. } => self.scopes.push(Scope::default()),
                Payload::ModuleSection {
                    unchecked_range, ..
                } => {
                    self.add_module(self.component.get(unchecked_range)?)?;
                    is_in_module = true;
                }
                // It is written at its end.
                Payload::ComponentSection { .. } => {}
                Payload::End(_) => {
                    let scope = self.scopes.pop()?;
                    if scope.shared_instance_bytes > MAX_SHARED_INSTANCE_BYTES {
                        return None;
                    }
                    let finished = scope.output.finish();
                    let Some(outer) = self.scopes.last_mut() else {
                        return Some(Split {
                            shell: finished.into(),
                            modules: self.modules,
                        });
                    };
                    outer.copy(ComponentSectionId::Component as u8, &finished);
                    outer
                        .nested_instance_bytes
                        .push(scope.shared_instance_bytes);
                }
                other => self.add_section(other)?,
            }
        }
        None
    }

    fn add_section(&mut self, payload: Payload) -> Option<()> {
        if passes_on_code(&payload) {
            return None;
        }
        let is_outermost = self.scopes.len() == 1;
        let scope = self.scopes.last_mut()?;
        if let Payload::ComponentInstanceSection(instances) = &payload {
            scope.count_nested_instances(instances.clone())?;
        }
        match payload {
            Payload::InstanceSection(instances) => scope.add_instances(instances)?,
            Payload::ComponentAliasSection(aliases) => scope.add_aliases(aliases)?,
            // The shared modules' types are numbered from 0.
            Payload::CoreTypeSection(_) if is_outermost => return None,
            other => {
                let (id, range) = other.as_section()?;
                scope.copy(id, self.component.get(range)?);
            }
        }
        Some(())
    }

    fn add_module(&mut self, bytes: &'a [u8]) -> Option<()> {
        let moved = match self.share(bytes) {
            Some(shared) => shared,
            None => MovedModule {
                index: self.scopes.last_mut()?.define_module(bytes),
                memory: None,
                shared_instance_bytes: 0,
            },
        };
        self.scopes.last_mut()?.modules.push(moved);
        Some(())
    }

    /// Returns `None`, having written nothing, if the module is to stay in the shell.
    fn share(&mut self, bytes: &'a [u8]) -> Option<MovedModule> {
        let module = CoreModule::read(bytes)?;
        if module.size_of(SectionId::Code) < self.thresholds.code_bytes
            || self.modules.len() == MAX_SHARED_MODULES
        {
            return None;
        }
        let has_snapshot = module.size_of(SectionId::Data) >= self.thresholds.data_bytes;
        let (code, memory) = match has_snapshot.then(|| module.separate_memory()).flatten() {
            Some(separated) => (Cow::Owned(separated.code), Some(separated.memory)),
            None => (Cow::Borrowed(bytes), None),
        };
        let interface = Interface::of(&code)?;
        let imported = self.import(code, &interface.module_type)?;
        let depth = self.scopes.len() as u32 - 1;
        let scope = self.scopes.last_mut()?;
        Some(MovedModule {
            index: scope.reach_module(depth, imported),
            memory: memory.map(|memory| scope.define_module(&memory)),
            shared_instance_bytes: interface.instance_bytes,
        })
    }

    /// Makes the outermost component import a module, and returns its index there. A nested
    /// component is written only at its end, so the import comes before it.
    fn import(&mut self, bytes: Cow<'a, [u8]>, module_type: &ModuleType) -> Option<u32> {
        let digest = digest(&bytes);
        if let Some(index) = self.imports.get(&digest) {
            return Some(*index);
        }
        let outermost = self.scopes.first_mut()?;
        let index = outermost.import_module(&import_name(&digest), module_type);
        self.imports.insert(digest.clone(), index);
        self.modules.push(SharedModule { digest, bytes });
        Some(index)
    }
}

/// Whether a section imports, exports, aliases or passes on a core module or a component. No common
/// toolchain does, and so their indices need to be followed only into instantiations.
fn passes_on_code(payload: &Payload) -> bool {
    use wasmparser::ComponentOuterAliasKind as Outer;
    let is_code = |kind| {
        matches!(
            kind,
            ComponentExternalKind::Module | ComponentExternalKind::Component
        )
    };
    match payload {
        Payload::ComponentImportSection(imports) => {
            let mut imports = imports.clone().into_iter().flatten();
            imports.any(|import| is_code(import.ty.kind()))
        }
        Payload::ComponentExportSection(exports) => {
            let mut exports = exports.clone().into_iter().flatten();
            exports.any(|export| is_code(export.kind))
        }
        Payload::ComponentAliasSection(aliases) => {
            let mut aliases = aliases.clone().into_iter().flatten();
            aliases.any(|alias| match alias {
                ComponentAlias::InstanceExport { kind, .. } => is_code(kind),
                ComponentAlias::Outer { kind, .. } => {
                    matches!(kind, Outer::CoreModule | Outer::Component)
                }
                ComponentAlias::CoreInstanceExport { .. } => false,
            })
        }
        Payload::ComponentInstanceSection(instances) => {
            let mut instances = instances.clone().into_iter().flatten();
            instances.any(|instance| match instance {
                ComponentInstance::Instantiate { args, .. } => {
                    args.iter().any(|arg| is_code(arg.kind))
                }
                ComponentInstance::FromExports(exports) => {
                    exports.iter().any(|export| is_code(export.kind))
                }
            })
        }
        _ => false,
    }
}
