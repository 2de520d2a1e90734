//! Instances, task steps, upload places and thread time.

use super::{wire::Begun, *};

on_both_stores!(
    sleeping_task_steps_leave_room_for_others,
    a_backlog_of_tasks_hides_no_other_tenants
);

#[tokio::test]
async fn sleeping_calls_give_their_instances_up_to_a_tenant_that_has_fewer() {
    let berth = Setup::sqlite().with("max_instances", 16).start().await;
    let quiet = Quiet::join(&berth).await;
    let mut sleeping = Running::default();
    let first = greedy(&berth, "first", json!({})).await;
    sleeping.add(14, || first.calling("sleep", json!({"ms": FOREVER_MS})));
    until("all to sleep", async || {
        berth.metric("berth_instances", &["running"]).await == 14.0
    })
    .await;
    let second = greedy(&berth, "second", json!({})).await;
    sleeping.add(4, || second.calling("sleep", json!({"ms": FOREVER_MS})));
    let shed = sleeping.next_ended().await.unwrap().refused(503);
    assert_has(&shed, "short of instances");
    until("the second to have its four", async || {
        berth
            .metric("berth_budget_held", &["instances", "second"])
            .await
            == 4.0
    })
    .await;
    quiet.is_served(&berth).await;
}

#[tokio::test]
async fn many_plugins_take_turns_in_a_small_pool() {
    let berth = Setup::sqlite().with("max_instances", 4).start().await;
    let mut clients = Vec::new();
    for index in 0..12 {
        clients.push(berth.host_for(&format!("t{index}"), &["demo"]).await);
    }
    for client in clients.iter().cycle().take(300) {
        assert_eq!(client.echo().await.text(), "hi");
    }
}

async fn sleeping_task_steps_leave_room_for_others(setup: Setup) {
    let berth = setup.with("max_instances", 1024).start().await;
    let quiet = Quiet::join(&berth).await;
    start_sleeping_tasks(&berth, 64).await;
    until_used(&berth, "task_steps", |steps| steps >= 448.0).await;
    quiet.is_served(&berth).await;
}

#[tokio::test]
async fn sleeping_task_steps_that_fill_two_nodes_leave_room_on_each() {
    let Some(postgres) = Postgres::any().await else {
        return;
    };
    let setup = Setup::postgres(&postgres.url).with("max_instances", 1024);
    let nodes = [setup.start().await, setup.start().await];
    let quiet = Quiet::join(&nodes[0]).await;
    start_sleeping_tasks(&nodes[0], 128).await;
    for node in &nodes {
        until_used(node, "task_steps", |steps| steps >= 448.0).await;
    }
    for node in &nodes {
        Quiet(quiet.0.at(node)).is_served(node).await;
    }
}

/// Nine tenants each start this many.
async fn start_sleeping_tasks(berth: &Berth, count: usize) {
    for index in 0..9 {
        let client = greedy(berth, &format!("t{index}"), json!({})).await;
        let start = |key| {
            client.start_task(
                "slow_write",
                json!({"key": format!("{key}"), "ms": FOREVER_MS}),
            )
        };
        futures_util::future::join_all((0..count).map(start)).await;
    }
}

async fn a_backlog_of_tasks_hides_no_other_tenants(setup: Setup) {
    let berth = setup.start().await;
    let quiet = Quiet::join(&berth).await;
    let client = greedy(&berth, "greedy", json!({})).await;
    for key in 0..200 {
        client
            .start_task(
                "slow_write",
                json!({"key": format!("{key}"), "ms": FOREVER_MS}),
            )
            .await;
    }
    until_used(&berth, "task_steps", |steps| steps == 64.0).await;
    quiet.is_served(&berth).await;
}

