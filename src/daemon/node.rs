//! Builds a node: each of its parts once, from the store upwards, handing each what it needs.

use std::sync::Arc;

use anyhow::Context;

use super::{
    Config, DataDir,
    capacity::Capacity,
    maintenance::Maintenance,
    packer::Packer,
    storage::{open_store, reseal_connections, stores_whole_until},
    warmup::Warmup,
};
use crate::{
    access::{AccessConfig, Issuers, KeyHash, Sealer},
    accounting::Accounting,
    admin::{Admin, AdminConfig},
    budget::Budgets,
    catalog::{self, BuilderConfig, Catalog, Follower, SnapshotBuilder},
    changes::{Actor, Editor},
    delegation::{BrowserFlows, Delegation, DelegationConfig},
    dispatch::{
        Authenticator, CallHandler, Continuations, Conversations, Dispatcher, ListConfig, Recorder,
        Sessions, Streams,
    },
    invoke::StepServices,
    sandbox::{
        CodeCache, CodeCacheConfig, CompilerConfig, Egress, EgressConfig, Journals, Sandbox,
        new_engine,
    },
    scheduler::{BackgroundPool, ComputePool, Lifecycle},
    store::Store,
    subscriptions::{Feeds, Retention},
    tasks::{Renewals, TaskRunner, Tasks},
    telemetry::{AuditLog, Metrics, RequestMeters, Tracer},
    tenancy::{Limits, NodeBudgets, SharedPools},
    transport::{Endpoint, EndpointConfig, Probes},
};

/// The most threads that one compilation uses.
const MAX_COMPILE_THREADS: usize = 8;
const MAX_ADMIN_CONNECTIONS: usize = 1024;

/// A node's parts. Only `daemon` sees them all.
pub(super) struct Node {
    pub lifecycle: Lifecycle,
    pub metrics: Metrics,
    pub capacity: Capacity,
    pub budgets: NodeBudgets,
    pub tracer: Arc<Tracer>,
    pub audit: Option<Arc<AuditLog>>,
    pub journals: Arc<Journals>,
    pub accounting: Arc<Accounting>,
    pub catalog: Arc<Catalog>,
    pub editor: Editor,
    pub warmup: Warmup,
    store: Store,
    sealer: Sealer,
    issuers: Arc<Issuers>,
    delegation: Arc<Delegation>,
    builder: Arc<SnapshotBuilder>,
    follower: Arc<Follower>,
    step_services: Arc<StepServices>,
    tasks: Arc<Tasks>,
    feeds: Arc<Feeds>,
}

impl Node {
    /// Resolves once the store is open and every tenant is loaded.
    pub async fn start(
        config: &Config,
        data: &DataDir,
        tracer: Tracer,
        metrics: Metrics,
        lifecycle: Lifecycle,
    ) -> anyhow::Result<Self> {
        let issuers = Arc::new(issuers(config)?);
        let audit = open_audit_log(config, &metrics)?;
        let (store, sealer) = open_store(config, data, &metrics).await?;
        let journals = Arc::new(Journals::new(store.clone()));
        let capacity = Capacity::of(config.max_memory)?;
        let budgets = node_budgets(config, capacity, &metrics)?;
        let foundation = Foundation {
            store: &store,
            sealer: &sealer,
            journals: &journals,
            metrics: &metrics,
            budgets: &budgets,
            capacity,
        };
        let builder = snapshot_builder(config, data, foundation)?;
        let catalog = Catalog::new();
        let follower = Follower::start(
            store.clone(),
            builder.clone(),
            catalog.clone(),
            config.max_snapshot_age,
        )
        .await
        .context("cannot load the catalog")?;
        catalog::export_metrics(
            catalog.clone(),
            follower.clone(),
            config.max_metric_series.get(),
            &metrics,
        );
        let editor = Editor {
            catalog: catalog.clone(),
            follower: follower.clone(),
            builder: builder.clone(),
            code_cache: builder.code_cache.clone(),
            locks: Arc::default(),
            sealer: sealer.clone(),
            store: store.clone(),
            stores_whole_until: stores_whole_until(config, &store).await?,
            actor: Actor::default(),
            precondition: Default::default(),
        };
        let delegation =
            Delegation::new(sealer.clone(), issuers.clone(), lifecycle.clone(), &metrics);
        if !config.extra_master_key.is_empty() {
            reseal_connections(&store, &delegation, &sealer).await?;
        }
        let step_services = StepServices {
            delegation: delegation.clone(),
            catalog: catalog.clone(),
            builder: builder.clone(),
            editor: editor.clone(),
        };
        let accounting = Accounting::new(
            store.clone(),
            config.name_of_node(),
            lifecycle.clone(),
            &metrics,
        )
        .await
        .context("cannot read the quotas' counts")?;
        let tasks = Tasks::new(
            config.task_ttl,
            delegation.clone(),
            catalog.clone(),
            accounting.clone(),
            &metrics,
        );
        let retention = Retention {
            grace: config.subscription_grace,
            ttl: config.subscription_ttl,
        };
        Ok(Self {
            lifecycle,
            warmup: Warmup::new(builder.code_cache.clone(), &metrics),
            tracer: Arc::new(tracer),
            issuers,
            step_services: Arc::new(step_services),
            tasks,
            accounting,
            delegation,
            feeds: Feeds::start(store.clone(), follower.clone(), retention),
            metrics,
            capacity,
            budgets,
            audit,
            journals,
            catalog,
            editor,
            store,
            sealer,
            builder,
            follower,
        })
    }

