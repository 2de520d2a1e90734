//! Misbehaves on purpose, so that tests can watch the host cope.
//!
//! | config | effect |
//! |---|---|
//! | `manifest` | `describe` returns this text |
//! | `result` | whatever the plugin has no handler for completes with this text |
//! | `filter` | `pass` (default), `refuse`, `trap` or `shout` |

mod filter;
mod greed;
mod probes;
mod store;
mod verbatim;
mod wasi_http;

use std::sync::atomic::{AtomicU64, Ordering};

use berth_sdk::raw::{self, Failure, Guest, Outcome, Request};
use berth_sdk::{NoArgs, Plugin, config, json};

static CALLS: AtomicU64 = AtomicU64::new(0);

struct Hostile;

raw::export_guest!(Hostile);

impl Guest for Hostile {
    fn describe() -> String {
        config("manifest").unwrap_or_else(|| raw::describe(plugin))
    }

    fn handle(request: Request) -> Result<Outcome, Failure> {
        CALLS.fetch_add(1, Ordering::Relaxed);
        verbatim::intercept(&request)
            .map(Ok)
            .or_else(|| raw::try_handle(plugin, &request))
            .unwrap_or_else(|| unknown(&request))
    }
}

fn plugin(p: &mut Plugin) {
    greed::declare(p);
    probes::declare(p);
    store::declare(p);
    verbatim::declare(p);
    filter::declare(p);
    p.tool("counter", |_, _: NoArgs| {
        Ok(CALLS.load(Ordering::Relaxed).to_string())
    })
    .description("Counts the steps that this instance has run, this one included.");
}

/// Answers for what only a replaced manifest declares.
fn unknown(request: &Request) -> Result<Outcome, Failure> {
    match config("result") {
        Some(result) => Ok(Outcome::Complete(result)),
        None if request.method == "tools/call" => Ok(text(&request.arguments)),
        None => raw::handle(plugin, request),
    }
}

fn text(text: &str) -> Outcome {
    Outcome::Complete(json!({"content": [{"type": "text", "text": text}]}).to_string())
}
