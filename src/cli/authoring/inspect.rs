//! `berth inspect`.

use std::path::Path;

use anyhow::Result;
use bytesize::ByteSize;
use http::Method;

use crate::cli::{
    client::{Client, Refused},
    component::load,
    output::{offers, plain},
};

#[derive(clap::Args)]
pub struct Inspect {
    /// A file, or an oci:// reference.
    #[arg(default_value = "plugin.wasm")]
    source: String,
    /// Print JSON.
    #[arg(long)]
    json: bool,
}

impl Inspect {
    pub async fn run(self) -> Result<()> {
        let component = load(&self.source, Path::new("")).await?;
        let flags = ["--listen=127.0.0.1:0", "--max-instances=4"].map(str::to_owned);
        super::with_private_daemon(&flags, self.json, async |client| {
            self.show(client, component).await
        })
        .await
    }

    async fn show(&self, client: &Client, component: bytes::Bytes) -> Result<()> {
        let size = ByteSize(component.len() as u64);
        let request = client.request(Method::POST, "/v1/inspect").body(component);
        let found = client.answer(request).await.map_err(|error| {
            error
                .downcast::<Refused>()
                .map_or_else(|other| other, |refused| anyhow::anyhow!(refused.detail))
        })?;
        let imports = plain(&found["imports"]);
        let grants = [
            (
                &["wasi:http/outgoing-handler", "berth:runtime/http"][..],
                "allowed_hosts, if it makes HTTP requests",
            ),
            (
                &["berth:runtime/environment", "wasi:config/"],
                "config and secrets, for the variables that it reads",
            ),
            (&["berth:plugin/kv"], "key-value state, if it keeps any"),
        ];
        let needs: String = grants
            .iter()
            .filter(|(names, _)| names.iter().any(|name| imports.contains(name)))
            .map(|(_, need)| format!("\n  needs: {need}"))
            .collect();
        client.print(
            &found,
            format!(
                "{} ({size})\n  digest: {}{}{needs}\n  imports: {imports}",
                self.source,
                plain(&found["digest"]),
                offers(&found)
            ),
        );
        Ok(())
    }
}
