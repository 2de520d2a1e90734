//! Finds the secrets that the files grant, and that nobody has set.

use anyhow::Result;
use http::StatusCode;

use super::state::{Tenant, Tenants};
use crate::cli::{
    client::{Client, unless},
    output::plain,
    paths::route,
};

/// A warning for each.
pub async fn unset(client: &Client, current: &Tenants, wanted: &Tenants) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    for (name, tenant) in wanted {
        let grants = grants_in(tenant);
        let mut set = Vec::new();
        if !grants.is_empty() && current.contains_key(name) {
            let listed = client.list(&format!("{}/secrets", route(&[name]))).await;
            // A deployer may not list them.
            let Some(listed) = unless(StatusCode::FORBIDDEN, listed)? else {
                continue;
            };
            set.extend(listed.iter().map(|secret| plain(&secret["name"])));
        }
        for (plugin, secret) in grants {
            if !set.contains(secret) {
                warnings.push(format!(
                    "{name}/{plugin}: the secret {secret} is not set; \
                     run berth secret set {name} {secret}"
                ));
            }
        }
    }
    Ok(warnings)
}

/// Pairs of SERVER/PLUGIN and a secret's name.
fn grants_in(tenant: &Tenant) -> Vec<(String, &String)> {
    let mut grants = Vec::new();
    for (server_name, server) in &tenant.servers {
        for (name, plugin) in &server.plugins {
            let secrets = plugin.settings.secret_names();
            grants.extend(secrets.map(|secret| (format!("{server_name}/{name}"), secret)));
        }
    }
    grants.sort();
    grants.dedup();
    grants
}
