//! Holds the source to the rules of structure in `docs/architecture.md`.

mod source;

use std::collections::{BTreeMap, BTreeSet};

use source::{Source, is_within};

use crate::support::*;

/// A way to something that tenants share, and the files and folders that may take it.
struct Restriction {
    /// A path, an identifier, or a field with a dot in front.
    item: &'static str,
    allowed: &'static [&'static str],
}

/// These define the pools, hand them out, or build them.
const OWNERS_OF_POOLS: [&str; 5] = ["budget/", "store/", "scheduler/", "tenancy/", "daemon/"];

/// What works for the node as a whole, and for no single tenant.
const NODE_WORK_ON_THE_STORE: &[&str] = &[
    // Batches of all tenants' records and counts.
    "accounting/",
    // The operator's searches, reports and status.
    "admin/audit.rs",
    "admin/calls.rs",
    "admin/mod.rs",
    "admin/node.rs",
    "admin/traffic.rs",
    "admin/usage_report.rs",
    "catalog/follower.rs",
    // New tenants, and blocks.
    "changes/editor.rs",
    // Finding the sources that are due.
    "changes/refresher.rs",
    "sandbox/capabilities/logs/journal.rs",
    // Code is shared by all the tenants that have it.
    "sandbox/code_cache/",
    "subscriptions/feeds.rs",
    // Finding the tasks that are due.
    "tasks/runner.rs",
];

const RESTRICTIONS: &[Restriction] = &[
    Restriction {
        item: "crate::store::Store",
        allowed: NODE_WORK_ON_THE_STORE,
    },
    Restriction {
        item: "for_tenant",
        allowed: &[],
    },
    Restriction {
        item: "crate::scheduler::ComputePool",
        allowed: &[],
    },
    Restriction {
        item: "crate::scheduler::run_metered",
        allowed: &[],
    },
    Restriction {
        item: "crate::scheduler::QueuedSemaphore",
        allowed: &[],
    },
    Restriction {
        item: "crate::scheduler::BackgroundPool",
        allowed: &[],
    },
    Restriction {
        item: "crate::scheduler::Compilers",
        allowed: &[],
    },
    // The builder makes each tenant's one handle.
    Restriction {
        item: "crate::tenancy::SharedPools",
        allowed: &["catalog/builder.rs"],
    },
    Restriction {
        item: ".pools",
        allowed: &["catalog/builder.rs"],
    },
    // Elsewhere a quota would count a tenant's memory or buffers where its handle cannot see them.
    Restriction {
        item: "crate::scheduler::Quota",
        allowed: &[
            // A tenant's own lookups of names.
            "sandbox/capabilities/http/dialer.rs",
        ],
    },
    // With a budget at hand, code could take from it in the name of any party.
    Restriction {
        item: "crate::budget::Budget",
        allowed: &[
            // Strangers, who have no tenant yet.
            "transport/gate.rs",
            // A relay has no tenants' handles, and this stands in for them.
            "relay/accounts.rs",
            // The gauge of instances, and their eviction.
            "sandbox/runtime.rs",
        ],
    },
    Restriction {
        item: "crate::budget::Budgets",
        allowed: &["admin/mod.rs", "transport/gate.rs"],
    },
    Restriction {
        item: "crate::scheduler::run_on_compute",
        allowed: &[],
    },
    Restriction {
        item: "crate::scheduler::Sliced",
        allowed: &[],
    },
    // Tokio's blocking threads are a pool too.
    Restriction {
        item: "spawn_blocking",
        allowed: &[
            "relay/messages.rs",
            "sandbox/capabilities/http/dialer.rs",
            "sandbox/code_cache/loader.rs",
        ],
    },
    Restriction {
        item: "reserved_store",
        // An administrator's requests, and leases.
        allowed: &[
            "admin/authority.rs",
            "changes/",
            "tasks/renewals.rs",
            "tasks/runner.rs",
        ],
    },
];

/// The node's store is also kept in fields of this name, through which it could be borrowed.
const STORE_FIELD: Restriction = Restriction {
    item: ".store",
    allowed: NODE_WORK_ON_THE_STORE,
};

/// The ways to shared pools that a file takes, and may not.
fn bypasses(source: &Source) -> Vec<&'static str> {
    let is_in = |places: &[&str]| places.iter().any(|place| source.file.starts_with(place));
    if is_in(&OWNERS_OF_POOLS) {
        return Vec::new();
    }
    let is_taken = |item: &str| {
        // An import of the whole module, or of all that is in it, would hide the item's path.
        let module = item.rsplit_once("::").map_or("", |(module, _)| module);
        let is_hidden =
            source.paths.contains(module) || source.paths.contains(&format!("{module}::*"));
        is_hidden || source.uses(item) || source.names.contains(item)
    };
    // In the sandbox, a field named `store` is wasmtime's.
    let store_field = (source.file != "sandbox/instance.rs").then_some(&STORE_FIELD);
    RESTRICTIONS
        .iter()
        .chain(store_field)
        .filter(|rule| !is_in(rule.allowed) && is_taken(rule.item))
        .map(|rule| rule.item)
        .collect()
}

