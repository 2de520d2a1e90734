//! Lists, made on a compute thread unless they are ready.

use super::Dispatcher;
use crate::{
    catalog::{Caller, Paging},
    protocol::{ListKind, Reply, RpcError, Version},
};

impl Dispatcher {
    pub(super) fn paging<'a>(&self, caller: &'a Caller, cursor: Option<&'a str>) -> Paging<'a> {
        Paging { access: caller.access(), cursor, size: self.config.page_size }
    }

    pub(super) async fn list(
        &self,
        caller: &Caller,
        kind: ListKind,
        version: Version,
        cursor: Option<String>,
    ) -> Result<Reply, RpcError> {
        let offer = self.catalog.offer(caller).await?;
        if let Some(page) = offer.ready_list(kind, version, self.paging(caller, cursor.as_deref())) {
            return Ok(Reply::Listing(page));
        }
        let (offer, lister, size) = (offer.clone(), caller.clone(), self.config.page_size);
        let work = async move {
            offer.list(kind, version, Paging { access: lister.access(), cursor: cursor.as_deref(), size })
        };
        Box::pin(self.catalog.compute.run(&caller.tenant.account, work)).await.map(Reply::Listing)
    }
}
