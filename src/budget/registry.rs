//! All of a node's budgets, and what the metrics and the admin API say of them.

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use prometheus::{HistogramVec, IntCounterVec, IntGaugeVec};
use serde::Serialize;
use utoipa::ToSchema;

use super::ledger::{Budget, BudgetMeter};
use crate::telemetry::{Family, Metrics};

const HOLDERS_IN_METRICS: usize = 5;

#[derive(Clone)]
pub struct Budgets {
    all: Arc<Mutex<Vec<Arc<Budget>>>>,
    waiting: IntGaugeVec,
    wait: HistogramVec,
    refused: IntCounterVec,
    revoked: IntCounterVec,
}

#[derive(Serialize, ToSchema)]
pub struct BudgetStatus {
    resource: &'static str,
    capacity: usize,
    used: usize,
    /// The tenants or addresses that hold most, largest first.
    holders: Vec<Holder>,
}

#[derive(Serialize, ToSchema)]
struct Holder {
    name: String,
    used: usize,
}

impl Budgets {
    pub fn new(metrics: &Metrics) -> Self {
        let label = &["resource"];
        let budgets = Self {
            all: Arc::default(),
            waiting: metrics.gauges("berth_budget_waiting", "Waiters for a resource.", label),
            wait: metrics.histograms(
                "berth_budget_wait_seconds",
                "Time spent waiting for a resource.",
                label,
            ),
            refused: metrics.labelled_counters(
                "berth_budget_refused_total",
                "Requests for a resource that were refused.",
                label,
            ),
            revoked: metrics.labelled_counters(
                "berth_budget_revoked_total",
                "Holdings of a resource that were taken back from its largest holder.",
                label,
            ),
        };
        let sampled = budgets.clone();
        metrics.sample(move || sampled.families());
        budgets
    }

    /// A budget of the whole node.
    pub fn add(&self, resource: &'static str, capacity: usize) -> Arc<Budget> {
        let budget = Budget::new(resource, capacity, self.meter(resource));
        self.all.lock().push(budget.clone());
        budget
    }

    /// For budgets of which each tenant has its own. They are counted together.
    pub fn meter(&self, resource: &'static str) -> BudgetMeter {
        BudgetMeter {
            waiting: self.waiting.with_label_values(&[resource]),
            wait: self.wait.with_label_values(&[resource]),
            refused: self.refused.with_label_values(&[resource]),
            revoked: self.revoked.with_label_values(&[resource]),
        }
    }

    pub fn status(&self, max_holders: usize) -> Vec<BudgetStatus> {
        let budgets = self.all.lock().clone();
        let status = |budget: &Arc<Budget>| BudgetStatus {
            resource: budget.resource,
            capacity: budget.capacity(),
            used: budget.used(),
            holders: largest_holders(budget, max_holders),
        };
        budgets.iter().map(status).collect()
    }

    fn families(&self) -> Vec<Family> {
        let mut capacity =
            Family::gauge("berth_budget_capacity", "How much of a resource there is.");
        let mut used = Family::gauge("berth_budget_used", "How much of a resource is in use.");
        let mut held = Family::gauge(
            "berth_budget_held",
            "How much of a resource each of its largest holders has.",
        );
        for status in self.status(HOLDERS_IN_METRICS) {
            let resource = ("resource", status.resource);
            capacity.add(&[resource], status.capacity as f64);
            used.add(&[resource], status.used as f64);
            for holder in status.holders {
                held.add(&[resource, ("holder", &holder.name)], holder.used as f64);
            }
        }
        vec![capacity, used, held]
    }
}

fn largest_holders(budget: &Budget, limit: usize) -> Vec<Holder> {
    // Deleted tenants have one name between them.
    let mut by_name = BTreeMap::<String, usize>::new();
    for share in budget.holders() {
        *by_name.entry(share.party.name().to_owned()).or_default() += share.used();
    }
    let mut holders: Vec<_> = by_name
        .into_iter()
        .map(|(name, used)| Holder { name, used })
        .collect();
    holders.sort_by_key(|holder| Reverse(holder.used));
    holders.truncate(limit);
    holders
}
