//! Compiled code: shared by plugins and by nodes, checked before it runs, and collected.

use std::path::PathBuf;

use crate::support::*;

on_both_stores!(
    an_interpreter_is_compiled_and_stored_once,
    another_node_fetches_code_and_compiles_none,
    damaged_code_is_never_run,
    unused_code_is_collected,
);

/// Components, and shared modules, that this node has loaded with this result.
async fn loads(berth: &Berth, result: &str) -> [f64; 2] {
    [
        berth.metric("berth_compilations_total", &[result]).await,
        berth.metric("berth_module_loads_total", &[result]).await,
    ]
}

async fn host_two(berth: &Berth) -> Mcp {
    let client = berth.host(&[]).await;
    berth.upload("a", interpreted("a", 1)).await.ok();
    berth.upload("b", interpreted("b", 2)).await.ok();
    client
}

async fn assert_both_answer(client: &Mcp) {
    assert_eq!(client.call("a", json!({})).await.text(), "1");
    assert_eq!(client.call("b", json!({})).await.text(), "2");
}

async fn stored_bytes(setup: &Setup, table: &str) -> i64 {
    let sql = format!("SELECT CAST(coalesce(sum(length(bytes)), 0) AS BIGINT) FROM {table}");
    setup.sql(&sql).await
}

async fn an_interpreter_is_compiled_and_stored_once(setup: Setup) {
    let setup = setup.with_own_code();
    let berth = setup.start().await;
    assert_both_answer(&host_two(&berth).await).await;
    assert_eq!(loads(&berth, "compiled").await, [2.0, 1.0]);
    assert_eq!(setup.code_files().len(), 3);
    assert_eq!(setup.sql("SELECT count(*) FROM code").await, 3);
    let size = interpreted("a", 1).len() as i64;
    assert_eq!(stored_bytes(&setup, "components").await, 0);
    assert!(stored_bytes(&setup, "parts").await < 2 * size);
    assert!(
        stored_bytes(&setup, "code").await < size / 4,
        "the snapshots are not stored again in the code"
    );

    // Another tenant's component, with the same large sections.
    let before = stored_bytes(&setup, "parts").await;
    let noted = with_note(interpreted("a", 1), "other");
    berth.host_for("other", &[]).await;
    let route = "/v1/tenants/other/servers/tools/plugins/a";
    berth.upload_to(route, noted.clone()).await.ok();
    assert!(stored_bytes(&setup, "parts").await < before + size / 100);
    berth.delete(TENANT).await;
    let download = berth.admin_request(Method::GET, &format!("{route}/versions/1/component"));
    let download = download.bearer_auth(ADMIN_TOKEN).send().await.unwrap();
    assert!(download.bytes().await.unwrap() == noted);
}

async fn another_node_fetches_code_and_compiles_none(setup: Setup) {
    let one = setup.clone().with_own_code().start().await;
    let client = host_two(&one).await;
    let two = setup
        .with_own_code()
        .before_compiling("exit 1")
        .start()
        .await;
    assert_eq!(
        loads(&two, "fetched").await,
        [2.0, 1.0],
        "before it is ready"
    );
    let client = client.at(&two);
    assert_both_answer(&client).await;

    one.upload("a", interpreted("a", 3)).await.ok();
    until("the new version", async || {
        client.call("a", json!({})).await.text() == "3"
    })
    .await;
    assert_eq!(loads(&two, "fetched").await, [3.0, 1.0]);
}

