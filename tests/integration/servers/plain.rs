//! Plain components as common toolchains make them.

use crate::support::*;

/// `setting` returns what `wasi:config` has under a name: the import's result has its own layout.
fn component(version: &str) -> Vec<u8> {
    let wit = format!(
        "package example:plain;
         world plain {{
             import wasi:config/store@{version};
             export setting: func(name: string) -> result<option<string>, string>;
             export exports: interface {{ init: func(); }}
         }}
         package wasi:config@{version} {{
             interface store {{
                 variant error {{ upstream(string), io(string) }}
                 get: func(key: string) -> result<option<string>, error>;
             }}
         }}"
    );
    let module = format!(
        r#"(module
            (import "wasi:config/store@{version}" "get" (func $get (param i32 i32 i32)))
            (memory (export "memory") 1)
            (func (export "cabi_realloc") (param i32 i32 i32 i32) (result i32) i32.const 64)
            (func (export "setting") (param i32 i32) (result i32)
                (call $get (local.get 0) (local.get 1) (i32.const 8))
                i32.const 8)
            (func (export "exports#init")))"#
    );
    component_from(&wit, &module)
}

#[tokio::test]
async fn only_the_authors_functions_are_tools_and_config_is_served() {
    let berth = Setup::sqlite().start().await;
    let client = berth.host(&[]).await;
    for name in ["granted", "other"] {
        let route = format!("{TENANT}/secrets/{name}");
        berth.put(&route, json!({"value": "hush"})).await;
    }
    let settings = json!({"config": {"city": "Oslo"}, "secrets": ["granted"]});
    berth.configure("plain", settings).await;
    for version in ["0.2.0-draft", "0.2.0-rc.1"] {
        berth.upload("plain", component(version)).await.ok();
        assert_eq!(client.tools().await, ["setting"]);
        for (name, value) in [("city", "Oslo"), ("granted", "hush"), ("other", "null")] {
            assert_eq!(
                client.call("setting", json!({"name": name})).await.text(),
                value
            );
        }
    }
}
