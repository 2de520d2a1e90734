//! Breaks nodes, connections and Postgres at random moments under load, and checks the clients'
//! histories.
//!
//! `BERTH_CRASH_FAULTS` and `BERTH_CRASH_SEED` make a longer or another run, and `BERTH_CRASH_PROGRAM`
//! names another build to test.

mod checker;
mod clients;
mod cluster;
mod relayed;

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
};

use checker::violations;
use clients::Clients;
use cluster::{Cluster, Database, Fault};
use fastrand::Rng;
use futures_util::future::join_all;

use crate::support::*;

const CHANGES_IN_ROUND: usize = 12;
/// These come once the fault is over, while the second subscriber is still away if it lost its node.
const LATE_CHANGES: usize = 3;
/// A stream follows at most 256 resources, so those of the relayed subscribers come round again.
const ROUNDS_OF_RELAYED_URIS: usize = 21;

const NODE_FAULTS: [Fault; 5] = [
    Fault::KillNode,
    Fault::KillAllNodes,
    Fault::RollNodes,
    Fault::FreezeNode,
    Fault::CutConnections,
];

fn setting(name: &str, otherwise: u64) -> u64 {
    std::env::var(name).map_or(otherwise, |text| text.parse().unwrap())
}

fn seed() -> u64 {
    setting("BERTH_CRASH_SEED", 1)
}

/// Each kind about as often as any other, and by default twice.
fn schedule(kinds: &[Fault]) -> Vec<Fault> {
    let count = setting("BERTH_CRASH_FAULTS", 2 * kinds.len() as u64);
    let mut faults: Vec<_> = kinds.iter().copied().cycle().take(count as usize).collect();
    Rng::with_seed(seed()).shuffle(&mut faults);
    faults
}

struct Round<'a> {
    clients: &'a Clients,
    /// Those that listen again by themselves.
    subscribers: &'a [Mcp; 2],
    number: usize,
    relayed_uris: &'a [String],
}

impl Round<'_> {
    async fn run(self, cluster: &mut Cluster, fault: Fault) {
        let clients = self.clients;
        let server = clients.new_server(&format!("round-{}", self.number)).await;
        let uri = |index| format!("note://{}-{index}", self.number);
        let uris: Vec<_> = (0..CHANGES_IN_ROUND).map(uri).collect();
        let streams = join_all(
            self.subscribers
                .iter()
                .map(|one| clients.listen(one, &uris)),
        )
        .await;
        let time_limit = match fault {
            Fault::KillAndForget => Duration::from_secs(2),
            _ => TIMEOUT / 2,
        };
        let is_back = Cell::new(false);
        let is_published = Cell::new(false);
        let breaking = async {
            until("the first task and upload", async || {
                let history = clients.history.borrow();
                !history.tasks.is_empty() && !history.uploads.is_empty()
            })
            .await;
            clients.pause(400).await;
            cluster.suffer(fault, &clients.urls).await;
            is_back.set(true);
        };
        let publishing = async {
            let early = CHANGES_IN_ROUND - LATE_CHANGES;
            clients
                .publish(&uris[..early], &self.relayed_uris[..early])
                .await;
            until("the fault to be over", async || is_back.get()).await;
            clients
                .publish(&uris[early..], &self.relayed_uris[early..])
                .await;
            is_published.set(true);
            clients.wait_for_relayed(time_limit).await;
        };
        let listening = streams.into_iter().enumerate().map(|(index, stream)| {
            let subscriber = &self.subscribers[index];
            clients.keep_listening(index, subscriber, stream, &uris, &is_published, time_limit)
        });
        tokio::join!(
            breaking,
            publishing,
            join_all(listening),
            clients.create_tasks(&is_back),
            clients.create_tasks(&is_back),
            clients.watch_tasks(&is_back),
            clients.upload(&server, &is_back)
        );
    }
}

/// Returns the checker's findings.
async fn run_with(database: Option<Database>, faults: &[Fault]) -> Vec<String> {
    let mut cluster = Cluster::start(database, seed()).await;
    let first = &cluster.nodes[0];
    let clients = Clients {
        caller: first.host(&["demo", "hostile"]).await.capable(),
        urls: RefCell::new(cluster.urls()),
        rng: RefCell::new(Rng::with_seed(seed())),
        history: RefCell::default(),
    };
    let subscribers = [
        first.new_key(json!({})).await.0,
        first.new_key(json!({})).await.0,
    ];
    let (relayed_client, relayed_key) = first.new_key(json!({})).await;
    let uris =
        (0..ROUNDS_OF_RELAYED_URIS * CHANGES_IN_ROUND).map(|n| format!("note://relayed-{n}"));
    let relayed_uris: Vec<_> = uris.collect();
    let relayed = relayed::start_all(&relayed_client.through(&cluster.relay), &relayed_uris).await;

    let recording = join_all(
        relayed
            .into_iter()
            .map(|subscriber| clients.record(subscriber)),
    );
    let running = async {
        let mut of_rounds = relayed_uris.chunks(CHANGES_IN_ROUND).cycle();
        for (number, &fault) in faults.iter().enumerate() {
            let round = Round {
                clients: &clients,
                subscribers: &subscribers,
                number,
                relayed_uris: of_rounds.next().unwrap(),
            };
            round.run(&mut cluster, fault).await;
        }
        clients.look_at_everything().await;
        let found = violations(&clients.history.borrow());

        cluster.nodes[0].delete(&relayed_key).await;
        until("the revoked key to end its streams", async || {
            let history = clients.history.borrow();
            history.relayed.values().all(|relayed| relayed.is_closed)
        })
        .await;
        found
    };
    let (_, found) = tokio::join!(recording, running);
    let reconnects = cluster
        .relay
        .metric("berth_relay_reconnects_total", &[])
        .await;
    report(&clients, faults, reconnects);
    found
}

fn report(clients: &Clients, faults: &[Fault], reconnects: f64) {
    let mut counts = BTreeMap::<_, usize>::new();
    for fault in faults {
        *counts.entry(fault).or_default() += 1;
    }
    let history = clients.history.borrow();
    println!("{} faults: {counts:?}", faults.len());
    println!(
        "{} tasks, {} changes and {} uploads were acknowledged",
        history.tasks.len(),
        history.changes.len() + history.relayed_changes,
        history.uploads.len()
    );
    println!(
        "the relay opened {} streams again {reconnects} times",
        history.relayed.len()
    );
}

#[tokio::test]
async fn nothing_acknowledged_is_lost_on_sqlite() {
    assert_eq!(run_with(None, &schedule(&NODE_FAULTS)).await, [""; 0]);
}

#[tokio::test]
async fn nothing_acknowledged_is_lost_on_two_nodes_over_postgres() {
    let Some(database) = Database::start().await else {
        return;
    };
    let kinds = [&NODE_FAULTS[..], &[Fault::KillPostgres, Fault::FailOver]].concat();
    assert_eq!(run_with(Some(database), &schedule(&kinds)).await, [""; 0]);
}

#[tokio::test]
async fn the_checker_fails_without_catch_up() {
    let found = run_with(None, &[Fault::KillAndForget]).await;
    let expected = "subscriber 1 never heard of note://0-11";
    assert!(
        found.iter().any(|violation| violation == expected),
        "{found:?}"
    );
}
