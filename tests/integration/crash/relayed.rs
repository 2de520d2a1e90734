//! The subscribers that listen once, through the relay, for the whole of a crash test.

use std::process::Stdio;

use futures_util::{StreamExt, stream::LocalBoxStream};
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::support::*;

/// Shell commands, one on each line, that each run a further subscriber. A command gets the URL and
/// the URIs as arguments, and the key as `KEY`. It prints a line once it listens, then each URI that it
/// hears of, and ends with its stream.
const COMMANDS: &str = "BERTH_CRASH_LISTENERS";

pub struct Subscriber {
    pub name: String,
    pub uris: LocalBoxStream<'static, String>,
}

pub async fn start_all(client: &Mcp, uris: &[String]) -> Vec<Subscriber> {
    let mut all = vec![own(client, uris).await];
    for command in std::env::var(COMMANDS).unwrap_or_default().lines() {
        all.push(external(command, client, uris).await);
    }
    all
}

async fn own(client: &Mcp, uris: &[String]) -> Subscriber {
    let events = client.listen(json!({"resourceSubscriptions": uris})).await;
    // Anything but an update, such as a second acknowledgement, counts as the stream's end.
    let uris = futures_util::stream::unfold(events, async |mut events| {
        let message = events.try_next().await?;
        Some((message["params"]["uri"].as_str()?.to_owned(), events))
    });
    Subscriber {
        name: "the relayed subscriber".into(),
        uris: uris.boxed_local(),
    }
}

async fn external(command: &str, client: &Mcp, uris: &[String]) -> Subscriber {
    let credential = client.headers["authorization"].to_str().unwrap();
    let mut child = tokio::process::Command::new("sh")
        .args(["-c", &format!("exec {command} \"$@\""), "sh", &client.url])
        .args(uris)
        .env("KEY", credential.trim_start_matches("Bearer "))
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let first = tokio::time::timeout(TIMEOUT, lines.next_line()).await;
    assert!(
        first.unwrap().unwrap().is_some(),
        "{command} did not listen"
    );
    let uris = futures_util::stream::unfold((lines, child), async |(mut lines, child)| {
        Some((lines.next_line().await.unwrap()?, (lines, child)))
    });
    Subscriber {
        name: command.to_owned(),
        uris: uris.boxed_local(),
    }
}
