//! What a push creates before its upload, and takes away again if that fails.

use anyhow::Result;
use http::StatusCode;
use serde_json::Value;

use crate::cli::{
    client::{Client, unless},
    output::{items, plain, warn},
    paths::route,
    precondition::Precondition,
};

/// Has, for each thing that was created, the precondition that nobody has changed it since.
#[derive(Default)]
pub struct Created {
    pub tenant: Option<Precondition>,
    pub server: Option<Precondition>,
    pub plugin: Option<Precondition>,
    /// The views of the secrets that were stored.
    pub secrets: Vec<Value>,
}

/// Creates a tenant or a server. Returns `None` if someone else was first.
pub async fn create(
    client: &Client,
    names: &[String],
    settings: &Value,
) -> Result<Option<Precondition>> {
    let route = route(names);
    let put = client.put_if(&Precondition::Absent, &route, settings).await;
    let Some(created) = unless(StatusCode::PRECONDITION_FAILED, put)? else {
        return Ok(None);
    };
    eprintln!("created {}", names.join("/"));
    Ok(Some(created.unchanged))
}

impl Created {
    /// Leaves whatever someone else has changed or put something in. `names` are the plugin's.
    pub async fn undo(&self, client: &Client, names: &[String; 3]) {
        for (depth, unchanged) in [(3, &self.plugin), (2, &self.server), (1, &self.tenant)] {
            let Some(unchanged) = unchanged else { continue };
            let names = &names[..depth];
            let path = names.join("/");
            match self.delete_if_empty(client, names, unchanged).await {
                Ok(true) => eprintln!("removed {path} again"),
                Ok(false) => return,
                Err(error) => return warn(format!("{path} is left: {error:#}")),
            }
        }
    }

    async fn delete_if_empty(
        &self,
        client: &Client,
        names: &[String],
        unchanged: &Precondition,
    ) -> Result<bool> {
        let route = route(names);
        let is_empty = match names {
            [_tenant] => self.clear_tenant(client, &route).await?,
            [_tenant, _server] => items(&client.get(&route).await?["plugins"]).is_empty(),
            _ => client.get(&route).await?["version"].is_null(),
        };
        if is_empty {
            // The daemon looks again as it deletes, unless it is of an earlier release.
            let route = format!("{route}?if_empty=true");
            client.delete_if(unchanged, &route).await?;
        }
        Ok(is_empty)
    }

    /// Deletes the push's secrets if they are all that the tenant holds, and returns whether so.
    async fn clear_tenant(&self, client: &Client, route: &str) -> Result<bool> {
        let secrets = client.list(&format!("{route}/secrets")).await?;
        if !secrets.iter().all(|secret| self.secrets.contains(secret))
            || !client.list(&format!("{route}/keys")).await?.is_empty()
            || !client.list(&format!("{route}/servers")).await?.is_empty()
        {
            return Ok(false);
        }
        for secret in secrets {
            let unchanged = Precondition::unchanged(secret["etag"].as_str());
            let route = format!("{route}/secrets/{}", plain(&secret["name"]));
            client.delete_if(&unchanged, &route).await?;
        }
        Ok(true)
    }
}
