//! What splitting needs of one core module: its sizes, its type, and its code without its memory.

use wasm_encoder::{
    Encode, EntityType, ExportKind, ExportSection, MemoryType, ModuleType, RawSection, SectionId,
    reencode::{self, Reencode},
};
use wasmparser::{BinaryReader, ExternalKind, Parser, Payload};

use super::validation::is_valid;

/// The module and the name under which separated code imports its memory.
pub(super) const MEMORY_MODULE: &str = "berth:snapshot";
const MEMORY_NAME: &str = "memory";

/// A valid core module.
pub(super) struct CoreModule<'a> {
    bytes: &'a [u8],
    /// All but the custom sections, and of those the names, which backtraces show.
    sections: Vec<RawSection<'a>>,
}

/// One module as two, which together behave as it did.
pub(super) struct Separated {
    /// Defines the memory with its data, and exports it.
    pub memory: Vec<u8>,
    /// Has all the rest, and imports the memory.
    pub code: Vec<u8>,
}

impl<'a> CoreModule<'a> {
    pub fn read(bytes: &'a [u8]) -> Option<Self> {
        let mut sections = Vec::new();
        for payload in Parser::new(0).parse_all(bytes) {
            let payload = payload.ok()?;
            if matches!(&payload, Payload::CustomSection(custom) if custom.name() != "name") {
                continue;
            }
            if let Some((id, range)) = payload.as_section() {
                let data = bytes.get(range)?;
                sections.push(RawSection { id, data });
            }
        }
        Some(Self { bytes, sections })
    }

    fn section(&self, id: SectionId) -> Option<&RawSection<'a>> {
        self.sections.iter().find(|section| section.id == id as u8)
    }

    pub fn size_of(&self, id: SectionId) -> usize {
        self.section(id).map_or(0, |section| section.data.len())
    }

    /// Returns `None` unless the module has one memory, of its own, whose data its code and its
    /// globals have no part in.
    pub fn separate_memory(&self) -> Option<Separated> {
        let items = Items::read(self.bytes)?;
        let [memory_type] = items.memories[..] else {
            return None;
        };
        let mut exports = ExportSection::new();
        exports.export(MEMORY_NAME, ExportKind::Memory, 0);
        let mut memory = wasm_encoder::Module::new();
        memory
            .section(self.section(SectionId::Memory)?)
            .section(&exports)
            .section(self.section(SectionId::Data)?);
        let separated = Separated {
            memory: memory.finish(),
            code: self.importing(memory_type)?,
        };
        // An offset that reads a global makes the first invalid, and `memory.init` the second.
        (is_valid(&separated.memory) && is_valid(&separated.code)).then_some(separated)
    }

    /// This module without its memory and data, and with an import in their place. No index moves,
    /// since the memory was the only one.
    fn importing(&self, memory: MemoryType) -> Option<Vec<u8>> {
        // Snapshots differ in size, and the code must not.
        let memory = MemoryType {
            minimum: memory.minimum.min(1),
            ..memory
        };
        let mut imports = Vec::new();
        match self.section(SectionId::Import) {
            Some(section) => {
                let mut reader = BinaryReader::new(section.data, 0);
                (reader.read_var_u32().ok()? + 1).encode(&mut imports);
                imports.extend(&section.data[reader.current_position()..]);
            }
            None => 1_u32.encode(&mut imports),
        }
        MEMORY_MODULE.encode(&mut imports);
        MEMORY_NAME.encode(&mut imports);
        EntityType::Memory(memory).encode(&mut imports);

        let mut code = wasm_encoder::Module::new();
        code.section(self.section(SectionId::Type)?);
        code.section(&RawSection {
            id: SectionId::Import as u8,
            data: &imports,
        });
        let left_out = [
            SectionId::Type,
            SectionId::Import,
            SectionId::Memory,
            SectionId::DataCount,
            SectionId::Data,
        ]
        .map(u8::from);
        for section in &self.sections {
            if !left_out.contains(&section.id) {
                code.section(section);
            }
        }
        Some(code.finish())
    }
}

