//! Open loop: calls fall due at a fixed rate, whatever the server does.
//!
//! Latency counts from when a call was due, so a stall is charged to every call that it delays.

use std::{collections::VecDeque, pin::pin, time::Instant};

use anyhow::{Context, Result, bail};
use futures_util::{StreamExt, stream::FuturesUnordered};
use tokio::{sync::oneshot, time::sleep};

use super::{Run, TIMEOUT, Tally, metronome::Metronome};
use crate::client::{Client, Outcome};

/// Calls that fell due before `until` finished are all made and tallied. The rate counts those
/// served by then.
pub async fn drive(
    clients: Vec<Client>,
    calls_per_second: f64,
    until: impl Future<Output = ()>,
) -> Result<Run> {
    let mut idle = VecDeque::from(clients);
    let mut in_flight = FuturesUnordered::new();
    let (mut until, mut given_up) = (pin!(until), pin!(sleep(TIMEOUT)));
    let (mut tally, mut due, mut sent, mut rate_at_end) = (Tally::default(), 0, 0, None);
    let metronome = Metronome::start(calls_per_second)?;
    loop {
        while sent < due
            && let Some(client) = idle.pop_front()
        {
            sent += 1;
            in_flight.push(call(client, metronome.time_of(sent)));
        }
        if let Some(calls_per_second) = rate_at_end.filter(|_| in_flight.is_empty()) {
            return Ok(Run {
                tally,
                calls_per_second,
            });
        }
        tokio::select! {
            Some(answered) = in_flight.next() => {
                let (client, outcome, was_due) = answered?;
                tally.record(outcome, was_due.elapsed());
                idle.push_back(client);
            }
            beats = metronome.beats(), if rate_at_end.is_none() => due += beats?,
            () = &mut until, if rate_at_end.is_none() => {
                rate_at_end = Some(tally.served() as f64 / metronome.time_of(0).elapsed().as_secs_f64());
                given_up.set(sleep(TIMEOUT));
            }
            () = &mut given_up, if rate_at_end.is_some() => bail!("{} calls are still unanswered", in_flight.len()),
        }
    }
}

/// Measures the victim for as long as the neighbour works, from its first moment. The neighbour has
/// a thread of its own, so that its share of the load generator does not delay the victim's.
pub async fn beside(
    victim: Vec<Client>,
    calls_per_second: f64,
    neighbour: impl Future<Output = Result<()>> + Send + 'static,
) -> Result<Run> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let (finished, outcome) = oneshot::channel();
    std::thread::spawn(move || finished.send(runtime.block_on(neighbour)));
    let mut neighbour_outcome = None;
    let run = drive(victim, calls_per_second, async {
        neighbour_outcome = outcome.await.ok()
    })
    .await?;
    neighbour_outcome
        .context("the neighbour's thread panicked")?
        .context("the neighbour")?;
    Ok(run)
}

async fn call(mut client: Client, due: Instant) -> Result<(Client, Outcome, Instant)> {
    let outcome = client.call().await?;
    Ok((client, outcome, due))
}
