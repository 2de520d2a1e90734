//! A component that is split answers as it does whole.

use berth::internals::{StoredComponent, Thresholds, digest, pack, split_component, unpack};
use wasm_encoder::ComponentSection;

use crate::support::*;

/// A component with a section of core types is never split, and an empty one changes nothing else.
fn unsplittable(component: &[u8]) -> Vec<u8> {
    let mut whole = component.to_vec();
    wasm_encoder::CoreTypeSection::new().append_to_component(&mut whole);
    assert!(
        split_component(&whole, Thresholds::DEFAULT)
            .modules
            .is_empty()
    );
    whole
}

/// The module `$m`, with a snapshot. Its function `f` mixes a word of the memory with its argument,
/// writes that back and returns it, and traps beyond the memory's end.
fn module(extra: &str) -> String {
    let code = large_code(1);
    let mut random = fastrand::Rng::with_seed(1);
    let snapshot: String = (0..600_000).map(|_| random.alphanumeric()).collect();
    format!(
        r#"(core module $m {extra} (memory (export "memory") 10 12) {code}
            (func $f (export "f") (param i32) (result i32)
                (i32.store (local.get 0) (i32.add (i32.load (local.get 0)) (local.get 0)))
                (i32.add (i32.load (local.get 0)) (memory.grow (i32.const 1))))
            (data (i32.const 16) "{snapshot}")
            (data (i32.const 20) "overlaps"))"#
    )
}

fn export(name: &str, instance: &str) -> String {
    format!(
        r#"(func (export "{name}") (param "at" u32) (result u32)
            (canon lift (core func {instance} "f")))"#
    )
}

struct Case {
    name: &'static str,
    /// The body of a component that exports `x` and `y`.
    text: String,
    shared_modules: usize,
    keeps_snapshot_in_shell: bool,
}

fn cases() -> Vec<Case> {
    let once = format!(
        "(core instance $i (instantiate $m)) {} {}",
        export("x", "$i"),
        export("y", "$i")
    );
    let with_library = |needs: &str| {
        format!(
            r#"{} (core instance $i (instantiate $m))
            (core module $library (import "main" "memory" (memory {needs})) {}
                (func (export "f") (param i32) (result i32) (i32.load (local.get 0))))
            (core instance $l (instantiate $library
                (with "main" (instance (export "memory" (memory $i "memory"))))))
            {} {}"#,
            module(""),
            large_code(2),
            export("x", "$i"),
            export("y", "$l")
        )
    };
    let case = |name, text, shared_modules, keeps_snapshot_in_shell| Case {
        name,
        text,
        shared_modules,
        keeps_snapshot_in_shell,
    };
    let start = "(func $s (drop (call $f (i32.const 16)))) (start $s)";
    let passive = r#"(data $d "late")
        (func $s (memory.init $d (i32.const 16) (i32.const 0) (i32.const 4))) (start $s)"#;
    let twice = format!(
        "{} (core instance $i (instantiate $m)) (core instance $j (instantiate $m)) {} {}",
        module(""),
        export("x", "$i"),
        export("y", "$j")
    );
    let nested = format!(
        r#"(core module) (component $outer (component $inner {m} {once})
            (instance $n (instantiate $inner)) (export "x" (func $n "x")))
        {m} (core instance $i (instantiate $m))
        (instance $o (instantiate $outer)) (export "x" (func $o "x")) {}"#,
        export("y", "$i"),
        m = module(""),
    );
    let aliased = format!(
        r#"{} (component $inner (alias outer 1 0 (core module $m)) {once})
        (instance $n (instantiate $inner)) (export "x" (func $n "x")) (export "y" (func $n "y"))"#,
        module("")
    );
    vec![
        case(
            "a start function",
            format!("{} {once}", module(start)),
            1,
            true,
        ),
        case(
            "passive data",
            format!("{} {once}", module(passive)),
            1,
            false,
        ),
        case(
            "two memories",
            format!("{} {once}", module("(memory 10)")),
            1,
            false,
        ),
        case("two instances", twice, 1, true),
        case("nested components", nested, 1, true),
        case("a library", with_library("1"), 2, true),
        case(
            "a library that needs the whole memory",
            with_library("10"),
            0,
            true,
        ),
        case("an aliased module", aliased, 0, true),
    ]
}

#[tokio::test]
async fn every_shape_of_component_answers_alike_split_and_whole() {
    let berth = Setup::sqlite().start().await;
    let clients = [berth.host(&[]).await, berth.host_for("whole", &[]).await];
    let mut random = fastrand::Rng::with_seed(7);
    for case in cases() {
        let component = wat::parse_str(format!("(component {})", case.text)).unwrap();
        let split = split_component(&component, Thresholds::DEFAULT);
        assert_eq!(
            (split.modules.len(), split.shell.len() > 600_000),
            (case.shared_modules, case.keeps_snapshot_in_shell),
            "{}",
            case.name
        );
        let whole = unsplittable(&component);
        berth.upload("p", component).await.ok();
        berth
            .upload_to("/v1/tenants/whole/servers/tools/plugins/p", whole)
            .await
            .ok();
        let mut successes = 0;
        for _ in 0..40 {
            let tool = random.choice(["x", "y"]).unwrap();
            let at = random
                .choice([16, 20, 24, 599_000, 700_000, 790_000])
                .unwrap();
            let split = clients[0].call(tool, json!({"at": at})).await.result();
            let whole = clients[1].call(tool, json!({"at": at})).await.result();
            assert_eq!(
                split["content"], whole["content"],
                "{}: {tool} at {at}",
                case.name
            );
            successes += usize::from(split["isError"] != true);
        }
        assert!((10..40).contains(&successes), "{}: {successes}", case.name);
    }
}

#[tokio::test]
async fn a_real_plugin_answers_alike_split_and_whole() {
    let berth = Setup::sqlite().start().await;
    let split = berth.host(&["demo"]).await;
    let whole = berth.host_for("whole", &[]).await;
    let demo = bundled("demo");
    assert!(
        !split_component(&demo, Thresholds::DEFAULT)
            .modules
            .is_empty()
    );
    let route = "/v1/tenants/whole/servers/tools/plugins/demo";
    berth.upload_to(route, unsplittable(&demo)).await.ok();
    assert_eq!(split.tools().await, whole.tools().await);
    for (tool, arguments) in [
        ("echo", json!({"text": "h\u{e9}llo"})),
        ("count_primes", json!({"below": 10_000})),
        ("note_set", json!({"name": "a", "text": "b"})),
    ] {
        assert_eq!(
            split.call(tool, arguments.clone()).await.text(),
            whole.call(tool, arguments).await.text()
        );
    }
}

#[test]
fn any_bytes_come_back_from_their_parts() {
    let mut random = fastrand::Rng::with_seed(3);
    let whole = bundled("redact");
    assert!(pack(&whole).unwrap().len() > 2);
    for _ in 0..20 {
        let mut bytes = whole[..random.usize(1..=whole.len())].to_vec();
        let changed = random.usize(..bytes.len().min(2000));
        bytes[changed] = random.u8(..);
        let parts = || StoredComponent::Parts(pack(&bytes).unwrap());
        assert!(unpack(parts(), &digest(&bytes)).unwrap() == bytes);
        assert!(unpack(parts(), &digest(b"other")).is_err());
    }
}
