//! The loads by name.

use anyhow::Result;
use futures_util::future::LocalBoxFuture;

use super::{
    load::Load,
    loads::{
        admin, changes, compute, connections, floods, memory, metrics, slots, storage, tasks,
        unread,
    },
    stage::Stage,
};

/// The name of the case that runs every load at once.
pub const ALL: &str = "all";

type SetUp = fn(&Stage) -> LocalBoxFuture<'_, Result<Load>>;

pub struct Case {
    pub name: &'static str,
    /// Makes what the load needs. This is not measured.
    pub set_up: SetUp,
    /// The daemon's limit on descriptors while this load runs alone.
    pub descriptors: Option<u64>,
}

pub const CASES: &[Case] = &[
    case("slow-schema", |stage| Box::pin(compute::slow_schema(stage))),
    case("stalled-downloads", |stage| {
        Box::pin(memory::stalled_downloads(stage))
    }),
    case("sleeping-calls", |stage| {
        Box::pin(slots::sleeping_calls(stage))
    }),
    case("sleeping-tasks", |stage| {
        Box::pin(slots::sleeping_tasks(stage))
    }),
    case("large-writes", |stage| {
        Box::pin(storage::large_writes(stage))
    }),
    case("finished-tasks", |stage| {
        Box::pin(storage::finished_tasks(stage))
    }),
    case("large-task-arguments", |stage| {
        Box::pin(tasks::large_arguments(stage))
    }),
    case("silent-upstream", |stage| {
        Box::pin(slots::silent_upstream(stage))
    })
    .with_descriptors(1024),
    case("stalled-listens", |stage| {
        Box::pin(unread::stalled_listens(stage))
    }),
    case("unread-answers", |stage| Box::pin(unread::answers(stage))),
    case("unread-refusals", |stage| Box::pin(unread::refusals(stage))),
    case("silent-admin", |stage| {
        Box::pin(connections::silent_admin(stage))
    }),
    case("stalled-uploads", |stage| {
        Box::pin(admin::stalled_uploads(stage))
    }),
    case("bad-keys", |stage| Box::pin(floods::bad_keys(stage))),
    case("many-tools", |stage| Box::pin(metrics::many_tools(stage))),
    case("many-tenants", |stage| {
        Box::pin(metrics::many_tenants(stage))
    }),
    case("revoked-key", |stage| Box::pin(changes::revoked_key(stage))),
    case("lowered-limit", |stage| {
        Box::pin(changes::lowered_limit(stage))
    }),
    case("pinned-keys", |stage| Box::pin(changes::pinned_keys(stage))),
    case("call-flood", |stage| Box::pin(floods::small_calls(stage))),
    case("failing-calls", |stage| {
        Box::pin(floods::failing_calls(stage))
    }),
    case("hogs", |stage| Box::pin(memory::hogs(stage))),
    case("spinners", |stage| Box::pin(compute::spinners(stage))),
    case("idle-connections", |stage| {
        Box::pin(connections::idle_with_key(stage))
    }),
    case("admin-flood", |stage| Box::pin(admin::flood(stage))),
    case("silent-metrics", |stage| {
        Box::pin(connections::silent_metrics(stage))
    }),
    case("silent-mcp", |stage| {
        Box::pin(connections::silent_mcp(stage))
    }),
    case("tiny-values", |stage| Box::pin(memory::tiny_values(stage))),
    case("slow-bodies", |stage| Box::pin(memory::slow_bodies(stage))),
    case("large-input-requests", |stage| {
        Box::pin(tasks::large_input_requests(stage))
    }),
    case("costly-uploads", |stage| {
        Box::pin(admin::costly_uploads(stage))
    }),
];

pub fn names() -> impl Iterator<Item = &'static str> {
    CASES.iter().map(|case| case.name).chain([ALL])
}

const fn case(name: &'static str, set_up: SetUp) -> Case {
    Case {
        name,
        set_up,
        descriptors: None,
    }
}

impl Case {
    const fn with_descriptors(mut self, descriptors: u64) -> Self {
        self.descriptors = Some(descriptors);
        self
    }
}
