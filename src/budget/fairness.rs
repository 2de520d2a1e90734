//! Who gets a resource when there is not enough for all.
//!
//! Anyone may take from the first seven eighths of a budget. The last eighth is a reserve, which a
//! party gets at only if it holds little:
//!
//! 1. It would hold at most a quarter of what stays free. That costs nobody anything.
//! 2. It would hold at most half of what the largest holder has, each for its weight. The largest
//!    holder then loses as much: first what it keeps spare, and then holdings that are in use.
//! 3. It would hold next to nothing, and the amount is free or can be had from what is spare.
//!
//! The factor of two keeps parties of about one size from ending each other's work in turn. Those
//! that press for more are soon refused, so a party that has not been refused lately is trusted with
//! more: as much as stays free, or nearly as much as the largest holder has.
//!
//! Among very many who press, an equal part of memory would be too small for even one upload. So that
//! budget gives each party that does not press an allowance, of which only a small part is counted.
//! That part is smaller still for a steady party, which so outlasts a surge of many others.

use std::{
    cmp::Reverse,
    collections::BinaryHeap,
    sync::{Arc, atomic::Ordering::SeqCst},
    time::Duration,
};

use tokio::time::Instant;

use super::{
    ledger::{Budget, Share, SpareOf},
    standing::Standing,
};

const RESERVE_DIVISOR: usize = 8;
const FREE_DIVISOR: usize = 4;
const LARGEST_DIVISOR: f64 = 2.0;
const TRUSTED_LARGEST_DIVISOR: f64 = 1.1;
const REFUSAL_REMEMBERED_FOR: Duration = Duration::from_secs(10);
/// An allowance is this part of the capacity.
const ALLOWANCE_DIVISOR: usize = 16;
/// Only this part of what it holds within its allowance is counted.
const COUNTED_DIVISOR: usize = 16;
const STEADY_COUNTED_DIVISOR: usize = 64;
/// A party with this part of the capacity holds next to nothing.
const SLIGHT_DIVISOR: usize = 256;
/// Finding the largest holder walks them all, so a flood of refusals shares one answer.
const LARGEST_TRUSTED_FOR: Duration = Duration::from_millis(5);
/// This walks them all too, and only decides whose spare things go.
const SLIGHTNESS_TRUSTED_FOR: Duration = Duration::from_millis(100);
/// Dropping spare things takes time on the thread of whoever asks.
const MAX_SPARE_DROPS: usize = 64;

/// Whether what has been revoked counts as free before it has come back.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Leaving {
    /// For those who cannot wait. The budget is then over its capacity for a moment.
    CountsAsFree,
    IsAwaited,
}

impl Budget {
    /// The capacity of a budget of which one party alone can take `amount`.
    pub fn capacity_for(amount: usize) -> usize {
        amount + amount / (RESERVE_DIVISOR - 1)
    }

    /// The part that anyone may take.
    fn common(&self) -> usize {
        let capacity = self.capacity();
        capacity - capacity / RESERVE_DIVISOR
    }

    fn slight(&self) -> usize {
        (self.capacity() / SLIGHT_DIVISOR).max(1)
    }

    pub fn is_contended(&self) -> bool {
        self.used() > self.common()
    }

    /// Adds `amount` to the budget's use, if the rules let this share have it. The share's own count
    /// includes the amount already.
    pub(super) fn admit(&self, share: &Share, amount: usize, leaving: Leaving) -> bool {
        if self.try_add(amount, self.common()) || self.admit_contended(share, amount, leaving) {
            return true;
        }
        *share.refused_at.lock() = Some(Instant::now());
        if leaving == Leaving::CountsAsFree {
            share.party.note_refusals(1);
        }
        false
    }

