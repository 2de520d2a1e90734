//! One party takes all that it can of something shared, and a quiet tenant is served all the same.
//!
//! These are small forms of the `hostile` benchmark's cases. They assert on outcomes, not on times.

mod changes;
mod connections;
mod memory;
mod metrics;
mod readers;
mod schemas;
mod slots;
mod standing;
mod storage;
mod wire;

use tokio::task::JoinSet;

use crate::support::*;

/// Longer than any test, so that nothing is freed by a deadline.
const FOREVER_MS: u64 = 3_000_000;

/// A tenant that uses a little of everything.
struct Quiet(Mcp);

impl Quiet {
    async fn join(berth: &Berth) -> Self {
        Self(berth.host_for("quiet", &["demo"]).await)
    }

    /// On new connections, so that it must also get in.
    async fn is_served(&self, berth: &Berth) {
        let mut client = self.0.clone();
        client.http = http_client().timeout(TIMEOUT).build().unwrap();
        assert_eq!(client.echo().await.text(), "hi");
        let large = "x".repeat(300_000);
        assert_eq!(
            client.call("echo", json!({"text": large})).await.text(),
            large
        );
        let note = json!({"name": "note", "text": "text"});
        assert_eq!(client.call("note_set", note).await.text(), "saved note");
        let countdown = json!({"steps": 2, "interval_ms": 1});
        let task = client.start_task("countdown", countdown).await;
        assert_eq!(client.settled(&task).await["status"], "completed");
        let route = "/v1/tenants/quiet/servers/tools/plugins/demo";
        let upload = client.http.put(format!("{}{route}", berth.admin_url));
        Answer::of(upload.bearer_auth(ADMIN_TOKEN).body(bundled("demo")))
            .await
            .ok();
        let probe = client.http.get(format!("{}/readyz", berth.metrics_url));
        assert_eq!(Answer::of(probe).await.status, 200);
    }
}

/// A tenant with the hostile plugin, whose calls do not time out.
async fn greedy(berth: &Berth, name: &str, mut limits: Value) -> Mcp {
    let client = berth.host_for(name, &["hostile"]).await;
    limits["call_timeout_ms"] = FOREVER_MS.into();
    berth
        .put(&format!("/v1/tenants/{name}"), json!({"limits": limits}))
        .await;
    client
}

/// Requests that are under way. Dropping this cancels them.
#[derive(Default)]
struct Running(JoinSet<reqwest::Result<Answer>>);

impl Running {
    fn add(&mut self, count: usize, request: impl Fn() -> reqwest::RequestBuilder) {
        for _ in 0..count {
            self.0
                .spawn(Answer::try_of(request().timeout(10 * TIMEOUT)));
        }
    }

    async fn next_ended(&mut self) -> reqwest::Result<Answer> {
        let ended = tokio::time::timeout(TIMEOUT, self.0.join_next()).await;
        ended.expect("one ends").unwrap().unwrap()
    }
}

async fn budget(berth: &Berth, metric: &str, resource: &str) -> f64 {
    let label = format!("resource=\"{resource}\"");
    berth
        .metric(&format!("berth_budget_{metric}"), &[&label])
        .await
}

async fn until_used(berth: &Berth, resource: &str, holds: impl Fn(f64) -> bool) {
    let what = format!("the use of {resource}");
    until(&what, async || holds(budget(berth, "used", resource).await)).await;
}

/// Waits until someone has been refused the resource, or has lost some of it.
async fn until_short_of(berth: &Berth, resource: &str) {
    until(&format!("a shortage of {resource}"), async || {
        budget(berth, "refused_total", resource).await
            + budget(berth, "revoked_total", resource).await
            > 0.0
    })
    .await;
}

/// The daemon's memory that belongs to no file.
fn resident_bytes(berth: &Berth) -> u64 {
    let process = procfs::process::Process::new(berth.pid.as_raw_pid()).unwrap();
    process.status().unwrap().rssanon.unwrap() << 10
}
