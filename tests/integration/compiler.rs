//! Compiler processes: their limits, their end, and how tenants share them.

use rustix::process::{Pid, Signal, kill_process};
use tokio::task::JoinHandle;

use crate::support::*;

/// Makes the real compiler wait for ever for its input.
const STALL: &str = "rm component.wasm; mkfifo component.wasm";
/// Uses CPU time for as long as the daemon lives, if the component has the note "endless".
const SPIN: &str =
    "if grep -q endless component.wasm; then while kill -0 $PPID; do :; done; exit; fi";

fn start_upload(berth: &Berth, tenant: &str, component: Vec<u8>) -> JoinHandle<Option<Answer>> {
    let route = format!("/v1/tenants/{tenant}/servers/tools/plugins/p");
    let request = berth.admin_request(Method::PUT, &route);
    let request = request.bearer_auth(ADMIN_TOKEN).body(component);
    tokio::spawn(async { Answer::try_of(request).await.ok() })
}

async fn running_compiler(berth: &Berth) -> procfs::process::Process {
    eventually("a compiler", async || {
        let process = procfs::process::Process::new(berth.compilers().pop()?).ok()?;
        (process.stat().ok()?.comm == "berth-compile").then_some(process)
    })
    .await
}

#[tokio::test]
async fn hostile_uploads_are_refused_with_their_cause_and_leave_nothing() {
    let setup = Setup::with_empty_cache()
        .with_own_code()
        .with("compile_memory", "200MiB")
        .with("compile_cpu_time", "5s");
    let berth = setup.start().await;
    let client = berth.host(&[]).await;
    for hostile in hostile::all() {
        let refusal = berth.upload("p", hostile.component).await.problem(422);
        let causes = [
            "more memory than the 200.0 MiB of --compile-memory",
            "more CPU time than the 5s of --compile-cpu-time",
            "core module instances, which exceeds",
            "component instance size does not fit",
            "the limit for a file of its size",
        ];
        let has_cause = causes.iter().any(|cause| refusal.contains(cause));
        assert!(has_cause, "{}: {refusal}", hostile.name);
    }
    until("the compilers' end", async || berth.compilers().is_empty()).await;
    assert!(setup.code_files().is_empty());
    berth.upload("p", tiny_component("one", 1)).await.ok();
    assert_eq!(client.call("one", json!({})).await.text(), "1");
}

#[tokio::test]
async fn a_small_upload_cannot_make_a_huge_file() {
    let setup = Setup::with_empty_cache().with_own_code();
    let berth = setup.start().await;
    berth.host(&[]).await;
    let sparse = wat::parse_str(hostile::sparse_memories(4, 16_000_000)).unwrap();
    berth.upload("p", sparse).await.ok();
    assert!(setup.code_files()[0].metadata().unwrap().len() < 1 << 20);
}

#[tokio::test]
async fn compile_time_is_limited_and_charged_to_the_tenant() {
    let setup = Setup::with_empty_cache().with("compile_cpu_time", "300ms");
    let berth = setup.before_compiling(SPIN).start().await;
    berth.host(&[]).await;
    let endless = with_note(tiny_component("one", 1), "endless");
    assert_has(
        &berth.upload("p", endless).await.problem(422),
        "more CPU time than the 300ms of --compile-cpu-time",
    );
    assert!(
        berth
            .metric("berth_tenant_cpu_seconds_total", &["acme"])
            .await
            > 0.3
    );
    assert!(berth.metric("berth_compile_cpu_seconds_total", &[]).await > 0.3);
}

#[tokio::test]
async fn a_compiler_ends_with_its_client_its_tenant_or_its_daemon() {
    let mut berth = Setup::with_empty_cache()
        .before_compiling(STALL)
        .start()
        .await;
    berth.host(&[]).await;
    let upload = start_upload(&berth, "acme", tiny_component("one", 1));
    let compiler = running_compiler(&berth).await;
    let environment = compiler.environ().unwrap();
    assert!(!environment.contains_key(std::ffi::OsStr::new("BERTH_ADMIN_TOKEN")));
    upload.abort();
    until("the end of the abandoned one", async || {
        !compiler.is_alive()
    })
    .await;

    let upload = start_upload(&berth, "acme", tiny_component("one", 1));
    let compiler = running_compiler(&berth).await;
    berth.delete(TENANT).await;
    assert_has(&upload.await.unwrap().unwrap().problem(409), "deleted");
    until("the end of the tenant's", async || !compiler.is_alive()).await;

    berth.host(&[]).await;
    let _upload = start_upload(&berth, "acme", tiny_component("one", 1));
    let compiler = running_compiler(&berth).await;
    berth.kill().await;
    until("the end of the orphan", async || !compiler.is_alive()).await;
}