    #[cold]
    fn admit_contended(&self, share: &Share, amount: usize, leaving: Leaving) -> bool {
        // Among thousands who each hold next to nothing, it matters little whose spare thing goes.
        let is_slight = self.spare.get().is_some() && share.used() <= self.slight();
        let spare = if is_slight && self.are_all_slight() {
            SpareOf::Anyone
        } else {
            SpareOf::Unused
        };
        if self.add_in_place_of(spare, amount, self.common()) {
            return true;
        }
        let capacity = self.capacity();
        let ceiling = || match leaving {
            Leaving::CountsAsFree => capacity + self.leaving.load(SeqCst),
            Leaving::IsAwaited => capacity,
        };
        let free = capacity.saturating_sub(self.used() + amount);
        let is_trusted = share.is_trusted();
        let (free_divisor, largest_divisor) = if is_trusted {
            (1, TRUSTED_LARGEST_DIVISOR)
        } else {
            (FREE_DIVISOR, LARGEST_DIVISOR)
        };
        if share.used() <= free / free_divisor && self.try_add(amount, capacity) {
            return true;
        }
        // The reserve is kept as it is, and a budget that is over its capacity gets back under it.
        let target = self.staying().clamp(self.common().min(capacity), capacity);
        let least_load = share.load(0) * largest_divisor;
        // What was revoked may be slow to come back, and those who press must not add to it meanwhile.
        let must_wait = share.party.is_pressing()
            && self.used() + amount > capacity + capacity / RESERVE_DIVISOR;
        if is_trusted {
            // Whoever was largest a moment ago may have given it all back.
            *self.largest.lock() = None;
        }
        if !must_wait && self.shrink_to(target.saturating_sub(amount), least_load) {
            // The room was made for this party, and others must not take it first.
            let is_promised = leaving == Leaving::CountsAsFree;
            return self.try_add(amount, if is_promised { usize::MAX } else { capacity });
        }
        if self.add_in_place_of(SpareOf::Party(share.party.id), amount, self.common()) {
            return true;
        }
        share.counted(share.used()) <= self.slight()
            && (self.add_in_place_of(SpareOf::Anyone, amount, self.common())
                || self.try_add(amount, ceiling()))
    }

    /// Brings a budget that is over its capacity back under it, at the largest holders' expense.
    pub fn shed(&self) {
        let capacity = self.capacity();
        while self.staying() > capacity && self.drop_spare(SpareOf::Unused) {}
        self.shrink_to(capacity, 0.0);
    }

    fn staying(&self) -> usize {
        self.used().saturating_sub(self.leaving.load(SeqCst))
    }

    fn drop_spare(&self, of: SpareOf) -> bool {
        self.spare.get().is_some_and(|spare| spare.drop_one(of))
    }

    fn add_in_place_of(&self, of: SpareOf, amount: usize, ceiling: usize) -> bool {
        (0..MAX_SPARE_DROPS)
            .take_while(|_| self.drop_spare(of))
            .any(|_| self.try_add(amount, ceiling))
    }

    /// Takes from the largest holders, as long as they have `least_load`, until at most `target`
    /// stays in use. Returns whether it got there.
    fn shrink_to(&self, target: usize, least_load: f64) -> bool {
        while self.staying() > target {
            let Some(largest) = self.largest_holder() else {
                return false;
            };
            if largest.load(0) < least_load {
                return false;
            }
            let excess = self.staying().saturating_sub(target);
            if !self.take_from(&largest, excess) && !self.take_from_another(least_load, excess) {
                return false;
            }
        }
        true
    }

    /// Returns whether it had anything that could be taken.
    fn take_from(&self, holder: &Share, excess: usize) -> bool {
        // Taking at most half at a time spreads a large loss over all the large holders.
        let has_taken = self.drop_spare(SpareOf::Party(holder.party.id))
            || holder.revoke(excess.min(holder.used() / 2));
        if has_taken {
            *self.largest.lock() = None;
        }
        has_taken
    }

    /// For when the largest holder has nothing that can be taken back. Those who hold next to nothing
    /// do not pay for that.
    fn take_from_another(&self, least_load: f64, excess: usize) -> bool {
        let holders = self.holders().into_iter();
        let mut holders: Vec<_> = holders
            .filter(|share| share.used() > self.slight())
            .map(|share| (share.load(0), share))
            .filter(|(load, _)| *load >= least_load)
            .collect();
        holders.sort_by(|(a, _), (b, _)| b.total_cmp(a));
        holders
            .iter()
            .any(|(_, share)| self.take_from(share, excess))
    }