    /// What serves the MCP listener.
    pub fn endpoint(&self, config: &Config, endpoint_config: EndpointConfig) -> Endpoint {
        self.delegation.configure(DelegationConfig {
            base_url: endpoint_config.origins.base_url().to_owned(),
            link_lifetime: config.input_timeout,
        });
        let conversations = Arc::new(Conversations {
            catalog: self.catalog.clone(),
            feeds: self.feeds.clone(),
            tasks: self.tasks.clone(),
            input_timeout: config.input_timeout,
        });
        let streams = Arc::new(Streams {
            catalog: self.catalog.clone(),
            feeds: self.feeds.clone(),
            tasks: self.tasks.clone(),
            lifecycle: self.lifecycle.clone(),
        });
        let sessions = Arc::new(Sessions {
            sealer: self.sealer.clone(),
        });
        let recorder = Arc::new(Recorder {
            tracer: self.tracer.clone(),
            audit: self.audit.clone(),
            accounting: self.accounting.clone(),
            catalog: self.catalog.clone(),
            unknown_server: self.builder.request_meters.server("", ""),
        });
        let calls = CallHandler {
            step_services: self.step_services.clone(),
            tasks: self.tasks.clone(),
            continuations: Continuations {
                sealer: self.sealer.clone(),
                input_timeout: config.input_timeout,
            },
            conversations: conversations.clone(),
        };
        let dispatcher = Arc::new(Dispatcher {
            calls,
            conversations: conversations.clone(),
            streams: streams.clone(),
            tasks: self.tasks.clone(),
            sessions: sessions.clone(),
            recorder: recorder.clone(),
            lifecycle: self.lifecycle.clone(),
            lists: ListConfig {
                page_size: config.page_size.get(),
                ttl: config.list_ttl,
            },
        });
        let authenticator = Authenticator {
            catalog: self.catalog.clone(),
            follower: self.follower.clone(),
            issuers: self.issuers.clone(),
        };
        Endpoint {
            authenticator,
            dispatcher,
            conversations,
            streams,
            sessions,
            recorder,
            flows: BrowserFlows {
                delegation: self.delegation.clone(),
                catalog: self.catalog.clone(),
            },
            lifecycle: self.lifecycle.clone(),
            config: endpoint_config,
        }
    }

    /// What serves the admin listener.
    pub fn admin(&self, config: &Config, token: &str, endpoint: &Endpoint) -> Admin {
        let help = "Admin requests refused for their credential.";
        Admin {
            config: AdminConfig {
                token: KeyHash::of(token),
                mcp_url: endpoint.config.origins.base_url().to_owned(),
                max_upload_bytes: config.max_upload_bytes,
                request_timeout: config.request_timeout,
            },
            catalog: self.catalog.clone(),
            follower: self.follower.clone(),
            editor: self.editor.clone(),
            dispatcher: endpoint.dispatcher.clone(),
            tasks: self.tasks.clone(),
            journals: self.journals.clone(),
            issuers: self.issuers.clone(),
            delegation: self.delegation.clone(),
            accounting: self.accounting.clone(),
            refusal_log: Default::default(),
            store: self.store.clone(),
            metrics: self.metrics.clone(),
            budgets: self.budgets.all.clone(),
            request_meters: self.builder.request_meters.clone(),
            denied: self.metrics.counter("berth_admin_denied_total", help),
        }
    }

    /// What serves the metrics listener.
    pub fn probes(&self) -> std::io::Result<Probes> {
        Probes::of_node(
            self.metrics.clone(),
            self.lifecycle.clone(),
            self.follower.clone(),
        )
    }

    pub fn task_runner(&self, config: &Config) -> TaskRunner {
        TaskRunner {
            tasks: self.tasks.clone(),
            store: self.store.clone(),
            catalog: self.catalog.clone(),
            follower: self.follower.clone(),
            step_services: self.step_services.clone(),
            tracer: self.tracer.clone(),
            lifecycle: self.lifecycle.clone(),
            renewals: Renewals::new(config.task_lease),
            step_ended: Default::default(),
        }
    }

    pub fn packer(&self) -> Packer {
        Packer {
            store: self.store.clone(),
            stores_whole_until: self.editor.stores_whole_until,
        }
    }

