//! The wasmtime engine's settings.

use serde::{Deserialize, Serialize};
use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig};

pub(super) const MAX_TABLE_ELEMENTS: usize = 100_000;
pub(super) const MAX_TABLES: u32 = 16;
/// The pool has this many tables, and one memory, for each of its slots.
pub(super) const TABLES_PER_SLOT: usize = 4;
pub(super) const MAX_MEMORIES: u32 = 4;
/// A Python component links some forty core instances.
pub(super) const MAX_CORE_INSTANCES: u32 = 256;

/// Where an engine's instances get their memory. Code is compiled for one or the other.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Allocation {
    Pooled,
    OnDemand,
}

/// The most of its stack that a guest can touch.
const GUEST_STACK_BYTES: usize = 512 << 10;

pub fn new_engine(max_instances: u32, max_memory: usize) -> anyhow::Result<Engine> {
    // A free slot keeps some pages for its next instance, and nothing can take them back. So all
    // slots together may keep only a quarter of the node's memory.
    let kept_bytes = max_memory / 4 / max_instances as usize;
    let config = |allocation, instances| config(allocation, instances, kept_bytes);
    Engine::new(&config(Allocation::Pooled, max_instances)).or_else(|error| {
        tracing::warn!(
            %error,
            "cannot reserve address space for the instance pool; instances will cost more to start"
        );
        Engine::new(&config(Allocation::OnDemand, max_instances))
            .map_err(|error| anyhow::anyhow!("cannot start wasmtime: {error:#}"))
    })
}

pub(super) fn allocation_of(engine: &Engine) -> Allocation {
    match engine.get_pooling_config() {
        Some(_) => Allocation::Pooled,
        None => Allocation::OnDemand,
    }
}

/// An engine that compiles as the daemon's would. It starts no instance, so its pool is the
/// smallest that wasmtime allows.
pub(super) fn compiler_engine(
    allocation: Allocation,
    input_bytes: usize,
) -> wasmtime::Result<Engine> {
    // Data is laid out as an image that instances map, gaps and all. A snapshot is worth its gaps,
    // but two bytes far apart must not make a file of many megabytes.
    let mut config = config(allocation, MAX_MEMORIES, 0);
    Engine::new(config.memory_guaranteed_dense_image_size(8 * input_bytes as u64))
}

fn config(allocation: Allocation, max_instances: u32, kept_bytes: usize) -> Config {
    let mut config = Config::new();
    config.epoch_interruption(true).native_unwind_info(false);
    match allocation {
        Allocation::Pooled => config
            .allocation_strategy(pool(max_instances, kept_bytes))
            .async_stack_zeroing(kept_bytes < GUEST_STACK_BYTES),
        Allocation::OnDemand => config
            .memory_reservation(0)
            .memory_reservation_for_growth(16 << 20)
            .memory_guard_size(64 << 10),
    };
    config
}

fn pool(instances: u32, kept_bytes: usize) -> PoolingAllocationConfig {
    // This much of an instance's memory stays resident for reuse. With Linux's `PAGEMAP_SCAN` a
    // reset clears only the dirty pages. Without it a reset clears all of this, so it is kept
    // small.
    let resident = if PoolingAllocationConfig::is_pagemap_scan_available() {
        2 << 20
    } else {
        64 << 10
    };
    let resident = kept_bytes.min(resident);
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(instances)
        .total_memories(instances)
        .total_stacks(instances)
        .total_tables(instances * TABLES_PER_SLOT as u32)
        .total_core_instances(instances * MAX_CORE_INSTANCES)
        .max_core_instances_per_component(MAX_CORE_INSTANCES)
        .max_memories_per_component(MAX_MEMORIES)
        .max_memories_per_module(MAX_MEMORIES)
        .max_tables_per_component(MAX_TABLES)
        .max_tables_per_module(MAX_TABLES)
        .table_elements(MAX_TABLE_ELEMENTS)
        .max_component_instance_size(8 << 20)
        .max_core_instance_size(4 << 20)
        .linear_memory_keep_resident(resident)
        .table_keep_resident((kept_bytes / 16).min(64 << 10))
        .async_stack_keep_resident((kept_bytes / 4).min(32 << 10))
        .pagemap_scan(Enabled::Auto);
    pool
}
