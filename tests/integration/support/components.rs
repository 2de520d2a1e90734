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
