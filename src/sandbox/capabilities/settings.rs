//! The configuration values and secrets that a plugin may read: by name, as its environment, or
//! through `wasi:config`.

use std::collections::BTreeMap;

use wasmtime::component::{ComponentType, Linker, Lower};

/// The versions of the proposal that components import. They have the same two functions.
const WASI_CONFIG: [&str; 3] = [
    "wasi:config/runtime@0.2.0-draft",
    "wasi:config/store@0.2.0-draft",
    "wasi:config/store@0.2.0-rc.1",
];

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

    /// Config and secrets together. A secret hides a config value of the same name.
    fn all(&self) -> Vec<(String, String)> {
        let mut all = self.config.clone();
        all.extend(self.secrets.clone());
        all.into_iter().collect()
    }

    /// Leaves out what C cannot hold in an environment.
    pub fn environment(&self) -> Vec<(String, String)> {
        let mut variables = self.all();
        variables.retain(|(name, value)| {
            !name.is_empty() && !name.contains(['=', '\0']) && !value.contains('\0')
        });
        variables
    }
}

#[derive(ComponentType, Lower)]
#[component(variant)]
#[expect(
    dead_code,
    reason = "it is part of the functions' types, and they never fail"
)]
enum ConfigError {
    #[component(name = "upstream")]
    Upstream(String),
    #[component(name = "io")]
    Io(String),
}

pub fn link_wasi_config<T: 'static>(
    linker: &mut Linker<T>,
    grant: fn(&T) -> &SettingsGrant,
) -> wasmtime::Result<()> {
    for name in WASI_CONFIG {
        let mut interface = linker.instance(name)?;
        interface.func_wrap("get", move |store, (name,): (String,)| {
            let grant = grant(store.data());
            let value = grant.secret(&name).or_else(|| grant.config(&name));
            Ok((Ok::<_, ConfigError>(value),))
        })?;
        interface.func_wrap("get-all", move |store, ()| {
            Ok((Ok::<_, ConfigError>(grant(store.data()).all()),))
        })?;
    }
    Ok(())
}
