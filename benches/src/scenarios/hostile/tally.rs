//! What a load has achieved.

use std::{
    fmt,
    sync::{Arc, Mutex, MutexGuard},
};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::answer::NotServed;

/// How often something happened, and what was said the first time.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Events {
    pub count: usize,
    pub first: Option<String>,
}

impl Events {
    pub fn add(&mut self, what: impl fmt::Display) {
        self.count += 1;
        self.first.get_or_insert_with(|| format!("{what:#}"));
    }
}

#[derive(Clone, Default)]
pub struct Counts {
    /// Requests, or connections where a load sends nothing.
    pub sent: usize,
    pub served: usize,
    pub refused: Events,
    /// Calls, streams and connections that the daemon ended.
    pub cut: Events,
    pub unexpected: Events,
    /// The load has yet to show what it is there for, such as whether a change held.
    pub owes_proof: bool,
    pub checks_passed: usize,
    pub checks_failed: Events,
    pub largest_scrape: usize,
}

impl Counts {
    /// Being refused or cut off counts, since that is how a daemon should meet most loads.
    pub fn got_going(&self) -> bool {
        self.sent > 2 * self.unexpected.count
    }
}

/// Counts that the load's thread writes and the trial reads.
#[derive(Clone, Default)]
pub struct Tally(Arc<Mutex<Counts>>);

impl Tally {
    pub fn counts(&self) -> MutexGuard<'_, Counts> {
        self.0.lock().expect("counting does not panic")
    }

    /// Forgets the requests of the set-up.
    pub fn reset(&self, owes_proof: bool) {
        *self.counts() = Counts {
            owes_proof,
            ..Counts::default()
        };
    }

    pub fn sent(&self, requests: usize) {
        self.counts().sent += requests;
    }

    pub fn record(&self, outcome: &Result<()>) {
        let mut counts = self.counts();
        let Err(error) = outcome else {
            counts.served += 1;
            return;
        };
        match error.downcast_ref() {
            Some(NotServed::Refused { .. }) => counts.refused.add(error),
            Some(NotServed::Unexpected(_)) => counts.unexpected.add(error),
            None => counts.cut.add(error),
        }
    }

    /// Records whether a promise held, such as an operator's change. `fault` says what happened if not.
    pub fn check(&self, has_held: bool, fault: impl fmt::Display) {
        let mut counts = self.counts();
        counts.owes_proof = false;
        if has_held {
            counts.checks_passed += 1;
        } else {
            counts.checks_failed.add(fault);
        }
    }

    pub fn scrape(&self, bytes: usize) {
        let mut counts = self.counts();
        counts.owes_proof = false;
        counts.largest_scrape = counts.largest_scrape.max(bytes);
    }
}
