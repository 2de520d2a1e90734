//! What `berth migrate` refuses, mends, and leaves behind when it fails.

use super::migrate::migrate;
use crate::support::*;

/// The store of a daemon that was killed, so that its latest changes are still in the log.
async fn small_store() -> Setup {
    let setup = Setup::sqlite();
    let mut berth = setup.start().await;
    berth.host(&[]).await;
    berth.upload("p", tiny_component("t", 1)).await.ok();
    berth.kill().await;
    setup
}

const TENANTS: &str = "SELECT count(*) FROM tenants";

#[tokio::test]
async fn a_source_that_is_in_use_missing_or_newer_is_refused_before_the_target_is_touched() {
    let Some(postgres) = Postgres::any().await else {
        return;
    };
    let sqlite = Setup::sqlite();
    let refusal = async || migrate(&sqlite, &postgres.url).await.failed();
    assert_has(&refusal().await, "there is no");
    assert!(!sqlite.file("berth.db").exists());

    let mut berth = sqlite.start().await;
    assert_has(&refusal().await, "is in use; stop the daemon first");
    berth.host(&[]).await;
    berth.kill().await;

    let newer = "UPDATE _sqlx_migrations SET version = 999 WHERE version = 1";
    sqlite.sql(newer).await;
    assert_has(&refusal().await, "a newer release of berth");

    let other = Setup::sqlite();
    for (contents, fault) in [("", "is not a store of berth"), ("text", "not a database")] {
        std::fs::write(other.file("berth.db"), contents.repeat(200)).unwrap();
        assert_has(&migrate(&other, &postgres.url).await.failed(), fault);
    }
    let tables = "SELECT count(*) FROM pg_tables WHERE schemaname = current_schema";
    assert_eq!(Setup::postgres(&postgres.url).sql(tables).await, 0);
}

#[tokio::test]
async fn no_error_shows_the_password() {
    let sqlite = small_store().await;
    let folder = sqlite.file("");
    let folder = folder.to_str().unwrap();
    // It takes connections, and closes them at once.
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async move { while listener.accept().await.is_ok() {} });
    let url = format!("postgres://berth:hunter2@{address}/berth");
    for (from, to, fault) in [
        (folder, &*url, "cannot be reached"),
        (&url, folder, "--from takes a data directory"),
        (folder, &url.replace("postgres", "mysql"), "must start with"),
        (folder, &url.replace("hunter2", "hunter2/x"), "invalid port"),
    ] {
        let arguments = ["migrate", "--from", from, "--to", to];
        let said = run(&mut berth_command(&arguments)).await.failed();
        assert_has(&said, fault);
        assert!(!said.contains("hunter2"), "{said}");
    }
}

#[tokio::test]
async fn a_copy_that_fails_or_differs_keeps_nothing_and_a_full_target_is_refused() {
    let Some(postgres) = Postgres::any().await else {
        return;
    };
    let sqlite = small_store().await;
    let target = Setup::postgres(&postgres.url);
    let refusal = async || migrate(&sqlite, &postgres.url).await.failed();

    // SQLite takes a value of any type in any column.
    sqlite
        .sql("UPDATE plugin_versions SET size = 'large'")
        .await;
    assert_has(&refusal().await, "cannot copy the table plugin_versions");
    assert_eq!(target.sql(TENANTS).await, 0);
    sqlite.sql("UPDATE plugin_versions SET size = 1").await;

    for change in ["NEW.name = 'other'; RETURN NEW", "RETURN NULL"] {
        let trigger = format!(
            "CREATE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {change}; END $$;
             CREATE TRIGGER meddle BEFORE INSERT ON meta FOR EACH ROW EXECUTE FUNCTION meddle()"
        );
        postgres.execute(&trigger).await;
        assert_has(&refusal().await, "the table meta was sent as 1 rows");
        assert_eq!(target.sql(TENANTS).await, 0);
        postgres.execute("DROP FUNCTION meddle CASCADE").await;
    }

    let both = tokio::join!(migrate(&sqlite, &postgres.url), async {
        migrate(&small_store().await, &postgres.url).await
    });
    let (done, refused) = if both.0.succeeded {
        both
    } else {
        (both.1, both.0)
    };
    done.ok();
    assert_has(&refused.failed(), "already holds data");
    assert_eq!(target.sql(TENANTS).await, 1);
    assert_eq!(target.sql("SELECT count(*) FROM catalog_clock").await, 1);
}

#[tokio::test]
async fn many_rows_large_values_and_text_that_postgres_refuses_are_copied() {
    let Some(postgres) = Postgres::any().await else {
        return;
    };
    let sqlite = small_store().await;
    for statement in [
        "UPDATE audit SET actor_name = 'a' || char(0) || 'b' WHERE action = 'tenant.put'",
        "CREATE TABLE of_a_replicator (position INTEGER)",
        "WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 20000)
         INSERT INTO kv (plugin_id, key, version, size, value)
         SELECT id, 'k' || i, 1, 0, zeroblob(iif(i = 7, 3000000, i % 100)) FROM n, plugins",
    ] {
        sqlite.sql(statement).await;
    }
    let ran = migrate(&sqlite, &postgres.url).await;
    assert_has(&ran.stderr, "in 1 of the values of audit.actor_name");
    assert_has(&ran.stderr, "of_a_replicator is not berth's");
    ran.ok();
    let target = Setup::postgres(&postgres.url);
    let bytes = "SELECT count(*) + sum(length(value)) FROM kv";
    assert_eq!(target.sql(bytes).await, sqlite.sql(bytes).await);
    let mended = "SELECT count(*) FROM audit WHERE actor_name = 'a\u{fffd}b'";
    assert_eq!(target.sql(mended).await, 1);
}