#[test]
fn a_tenants_work_reaches_shared_pools_only_through_its_handle() {
    for source in Source::all() {
        let found = bypasses(&source);
        assert!(
            found.is_empty(),
            "{} goes round the tenant's handle: {found:?}",
            source.file
        );
    }
}

#[test]
fn each_way_round_the_handle_is_noticed() {
    for (code, item) in [
        (
            "use crate::{store::{Store as Rows, Topic}};",
            "crate::store::Store",
        ),
        ("use crate::store::*;", "crate::store::Store"),
        (
            "use crate::store; fn f(_: store::Store) {}",
            "crate::store::Store",
        ),
        (
            "fn f(_: &super::super::store::Store) {}",
            "crate::store::Store",
        ),
        ("fn f() { self.invoker.editor.store.is_up(); }", ".store"),
        (
            "fn f() { select! { _ = rows.for_tenant(1) => {} } }",
            "for_tenant",
        ),
        (
            "fn f(_: crate::scheduler::ComputePool) {}",
            "crate::scheduler::ComputePool",
        ),
        (
            "fn f() { crate::scheduler::Quota::new(1); }",
            "crate::scheduler::Quota",
        ),
        ("fn f() { TenantHandle::new(&builder.pools); }", ".pools"),
        (
            "fn f() { tokio::task::spawn_blocking(parse); }",
            "spawn_blocking",
        ),
        ("fn f() { handle.reserved_store(); }", "reserved_store"),
        ("use crate::budget::Budget;", "crate::budget::Budget"),
    ] {
        let source = Source::parse("dispatch/new.rs", code);
        assert_eq!(bypasses(&source), [item], "{code}");
    }
    let proper = "async fn f() { handle.store(); handle.run(work, job).await; }";
    assert!(bypasses(&Source::parse("dispatch/new.rs", proper)).is_empty());
}

#[test]
fn imports_point_down_the_list_in_the_architecture_page() {
    let page = read_in_repository("docs/architecture.md");
    let (_, table) = page.split_once("| in `src/` |").unwrap();
    let rows = table
        .lines()
        .skip(2)
        .take_while(|line| line.starts_with('|'));
    let layers: Vec<_> = rows
        .map(|row| row[3..].split(['/', '.']).next().unwrap())
        .collect();
    let sources = Source::all();
    let found: BTreeSet<_> = sources.iter().map(Source::layer).collect();
    assert_eq!(found, layers.iter().copied().collect());
    for source in &sources {
        for above in layers.iter().take_while(|layer| **layer != source.layer()) {
            assert!(
                !source.uses(&format!("crate::{above}")),
                "{} uses {above}",
                source.file
            );
        }
        for (owner, library) in [("store", "sqlx"), ("sandbox", "wasmtime")] {
            assert!(
                owner == source.layer() || !source.uses(library),
                "{} uses {library}",
                source.file
            );
        }
    }
}

/// The modules that lie on a circle of imports, or that import one that does.
fn in_circles(sources: &[Source]) -> Vec<String> {
    let modules: Vec<_> = sources.iter().map(Source::module).collect();
    let definer = |path: &String| {
        let holders = modules.iter().filter(|module| is_within(path, module));
        holders.max_by_key(|module| module.len())
    };
    let mut imports: BTreeMap<&String, BTreeSet<&String>> = BTreeMap::new();
    for (source, module) in sources.iter().zip(&modules) {
        let others = source
            .paths
            .iter()
            .filter_map(definer)
            .filter(|other| *other != module);
        imports.insert(module, others.collect());
    }
    // Modules that import nothing that is left are taken away, until only circles remain.
    loop {
        let left: BTreeSet<_> = imports.keys().copied().collect();
        imports.retain(|_, imported| !imported.is_disjoint(&left));
        if imports.len() == left.len() {
            return left.into_iter().cloned().collect();
        }
    }
}

#[test]
fn the_files_of_the_lower_layers_import_each_other_one_way() {
    let layers = ["sandbox", "tenancy", "scheduler", "store"];
    let mut sources = Source::all();
    sources.retain(|source| layers.contains(&source.layer()));
    assert_eq!(in_circles(&sources), [""; 0]);

    let circle = [
        Source::parse("store/mod.rs", "mod a; pub use a::A;"),
        Source::parse("store/a.rs", "use super::b::B;"),
        Source::parse("store/b.rs", "use super::A;"),
        Source::parse("store/c.rs", ""),
    ];
    assert_eq!(
        in_circles(&circle),
        ["crate::store", "crate::store::a", "crate::store::b"]
    );
}
