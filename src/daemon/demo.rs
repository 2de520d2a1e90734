//! The server that `--demo` adds.

use bytes::Bytes;

use crate::{
    access::digest,
    catalog::{Auth, Catalog, ServerSettings},
    changes::{Actor, ChangeError, Editor, PluginPath, Upload},
};

const COMPONENT: &[u8] = include_bytes!("../../plugins/dist/demo.wasm");

/// Leaves alone whatever is there already.
pub(super) async fn install(catalog: &Catalog, editor: &Editor) -> Result<(), ChangeError> {
    let editor = editor.acting_as(Actor {
        name: Some("--demo".into()),
        ..Actor::default()
    });
    let path = PluginPath {
        tenant: "demo".into(),
        server: "tools".into(),
        plugin: "demo".into(),
    };
    if catalog.tenant(&path.tenant).is_none() {
        editor.put_tenant(&path.tenant, &Default::default()).await?;
    }
    let server = catalog
        .server(&path.tenant, &path.server)
        .map(|(_, server)| server);
    if server.is_none() {
        editor
            .put_server(
                &path.tenant,
                &path.server,
                &ServerSettings {
                    auth: Auth::None,
                    ..Default::default()
                },
            )
            .await?;
    }
    let active = server.and_then(|server| server.plugins.get(&path.plugin)?.active.clone());
    if active.is_none_or(|release| release.row.digest != digest(COMPONENT)) {
        let upload = Upload {
            component: Bytes::from_static(COMPONENT),
            signature: None,
            stage: None,
            grants: false,
        };
        let tenant = catalog.find_tenant(&path.tenant)?;
        let compiled = editor.compile_upload(&tenant, upload).await?;
        editor.add_version(&path, compiled).await?;
    }
    Ok(())
}

pub(super) fn request_to_paste(base_url: &str) -> String {
    format!(
        r#"
Try the demo:

curl {base_url}/mcp/demo/tools \
  -H 'Content-Type: application/json' -H 'MCP-Protocol-Version: 2026-07-28' \
  -H 'Mcp-Method: tools/call' -H 'Mcp-Name: echo' \
  -d '{{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {{
        "name": "echo", "arguments": {{"text": "hi"}},
        "_meta": {{"io.modelcontextprotocol/protocolVersion": "2026-07-28",
                  "io.modelcontextprotocol/clientCapabilities": {{}}}}}}}}'
"#
    )
}
