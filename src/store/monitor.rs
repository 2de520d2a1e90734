//! Finds out that Postgres has gone, and that it is back, without a tenant's work having to.
//!
//! One connection does that. In between it listens for other nodes' hints.

use std::time::Duration;

use sqlx::postgres::{PgConnectOptions, PgListener, PgPoolOptions};
use tokio::{
    sync::broadcast,
    time::{Instant, sleep, timeout, timeout_at},
};

use super::{
    account::Kind,
    connection::Location,
    error::{Result, StoreError, cause},
    health::Health,
    hints::Hint,
    notify,
    postgres::{PostgresHosts, check_writable, of_connecting},
};

const CHECK_INTERVAL: Duration = Duration::from_millis(250);
const CHECK_TIMEOUT: Duration = Duration::from_millis(2500);
const SECOND_CONNECT_TIMEOUT: Duration = Duration::from_millis(1500);

pub(super) async fn run(location: &Location, health: &Health, hints: &broadcast::Sender<Hint>) {
    let Location::Postgres(hosts) = location else {
        return;
    };
    loop {
        watch_postgres(hosts, health, hints).await;
        sleep(CHECK_INTERVAL).await;
    }
}

/// Returns when its connection has failed.
async fn watch_postgres(hosts: &PostgresHosts, health: &Health, hints: &broadcast::Sender<Hint>) {
    let mut listener = match hosts.find_primary(listen).await {
        Ok(listener) => listener,
        Err(StoreError::NoConnection(_)) => return health.note_reachable(),
        Err(error) => return health.note_unreachable(&error),
    };
    // Nothing but a new connection shows that an outage is over.
    health.note_reachable();
    listen_while_well(&mut listener, health, hints).await;
    health.distrust_connections();
}

async fn listen_while_well(
    listener: &mut PgListener,
    health: &Health,
    hints: &broadcast::Sender<Hint>,
) {
    while !health.is_down() {
        let next_check = Instant::now() + CHECK_INTERVAL;
        while let Ok(received) = timeout_at(next_check, listener.try_recv()).await {
            let Ok(Some(notice)) = received else { return };
            let _ = hints.send(notify::hint_of(notice.payload()));
            // Hints may come without a pause.
            if Instant::now() >= next_check {
                break;
            }
        }
        if !still_answers(listener, health).await {
            return;
        }
    }
}

async fn still_answers(listener: &mut PgListener, health: &Health) -> bool {
    let successes = || health.successes(Kind::Read) + health.successes(Kind::Write);
    let mut checking = std::pin::pin!(check_writable(listener));
    let Ok(checked) = timeout(CHECK_INTERVAL, &mut checking).await else {
        let before = successes();
        let checked = timeout(CHECK_TIMEOUT, checking).await;
        // If other connections work, only this one has failed.
        if checked.is_err() && successes() == before {
            health.note_unreachable(&StoreError::Unreachable(cause("it does not answer")));
        }
        return matches!(checked, Ok(Ok(())));
    };
    checked.is_ok()
}

async fn listen(options: &PgConnectOptions) -> Result<PgListener> {
    // sqlx's listener needs a pool, which would retry a refused connection and hide the reason.
    let trial = sqlx::ConnectOptions::connect(options).await;
    let _ = sqlx::Connection::close(trial.map_err(of_connecting)?).await;
    let pool = PgPoolOptions::new()
        .max_connections(1)
        .acquire_timeout(SECOND_CONNECT_TIMEOUT)
        .connect_lazy_with(options.clone());
    let mut listener = match PgListener::connect_with(&pool).await {
        // The host was there a moment ago, so someone else has taken the last connection.
        Err(sqlx::Error::PoolTimedOut) => {
            return Err(StoreError::NoConnection(cause("none is left to listen on")));
        }
        connected => connected.map_err(of_connecting)?,
    };
    listener.eager_reconnect(false);
    check_writable(&mut listener).await?;
    listener
        .listen(notify::CHANNEL)
        .await
        .map_err(of_connecting)?;
    Ok(listener)
}
