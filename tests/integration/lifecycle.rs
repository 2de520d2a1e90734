//! Drain and hot restart.

use std::cell::Cell;

use rustix::process::Signal;

use crate::support::*;

#[tokio::test]
async fn sigterm_closes_streams_properly_and_lets_calls_finish() {
    let mut berth = Setup::sqlite().start().await;
    let client = berth.host(&["hostile"]).await;
    let mut events = client.listen(json!({"toolsListChanged": true})).await;
    let call = tokio::spawn(Answer::of(client.calling("sleep", json!({"ms": 3000}))));
    until("the call to run", async || {
        berth.metric("berth_instances", &["running"]).await == 1.0
    })
    .await;
    assert_eq!(berth.probe("/readyz").await.status, 200);
    berth.signal(Signal::TERM);
    assert_eq!(events.next().await["result"]["resultType"], "complete");
    let fresh = http_client().build().unwrap();
    assert_eq!(
        Answer::of(fresh.get(format!("{}/readyz", berth.metrics_url)))
            .await
            .status,
        503
    );
    assert_eq!(call.await.unwrap().text(), "slept");
    assert!(berth.exited().await && !berth.setup.file("berth.pid").exists());
    assert!(!berth.log().contains("deadline"));
}

#[tokio::test]
async fn the_drain_has_a_deadline() {
    let mut berth = Setup::sqlite().with("drain_timeout", "200ms").start().await;
    let client = berth.host(&["hostile"]).await;
    berth.limit(json!({"call_timeout_ms": 600_000})).await;
    let call = tokio::spawn(Answer::of(client.calling("spin", json!({}))));
    until("the call to run", async || {
        berth.metric("berth_instances", &["running"]).await == 1.0
    })
    .await;
    berth.signal(Signal::TERM);
    assert!(berth.exited().await);
    assert_has(&call.await.unwrap().error(200, -32603), "the node stopped");
    assert_has(&berth.log(), "deadline has passed");
}

#[tokio::test]
async fn a_hot_restart_fails_no_call_and_keeps_streams_fed() {
    let mut berth = Setup::sqlite().start().await;
    let client = berth.host(&["demo"]).await;
    let mut multiplexed = client.clone();
    multiplexed.http = http_client().http2_prior_knowledge().build().unwrap();
    let filter = json!({"resourceSubscriptions": ["note://a"]});
    let mut streams = [
        client.listen(filter.clone()).await,
        multiplexed.listen(filter).await,
    ];
    let old = berth.pid;
    let calls_to_go = Cell::new(usize::MAX);
    let callers = [&client, &client, &multiplexed, &multiplexed].map(async |client| {
        while calls_to_go.replace(calls_to_go.get().saturating_sub(1)) > 0 {
            assert_eq!(client.echo().await.text(), "hi");
        }
    });
    tokio::join!(futures_util::future::join_all(callers), async {
        berth.hot_restart().await;
        calls_to_go.set(200);
    });
    assert_ne!(berth.pid, old);
    // New pools, so that no idle connection keeps the old process.
    berth.http = http_client().build().unwrap();
    drop((client, multiplexed));
    berth.notify("note://a").await;
    for events in &mut streams {
        assert_eq!(events.updated().await, "note://a");
    }
    drop(streams);
    assert!(
        berth.exited().await,
        "the old process leaves with its last stream"
    );
    assert!(
        berth.setup.file("berth.pid").exists()
            && berth.metric("berth_requests_total", &["echo"]).await > 0.0
    );
}

#[tokio::test]
async fn the_old_process_carries_on_if_the_new_one_fails_and_lingers_only_so_long() {
    let setup = Setup::sqlite().with("linger_timeout", "300ms");
    let file = setup.file("berth.toml");
    std::fs::write(&file, "").unwrap();
    let mut berth = setup.with("config", file.display()).start().await;
    let client = berth.host(&["demo"]).await;
    let mut events = client.listen(json!({})).await;
    std::fs::write(&file, "no_such_key = 1").unwrap();
    berth.signal(Signal::USR2);
    until("the failure", async || {
        berth.log().contains("hot restart failed")
    })
    .await;
    assert_eq!(client.echo().await.text(), "hi");
    std::fs::write(&file, "").unwrap();
    berth.hot_restart().await;
    assert_eq!(events.next().await["result"]["resultType"], "complete");
    assert!(berth.exited().await);
}

