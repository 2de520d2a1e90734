//! Uploads that are very costly to compile, under the default limits, beside another tenant.

#[path = "../../../tests/integration/support/hostile.rs"]
pub(super) mod components;

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::{TENANT, interpreters::call};
use crate::{
    bench::Bench,
    components::salted,
    report::{Row, Section, Series, Target},
    servers::{Berth, SERVER},
};

const HOSTILE: &str = "hostile";
const NEIGHBOURS_PAUSE: Duration = Duration::from_millis(100);

pub async fn run(bench: &Bench<'_>) -> Result<Vec<Section>> {
    let demo = bench.plugin("demo.wasm")?;
    let mut rows = Vec::new();
    let mut most_growth_mib = 0.0_f64;
    for hostile in components::all() {
        let berth = Berth::start(bench, 2).await?;
        let neighbour = berth.host(TENANT, &demo).await?;
        berth.host(HOSTILE, &demo).await?;
        let before_mib = berth.process.resident_mib()?;
        let started = Instant::now();

        let mut admin = berth.admin().await?;
        let mut slowest = Duration::ZERO;
        let status = {
            let upload = admin.try_upload(HOSTILE, &hostile.component);
            let mut upload = std::pin::pin!(upload);
            let mut salt = 0;
            loop {
                if let Ok(status) = tokio::time::timeout(NEIGHBOURS_PAUSE, &mut upload).await {
                    break status?;
                }
                salt += 1;
                let began = Instant::now();
                let version = salted(&demo, salt);
                berth
                    .admin()
                    .await?
                    .upload(TENANT, SERVER, &version)
                    .await?;
                call(&neighbour).await?;
                slowest = slowest.max(began.elapsed());
            }
        };
        ensure!(matches!(status, 200 | 422), "{}: {status}", hostile.name);
        let growth_mib = berth.process.peak_resident_mib()? - before_mib;
        most_growth_mib = most_growth_mib.max(growth_mib);
        let row = Row::new(hostile.name)
            .figure("status", Series::single(status.into()))
            .figure("seconds", Series::single(started.elapsed().as_secs_f64()))
            .figure("daemon's growth MiB", Series::single(growth_mib))
            .figure(
                "neighbour's slowest push s",
                Series::single(slowest.as_secs_f64()),
            );
        rows.push(row);
    }
    let figure = "the daemon's growth during a costly upload, MiB";
    let target = Target::at_most(figure, Series::single(most_growth_mib), 100.0);
    Ok(vec![Section::new("costly uploads", rows).target(target)])
}
