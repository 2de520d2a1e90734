//! The flags that bound a search in time.

use std::time::Duration;

use anyhow::{Result, ensure};
use chrono::DateTime;

use crate::{
    cli::paths::Query,
    clock::{format_time, now_ms},
};

#[derive(clap::Args)]
pub struct Period {
    /// Like 2027-01-05T10:40:00Z or 2027-01-05T11:40:00+01:00.
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    from: Option<i64>,
    /// The same, for the end.
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    to: Option<i64>,
    /// From this long ago, like 1h.
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration, conflicts_with = "from")]
    since: Option<Duration>,
}

/// In milliseconds since 1970.
fn parse_time(text: &str) -> Result<i64, &'static str> {
    let time = DateTime::parse_from_rfc3339(text.trim()).map_err(|_| {
        "expected a date, a time and its offset, like 2027-01-05T10:40:00Z or \
         2027-01-05T11:40:00+01:00"
    })?;
    Ok(time.timestamp_millis().clamp(0, LAST_TIME_MS))
}

/// The end of the year 9999, after which RFC 3339 has no form.
const LAST_TIME_MS: i64 = 253_402_300_799_999;

impl Period {
    pub fn query(&self) -> Result<Query> {
        let ago = |since: Duration| {
            let since = i64::try_from(since.as_millis()).unwrap_or(i64::MAX);
            (now_ms() - since).max(0)
        };
        let from = self.from.or(self.since.map(ago));
        if let (Some(from), Some(to)) = (from, self.to) {
            ensure!(from <= to, "the period ends before it begins");
        }
        Ok(Query::default()
            .with("from", from.map(format_time))
            .with("to", self.to.map(format_time)))
    }
}
