//! Whose records are asked for. They outlive their tenant, and then only the operator's routes
//! have them.

use std::num::NonZeroUsize;

use anyhow::Result;
use serde_json::Value;

use crate::cli::{
    client::Client,
    output::warn,
    paths::{Query, route},
};

pub enum Scope<'a> {
    AllTenants,
    Tenant(&'a str),
    DeletedTenant(&'a str),
}

impl<'a> Scope<'a> {
    pub async fn of(client: &Client, tenant: Option<&'a String>) -> Result<Self> {
        let Some(name) = tenant else {
            return Ok(Self::AllTenants);
        };
        if client.find(&route(&[name])).await?.is_some() {
            return Ok(Self::Tenant(name));
        }
        warn(format!(
            "there is no tenant {name}; looking for what a deleted one has left"
        ));
        Ok(Self::DeletedTenant(name))
    }

    pub fn route(&self, rest: &str) -> String {
        match self {
            Self::Tenant(name) => format!("{}/{rest}", route(&[name])),
            Self::AllTenants | Self::DeletedTenant(_) => format!("/v1/{rest}"),
        }
    }

    /// `filters`, and the one for the tenant if the route does not name that.
    pub fn narrow(&self, filters: Query) -> Query {
        match self {
            Self::DeletedTenant(name) => filters.with("tenant", Some(name)),
            Self::AllTenants | Self::Tenant(_) => filters,
        }
    }

    /// The newest records of a collection.
    pub async fn newest(
        &self,
        client: &Client,
        collection: &str,
        filters: Query,
        limit: NonZeroUsize,
    ) -> Result<Vec<Value>> {
        let route = self.route(collection);
        let filters = self.narrow(filters);
        let found = client.search(&route, &filters, limit.get()).await?;
        if found.may_have_more {
            eprintln!("these are the newest {limit}; raise --limit for any older ones");
        }
        Ok(found.items)
    }
}
