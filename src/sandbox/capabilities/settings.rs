//! The configuration values and secrets that a plugin may read.

use std::collections::BTreeMap;

#[derive(Clone, PartialEq)]
pub struct SettingsGrant {
    config: BTreeMap<String, String>,
    secrets: BTreeMap<String, String>,
}

impl SettingsGrant {
    /// `secret` looks up one of the tenant's secrets. One that is not set is simply not granted.
    pub fn new(
        config: &BTreeMap<String, String>,
        secret_names: &[String],
        secret: impl Fn(&str) -> Option<String>,
    ) -> Self {
        let secrets = secret_names
            .iter()
            .filter_map(|name| Some((name.clone(), secret(name)?)));
        Self {
            config: config.clone(),
            secrets: secrets.collect(),
        }
    }

    pub fn config(&self, name: &str) -> Option<String> {
        self.config.get(name).cloned()
    }

    pub fn secret(&self, name: &str) -> Option<String> {
        self.secrets.get(name).cloned()
    }
}
