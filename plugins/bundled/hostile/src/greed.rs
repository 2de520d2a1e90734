//! Tools that take more than their share, or crash.

use std::hint::black_box;
use std::time::Duration;

use berth_sdk::{Context, Level, NoArgs, Plugin, Result};
use schemars::JsonSchema;
use serde::Deserialize;

pub fn declare(p: &mut Plugin) {
    p.tool("spin", spin).description("Computes without end.");
    p.tool("hog", hog)
        .description("Allocates and touches memory without end.");
    p.tool("hoard_handles", hoard_handles)
        .description("Creates WASI resources without end.");
    p.tool("trap", |_, _: NoArgs| -> Result<String> { trap() })
        .description("Traps.");
    p.tool("sleep", sleep);
    p.tool("chatter", chatter);
}

pub fn trap() -> ! {
    #[cfg(target_arch = "wasm32")]
    std::arch::wasm32::unreachable();
    #[cfg(not(target_arch = "wasm32"))]
    std::process::abort();
}

fn spin(_: &mut Context, _: NoArgs) -> Result<String> {
    let mut turns = 0_u64;
    loop {
        turns = black_box(turns.wrapping_add(1));
    }
}

fn hog(_: &mut Context, _: NoArgs) -> Result<String> {
    loop {
        black_box(vec![1_u8; 1 << 20].leak());
    }
}

fn hoard_handles(_: &mut Context, _: NoArgs) -> Result<String> {
    loop {
        std::mem::forget(wasip2::clocks::monotonic_clock::subscribe_duration(
            3_600_000_000_000,
        ));
    }
}

/// Blocks without using the CPU.
#[derive(Deserialize, JsonSchema)]
struct Sleep {
    /// For how many milliseconds.
    ms: u64,
}

fn sleep(_: &mut Context, Sleep { ms }: Sleep) -> Result<&'static str> {
    std::thread::sleep(Duration::from_millis(ms));
    Ok("slept")
}

/// Prints to standard output, then logs one message.
#[derive(Deserialize, JsonSchema)]
struct Chatter {
    /// How many lines to print.
    lines: u64,
}

fn chatter(ctx: &mut Context, Chatter { lines }: Chatter) -> Result<String> {
    for line in 1..=lines {
        println!("line {line}");
    }
    let summary = format!("printed {lines} lines");
    ctx.log(Level::Info, summary.as_str());
    Ok(summary)
}
