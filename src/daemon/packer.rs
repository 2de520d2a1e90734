//! Packs the components that are stored whole, once no node needs them so.

use std::time::Duration;

use crate::{
    clock,
    sandbox::pack,
    store::{Store, StoreError, StoredComponent},
};

/// An upload that began within the upgrade window can be committed after it.
const INTERVAL: Duration = Duration::from_secs(600);

pub(super) struct Packer {
    pub store: Store,
    pub stores_whole_until: i64,
}

impl Packer {
    pub async fn run(self, first_pause: Duration) {
        clock::sleep(first_pause).await;
        clock::sleep_until_ms(self.stores_whole_until).await;
        loop {
            if let Err(error) = self.pack_all().await {
                tracing::warn!(%error, "cannot pack a stored component, and will try again");
            }
            clock::sleep(INTERVAL).await;
        }
    }

    async fn pack_all(&self) -> anyhow::Result<()> {
        for digest in self.store.whole_components().await? {
            let component = match self.store.component(digest.clone()).await {
                Ok(StoredComponent::Whole(component)) => component,
                // Another node has packed or deleted it.
                Ok(StoredComponent::Parts(_)) | Err(StoreError::Outdated) => continue,
                Err(error) => return Err(error.into()),
            };
            let parts = tokio::task::spawn_blocking(move || pack(&component)).await??;
            self.store.replace_with_parts(digest, parts).await?;
        }
        Ok(self.store.drop_orphaned_parts().await?)
    }
}
