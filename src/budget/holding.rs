//! What a party has taken from a budget, and the ways to take it without waiting.

use std::sync::{Arc, Weak, atomic::Ordering::SeqCst};

use super::{
    fairness::Leaving,
    ledger::{Claim, Share, try_add},
    revocation::Revocable,
};

/// A party cannot have more of this resource now.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Denied(pub &'static str);

/// A part of a budget, which is given back on drop.
pub struct Holding {
    share: Arc<Share>,
    amount: usize,
    claim: Option<Arc<Claim>>,
}

impl Share {
    /// A holding of nothing, to be grown.
    pub fn empty(self: &Arc<Self>) -> Holding {
        Holding {
            share: self.clone(),
            amount: 0,
            claim: None,
        }
    }

    pub fn try_take(self: &Arc<Self>, amount: usize) -> Result<Holding, Denied> {
        let mut holding = self.empty();
        holding.try_grow(amount)?;
        Ok(holding)
    }

    /// For those who will ask again, so it is not counted as a refusal.
    pub fn take_if_free(self: &Arc<Self>, amount: usize) -> Option<Holding> {
        let mut holding = self.empty();
        holding
            .grow_if_admitted(amount, Leaving::IsAwaited)
            .then_some(holding)
    }
}

impl Holding {
    pub fn amount(&self) -> usize {
        self.amount
    }

    /// Lets the budget take this back through `owner`, for a party that holds less.
    pub fn revocable(self, owner: &Arc<impl Revocable>) -> Self {
        let owner = Arc::downgrade(owner);
        self.revocable_through(owner)
    }

    pub fn revocable_through(mut self, owner: Weak<dyn Revocable>) -> Self {
        debug_assert!(self.claim.is_none(), "a holding has one owner");
        let claim = Arc::new(Claim {
            number: self.share.claims_made.fetch_add(1, SeqCst),
            amount: self.amount.into(),
            revoked_amount: 0.into(),
            owner,
        });
        self.share.claims.lock().insert(claim.number, claim.clone());
        self.claim = Some(claim);
        self
    }

    /// Returns false, and changes nothing, once the holding has been revoked.
    pub fn make_irrevocable(&mut self) -> bool {
        let mut claims = self.share.claims.lock();
        self.claim
            .take_if(|claim| claims.remove(&claim.number).is_some());
        self.claim.is_none()
    }

    pub fn try_grow(&mut self, amount: usize) -> Result<(), Denied> {
        if self.grow_if_admitted(amount, Leaving::CountsAsFree) {
            return Ok(());
        }
        Err(self.refuse())
    }

    /// Counts an amount that is in use already, even if that passes the capacity.
    pub fn force_grow(&mut self, amount: usize) {
        self.share.used.fetch_add(amount, SeqCst);
        self.share.budget.used.fetch_add(amount, SeqCst);
        self.add(amount);
    }

    /// The same, and sheds what is then over the capacity. That may revoke this very holding.
    pub fn displace(&mut self, amount: usize) {
        self.force_grow(amount);
        self.share.budget.shed();
    }

    pub(super) fn grow_if_admitted(&mut self, amount: usize, leaving: Leaving) -> bool {
        let share = &self.share;
        if !try_add(&share.used, amount, share.limit) {
            return false;
        }
        if !share.budget.admit(share, amount, leaving) {
            share.used.fetch_sub(amount, SeqCst);
            return false;
        }
        self.add(amount);
        true
    }

    pub(super) fn refuse(&self) -> Denied {
        self.share.budget.meter.refused.inc();
        Denied(self.share.budget.resource)
    }

    fn add(&mut self, amount: usize) {
        self.amount += amount;
        self.share.list_as_holder();
        if let Some(claim) = &self.claim {
            claim.amount.store(self.amount, SeqCst);
        }
    }
}

impl std::fmt::Debug for Holding {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(
            formatter,
            "{} of {}",
            self.amount, self.share.budget.resource
        )
    }
}

impl Drop for Holding {
    fn drop(&mut self) {
        let Self { share, amount, .. } = self;
        let budget = &share.budget;
        // In this order the amount is never counted as staying once it has been revoked.
        share.used.fetch_sub(*amount, SeqCst);
        budget.used.fetch_sub(*amount, SeqCst);
        if let Some(claim) = &self.claim
            && share.claims.lock().remove(&claim.number).is_none()
        {
            let revoked = claim.revoked_amount.load(SeqCst);
            share.leaving.fetch_sub(revoked, SeqCst);
            budget.leaving.fetch_sub(revoked, SeqCst);
        }
        if *amount > 0 {
            budget.wake_first_waiter();
        }
    }
}