async fn damaged_code_is_never_run(setup: Setup) {
    let setup = setup.with_own_code();
    let mut berth = setup.start().await;
    let client = host_two(&berth).await;
    let damages: [Damage; 5] = [
        |code, _| code[4096..8192].fill(0),
        |code, _| {
            code.iter_mut()
                .skip(5000)
                .step_by(997)
                .for_each(|byte| *byte ^= 1)
        },
        |code, _| code.truncate(code.len() / 2),
        |code, _| code.clear(),
        |code, another| *code = another.to_vec(),
    ];
    for damage in damages {
        berth.kill().await;
        damage_files(setup.code_files(), damage);
        berth = setup.start().await;
        assert_both_answer(&client.at(&berth)).await;
        assert_eq!(berth.metric("berth_code_rejected_total", &[]).await, 3.0);
        assert_eq!(loads(&berth, "fetched").await, [2.0, 1.0]);
    }

    // First every row gets one shell's authentic code, and then what is no code at all.
    for source in [
        "code ORDER BY length(bytes)",
        "parts ORDER BY length(bytes)",
    ] {
        let sql = format!("UPDATE code SET bytes = (SELECT bytes FROM {source} LIMIT 1)");
        setup.sql(&sql).await;
        let node = setup.clone().with_own_code().start().await;
        assert_both_answer(&client.at(&node)).await;
        assert!(node.metric("berth_code_rejected_total", &[]).await >= 2.0);
        until("the store to be mended", async || {
            setup.sql("SELECT count(DISTINCT bytes) FROM code").await == 3
        })
        .await;
        let next = setup.clone().with_own_code().start().await;
        assert_eq!(loads(&next, "fetched").await, [2.0, 1.0]);
    }
}

/// Changes a file's bytes. It is also given another file's.
type Damage = fn(&mut Vec<u8>, &[u8]);

fn damage_files(files: Vec<PathBuf>, damage: Damage) {
    let contents: Vec<_> = files
        .iter()
        .map(|file| std::fs::read(file).unwrap())
        .collect();
    for (index, file) in files.iter().enumerate() {
        let mut code = contents[index].clone();
        damage(&mut code, &contents[(index + 1) % files.len()]);
        std::fs::write(file, code).unwrap();
    }
}

async fn unused_code_is_collected(setup: Setup) {
    let setup = setup.with_own_code().with_movable_clock();
    let berth = setup.start().await;
    let client = host_two(&berth).await;
    for sql in [
        "INSERT INTO engines VALUES ('retired', 0)",
        "INSERT INTO code_uses SELECT 'retired', digest, component FROM code_uses",
        "INSERT INTO code SELECT 'retired', digest, bytes FROM code",
    ] {
        setup.sql(sql).await;
    }
    let is_left = async |count: usize| {
        berth.advance_clock(Duration::from_secs(601)).await;
        setup.code_files().len() == count
            && setup.sql("SELECT count(*) FROM code").await == count as i64
    };
    berth.delete(&format!("{SERVER}/plugins/a")).await;
    until("one shell and its interpreter", async || is_left(2).await).await;
    assert_eq!(client.call("b", json!({})).await.text(), "2");
    berth.delete(TENANT).await;
    assert_eq!(setup.sql("SELECT count(*) FROM parts").await, 0);
    until("nothing", async || is_left(0).await).await;
}

#[tokio::test]
async fn a_tenant_cannot_import_anothers_module() {
    let berth = Setup::with_empty_cache().start().await;
    host_two(&berth).await;
    let component = interpreted("a", 1);
    let thresholds = berth::internals::Thresholds::DEFAULT;
    let mut split = berth::internals::split_component(&component, thresholds);
    let module = split.modules.remove(0).bytes;
    assert_has(
        &berth.upload("thief", module.into()).await.problem(422),
        "is a core module",
    );
    let shell = split.shell;
    assert_has(
        &berth.upload("thief", shell.into()).await.problem(422),
        "unknown import: the core module `berth-module-",
    );
}

#[tokio::test]
async fn inspect_keeps_code_in_the_users_cache() {
    let cache = tempfile::tempdir().unwrap();
    let code = || files_under(&cache.path().join("berth/code"));
    let inspect = async |number| {
        let file = cache.path().join("plugin.wasm");
        std::fs::write(&file, interpreted("a", number)).unwrap();
        let mut command = berth_command(&["inspect", file.to_str().unwrap()]);
        let said = run(command.env("XDG_CACHE_HOME", cache.path())).await.ok();
        assert!(!said.contains("berth-module"), "{said}");
    };
    let identities = || {
        let identity =
            |file: &PathBuf| std::os::unix::fs::MetadataExt::ino(&file.metadata().unwrap());
        code().iter().map(identity).collect::<Vec<_>>()
    };
    inspect(1).await;
    let first = identities();
    inspect(2).await;
    assert_eq!([first.len(), code().len()], [2, 3]);
    assert!(first.iter().all(|kept| identities().contains(kept)));
}
