//! Whether searches and reports stay quick in a large store, and whether a flood of failures fills it.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use serde_json::{Value, json};

use super::TENANT;
use crate::{
    bench::Bench,
    client::{Call, Connection, Request},
    report::{Row, Section, Series, Target},
    servers::{Berth, Database, Launch, ScratchDatabase, StoreKind},
};

const RECORDS_PER_TENANT: usize = 90;
/// With 10,000 tenants, this makes a million.
const RECORDS_OF_LARGEST: usize = 100_000;
const PRINCIPALS_OF_LARGEST: usize = 2000;
/// 2027-01-01, as a day and in milliseconds.
const FIRST_DAY: i64 = 20_819;
const FIRST_MS: i64 = FIRST_DAY * 86_400_000;
const JANUARY: &str = "from=2027-01-01&to=2027-01-31";
const ADMIN_CONNECTIONS: usize = 8;
const FLOOD_CONNECTIONS: usize = 16;
/// A flood's records are stored slowly, so it would not reach the default `call_records`.
const CALL_RECORDS: usize = 500;
/// With what a node may add before it trims.
const MOST_RECORDS: usize = CALL_RECORDS + CALL_RECORDS / 10 + 2048;

pub async fn run(bench: &Bench<'_>) -> Result<Vec<Section>> {
    let mut sections = on_store(bench, StoreKind::Sqlite, None).await?;
    if let Some(url) = &bench.options.database_url {
        let scratch = ScratchDatabase::create(url)?;
        sections.extend(on_store(bench, StoreKind::Postgres, Some(&scratch.url)).await?);
    }
    Ok(sections)
}

async fn on_store(bench: &Bench<'_>, kind: StoreKind, url: Option<&str>) -> Result<Vec<Section>> {
    let mut launch = Launch::new(bench, 2)?.flag("--usage-retention", "3650d");
    if let Some(url) = url {
        launch = launch.on_postgres(url);
    }
    let berth = launch.start(bench).await?;
    let database = match url {
        Some(url) => Database::Postgres(url.to_owned()),
        None => Database::Sqlite(berth.data().join("berth.db")),
    };
    let add_share = async |first| {
        let mut admin = berth.admin().await?;
        for number in (first..bench.options.population).step_by(ADMIN_CONNECTIONS) {
            admin.put_tenant(&format!("tenant-{number}")).await?;
        }
        anyhow::Ok(())
    };
    try_join_all((0..ADMIN_CONNECTIONS).map(add_share)).await?;
    fill(&database)?;
    // The heartbeat has found the store locked meanwhile.
    let berth = berth.restart(bench).await?;
    Ok(vec![
        queries(bench, &berth, kind).await?,
        flood(bench, &berth, &database, kind).await?,
    ])
}

/// Gives each tenant records of one week and the usage of one month. `tenant-0` is the largest.
fn fill(database: &Database) -> Result<()> {
    let (before, hex, after) = match database {
        Database::Sqlite(_) => (
            "PRAGMA cache_size = -500000;",
            "printf('%012x', at)",
            "PRAGMA wal_checkpoint(TRUNCATE);",
        ),
        Database::Postgres(_) => ("", "lpad(to_hex(at), 12, '0')", "ANALYZE;"),
    };
    let logs = json!([{"level": "error", "source": "stderr", "message": "x".repeat(300)}]);
    let counts = "100, 3, 1, 50000, 9000, 70000";
    database.execute(&format!(
        "{before}
         CREATE TEMP TABLE numbers AS WITH RECURSIVE up (n) AS
           (SELECT CAST(0 AS BIGINT) UNION ALL SELECT n + 1 FROM up WHERE n < {RECORDS_OF_LARGEST} - 1)
           SELECT n FROM up;
         CREATE TEMP TABLE days AS SELECT {FIRST_DAY} + n AS day FROM numbers WHERE n < 31;
         CREATE TEMP TABLE few AS SELECT n FROM numbers WHERE n < {RECORDS_PER_TENANT};
         CREATE TEMP TABLE calls AS
           SELECT id, name, n, {FIRST_MS} + n * 6000000 + id % 6000000 AS at FROM tenants, few
           UNION ALL
           SELECT id, name, n, {FIRST_MS} + n * 6000 FROM tenants, numbers WHERE name = 'tenant-0';
         INSERT INTO call_records (id, tenant_id, source, at, expires_at, tenant, server, method, tool,
           principal, principal_name, plugin, version, node, duration_micros, outcome, reason, detail, logs)
           SELECT {hex} || '-' || id || '-' || n, id, n % 50, at, 4000000000000, name, 'tools', 'tools/call',
             'tool-' || (n % 7), 'key:' || (n % 50), 'user-' || (n % 50), 'main', 1, 'node', 1500,
             'tool_error', 'exception', 'the plugin raised an error', '{logs}'
           FROM calls ORDER BY at;
         INSERT INTO usage_days
           SELECT name, day, id, 'tools', 'tool-' || n, 'key:1', 'user', {counts}
           FROM tenants, days, few WHERE n < 3 ORDER BY day;
         INSERT INTO usage_days
           SELECT name, day, id, 'tools', 'tool-0', 'oauth:' || n, 'user-' || n, {counts}
           FROM tenants, days, numbers WHERE name = 'tenant-0' AND n < {PRINCIPALS_OF_LARGEST};
         INSERT INTO tenant_days
           SELECT day, tenant_id, tenant, sum(calls), sum(errors), sum(refused), sum(cpu_micros),
             sum(bytes_in), sum(bytes_out)
           FROM usage_days GROUP BY day, tenant_id, tenant;
         {after}"
    ))
}

