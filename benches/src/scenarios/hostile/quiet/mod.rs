//! The quiet tenant, the probes and the operator.

mod client;
mod measure;
mod visit;
mod work;

use std::{net::SocketAddr, time::Duration};

use anyhow::Result;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::json;

pub use self::{
    visit::{Visit, make_visit},
    work::Work,
};
use super::tally::Events;
use crate::{client::Endpoint, report::percentile_ms, servers::Berth};

pub const TENANT: &str = "quiet";
/// Uploads go to a second server, so that they do not replace the plugin that is being called.
const UPLOAD_SERVER: &str = "uploads";

#[derive(Clone, Serialize, Deserialize)]
pub struct QuietTenant {
    pub endpoint: Endpoint,
    admin_key: String,
    admin_address: SocketAddr,
    metrics_address: SocketAddr,
    demo: Vec<u8>,
}

impl QuietTenant {
    pub async fn create(berth: &Berth, demo: &Bytes, weight: u32) -> Result<Self> {
        let mut admin = berth.admin().await?;
        let endpoint = admin.host(TENANT, json!({"weight": weight}), demo).await?;
        admin.put_server(TENANT, UPLOAD_SERVER).await?;
        Ok(Self {
            endpoint,
            admin_key: admin.create_key(TENANT, "admin").await?,
            admin_address: berth.admin_address,
            metrics_address: berth.metrics_address,
            demo: demo.to_vec(),
        })
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Timings {
    /// By kind of work, from when it was due. Work that failed is included.
    latencies: [Vec<Duration>; Work::ALL.len()],
    pub errors: Events,
}

impl Timings {
    pub fn percentile_ms(&self, work: Work, percent: usize) -> f64 {
        percentile_ms(&mut self.latencies[work as usize].clone(), percent)
    }
}
