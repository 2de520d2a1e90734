//! Writes one component of a shell, in which core modules and core instances have new indices.

use wasm_encoder::{
    Alias, Component, ComponentAliasSection, ComponentImportSection, ComponentOuterAliasKind,
    ComponentSectionId, ComponentTypeRef, CoreTypeSection, InstanceSection, ModuleArg, ModuleType,
    RawSection,
    reencode::{Reencode, ReencodeComponent},
};
use wasmparser::{
    ComponentAliasSectionReader, ComponentInstance, ComponentInstanceSectionReader, Instance,
    InstanceSectionReader,
};

use super::core_module::MEMORY_MODULE;

/// The new form of one component, and where its core modules and instances have gone.
#[derive(Default)]
pub(super) struct Scope {
    pub output: Component,
    /// By old index.
    pub modules: Vec<MovedModule>,
    /// New indices, by old index.
    instances: Vec<u32>,
    core_type_count: u32,
    module_count: u32,
    instance_count: u32,
    /// What the instances of shared modules take in one instance of this component.
    pub shared_instance_bytes: usize,
    /// The same for each component that is nested in it, by index.
    pub nested_instance_bytes: Vec<usize>,
}

#[derive(Clone, Copy)]
pub(super) struct MovedModule {
    pub index: u32,
    /// The index of the module that now has its memory.
    pub memory: Option<u32>,
    /// 0 unless it is shared.
    pub shared_instance_bytes: usize,
}

impl Scope {
    pub fn copy(&mut self, id: u8, data: &[u8]) {
        self.output.section(&RawSection { id, data });
    }

    pub fn define_module(&mut self, bytes: &[u8]) -> u32 {
        self.copy(ComponentSectionId::CoreModule as u8, bytes);
        next(&mut self.module_count)
    }

    /// Only the outermost component imports modules. It has no other core types.
    pub fn import_module(&mut self, name: &str, module_type: &ModuleType) -> u32 {
        let mut types = CoreTypeSection::new();
        types.ty().module(module_type);
        let mut imports = ComponentImportSection::new();
        imports.import(
            name,
            ComponentTypeRef::Module(next(&mut self.core_type_count)),
        );
        self.output.section(&types).section(&imports);
        next(&mut self.module_count)
    }

    /// The index here of a module of the component that is `depth` levels further out.
    pub fn reach_module(&mut self, depth: u32, index: u32) -> u32 {
        if depth == 0 {
            return index;
        }
        let mut aliases = ComponentAliasSection::new();
        aliases.alias(Alias::Outer {
            kind: ComponentOuterAliasKind::CoreModule,
            count: depth,
            index,
        });
        self.output.section(&aliases);
        next(&mut self.module_count)
    }

    pub fn add_instances(&mut self, instances: InstanceSectionReader) -> Option<()> {
        let mut section = InstanceSection::new();
        for instance in instances {
            match instance.ok()? {
                Instance::Instantiate { module_index, args } => {
                    let module = *self.modules.get(module_index as usize)?;
                    let mut new_args = Vec::new();
                    for arg in args {
                        let index = *self.instances.get(arg.index as usize)?;
                        new_args.push((arg.name, ModuleArg::Instance(index)));
                    }
                    // Each instance gets a memory of its own, as it did before.
                    if let Some(memory) = module.memory {
                        section.instantiate(memory, Vec::<(&str, ModuleArg)>::new());
                        let index = next(&mut self.instance_count);
                        new_args.push((MEMORY_MODULE, ModuleArg::Instance(index)));
                    }
                    section.instantiate(module.index, new_args);
                    self.shared_instance_bytes += module.shared_instance_bytes;
                }
                exports => self.parse_instance(&mut section, exports).ok()?,
            }
            self.instances.push(next(&mut self.instance_count));
        }
        self.output.section(&section);
        Some(())
    }

    pub fn count_nested_instances(
        &mut self,
        instances: ComponentInstanceSectionReader,
    ) -> Option<()> {
        for instance in instances {
            if let ComponentInstance::Instantiate {
                component_index, ..
            } = instance.ok()?
            {
                self.shared_instance_bytes +=
                    self.nested_instance_bytes.get(component_index as usize)?;
            }
        }
        Some(())
    }

    pub fn add_aliases(&mut self, aliases: ComponentAliasSectionReader) -> Option<()> {
        let mut section = ComponentAliasSection::new();
        for alias in aliases {
            section.alias(self.component_alias(alias.ok()?).ok()?);
        }
        self.output.section(&section);
        Some(())
    }
}

impl Reencode for Scope {
    type Error = std::convert::Infallible;
}

impl ReencodeComponent for Scope {
    fn instance_index(&mut self, old: u32) -> u32 {
        self.instances[old as usize]
    }
}

fn next(count: &mut u32) -> u32 {
    *count += 1;
    *count - 1
}
