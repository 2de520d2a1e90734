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
    let locals_and_blocks = with_code(&format!("(func {locals} {writes})"));
    [
        ("40 nested components", doubling(40)),
        ("16 nested components", doubling(16)),
        ("8,000 locals and blocks", locals_and_blocks),
        ("200,000 functions", with_code(&"(func)".repeat(200_000))),
        ("250 instances of 50,000 globals", many_globals()),
        ("400 sparse memories", sparse_memories(400, 90_000)),
    ]
    .map(|(name, text)| Hostile {
        name,
        component: wat::parse_str(text).expect("it is valid"),
    })
    .into()
}

/// Modules that each have two bytes of data, `gap` bytes apart.
pub fn sparse_memories(count: usize, gap: usize) -> String {
    let module = format!(
        r#"(core module (memory 256) (data (i32.const 0) "a") (data (i32.const {gap}) "b"))"#
    );
    with_items(&module.repeat(count), "")
}

/// A module that is large enough to be shared, in a nested component that is instantiated often.
fn many_globals() -> String {
    let globals = "(global (mut i32) (i32.const 1))".repeat(50_000);
    let code = "(nop)".repeat(10_000);
    let instances = "(instance (instantiate $c))".repeat(250);
    with_items(
        &format!(
            "(component $c (core module {globals} (func {code})) (core instance (instantiate 0)))
         {instances}"
        ),
        "",
    )
}

/// Each level instantiates the one within it twice.
fn doubling(levels: usize) -> String {
    let innermost = "(component (core module) (core instance (instantiate 0)))".to_owned();
    (0..levels).fold(innermost, |inner, _| {
        format!("(component {inner} (instance (instantiate 0)) (instance (instantiate 0)))")
    })
}

fn with_code(functions: &str) -> String {
    with_items("", functions)
}

/// A component with one tool, and with these further items and functions.
fn with_items(items: &str, functions: &str) -> String {
    format!(
        r#"(component {items}
            (core module $m (func (export "f") (result i32) i32.const 1) {functions})
            (core instance $i (instantiate $m))
            (func (export "one") (result u32) (canon lift (core func $i "f"))))"#
    )
}
