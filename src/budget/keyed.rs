//! The shares of parties that come and go, such as principals and addresses.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;

use super::{
    ledger::{Budget, Share},
    party::Party,
};

/// A party's share lasts as long as one of its holdings does.
pub struct KeyedShares {
    pub budget: Arc<Budget>,
    by_name: Mutex<HashMap<String, Weak<Share>>>,
}

impl KeyedShares {
    pub fn new(budget: Arc<Budget>) -> Self {
        Self {
            budget,
            by_name: Mutex::default(),
        }
    }

    pub fn find(&self, name: &str) -> Option<Arc<Share>> {
        self.by_name.lock().get(name)?.upgrade()
    }

    pub fn find_or_add(&self, name: &str) -> Arc<Share> {
        let mut by_name = self.by_name.lock();
        if let Some(share) = by_name.get(name).and_then(Weak::upgrade) {
            return share;
        }
        // Pruning instead of growing keeps the map within a few times the number of holders.
        if by_name.len() == by_name.capacity() {
            by_name.retain(|_, share| share.strong_count() > 0);
            let holders = by_name.len();
            by_name.reserve(holders);
        }
        let share = self.budget.share(&Party::new(0, name));
        by_name.insert(name.to_owned(), Arc::downgrade(&share));
        share
    }
}
