//! How a budget asks for a holding back.

use std::{
    cell::Cell,
    future::poll_fn,
    sync::OnceLock,
    task::{Context, Poll},
};

use futures_util::task::AtomicWaker;

thread_local! {
    static IS_REVOKING: Cell<bool> = const { Cell::new(false) };
}

/// Tells a waker that the work which it wakes is about to end, and so should not wait its turn.
pub fn is_revoking() -> bool {
    IS_REVOKING.get()
}

/// The owner of a holding that can be taken back.
pub trait Revocable: Send + Sync + 'static {
    /// Makes the owner drop its holding, now or soon. `resource` names the budget that asks.
    fn revoke(&self, resource: &'static str);
}

/// A signal for the one Tokio task that owns some holdings, and that ends its work to give them back.
#[derive(Default)]
pub struct Revocation {
    resource: OnceLock<&'static str>,
    waker: AtomicWaker,
}

impl Revocation {
    pub fn is_revoked(&self) -> bool {
        self.resource.get().is_some()
    }

    /// Gives the name of the resource that ran short.
    pub fn poll_revoked(&self, context: &mut Context<'_>) -> Poll<&'static str> {
        self.waker.register(context.waker());
        match self.resource.get() {
            Some(resource) => Poll::Ready(resource),
            None => Poll::Pending,
        }
    }

    pub async fn revoked(&self) -> &'static str {
        poll_fn(|context| self.poll_revoked(context)).await
    }
}

impl Revocable for Revocation {
    fn revoke(&self, resource: &'static str) {
        self.resource.get_or_init(|| resource);
        IS_REVOKING.set(true);
        self.waker.wake();
        IS_REVOKING.set(false);
    }
}
