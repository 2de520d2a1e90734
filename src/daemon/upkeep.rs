//! What a node does now and then: writes journals, drops idle instances, and deletes what has expired.

use std::{sync::Arc, time::Duration};

use super::Config;
use crate::dispatch::Dispatcher;

const SWEEP_INTERVAL: Duration = Duration::from_secs(10);
const TIDY_INTERVAL: Duration = Duration::from_secs(60);

pub(super) fn start(dispatcher: &Arc<Dispatcher>, config: &Config) {
    let idle_time = config.instance_idle_time;
    every(
        dispatcher,
        (idle_time / 2).min(SWEEP_INTERVAL),
        move |dispatcher| async move {
            tokio::task::spawn_blocking(move || dispatcher.catalog.sandbox.evict_idle(idle_time))
                .await?;
            Ok(())
        },
    );
    // A subscription's cursor can be two grace periods older than its last renewal, which adds a third.
    let topic_age = (config.subscription_ttl + 3 * config.subscription_grace).as_millis() as i64;
    let audit_age = config.audit_retention.as_millis() as i64;
    every(dispatcher, SWEEP_INTERVAL, move |dispatcher| async move {
        dispatcher.catalog.sandbox.journals.flush(|_| true).await;
        while !dispatcher.lifecycle.is_leaving()
            && dispatcher.catalog.store.sweep(topic_age, audit_age).await?
        {}
        Ok(())
    });
    every(dispatcher, TIDY_INTERVAL, |dispatcher| async move {
        dispatcher.catalog.tidy();
        dispatcher.tasks.tidy();
        // A successor may be another release, whose compiled code this one would take for unused.
        if !dispatcher.lifecycle.is_leaving() {
            let digests = dispatcher.catalog.store.component_digests().await?;
            tokio::task::spawn_blocking(move || dispatcher.catalog.sandbox.library.prune(&digests))
                .await??;
        }
        Ok(())
    });
}

fn every<Chore>(
    dispatcher: &Arc<Dispatcher>,
    period: Duration,
    chore: impl Fn(Arc<Dispatcher>) -> Chore + Send + 'static,
) where
    Chore: Future<Output = anyhow::Result<()>> + Send,
{
    let dispatcher = dispatcher.clone();
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(period).await;
            if let Err(error) = chore(dispatcher.clone()).await
                && dispatcher.catalog.store.is_up()
            {
                tracing::warn!(%error, "upkeep failed, and will be tried again");
            }
        }
    });
}
