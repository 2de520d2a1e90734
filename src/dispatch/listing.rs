//! Lists, made on a compute thread unless they are ready.

use std::sync::Arc;

use super::Dispatcher;
use crate::{
    catalog::{Caller, Offer, Paging},
    protocol::{ListKind, Reply, RpcError, Version},
};

impl Dispatcher {
    pub(super) async fn list(
        &self,
        caller: &Caller,
        kind: ListKind,
        version: Version,
        cursor: Option<String>,
    ) -> Result<Reply, RpcError> {
        let is_common = cursor.is_none() && caller.access().is_unrestricted();
        match self
            .catalog
            .offer(caller)
            .await?
            .ready_list(kind, version)
            .filter(|_| is_common)
        {
            Some(page) => Ok(Reply::Listing(page)),
            None => {
                Box::pin(self.make_page(caller, cursor, move |offer, paging| {
                    offer.list(kind, version, paging)
                }))
                .await
            }
        }
    }

    pub(super) async fn make_page(
        &self,
        caller: &Caller,
        cursor: Option<String>,
        make: impl FnOnce(&Offer, Paging) -> Result<Arc<str>, RpcError> + Send + 'static,
    ) -> Result<Reply, RpcError> {
        let (offer, lister, size) = (
            self.catalog.offer(caller).await?.clone(),
            caller.clone(),
            self.config.page_size,
        );
        let work = async move {
            make(
                &offer,
                Paging {
                    access: lister.access(),
                    cursor: cursor.as_deref(),
                    size,
                },
            )
        };
        self.catalog
            .compute
            .run(&caller.tenant.account, work)
            .await
            .map(Reply::Listing)
    }
}