    pub fn maintenance(&self) -> Maintenance {
        Maintenance {
            store: self.store.clone(),
            catalog: self.catalog.clone(),
            accounting: self.accounting.clone(),
            manifests: self.builder.manifests.clone(),
            sandbox: self.builder.sandbox.clone(),
            code_cache: self.builder.code_cache.clone(),
            journals: self.journals.clone(),
            delegation: self.delegation.clone(),
            tasks: self.tasks.clone(),
            lifecycle: self.lifecycle.clone(),
        }
    }
}

fn issuers(config: &Config) -> anyhow::Result<Issuers> {
    let file = match &config.access_file {
        Some(path) => {
            AccessConfig::read(path).with_context(|| format!("--access-file {}", path.display()))?
        }
        None => AccessConfig::default(),
    };
    Issuers::new(&config.oauth_issuer, file, &config.oauth_groups_claim)
}

fn node_budgets(
    config: &Config,
    capacity: Capacity,
    metrics: &Metrics,
) -> anyhow::Result<NodeBudgets> {
    let all = Budgets::new(metrics);
    let measured = capacity.budgets(&all, metrics)?;
    Ok(NodeBudgets {
        memory: measured.memory,
        compiler_memory: measured.compiler_memory,
        descriptors: measured.descriptors,
        connections: all.add("connections", config.max_connections.get()),
        admin_connections: all.add("admin_connections", MAX_ADMIN_CONNECTIONS),
        instances: all.add("instances", config.max_instances as usize),
        all,
    })
}

fn open_audit_log(config: &Config, metrics: &Metrics) -> anyhow::Result<Option<Arc<AuditLog>>> {
    let Some(path) = &config.audit_log else {
        return Ok(None);
    };
    let log =
        AuditLog::open(path, metrics).with_context(|| format!("cannot open {}", path.display()))?;
    Ok(Some(Arc::new(log)))
}

fn code_cache_config(config: &Config, data: &DataDir) -> std::io::Result<CodeCacheConfig> {
    // This is the running program even after an upgrade has replaced its file.
    let program = config
        .compiler
        .as_deref()
        .unwrap_or("/proc/self/exe".as_ref());
    Ok(CodeCacheConfig {
        directory: config.code_dir.clone().unwrap_or_else(|| data.code_cache()),
        spare_bytes: config.spare_code_bytes,
        compiler: CompilerConfig {
            program: std::path::absolute(program)?,
            memory_bytes: config.compile_memory,
            cpu_time: config.compile_cpu_time,
            threads: config.worker_count().min(MAX_COMPILE_THREADS),
        },
    })
}

/// The parts that exist before the catalog does.
struct Foundation<'a> {
    store: &'a Store,
    sealer: &'a Sealer,
    journals: &'a Arc<Journals>,
    metrics: &'a Metrics,
    budgets: &'a NodeBudgets,
    capacity: Capacity,
}

/// Starts the shared pools and the sandbox, which the snapshots' handles and programs refer to.
fn snapshot_builder(
    config: &Config,
    data: &DataDir,
    foundation: Foundation,
) -> anyhow::Result<Arc<SnapshotBuilder>> {
    let Foundation {
        store,
        sealer,
        journals,
        metrics,
        budgets,
        capacity,
    } = foundation;
    let workers = config.worker_count();
    let max_instances = config.max_instances as usize;
    let compute = ComputePool::start(workers, max_instances, metrics)?;
    let background = BackgroundPool::start(metrics)?;

    let engine = new_engine(config.max_instances, capacity.memory_bytes)?;
    let cache_config = code_cache_config(config, data)?;
    let code_cache = CodeCache::new(&engine, cache_config, store.clone(), sealer, metrics)
        .context("cannot open the directory of compiled code")?;
    let sandbox = Sandbox::start(
        engine,
        code_cache.clone(),
        budgets.instances.clone(),
        &budgets.memory,
        workers,
        metrics,
    )?;

    let overrides = config.tenant_limit.iter();
    let builder_config = BuilderConfig {
        default_limits: overrides.fold(Limits::default(), |limits, overrides| {
            limits.with(overrides)
        }),
        max_result_bytes: config.max_result_bytes,
        egress: Egress::new(EgressConfig {
            opened: &config.egress_allow_network,
            proxy: config.egress_proxy.as_ref(),
            no_proxy: &config.egress_no_proxy,
            proxy_resolves: config.egress_proxy_resolves,
            ca_files: &config.egress_ca_file,
        })?,
    };
    Ok(Arc::new(SnapshotBuilder {
        config: builder_config,
        pools: SharedPools::new(store.clone(), compute, background, budgets.clone(), metrics),
        sandbox,
        code_cache,
        journals: journals.clone(),
        manifests: Default::default(),
        default_policy: Default::default(),
        sealer: sealer.clone(),
        request_meters: RequestMeters::new(config.max_metric_series.get(), metrics),
    }))
}
