//! Builds a node's parts from its configuration, from the store up to the dispatcher.

use std::sync::Arc;

use anyhow::{Context, anyhow, ensure};

use super::{Config, DataDir};
use crate::{
    access::{Issuers, MasterKey, Purpose, Sealer},
    catalog::{Catalog, CatalogConfig, Limits, secret_binding},
    dispatch::{DispatchConfig, Dispatcher},
    sandbox::{Sandbox, SandboxConfig, egress::AddressRules},
    shard::{Compute, Lifecycle},
    store::{Location, Store},
    subscriptions::{Feeds, Retention},
    tasks::{TaskConfig, Tasks},
    telemetry::{AuditLog, Metrics, Tracer},
};

impl Config {
    pub(super) fn worker_count(&self) -> usize {
        self.workers.map_or_else(
            || std::thread::available_parallelism().map_or(1, usize::from),
            usize::from,
        )
    }
}

pub(super) async fn start(
    config: &Config,
    data: &DataDir,
    tracer: Arc<Tracer>,
    metrics: &Metrics,
) -> anyhow::Result<Arc<Dispatcher>> {
    let audit = config.audit_log.as_ref().map(|path| {
        AuditLog::open(path, metrics).with_context(|| format!("cannot open {}", path.display()))
    });
    let audit = audit.transpose()?;
    let (store, sealer) = open_store(config, data, metrics).await?;
    let (workers, max_instances, lifecycle) = (
        config.worker_count(),
        config.max_instances,
        Lifecycle::default(),
    );
    let sandbox = Sandbox::start(
        SandboxConfig {
            cache_dir: data.code_cache(),
            max_instances,
            workers,
        },
        store.clone(),
        metrics,
    )?;
    let compute = Compute::start(workers, max_instances as usize, metrics)?;
    let catalog_config = CatalogConfig {
        default_limits: config
            .tenant_limit
            .iter()
            .fold(Limits::default(), |limits, overrides| {
                limits.with(overrides)
            }),
        max_result_bytes: config.max_result_bytes,
        max_snapshot_age: config.max_snapshot_age,
        egress: Arc::new(AddressRules {
            opened: config.egress_allow_network.clone(),
        }),
    };
    let catalog = Catalog::start(catalog_config, store, sandbox, compute, sealer, metrics)
        .await
        .context("cannot load the catalog")?;
    let task_config = TaskConfig {
        ttl: config.task_ttl,
        lease: config.task_lease,
    };
    Ok(Arc::new(Dispatcher {
        tasks: Tasks::new(
            catalog.clone(),
            tracer.clone(),
            lifecycle.clone(),
            task_config,
            metrics,
        ),
        feeds: Feeds::start(
            catalog.clone(),
            Retention {
                grace: config.subscription_grace,
                ttl: config.subscription_ttl,
            },
            metrics,
        ),
        issuers: Issuers::new(
            config.oauth_issuer.clone(),
            config.oauth_groups_claim.clone(),
        ),
        config: DispatchConfig {
            page_size: config.page_size.get(),
            list_ttl: config.list_ttl,
            input_timeout: config.input_timeout,
        },
        strays: catalog.request_meters.server("", ""),
        catalog,
        tracer,
        audit,
        lifecycle,
    }))
}

/// Also proves the master key, and moves whatever an extra key sealed under it.
async fn open_store(
    config: &Config,
    data: &DataDir,
    metrics: &Metrics,
) -> anyhow::Result<(Store, Sealer)> {
    let location = match &config.database_url {
        Some(url) => Location::postgres(url).map_err(|error| anyhow!("--database-url: {error}"))?,
        None => Location::Sqlite(data.sqlite_file()),
    };
    let key = match &config.master_key {
        Some(key) => key.clone(),
        None => {
            ensure!(
                config.database_url.is_none(),
                "Postgres needs BERTH_MASTER_KEY, the same on every node; make one with `openssl rand -hex 32`"
            );
            data.read_or_generate(DataDir::MASTER_KEY, MasterKey::generate)?
                .parse()
                .map_err(|error| anyhow!("{}: {error}", DataDir::MASTER_KEY))?
        }
    };
    let (store, sealer) = (
        Store::open(location, metrics)
            .await
            .context("cannot open the store")?,
        Sealer::new(&key, &config.extra_master_key),
    );
    let resealer = sealer.clone();
    let resealed = store.reseal(
        sealer.seal(Purpose::KeyCheck, "", &"berth"),
        move |secret, sealed| match secret {
            Some((tenant_id, name)) => {
                resealer.reseal(Purpose::Secret, &secret_binding(tenant_id, name), sealed)
            }
            None => resealer.reseal(Purpose::KeyCheck, "", sealed),
        },
    );
    ensure!(
        resealed.await?,
        "wrong master key: the store is sealed under another. To rotate, give the old one as BERTH_EXTRA_MASTER_KEY"
    );
    Ok((store, sealer))
}
