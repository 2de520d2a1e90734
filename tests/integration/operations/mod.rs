//! Call records, usage, quotas, the record of changes, and what an operator watches.

mod audit;
mod calls;
mod kept_records;
mod monitoring;
mod preconditions;
mod quotas;
mod searches;
mod trials;
mod usage;

use futures_util::{StreamExt, stream};
use rustix::process::Signal;

use crate::support::*;

const PLUGIN: &str = "/v1/tenants/acme/servers/tools/plugins/demo";

/// Two nodes on one store, named `one` and `two`.
async fn two_nodes(setup: Setup) -> [Berth; 2] {
    let one = setup.clone().with("node_name", "one").start().await;
    let two = setup.with("node_name", "two").start().await;
    [one, two]
}

/// The id that an answer gives its caller to quote.
#[track_caller]
fn id_in(answer: &Answer) -> String {
    let places = ["/result/_meta", "/error/data", "/error/_meta"];
    let mut ids = places
        .iter()
        .filter_map(|place| answer.body.pointer(place)?["berth/callId"].as_str());
    let id = ids
        .next()
        .unwrap_or_else(|| panic!("no id in {}", answer.raw));
    id.to_owned()
}

/// One of acme's records, once it has been written.
async fn record(berth: &Berth, id: &str) -> Value {
    eventually("the call's record", async || {
        let route = format!("{TENANT}/calls/{id}");
        let answer = berth.admin(Method::GET, &route, json!({})).await;
        (answer.status != 404).then(|| answer.ok())
    })
    .await
}

async fn items(berth: &Berth, route: &str) -> Vec<Value> {
    serde_json::from_value(berth.get(route).await["items"].take()).unwrap()
}

/// Makes `count` calls, 16 at a time.
async fn repeat<Calling: Future<Output = Answer>>(
    count: usize,
    call: impl Fn(usize) -> Calling,
) -> Vec<Answer> {
    stream::iter(0..count)
        .map(call)
        .buffered(16)
        .collect()
        .await
}

async fn stop(berth: &mut Berth) {
    berth.signal(Signal::TERM);
    assert!(berth.exited().await);
}

/// Waits if midnight is near, since quotas start again then.
async fn avoid_midnight() {
    let left = 86_400 - Issuer::now() % 86_400;
    if left < 120 {
        tokio::time::sleep(Duration::from_secs(left as u64 + 1)).await;
    }
}
