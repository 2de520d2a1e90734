//! Kills nodes at random moments under load, and checks the clients' histories.
//!
//! `BERTH_CRASH_KILLS` and `BERTH_CRASH_SEED` make a longer or another run.

mod checker;
mod clients;

use std::cell::{Cell, RefCell};

use checker::{History, violations};
use clients::Clients;
use fastrand::Rng;
use futures_util::future::join_all;

use crate::support::*;

fn setting(name: &str, otherwise: u64) -> u64 {
    std::env::var(name).map_or(otherwise, |text| text.parse().unwrap())
}

/// With `forgets`, stored subscriptions are deleted while the node is down, which disables
/// catch-up.
async fn run_with_kills(setup: Setup, node_count: usize, kills: u64, forgets: bool) -> History {
    let setup = setup
        .with("task_lease", "1s")
        .with("tenant_limit", "servers=10000,plugins_per_server=1000");
    let mut nodes = join_all((0..node_count).map(|_| setup.start())).await;
    let clients = Clients {
        caller: nodes[0].host(&["demo", "hostile"]).await.capable(),
        urls: RefCell::new(
            nodes
                .iter()
                .map(|node| (node.mcp_url.clone(), node.admin_url.clone()))
                .collect(),
        ),
        rng: RefCell::new(Rng::with_seed(setting("BERTH_CRASH_SEED", 1))),
        history: RefCell::default(),
    };
    let subscribers = [
        nodes[0].new_key(json!({})).await.0,
        nodes[0].new_key(json!({})).await.0,
    ];
    for round in 0..kills {
        let server = format!("{TENANT}/servers/round-{round}");
        nodes[0].put(&server, json!({})).await;
        let uris: Vec<_> = (0..12)
            .map(|index| format!("note://{round}-{index}"))
            .collect();
        let streams = join_all(
            subscribers
                .iter()
                .map(|subscriber| clients.listen(subscriber, &uris)),
        )
        .await;
        let is_back = Cell::new(false);
        let is_published = Cell::new(false);
        let killer = async {
            let is_under_way = || {
                !clients.history.borrow().tasks.is_empty()
                    && !clients.history.borrow().uploads.is_empty()
            };
            until("the first task and upload", async || is_under_way()).await;
            clients.pause(400).await;
            let victim = clients.rng.borrow_mut().usize(..node_count);
            nodes[victim].kill().await;
            if forgets {
                sqlx::raw_sql("DELETE FROM subscriptions")
                    .execute(&mut setup.open_sqlite().await)
                    .await
                    .unwrap();
            }
            nodes[victim] = setup.start().await;
            clients.urls.borrow_mut()[victim] = (
                nodes[victim].mcp_url.clone(),
                nodes[victim].admin_url.clone(),
            );
            is_back.set(true);
        };
        let publisher = async {
            // The last few come while the second subscriber is surely away, if its node was killed.
            clients.publish(&uris[..9]).await;
            until("the node to be back", async || is_back.get()).await;
            clients.publish(&uris[9..]).await;
            is_published.set(true);
        };
        let time_limit = if forgets {
            Duration::from_secs(2)
        } else {
            TIMEOUT / 2
        };
        let listeners = streams.into_iter().enumerate().map(|(index, stream)| {
            clients.keep_listening(
                index,
                &subscribers[index],
                stream,
                &uris,
                &is_published,
                time_limit,
            )
        });
        tokio::join!(
            killer,
            publisher,
            join_all(listeners),
            clients.create_tasks(&is_back),
            clients.create_tasks(&is_back),
            clients.watch_tasks(&is_back),
            clients.upload(&server, &is_back)
        );
    }
    clients.look_at_everything(&nodes[0]).await;
    clients.history.into_inner()
}

async fn nothing_acknowledged_is_lost(setup: Setup, node_count: usize) {
    let kills = setting("BERTH_CRASH_KILLS", 4);
    let history = run_with_kills(setup, node_count, kills, false).await;
    println!(
        "{kills} kills: {} tasks, {} changes and {} uploads were acknowledged",
        history.tasks.len(),
        history.changes.len(),
        history.uploads.len()
    );
    assert_eq!(violations(&history), Vec::<String>::new());
}

#[tokio::test]
async fn nothing_acknowledged_is_lost_on_sqlite() {
    nothing_acknowledged_is_lost(Setup::sqlite(), 1).await;
}

#[tokio::test]
async fn nothing_acknowledged_is_lost_on_two_nodes_over_postgres() {
    let Some(postgres) = Postgres::any().await else {
        return;
    };
    nothing_acknowledged_is_lost(Setup::postgres(&postgres.url), 2).await;
}

#[tokio::test]
async fn the_checker_fails_without_catch_up() {
    let found = violations(&run_with_kills(Setup::sqlite(), 1, 1, true).await);
    assert!(
        found
            .iter()
            .any(|violation| violation == "subscriber 1 never heard of note://0-11"),
        "{found:?}"
    );
}
