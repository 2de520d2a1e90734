//! `tenant`, `tenant/server` and `tenant/server/plugin` as arguments.

use crate::{catalog::check_name, protocol::Invalid};

/// Has from `MIN` to `MAX` names.
#[derive(Clone)]
pub struct Names<const MIN: usize, const MAX: usize>(pub Vec<String>);

pub type TenantName = Names<1, 1>;
pub type ServerName = Names<2, 2>;
pub type PluginName = Names<3, 3>;

impl<const MIN: usize, const MAX: usize> std::str::FromStr for Names<MIN, MAX> {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let names: Vec<_> = text
            .trim_end_matches('/')
            .split('/')
            .map(str::to_owned)
            .collect();
        if !(MIN..=MAX).contains(&names.len()) {
            return Err(format!(
                "expected {}",
                ["TENANT", "TENANT/SERVER", "TENANT/SERVER/PLUGIN"][MIN - 1..MAX].join(" or ")
            )
            .into());
        }
        names
            .iter()
            .try_for_each(|name| check_name(name))
            .map(|()| Self(names))
    }
}

impl<const MIN: usize, const MAX: usize> Names<MIN, MAX> {
    pub fn route(&self) -> String {
        route(&self.0)
    }
}

/// The admin API's route of a tenant, server or plugin.
pub fn route(names: &[impl AsRef<str>]) -> String {
    let steps = ["tenants", "servers", "plugins"]
        .iter()
        .zip(names)
        .map(|(collection, name)| format!("/{collection}/{}", name.as_ref()));
    format!("/v1{}", steps.collect::<String>())
}

/// Text from the command line as one segment of a route.
pub fn segment(text: &str) -> String {
    percent_encoding::utf8_percent_encode(text, percent_encoding::NON_ALPHANUMERIC).to_string()
}

/// The query of a route. As text it is empty, or starts with `?`.
#[derive(Clone, Default)]
pub struct Query(Vec<(&'static str, String)>);

impl Query {
    /// Adds the parameter, if it has a value.
    pub fn with(mut self, name: &'static str, value: Option<impl ToString>) -> Self {
        self.0.extend(value.map(|value| (name, value.to_string())));
        self
    }
}

impl std::fmt::Display for Query {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        for (index, (name, value)) in self.0.iter().enumerate() {
            let separator = if index == 0 { '?' } else { '&' };
            write!(out, "{separator}{name}={}", segment(value))?;
        }
        Ok(())
    }
}