/// What a component that imports a module must know of it.
pub(super) struct Interface {
    pub module_type: ModuleType,
    /// At least what wasmtime allocates for an instance, beside its memories and tables.
    pub instance_bytes: usize,
}

impl Interface {
    /// `None` if the module uses typed references or tags, which a module type cannot carry through
    /// wasmtime.
    pub fn of(module: &[u8]) -> Option<Self> {
        /// A function's reference, which is the largest entry.
        const BYTES_PER_ITEM: usize = 32;
        let items = Items::read(module)?;
        Some(Self {
            instance_bytes: (items.functions.len() + items.globals.len()) * BYTES_PER_ITEM,
            module_type: items.module_type,
        })
    }
}

/// The types in a module's index spaces, and the module's own.
#[derive(Default)]
struct Items {
    functions: Vec<u32>,
    tables: Vec<wasm_encoder::TableType>,
    memories: Vec<MemoryType>,
    globals: Vec<wasm_encoder::GlobalType>,
    module_type: ModuleType,
}

/// Converts types, and refuses those that refer to another type.
struct PlainTypes;

impl Reencode for PlainTypes {
    type Error = ();

    fn type_index(&mut self, _: u32) -> Result<u32, reencode::Error<()>> {
        Err(reencode::Error::UserError(()))
    }
}

impl Items {
    fn read(module: &[u8]) -> Option<Self> {
        let mut items = Self::default();
        for payload in Parser::new(0).parse_all(module) {
            items.add_section(payload.ok()?)?;
        }
        Some(items)
    }

    fn add_section(&mut self, payload: Payload) -> Option<()> {
        match payload {
            Payload::TypeSection(types) => {
                for function in types.into_iter_err_on_gc_types() {
                    let function = PlainTypes.func_type(function.ok()?).ok()?;
                    self.module_type.ty().func_type(&function);
                }
            }
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    let import = import.ok()?;
                    let entity = match import.ty {
                        wasmparser::TypeRef::Func(index) => EntityType::Function(index),
                        other => PlainTypes.entity_type(other).ok()?,
                    };
                    self.add(entity)?;
                    self.module_type.import(import.module, import.name, entity);
                }
            }
            Payload::FunctionSection(functions) => {
                for function in functions {
                    self.functions.push(function.ok()?);
                }
            }
            Payload::TableSection(tables) => {
                for table in tables {
                    self.tables
                        .push(PlainTypes.table_type(table.ok()?.ty).ok()?);
                }
            }
            Payload::MemorySection(memories) => {
                for memory in memories {
                    self.memories
                        .push(PlainTypes.memory_type(memory.ok()?).ok()?);
                }
            }
            Payload::GlobalSection(globals) => {
                for global in globals {
                    self.globals
                        .push(PlainTypes.global_type(global.ok()?.ty).ok()?);
                }
            }
            Payload::ExportSection(exports) => {
                for export in exports {
                    let export = export.ok()?;
                    let entity = self.get(export.kind, export.index as usize)?;
                    self.module_type.export(export.name, entity);
                }
            }
            _ => {}
        }
        Some(())
    }

    fn add(&mut self, entity: EntityType) -> Option<()> {
        match entity {
            EntityType::Function(index) => self.functions.push(index),
            EntityType::Table(table) => self.tables.push(table),
            EntityType::Memory(memory) => self.memories.push(memory),
            EntityType::Global(global) => self.globals.push(global),
            EntityType::Tag(_) | EntityType::FunctionExact(_) => return None,
        }
        Some(())
    }

    fn get(&self, kind: ExternalKind, index: usize) -> Option<EntityType> {
        Some(match kind {
            ExternalKind::Func => EntityType::Function(*self.functions.get(index)?),
            ExternalKind::Table => EntityType::Table(*self.tables.get(index)?),
            ExternalKind::Memory => EntityType::Memory(*self.memories.get(index)?),
            ExternalKind::Global => EntityType::Global(*self.globals.get(index)?),
            ExternalKind::Tag | ExternalKind::FuncExact => return None,
        })
    }
}
