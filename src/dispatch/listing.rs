//! The requests that are answered from the catalog alone.

use std::sync::Arc;

use super::requester::Requester;
use crate::{
    catalog::{Caller, Catalog, Paging, ServerIndex},
    protocol::{ListKind, Reply, RpcError, Version},
    scheduler::Work,
};

pub(super) async fn introduce(caller: &Caller, version: Version) -> Result<Reply, RpcError> {
    let index = caller.index().await?;
    Ok(Reply::Listing(index.introduction(&caller.server, version)))
}

pub(super) async fn skill(caller: &Caller, uri: String) -> Result<Reply, RpcError> {
    let index = caller.index().await?;
    index.skill(&uri, caller.access()).map(Reply::Listing)
}

pub(super) async fn list(
    requester: Requester<'_>,
    kind: ListKind,
    cursor: Option<String>,
    page_size: usize,
) -> Result<Reply, RpcError> {
    let caller = requester.caller;
    let version = requester.client.version;
    if cursor.is_none()
        && caller.access().is_unrestricted()
        && let Some(page) = caller.index().await?.ready_list(kind, version)
    {
        return Ok(Reply::Listing(page));
    }
    let make = move |index: &ServerIndex, paging: Paging| index.list(kind, version, paging);
    Box::pin(make_page(caller, cursor, page_size, make)).await
}

/// The tools of a server that mounts others'.
pub(super) async fn toolset(
    catalog: &Arc<Catalog>,
    requester: Requester<'_>,
    cursor: Option<String>,
    size: usize,
) -> Result<Reply, RpcError> {
    let catalog = catalog.clone();
    let caller = requester.caller.clone();
    let version = requester.client.version;
    let job = async move {
        let toolset = catalog.toolset(&caller).await?;
        let paging = Paging {
            access: caller.access(),
            cursor: cursor.as_deref(),
            size,
        };
        toolset.list(version, paging)
    };
    let tenant = &requester.caller.tenant.handle;
    tenant.run(Work::Unbounded, job).await.map(Reply::Listing)
}

pub(super) async fn directory(
    caller: &Caller,
    uri: String,
    cursor: Option<String>,
    page_size: usize,
) -> Result<Reply, RpcError> {
    let make = move |index: &ServerIndex, paging: Paging| index.directory(&uri, paging);
    make_page(caller, cursor, page_size, make).await
}

async fn make_page(
    caller: &Caller,
    cursor: Option<String>,
    size: usize,
    make: impl FnOnce(&ServerIndex, Paging) -> Result<Arc<str>, RpcError> + Send + 'static,
) -> Result<Reply, RpcError> {
    let index = caller.index().await?.clone();
    let lister = caller.clone();
    let job = async move {
        let paging = Paging {
            access: lister.access(),
            cursor: cursor.as_deref(),
            size,
        };
        make(&index, paging)
    };
    let page = caller.tenant.handle.run(Work::Unbounded, job).await?;
    Ok(Reply::Listing(page))
}
