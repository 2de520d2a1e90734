//! Reads the values of settings.

use std::time::Duration;

use bytesize::ByteSize;
use tracing_subscriber::filter::Targets;
use url::Url;

use crate::protocol::Invalid;

pub(super) fn duration(text: &str) -> Result<Duration, Invalid> {
    const TEN_YEARS: Duration = Duration::from_secs(3650 * 86_400);
    let duration = humantime::parse_duration(text).map_err(Invalid::new)?;
    if (Duration::from_millis(1)..=TEN_YEARS).contains(&duration) {
        Ok(duration)
    } else {
        Err("it must be from 1ms to 10 years".into())
    }
}

pub(super) fn duration_or_zero(text: &str) -> Result<Duration, Invalid> {
    match humantime::parse_duration(text) {
        Ok(Duration::ZERO) => Ok(Duration::ZERO),
        _ => duration(text),
    }
}

pub(super) fn size(text: &str) -> Result<usize, Invalid> {
    let bytes = any_size(text)?;
    if (1024..=1 << 30).contains(&bytes) {
        Ok(bytes as usize)
    } else {
        Err("it must be from 1KiB to 1GiB".into())
    }
}

pub(super) fn memory_size(text: &str) -> Result<u64, Invalid> {
    let bytes = any_size(text)?;
    if bytes < 128 << 20 {
        return Err("it must be at least 128MiB".into());
    }
    Ok(bytes)
}

pub(super) fn any_size(text: &str) -> Result<u64, Invalid> {
    let ByteSize(bytes) = text.parse()?;
    Ok(bytes)
}

pub(super) fn web_url(text: &str) -> Result<Url, Invalid> {
    let url = Url::parse(text).ok().filter(|url| {
        matches!(url.scheme(), "http" | "https") && url.query().or(url.fragment()).is_none()
    });
    url.ok_or_else(|| "it must be like https://mcp.example.com".into())
}

pub(super) fn origin(text: &str) -> Result<String, Invalid> {
    if text == "*" {
        Ok(text.into())
    } else {
        web_url(text).map(|url| url.origin().ascii_serialization())
    }
}

/// The library would take a misspelt level for the name of a module.
pub(super) fn levels(text: &str) -> Result<Targets, Invalid> {
    let level = |part: &str| {
        part.rsplit('=')
            .next()
            .unwrap_or(part)
            .parse::<tracing::level_filters::LevelFilter>()
            .map(drop)
    };
    text.split(',').try_for_each(level).map_err(Invalid::new)?;
    text.parse().map_err(Invalid::new)
}

pub(super) fn node_name(text: &str) -> Result<String, Invalid> {
    if !(1..=253).contains(&text.len()) || text.contains(char::is_control) {
        return Err("it must be one line of up to 253 bytes".into());
    }
    Ok(text.to_owned())
}