    /// Whether every holder had next to nothing a moment ago.
    fn are_all_slight(&self) -> bool {
        let mut known = self.all_slight.lock();
        if let Some((answer, found_at)) = *known
            && found_at.elapsed() < SLIGHTNESS_TRUSTED_FOR
        {
            return answer;
        }
        let slight = self.slight();
        let answer = self.holders().iter().all(|share| share.used() <= slight);
        *known = Some((answer, Instant::now()));
        answer
    }

    fn largest_holder(&self) -> Option<Arc<Share>> {
        let mut known = self.largest.lock();
        if let Some((share, found_at)) = &*known
            && found_at.elapsed() < LARGEST_TRUSTED_FOR
            && let Some(share) = share.upgrade()
        {
            return Some(share);
        }
        let largest = largest_of(self.holders())?;
        *known = Some((Arc::downgrade(&largest), Instant::now()));
        Some(largest)
    }
}

/// The first among equals, which has been a holder for longest.
fn largest_of(shares: Vec<Arc<Share>>) -> Option<Arc<Share>> {
    let loads = shares.into_iter().map(|share| (share.load(0), share));
    let largest = loads.min_by(|(a, _), (b, _)| b.total_cmp(a));
    largest.map(|(_, share)| share)
}

impl Share {
    /// Whether the budget has nothing left that anyone may take.
    pub fn is_budget_full(&self) -> bool {
        self.budget.used() >= self.budget.common()
    }

    fn is_trusted(&self) -> bool {
        let refused_at = *self.refused_at.lock();
        refused_at.is_none_or(|at| at.elapsed() >= REFUSAL_REMEMBERED_FOR)
    }

    /// The part of `held` that counts against it.
    fn counted(&self, held: usize) -> usize {
        if !self.budget.gives_allowances.load(SeqCst) {
            return held;
        }
        let divisor = match self.party.standing() {
            Standing::Steady => STEADY_COUNTED_DIVISOR,
            Standing::Unproven => COUNTED_DIVISOR,
            Standing::Pressing => return held,
        };
        let allowed = held.min(self.budget.capacity() / ALLOWANCE_DIVISOR);
        held - allowed + allowed.div_ceil(divisor)
    }

    /// What it would hold with `more`, for its weight. Only comparisons give the number a meaning.
    pub(super) fn load(&self, more: usize) -> f64 {
        let staying = self.used().saturating_sub(self.leaving.load(SeqCst));
        self.counted(staying + more) as f64 / f64::from(self.party.weight())
    }

    /// Revokes its largest holdings, and the oldest among equals: one, and more until they come to
    /// `wanted`. Returns whether it had any.
    fn revoke(&self, wanted: usize) -> bool {
        let mut claims = self.claims.lock();
        let mut by_size: BinaryHeap<_> = claims
            .values()
            .map(|claim| (claim.amount.load(SeqCst), Reverse(claim.number)))
            .filter(|(amount, _)| *amount > 0)
            .collect();
        let mut revoked = Vec::new();
        let mut total = 0;
        while total < wanted.max(1)
            && let Some((amount, Reverse(number))) = by_size.pop()
        {
            let claim = claims.remove(&number).expect("it was just listed");
            claim.revoked_amount.store(amount, SeqCst);
            total += amount;
            revoked.push(claim);
        }
        self.leaving.fetch_add(total, SeqCst);
        self.budget.leaving.fetch_add(total, SeqCst);
        // An owner may drop its holding at once, which takes this lock.
        drop(claims);
        self.party.note_refusals(revoked.len());
        self.budget.meter.revoked.inc_by(revoked.len() as u64);
        for owner in revoked.iter().filter_map(|claim| claim.owner.upgrade()) {
            owner.revoke(self.budget.resource);
        }
        total > 0
    }
}
