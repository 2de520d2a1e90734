//! Small components that are very costly to compile. The benchmark uploads these too.

pub struct Hostile {
    pub name: &'static str,
    pub component: Vec<u8>,
}

pub fn all() -> Vec<Hostile> {
    let locals = "(local i32)".repeat(8000);
    let writes: String = (0..8000)
        .map(|local| {
            format!("(block (br_if 0 (local.get {local})) (local.set {local} (i32.const 1)))")
        })
        .collect();
    let sparse =
        r#"(core module (memory 256) (data (i32.const 0) "a") (data (i32.const 16000000) "b"))"#;
    [
        ("40 nested components", doubling(40)),
        ("16 nested components", doubling(16)),
        (
            "8,000 locals and blocks",
            with_code(&format!("(func {locals} {writes})")),
        ),
        ("200,000 functions", with_code(&"(func)".repeat(200_000))),
        (
            "8 sparse memories",
            format!("(component {})", sparse.repeat(8)),
        ),
    ]
    .map(|(name, text)| Hostile {
        name,
        component: wat::parse_str(text).expect("it is valid"),
    })
    .into()
}

/// Each level instantiates the one within it twice.
fn doubling(levels: usize) -> String {
    let innermost = "(component (core module) (core instance (instantiate 0)))".to_owned();
    (0..levels).fold(innermost, |inner, _| {
        format!("(component {inner} (instance (instantiate 0)) (instance (instantiate 0)))")
    })
}

fn with_code(functions: &str) -> String {
    format!(
        r#"(component
            (core module $m (func (export "f") (result i32) i32.const 1) {functions})
            (core instance $i (instantiate $m))
            (func (export "one") (result u32) (canon lift (core func $i "f"))))"#
    )
}
