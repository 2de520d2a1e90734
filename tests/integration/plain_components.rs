//! Components that know nothing of berth.

use fastrand::Rng;

use crate::support::*;

const WIT: &str = r#"
package example:plain;

interface mirror {
    enum colour { red, green }
    flags rights { read, write }
    variant shape { dot, circle(f64), label(string) }
    record point { x: s32, y: option<s32> }
    record everything {
        /// Whether it is so.
        truth: bool,
        a: u8, b: s8, c: u16, d: s16, e: u32, f: s32, g: u64, h: s64, single: f32, double: f64,
        letter: char, text: string, bytes: list<u8>, points: list<point>, pair: tuple<string, u64>,
        maybe: option<string>, twice: option<option<u8>>, colour: colour, rights: rights, shape: shape,
        outcome: result<u8, string>, bare: result,
    }

    /// Returns what it is given.
    reflect: func(value: everything) -> everything;
    halve: func(number: u32) -> result<u32, string>;
}

interface handles {
    resource cursor;
    open: func() -> cursor;
}

world plain {
    export mirror;
    export handles;
}
"#;

/// A large parameter and a large result have the same layout in memory, so `reflect` returns its
/// pointer.
const MODULE: &str = r#"(module
    (memory (export "memory") 256)
    (global $next (mut i32) (i32.const 64))
    (data (i32.const 32) "odd")
    (func (export "cabi_realloc") (param i32 i32 i32 i32) (result i32)
        global.get $next
        (global.set $next (i32.and (i32.add (global.get $next) (i32.add (local.get 3) (i32.const 15))) (i32.const -8))))
    (func (export "example:plain/mirror#reflect") (param i32) (result i32) local.get 0)
    (func (export "example:plain/mirror#halve") (param $n i32) (result i32)
        (i32.store (i32.const 8) (i32.and (local.get $n) (i32.const 1)))
        (i32.store (i32.const 12) (select (i32.const 32) (i32.shr_u (local.get $n) (i32.const 1)) (i32.and (local.get $n) (i32.const 1))))
        (i32.store (i32.const 16) (i32.const 3))
        i32.const 8)
    (func (export "example:plain/handles#open") (result i32) unreachable))"#;

/// Past 53 bits, an integer comes back as text.
fn wide(number: i128) -> Value {
    if number.abs() < 1 << 53 {
        json!(number as i64)
    } else {
        json!(number.to_string())
    }
}

fn everything(rng: &mut Rng) -> Value {
    let pick =
        |rng: &mut Rng, choices: Value| rng.choice(choices.as_array().unwrap()).unwrap().clone();
    let text: String = (0..rng.usize(..8)).map(|_| rng.char(..)).collect();
    let unsigned = rng.u64(..) >> rng.u32(..64);
    let signed = rng.i64(..) >> rng.u32(..64);
    let double = f64::from(rng.i32(..)) / 1024.0;
    json!({
        "truth": rng.bool(), "a": rng.u8(..), "b": rng.i8(..), "c": rng.u16(..), "d": rng.i16(..), "e": rng.u32(..), "f": rng.i32(..),
        "g": pick(rng, json!([wide(unsigned.into()), wide(u64::MAX.into())])), "h": pick(rng, json!([wide(signed.into()), wide(i64::MIN.into())])),
        "single": pick(rng, json!([0.1, -2.5, "NaN", "inf"])), "double": pick(rng, json!([double, "-inf"])),
        "letter": rng.char(..), "text": text, "bytes": text.as_bytes(),
        "points": (0..rng.usize(..3)).map(|_| json!({"x": rng.i32(..), "y": pick(rng, json!([null, -1]))})).collect::<Vec<_>>(),
        "pair": [text, wide(unsigned.into())], "maybe": pick(rng, json!([null, text])), "twice": pick(rng, json!([null, {"some": null}, {"some": 7}])),
        "colour": pick(rng, json!(["red", "green"])), "rights": pick(rng, json!([[], ["write"], ["read", "write"]])),
        "shape": pick(rng, json!([{"dot": null}, {"circle": double}, {"label": text}])),
        "outcome": pick(rng, json!([{"ok": 1}, {"err": text}])), "bare": pick(rng, json!([{"ok": null}, {"err": null}])),
    })
}

#[tokio::test]
async fn each_function_is_a_tool_with_its_docs() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&[]).await;
    let [component, wit] =
        ["plain.wasm", "plain.wit"].map(|name| berth.setup.file(name).to_str().unwrap().to_owned());
    std::fs::write(&component, component_from(WIT, MODULE)).unwrap();
    std::fs::write(&wit, WIT).unwrap();
    assert_has(
        &berth
            .cli(&["push", "acme/tools", &component, "--wit", &wit])
            .await
            .ok(),
        "warning: function open is not a tool: it uses a resource",
    );
    let tools = &client.ask("tools/list", json!({})).await.result()["tools"];
    assert_eq!(each(tools, "name"), ["halve", "reflect"]);
    let value = &tools[1]["inputSchema"]["properties"]["value"];
    assert_eq!(
        (
            &tools[1]["description"],
            &value["properties"]["truth"]["description"]
        ),
        (
            &json!("Returns what it is given."),
            &json!("Whether it is so.")
        )
    );
    assert!(
        !value["required"]
            .as_array()
            .unwrap()
            .contains(&json!("maybe"))
    );
    assert_eq!(
        client.call("halve", json!({"number": 8})).await.result()["structuredContent"],
        json!({"result": 4})
    );
    assert_eq!(
        client
            .call("halve", json!({"number": 7}))
            .await
            .tool_error(),
        "odd"
    );
    assert_has(
        &client
            .call("halve", json!({"number": -1}))
            .await
            .tool_error(),
        "/number",
    );
    berth.configure("plain", json!({"prefix": "my_"})).await;
    assert_eq!(client.tools().await, ["my_halve", "my_reflect"]);
}

#[tokio::test]
async fn values_of_every_type_make_the_round_trip() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&[]).await;
    let mut rng = Rng::with_seed(3);
    berth
        .upload("plain", component_from(WIT, MODULE))
        .await
        .ok();
    let reflect = async |value: &Value| client.call("reflect", json!({"value": value})).await;
    for _ in 0..300 {
        let value = everything(&mut rng);
        assert_eq!(reflect(&value).await.json(), value);
    }
    let mut value = everything(&mut rng);
    value["g"] = u64::MAX.into();
    assert_eq!(reflect(&value).await.json()["g"], u64::MAX.to_string());
    value["g"] = "18446744073709551616".into();
    assert_has(
        &reflect(&value).await.tool_error(),
        "out of its type's range",
    );
}