#[tokio::test]
async fn a_crash_is_the_components_fault_and_a_kill_is_the_nodes() {
    let berth = Setup::with_empty_cache()
        .before_compiling(STALL)
        .start()
        .await;
    berth.host(&[]).await;
    for (signal, status, text) in [
        (Signal::ABORT, 422, "it made the compiler fail"),
        (Signal::KILL, 503, "the node cannot prepare the component"),
    ] {
        let upload = start_upload(&berth, "acme", tiny_component("one", 1));
        let compiler = running_compiler(&berth).await;
        kill_process(Pid::from_raw(compiler.pid).unwrap(), signal).unwrap();
        assert_has(&upload.await.unwrap().unwrap().problem(status), text);
    }
}

#[tokio::test]
async fn long_compilations_hold_up_no_short_one_and_no_change_of_settings() {
    let berth = Setup::with_empty_cache()
        .before_compiling(SPIN)
        .start()
        .await;
    let client = berth.host(&[]).await;
    let mut uploads = Vec::new();
    for tenant in ["first", "second"] {
        berth.host_for(tenant, &[]).await;
        let own = format!("/v1/tenants/{tenant}/servers/tools/plugins/own");
        berth.upload_to(&own, tiny_component("own", 1)).await.ok();
    }
    for (number, tenant) in (0..).zip(["first", "first", "second", "second"]) {
        let endless = with_note(tiny_component("one", number), "endless");
        uploads.push(start_upload(&berth, tenant, endless));
    }
    until("every compiler to be taken", async || {
        berth.compilers().len() == 4
    })
    .await;

    let settings = "/v1/tenants/first/servers/tools/plugins/own/settings";
    berth.put(settings, json!({"prefix": "my_"})).await;
    berth.upload("p", tiny_component("one", 7)).await.ok();
    assert_eq!(client.call("one", json!({})).await.text(), "7");
    until("one long compilation for each tenant", async || {
        berth.compilers().len() == 2
    })
    .await;
    assert!(uploads.iter().all(|upload| !upload.is_finished()));
}

#[tokio::test]
async fn a_compilation_that_gave_way_is_begun_again() {
    // It spins while the file "hold" is in the data directory.
    let setup = Setup::with_empty_cache();
    let hold = setup.file("hold");
    std::fs::write(&hold, "").unwrap();
    let spin = format!(
        "while [ -e {} ] && kill -0 $PPID; do :; done",
        hold.display()
    );
    let berth = setup.before_compiling(&spin).start().await;
    berth.host(&[]).await;
    let uploads = [1, 2].map(|number| start_upload(&berth, "acme", tiny_component("one", number)));
    until("both to run", async || berth.compilers().len() == 2).await;
    until("one to give way", async || berth.compilers().len() == 1).await;
    std::fs::remove_file(hold).unwrap();
    for upload in uploads {
        upload.await.unwrap().unwrap().ok();
    }
}

#[tokio::test]
async fn an_interpreter_does_not_wait_for_the_turn_of_whoever_sent_it_first() {
    let setup = Setup::with_empty_cache();
    let once = setup.file("once");
    // The first compilation of a shared module spins too.
    let module = format!(
        r#"case "$2" in *Module*) mkdir {} && while kill -0 $PPID; do :; done;; esac"#,
        once.display()
    );
    let berth = setup
        .before_compiling(&format!("{SPIN}; {module}"))
        .start()
        .await;
    let client = berth.host(&[]).await;
    berth.host_for("busy", &[]).await;
    let _long = start_upload(
        &berth,
        "busy",
        with_note(tiny_component("one", 1), "endless"),
    );
    until("the tenant's one long compilation", async || {
        berth.metric("berth_compile_cpu_seconds_total", &[]).await > 2.1
    })
    .await;
    let waiting = start_upload(&berth, "busy", interpreted("a", 1));
    until("its interpreter's compiler", async || once.exists()).await;
    berth.upload("p", interpreted("a", 2)).await.ok();
    assert_eq!(client.call("a", json!({})).await.text(), "2");
    assert!(!waiting.is_finished());
}
