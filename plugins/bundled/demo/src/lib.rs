//! A short tour of what a plugin can do.

mod notes;

use std::time::Duration;

use berth_sdk::{Context, NoArgs, Pause, Plugin, Result, TaskSupport};
use schemars::JsonSchema;
use serde::Deserialize;

berth_sdk::export!(plugin);

fn plugin(p: &mut Plugin) {
    p.instructions("Save notes with note_set and read them back as note://{name}.");
    p.tool("echo", |_, args: Echo| Ok(args.text))
        .read_only()
        .open_world(false);
    p.tool("countdown", countdown)
        .idempotent()
        .destructive(false)
        .open_world(false)
        .task(TaskSupport::Optional);
    p.tool("whoami", |_, _: NoArgs| Ok(berth_sdk::raw::host::caller()))
        .description("Shows who the server takes you for.")
        .read_only()
        .open_world(false);
    p.tool("count_primes", |_, args: CountPrimes| {
        Ok(count_primes(args.below).to_string())
    })
    .read_only()
    .open_world(false);
    notes::declare(p);
}

/// Returns the text that it is given.
#[derive(Deserialize, JsonSchema)]
struct Echo {
    /// The text to return.
    text: String,
}

/// Counts down slowly. As a task, it carries on across restarts of the server.
#[derive(Deserialize, JsonSchema)]
struct Countdown {
    /// The number to count down from.
    steps: u32,
    /// The wait after each count, in milliseconds.
    interval_ms: u64,
}

fn countdown(ctx: &mut Context, Countdown { steps, interval_ms }: Countdown) -> Result<String> {
    let left = ctx.state()?.unwrap_or(steps);
    let message = format!("{left} to go");
    ctx.progress((steps - left).into(), Some(steps.into()), Some(&message));
    if left == 0 {
        return Ok(format!("counted down from {steps}"));
    }
    ctx.set_state(&(left - 1))?;
    Err(Pause::new(Duration::from_millis(interval_ms))
        .message(message)
        .into())
}

/// Counts the primes below a number, keeping a CPU busy while it does.
#[derive(Deserialize, JsonSchema)]
struct CountPrimes {
    /// The first number that is not tried.
    below: u32,
}

/// Trial division, because the point is to use time and not memory.
fn count_primes(below: u32) -> usize {
    (2..below)
        .filter(|n| (2..=n.isqrt()).all(|divisor| n % divisor != 0))
        .count()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_bound_is_not_counted() {
        assert_eq!(
            [0, 2, 3, 7, 8, 10_000].map(super::count_primes),
            [0, 0, 1, 3, 4, 1229]
        );
    }
}
