//! Variants of a plugin that berth has not seen before.

use std::borrow::Cow;

use wasm_encoder::{
    BlockType, CodeSection, ComponentSection, ConstExpr, CustomSection, DataSection, Function,
    FunctionSection, MemArg, MemorySection, MemoryType, Module, ModuleSection, TypeSection,
    ValType,
};

const PAGE_BYTES: usize = 1 << 16;

/// The same plugin under a digest that depends on `salt`.
pub fn salted(plugin: &[u8], salt: usize) -> Vec<u8> {
    let mut component = plugin.to_vec();
    CustomSection {
        name: "salt".into(),
        data: Cow::Borrowed(&salt.to_le_bytes()),
    }
    .append_to_component(&mut component);
    component
}

/// The same plugin with one more module, which brings it to about `bytes`: half code and half data.
/// The code depends on `salt`, since berth compiles a module only once.
pub fn padded(plugin: &[u8], bytes: usize, salt: usize) -> Vec<u8> {
    let half = bytes.saturating_sub(plugin.len()) / 2;
    let mut types = TypeSection::new();
    types.ty().function([ValType::I32], [ValType::I32]);
    let (mut functions, mut code) = (FunctionSection::new(), CodeSection::new());
    while code.byte_len() < half {
        code.function(&filler(functions.len(), salt as i32));
        functions.function(0);
    }
    let mut memories = MemorySection::new();
    let minimum = half.div_ceil(PAGE_BYTES) as u64;
    memories.memory(MemoryType {
        minimum,
        maximum: None,
        memory64: false,
        shared: false,
        page_size_log2: None,
    });
    let mut data = DataSection::new();
    data.active(
        0,
        &ConstExpr::i32_const(0),
        (0..half).map(|offset| scramble(offset as u32) as u8),
    );

    let mut module = Module::new();
    module
        .section(&types)
        .section(&functions)
        .section(&memories)
        .section(&code)
        .section(&data);
    let mut component = plugin.to_vec();
    ModuleSection(&module).append_to_component(&mut component);
    component
}

/// Loads, branches, calls and stores, none of which the compiler can drop.
fn filler(index: u32, salt: i32) -> Function {
    let mut function = Function::new([]);
    let mut body = function.instructions();
    for step in 0..24 {
        let noise = scramble(index * 24 + step) ^ salt;
        let field = MemArg {
            offset: u64::from(noise as u16),
            align: 2,
            memory_index: 0,
        };
        body.local_get(0)
            .i32_load(field)
            .i32_const(noise)
            .i32_xor()
            .local_tee(0)
            .if_(BlockType::Empty);
        body.local_get(0)
            .local_get(0)
            .i32_const(noise.rotate_left(9))
            .i32_mul()
            .call(index / 2)
            .i32_store(field)
            .end();
    }
    body.local_get(0).end();
    function
}

fn scramble(number: u32) -> i32 {
    number
        .wrapping_mul(0x9e37_79b9)
        .rotate_left(13)
        .cast_signed()
}
