//! Tries a component that belongs to no server.

use bytes::Bytes;

use super::{
    ChangeError, Changed,
    vetting::{invalid_manifest, manifest_of},
};
use crate::{
    access::digest,
    catalog::{Catalog, Manifest, PluginSettings, Tenant},
    sandbox::{Grants, Program, Tenancy, egress::Connections},
    shard::Account,
};

pub struct Inspected {
    pub digest: String,
    pub manifest: Manifest,
    pub imports: Vec<String>,
    pub skipped_functions: Vec<String>,
}

impl Catalog {
    /// Under `tenant`'s limits, or the default ones. No row has the id 0, so it finds no state and leaves none.
    pub async fn inspect(&self, tenant: Option<&Tenant>, component: Bytes) -> Changed<Inspected> {
        let limits = tenant.map_or(&self.config.default_limits, |tenant| &tenant.limits);
        let account = tenant.map_or_else(|| Account::new(0), |tenant| tenant.account.clone());
        account.memory.set_limit(limits.memory_bytes as usize);
        let (library, hashed) = (&self.sandbox.library, component.clone());
        let digest = self
            .compute
            .run(&account, async move { digest(&hashed) })
            .await;
        self.check_not_blocked(&digest)
            .map_err(ChangeError::Forbidden)?;
        let shelf = library.load_upload(&digest, component.clone()).await?;
        let (connections, journal) = (
            Connections::new(self.config.egress.clone()),
            self.sandbox.journals.open(0, "inspect".into()),
        );
        let tenancy = Tenancy {
            account: account.clone(),
            connections,
            server_id: 0,
            journal,
        };
        let program = Program::new(
            &self.sandbox,
            shelf.clone(),
            tenancy,
            self.program_limits(limits, &PluginSettings::default()),
            Grants::default(),
        );
        let text = self
            .compute
            .run(&account, manifest_of(program, Some(component)))
            .await?
            .unwrap_or_default();
        let checked = library.in_background(move || {
            Manifest::parse(&text)
                .and_then(|manifest| manifest.compile_schemas().map(|()| manifest))
        });
        let (manifest, code) = (
            checked.await?.map_err(invalid_manifest)?,
            shelf.loaded().expect("it was loaded"),
        );
        // Spares the upload that usually follows a second compilation. A tenant could fill the disk this way.
        if tenant.is_none() {
            library.keep(&shelf).await;
        }
        Ok(Inspected {
            digest,
            manifest,
            imports: code.imports(),
            skipped_functions: code.skipped_functions().to_vec(),
        })
    }
}
