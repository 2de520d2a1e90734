//! Components to upload.

pub fn bundled(name: &str) -> Vec<u8> {
    std::fs::read(format!(
        "{}/plugins/dist/{name}.wasm",
        env!("CARGO_MANIFEST_DIR")
    ))
    .unwrap()
}

/// Knows nothing of berth, compiles in no time, and has one tool that returns `number`.
pub fn tiny_component(tool: &str, number: u32) -> Vec<u8> {
    wat::parse_str(format!(
        r#"(component
            (core module $m (func (export "f") (result i32) i32.const {number}))
            (core instance $i (instantiate $m))
            (func (export "{tool}") (result u32) (canon lift (core func $i "f"))))"#
    ))
    .unwrap()
}

/// A component of the one world in `wit`, made as a toolchain would from a core module.
pub fn component_from(wit: &str, module: &str) -> Vec<u8> {
    let mut resolve = wit_parser::Resolve::new();
    let package = resolve.push_str("plain.wit", wit).unwrap();
    let world = resolve.select_world(&[package], None).unwrap();
    let mut module = wat::parse_str(module).unwrap();
    wit_component::embed_component_metadata(
        &mut module,
        &resolve,
        world,
        wit_component::StringEncoding::UTF8,
    )
    .unwrap();
    wit_component::ComponentEncoder::default()
        .module(&module)
        .unwrap()
        .encode()
        .unwrap()
}

/// Functions that make a module large enough to be shared. They differ for each `variant`.
pub fn large_code(variant: u32) -> String {
    let filler = format!(
        "(func {})",
        format!("(drop (i32.const {variant}))").repeat(1000)
    );
    filler.repeat(4)
}

/// Like a JavaScript plugin: one module, whose code is the same in all such plugins, and whose
/// memory starts as a snapshot of 32 MiB. The tool `tool` returns `number`, which is in the snapshot.
/// `write` writes to that many pages of the snapshot, and `grow` adds pages. Both return how often
/// the instance has done either.
pub fn interpreted(tool: &str, number: u32) -> Vec<u8> {
    let code = large_code(0);
    let mut random = fastrand::Rng::with_seed(number.into());
    let snapshot: String = (0..600_000).map(|_| random.alphanumeric()).collect();
    let number: String = number
        .to_le_bytes()
        .map(|byte| format!("\\{byte:02x}"))
        .concat();
    wat::parse_str(format!(
        r#"(component
            (core module $m
                (memory 512)
                (global $calls (mut i32) (i32.const 0))
                {code}
                (func $count (result i32)
                    (global.set $calls (i32.add (global.get $calls) (i32.const 1)))
                    (global.get $calls))
                (func (export "number") (result i32) (i32.load (i32.const 0)))
                (func (export "write") (param i32) (result i32)
                    (memory.fill (i32.const 4) (i32.const 1) (i32.shl (local.get 0) (i32.const 16)))
                    (call $count))
                (func (export "grow") (param i32) (result i32)
                    (drop (memory.grow (local.get 0)))
                    (call $count))
                (data (i32.const 0) "{number}{snapshot}"))
            (core instance $i (instantiate $m))
            (func (export "{tool}") (result u32) (canon lift (core func $i "number")))
            (func (export "{tool}-write") (param "pages" u32) (result u32)
                (canon lift (core func $i "write")))
            (func (export "{tool}-grow") (param "pages" u32) (result u32)
                (canon lift (core func $i "grow"))))"#
    ))
    .unwrap()
}

/// The same component with a custom section of this name, and so with another digest.
pub fn with_note(mut component: Vec<u8>, note: &str) -> Vec<u8> {
    use wasm_encoder::ComponentSection;
    let section = wasm_encoder::CustomSection {
        name: note.into(),
        data: Default::default(),
    };
    section.append_to_component(&mut component);
    component
}