#[tokio::test]
async fn sighup_is_ignored_and_a_restart_during_the_start_waits_for_its_end() {
    let setup = Setup::sqlite();
    // The start waits for this lock.
    let lock = std::fs::File::create(setup.file("berth.lock")).unwrap();
    lock.lock().unwrap();
    let pid_file = setup.file("started.pid");
    let line = format!("echo $$ >{}", pid_file.display());
    let starting = setup.clone().after(&line).without("admin_token");
    let signalling = async {
        until("the start", async || setup.file("admin.token").exists()).await;
        for signal in [Signal::HUP, Signal::USR2] {
            rustix::process::kill_process(pid_in(&pid_file), signal).unwrap();
        }
        lock.unlock().unwrap();
    };
    let (mut berth, ()) = tokio::join!(starting.start(), signalling);
    assert!(berth.exited().await);
    berth.pid = pid_in(&setup.file("berth.pid"));
    assert_has(&berth.log(), "ignoring SIGHUP");
    assert_eq!(berth.probe("/readyz").await.status, 200);
}

#[tokio::test]
async fn process_1_refuses_a_hot_restart() {
    let unshare = "unshare --map-root-user --pid --fork --kill-child --mount-proc";
    let Some(setup) = Setup::sqlite().under(unshare) else {
        return;
    };
    let mut berth = setup.start().await;
    berth.pid = rustix::process::Pid::from_raw(children_of(berth.pid.as_raw_pid())[0]).unwrap();
    berth.signal(Signal::USR2);
    until("the refusal", async || {
        berth.log().contains("this is process 1")
    })
    .await;
    assert_eq!(
        berth.metric("berth_hot_restarts_failed_total", &[]).await,
        1.0
    );
}

#[tokio::test]
async fn processes_that_linger_exit_once_no_successor_serves() {
    let mut berth = Setup::sqlite().start().await;
    let client = berth.host(&[]).await;
    let filter = json!({"resourceSubscriptions": ["note://a"]});
    let mut events = client.listen(filter).await;
    berth.hot_restart().await;
    // The second process has no stream, and leaves. That must not end the first.
    let second = berth.pid.as_raw_pid();
    berth.hot_restart().await;
    let first = berth.child.id().unwrap() as i32;
    until("the second to leave", async || {
        !children_of(first).contains(&second)
    })
    .await;
    berth.http = http_client().build().unwrap();
    berth.notify("note://a").await;
    assert_eq!(events.updated().await, "note://a");

    berth.signal(Signal::KILL);
    assert_eq!(events.next().await["result"]["resultType"], "complete");
    assert!(!berth.exited().await);
    assert_has(&berth.log(), "the process that took over has ended");
}

#[tokio::test]
async fn a_second_daemon_leaves_the_data_directorys_files_to_the_first() {
    let setup = Setup::sqlite();
    let name = |berth: &Berth| {
        let read = |file| std::fs::read_to_string(setup.file(file)).unwrap_or_default();
        read("admin.url").trim() == berth.admin_url
            && read("berth.pid").trim() == berth.pid.as_raw_pid().to_string()
    };
    let mut first = setup.start().await;
    first.hot_restart().await;
    let mut second = setup.start().await;
    assert!(name(&first));
    second.signal(Signal::TERM);
    assert!(second.exited().await && name(&first));

    let third = setup.start().await;
    first.signal(Signal::KILL);
    until("the third to take the files over", async || name(&third)).await;
}

#[tokio::test]
async fn streams_outlive_a_hot_restart_into_an_earlier_release() {
    let setup = Setup::sqlite();
    let program = setup.file("program");
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_berth"), &program).unwrap();
    let line = format!("exec {} \"$@\"", program.display());
    let mut berth = setup.clone().after(&line).start().await;
    let client = berth.host(&[]).await;
    let mut events = client
        .listen(json!({"resourceSubscriptions": ["note://a"]}))
        .await;

    // All that such a release does of the hand-over: it says `1`, and keeps no unknown descriptor.
    let ready = r#"$(echo "$BERTH_HANDOVER" | sed 's/.*"ready":\([0-9]*\).*/\1/')"#;
    let earlier = setup.script(&format!("printf 1 >/proc/self/fd/{ready}"));
    std::fs::rename(earlier, &program).unwrap();
    berth.hot_restart().await;
    setup.start().await.notify("note://a").await;
    assert_eq!(events.updated().await, "note://a");
}