#[tokio::test]
async fn uploads_that_send_no_body_hold_no_place_and_are_given_up() {
    let berth = Setup::sqlite().with("request_timeout", "3s").start().await;
    let quiet = Quiet::join(&berth).await;
    let mut stalled = Vec::new();
    for index in 0..10 {
        berth.host_for(&format!("t{index}"), &[]).await;
        let route = format!("/v1/tenants/t{index}/servers/tools/plugins/demo");
        for _ in 0..2 {
            let upload = berth
                .admin_request(Method::PUT, &route)
                .bearer_auth(ADMIN_TOKEN);
            stalled.push(Begun::new(upload.body(bundled("demo"))).await);
        }
    }
    assert_eq!(budget(&berth, "used", "uploads").await, 0.0);
    quiet.is_served(&berth).await;
    for mut upload in stalled {
        assert_has(&wire::read_until_closed(&mut upload.socket).await, "408");
    }
}

#[tokio::test]
async fn spinning_and_flooding_tenants_leave_the_threads_to_others_too() {
    let berth = Setup::sqlite().start().await;
    let quiet = Quiet::join(&berth).await;
    let mut running = Running::default();
    for index in 0..3 {
        let client = greedy(&berth, &format!("t{index}"), json!({})).await;
        running.add(8, || client.calling("spin", json!({})));
    }
    let mut flooder = berth.host_for("flooder", &["demo"]).await;
    flooder.http = http_client().http2_prior_knowledge().build().unwrap();
    let flood = futures_util::future::join_all((0..500).map(|_| flooder.echo()));
    let (answers, ()) = tokio::join!(flood, quiet.is_served(&berth));
    assert!(
        answers
            .iter()
            .all(|answer| matches!(answer.status, 200 | 429 | 503))
    );
}

#[tokio::test]
async fn a_tenants_administrator_works_on_the_tenants_time() {
    let berth = Setup::sqlite().start().await;
    berth.host(&[]).await;
    let key = berth
        .post(&format!("{TENANT}/keys"), json!({"role": "admin"}))
        .await;
    let cpu_seconds =
        async || berth.get(&format!("{TENANT}/resources")).await["cpu_seconds"].as_f64();
    assert_eq!(cpu_seconds().await, Some(0.0));
    let request = berth
        .admin_request(Method::PUT, SERVER)
        .bearer_auth(key["key"].as_str().unwrap());
    Answer::of(request.json(&json!({"rules": vec![json!({}); 100_000]})))
        .await
        .problem(422);
    assert!(cpu_seconds().await > Some(0.0));
}

/// The cores that each thread whose name begins so may run on.
fn cores_of(berth: &Berth, name: &str) -> Vec<Vec<u32>> {
    let process = procfs::process::Process::new(berth.pid.as_raw_pid()).unwrap();
    let threads = process.tasks().unwrap().flatten();
    let statuses = threads.filter_map(|thread| thread.status().ok());
    let mut cores: Vec<Vec<u32>> = statuses
        .filter(|status| status.name.starts_with(name))
        .map(|status| status.cpus_allowed_list.unwrap().into_iter())
        .map(|ranges| ranges.flat_map(|(first, last)| first..=last).collect())
        .collect();
    cores.sort();
    cores
}

#[tokio::test]
async fn workers_keep_to_their_cores_if_there_is_one_for_each() {
    let own = procfs::process::Process::myself().unwrap().status();
    let ranges = own.unwrap().cpus_allowed_list.unwrap().into_iter();
    let all: Vec<u32> = ranges.flat_map(|(first, last)| first..=last).collect();
    let count = all.len();

    let pinned = Setup::sqlite().with("workers", count).start().await;
    let one_each: Vec<_> = all.iter().map(|core| vec![*core]).collect();
    until("the workers to be pinned", async || {
        cores_of(&pinned, "berth-worker") == one_each
    })
    .await;
    assert_eq!(cores_of(&pinned, "berth-compute"), vec![all.clone(); count]);

    let told_not_to = Setup::sqlite().with("no_pinning", true);
    for (setup, count) in [(told_not_to, count), (Setup::sqlite(), count + 1)] {
        let berth = setup.with("workers", count).start().await;
        berth.host(&["demo"]).await.echo().await.result();
        assert_eq!(cores_of(&berth, "berth-worker"), vec![all.clone(); count]);
    }
}
