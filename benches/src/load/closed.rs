//! Closed loop: each client calls again as soon as it is answered. This finds the peak rate.

use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::task::JoinSet;

use super::{Run, TIMEOUT, Tally, within};
use crate::client::Client;

/// Runs for `window`, and longer if a client has not yet called each of its endpoints. Calls in
/// flight at the end are waited for and counted, so that all the server's work in the run belongs
/// to a counted call.
pub async fn drive(clients: &mut Vec<Client>, window: Duration) -> Result<Run> {
    let start = Instant::now();
    let mut running: JoinSet<_> = clients
        .drain(..)
        .map(|client| call_until(client, start + window))
        .collect();
    within(window + TIMEOUT, async {
        let mut tally = Tally::default();
        while let Some(finished) = running.join_next().await {
            let (client, its_tally) = finished??;
            clients.push(client);
            tally.absorb(its_tally);
        }
        Ok(Run {
            calls_per_second: tally.served() as f64 / start.elapsed().as_secs_f64(),
            tally,
        })
    })
    .await
}

async fn call_until(mut client: Client, end: Instant) -> Result<(Client, Tally)> {
    let (mut tally, mut sent, mut calls) = (Tally::default(), Instant::now(), 0);
    while sent < end || calls < client.endpoint_count() {
        let outcome = client.call().await?;
        let answered = Instant::now();
        tally.record(outcome, answered - sent);
        (sent, calls) = (answered, calls + 1);
    }
    Ok((client, tally))
}
