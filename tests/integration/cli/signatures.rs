//! The bundles that cosign writes, in `push` and `apply`.

use super::write_file;
use crate::support::*;

fn fixture(name: &str) -> String {
    format!("{}/tests/fixtures/cosign/{name}", root().display())
}

fn text_of(name: &str) -> String {
    std::fs::read_to_string(fixture(name)).unwrap()
}

async fn with_signing_key() -> Berth {
    let berth = Setup::sqlite().start().await;
    let settings = json!({"signing_keys": [text_of("cosign.pub")]});
    berth.put(TENANT, settings).await;
    berth
}

#[tokio::test]
async fn push_takes_either_kind_of_bundle() {
    let berth = with_signing_key().await;
    let push = async |component: &str, bundle: &str| {
        let bundle = write_file(&berth, "bundle.json", bundle);
        let arguments = ["push", "acme/tools/p", component, "--signature", &bundle];
        berth.cli(&arguments).await
    };
    let signed = fixture("signed.wasm");
    let bundle = text_of("signed.sigstore.json");
    let indented = format!("{:#}\n", serde_json::from_str::<Value>(&bundle).unwrap());
    let from_windows = format!("\u{feff}{}", indented.replace('\n', "\r\n"));
    for bundle in [&bundle, &from_windows, &text_of("signed.old-bundle.json")] {
        push(&signed, bundle).await.ok();
    }
    let other = write_file(&berth, "other.wasm", tiny_component("t", 1));
    assert_has(&push(&other, &bundle).await.failed(), "not of this file");
    for (bundle, fault) in [
        (&bundle[..40], "bundle.json: the bundle is not JSON"),
        (r#"{"dsseEnvelope": {}}"#, "holds an attestation"),
        ("{}", "holds no signature"),
        ("", "neither a Base64 signature nor a bundle"),
        ("Wrote bundle to file x.json", "neither a Base64 signature"),
    ] {
        assert_has(&push(&signed, bundle).await.failed(), fault);
    }
}

#[tokio::test]
async fn apply_takes_a_bundle_by_its_path_or_in_place() {
    let berth = with_signing_key().await;
    let bundle = text_of("signed.sigstore.json");
    let parsed: Value = serde_json::from_str(&bundle).unwrap();
    let bare = parsed["messageSignature"]["signature"].as_str().unwrap();
    write_file(&berth, "team/signed.sigstore.json", &bundle);
    let apply = async |signature: &str| {
        let source = fixture("signed.wasm");
        let text = format!(
            "[tenants.acme.servers.tools.plugins.p]\nsource = '{source}'\n\
             signature = '''{signature}'''\n"
        );
        let file = write_file(&berth, "team/berth.toml", text);
        berth.cli(&["apply", "acme", "-f", &file]).await
    };
    for signature in ["signed.sigstore.json", &bundle, bare] {
        apply(signature).await.ok();
        let plugin = berth.get(&format!("{SERVER}/plugins/p")).await;
        assert_eq!(plugin["signature"], bare);
        berth.delete(SERVER).await;
    }
    assert_has(
        &apply("absent.json").await.failed(),
        "berth.toml:3: cannot read",
    );
    assert_has(&apply("AAAA").await.failed(), "has no signature by");
}
