//! The hosts of a Postgres URL, and the search among them for the one that takes writes.

use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use sqlx::{ConnectOptions, Executor, PgConnection, Postgres, Row, postgres::PgConnectOptions};
use url::Url;

use super::error::{Result, StoreError, cause};
use crate::protocol::Invalid;

/// For each host.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

pub struct PostgresHosts {
    hosts: Vec<PgConnectOptions>,
    /// The host that took writes last, and is tried first.
    primary: AtomicUsize,
    /// The most connections of this node.
    pub(super) max_connections: usize,
}

impl PostgresHosts {
    /// Reads a URL as libpq does, where hosts are separated by commas.
    pub fn parse(url: &str, max_connections: usize) -> std::result::Result<Self, Invalid> {
        let rest = url
            .strip_prefix("postgres://")
            .or(url.strip_prefix("postgresql://"));
        let rest = rest.ok_or("the URL must start with postgres://")?;
        let (authority, tail) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let (user, hosts) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
        let hosts = hosts
            .split(',')
            .map(|host| options_of(&format!("postgres://{user}{host}{tail}")));
        Ok(Self {
            hosts: hosts.collect::<std::result::Result<_, _>>()?,
            primary: 0.into(),
            max_connections,
        })
    }

    pub(super) async fn connect(&self) -> Result<PgConnection> {
        self.find_primary(async |options| {
            let mut connection = options.connect().await.map_err(of_connecting)?;
            check_writable(&mut connection).await?;
            Ok(connection)
        })
        .await
    }

    /// Returns what `connect` makes of the first host for which it succeeds.
    pub(super) async fn find_primary<T>(
        &self,
        connect: impl AsyncFn(&PgConnectOptions) -> Result<T>,
    ) -> Result<T> {
        let first = self.primary.load(Relaxed);
        let mut errors = Vec::new();
        for index in (first..self.hosts.len()).chain(0..first) {
            match tokio::time::timeout(CONNECT_TIMEOUT, connect(&self.hosts[index])).await {
                Ok(Ok(connection)) => {
                    self.primary.store(index, Relaxed);
                    return Ok(connection);
                }
                Ok(Err(error)) => errors.push(error),
                Err(_) => errors.push(StoreError::Unreachable(cause("connecting timed out"))),
            }
        }
        // A host that is only full may well be the primary.
        let full = errors
            .iter()
            .position(|error| matches!(error, StoreError::NoConnection(_)));
        Err(errors.swap_remove(full.unwrap_or(0)))
    }
}

fn options_of(url: &str) -> std::result::Result<PgConnectOptions, Invalid> {
    let mut url = Url::parse(url).map_err(Invalid::new)?;
    // berth needs the primary, whatever this says.
    let pairs = url.query_pairs().into_owned();
    let kept: Vec<_> = pairs
        .filter(|(name, _)| name != "target_session_attrs")
        .collect();
    url.query_pairs_mut().clear().extend_pairs(kept);
    let options = PgConnectOptions::from_url(&url).map_err(Invalid::new)?;
    // A pooler in transaction mode has no named statements and refuses unknown start-up parameters.
    Ok(options
        .statement_cache_capacity(0)
        .extra_float_digits(None)
        .application_name("berth")
        .disable_statement_logging())
}

/// Whatever keeps a connection from being made puts the store out of reach, unless it is a limit.
pub(super) fn of_connecting(error: sqlx::Error) -> StoreError {
    match StoreError::from(error) {
        StoreError::Failed(cause) | StoreError::Full(cause) => StoreError::Unreachable(cause),
        other => other,
    }
}

/// A standby is not used for reads either, since it may lack what this node has just committed.
pub(super) async fn check_writable(
    connection: impl Executor<'_, Database = Postgres>,
) -> Result<()> {
    let asking = sqlx::raw_sql("SHOW transaction_read_only").fetch_all(connection);
    let rows = asking.await.map_err(of_connecting)?;
    if rows
        .iter()
        .any(|row| row.try_get(0).is_ok_and(|value: &str| value == "on"))
    {
        return Err(StoreError::Unreachable(cause("the database is read-only")));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_host_has_the_rest_of_the_url() {
        let url =
            "postgresql://me:a,b%40@one,[::1]:6432/db?target_session_attrs=any&sslmode=require";
        let parsed = PostgresHosts::parse(url, 3).unwrap();
        let urls: Vec<_> = parsed
            .hosts
            .iter()
            .map(ConnectOptions::to_url_lossy)
            .collect();
        let hosts: Vec<_> = urls
            .iter()
            .map(|url| (url.host_str().unwrap(), url.port()))
            .collect();
        assert_eq!(hosts, [("one", Some(5432)), ("[::1]", Some(6432))]);
        for url in urls {
            assert_eq!((url.username(), url.password()), ("me", Some("a%2Cb%40")));
            assert_eq!(url.path(), "/db");
            assert!(url.query().unwrap().contains("sslmode=require"));
        }
    }

    #[test]
    fn a_url_may_name_a_socket_instead() {
        let parsed = PostgresHosts::parse("postgres:///db?host=/run/postgresql", 3).unwrap();
        assert_eq!(
            parsed.hosts[0].get_socket(),
            Some(&"/run/postgresql".into())
        );
    }
}