async fn queries(bench: &Bench<'_>, berth: &Berth, kind: StoreKind) -> Result<Section> {
    let mut admin = berth.admin().await?;
    let newest = admin.get("/v1/calls?limit=1").await?;
    let id = newest["items"][0]["id"]
        .as_str()
        .context("there is no record")?;
    let hour = "from=2027-01-03T10:00:00Z&to=2027-01-03T11:00:00Z";
    let small = "/v1/tenants/tenant-1";
    let largest = "/v1/tenants/tenant-0";
    // Each with whether it finds anything.
    let cases = [
        ("a call by its id", format!("/v1/calls/{id}"), true),
        (
            "a tenant's calls by principal",
            format!("{small}/calls?principal=user-7"),
            true,
        ),
        (
            "the largest's by principal and hour",
            format!("{largest}/calls?principal=user-7&{hour}"),
            true,
        ),
        (
            "the largest's, finding none",
            format!("{largest}/calls?tool=none"),
            false,
        ),
        (
            "all calls by principal and hour",
            format!("/v1/calls?principal=user-35&{hour}"),
            true,
        ),
        (
            "all calls, finding none",
            "/v1/calls?principal=nobody".to_owned(),
            false,
        ),
        (
            "a tenant's month by day and tool",
            format!("{small}/usage/report?{JANUARY}&by=day,tool"),
            true,
        ),
        (
            "the largest's month by principal",
            format!("{largest}/usage/report?{JANUARY}&by=principal"),
            true,
        ),
        (
            "all tenants' month by tenant",
            format!("/v1/usage/report?{JANUARY}&by=tenant"),
            true,
        ),
        (
            "all tenants' month by day",
            format!("/v1/usage/report?{JANUARY}&by=day"),
            true,
        ),
    ];
    let mut rows = Vec::new();
    let mut targets = Vec::new();
    for (label, path, finds) in cases {
        let mut seconds = Series::default();
        for _ in 0..bench.options.rounds {
            let started = Instant::now();
            let answer = admin.get(&path).await?;
            seconds.push(started.elapsed().as_secs_f64());
            let is_empty = answer["items"] == Value::Array(Vec::new());
            ensure!(is_empty != finds, "{path} gave {:.200}", answer.to_string());
        }
        rows.push(Row::new(label).figure("seconds", seconds.clone()));
        targets.push(Target::at_most(
            format!("{kind}, {label}, seconds"),
            seconds,
            1.0,
        ));
    }
    let section = Section::new(format!("searches and reports on {kind}"), rows);
    Ok(targets.into_iter().fold(section, Section::target))
}

/// Calls with bad arguments, as fast as they are answered, for ten windows in each round.
async fn flood(
    bench: &Bench<'_>,
    berth: &Berth,
    database: &Database,
    kind: StoreKind,
) -> Result<Section> {
    let limits = json!({"call_records": CALL_RECORDS});
    let plugin = bench.plugin("demo.wasm")?;
    let endpoint = berth.admin().await?.host(TENANT, limits, &plugin).await?;
    let mut call = Call::short_echo();
    call.params = json!({"name": "echo", "arguments": {}}).into();
    let request = Request::new(&endpoint, &call, 0).http1;
    let [mut failures, mut stored] = <[Series; 2]>::default();
    for _ in 0..bench.options.rounds {
        let end = Instant::now() + 10 * bench.options.window;
        let fail_until_end = async |_| {
            let mut connection = Connection::open(endpoint.address).await?;
            let mut count = 0;
            while Instant::now() < end {
                ensure!(connection.exchange(&request).await?.head.status == 200);
                count += 1;
            }
            Ok(count)
        };
        let counts: Vec<usize> = try_join_all((0..FLOOD_CONNECTIONS).map(fail_until_end)).await?;
        failures.push(counts.iter().sum::<usize>() as f64);
        let sql = format!("SELECT count(*) FROM call_records WHERE tenant = '{TENANT}'");
        stored.push(database.number(&sql)?);
    }
    let row = Row::new("one tenant")
        .figure("failed calls", failures)
        .figure("records stored", stored.clone());
    let target = Target::at_most(
        format!("{kind}, records after a flood"),
        Series::single(stored.max()),
        MOST_RECORDS as f64,
    );
    Ok(Section::new(format!("a flood of failures on {kind}"), [row]).target(target))
}
