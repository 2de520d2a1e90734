//! The admin API, its OpenAPI document and the console.

mod activity;
mod authority;
mod console;
mod credentials;
mod error;
mod input;
mod node;
mod openapi;
mod plugins;

mod servers;
mod tenants;
mod uploads;
mod views;

use std::sync::Arc;

use axum::{Json, Router, routing::get};

pub use error::DESCRIBE_FAILED;
use error::{ApiError, Result};
use prometheus::IntCounter;

use crate::{
    access::{Issuers, KeyHash},
    catalog::{Catalog, Follower, Server},
    changes::Editor,
    dispatch::Dispatcher,
    sandbox::Journals,
    store::Store,
    tasks::Tasks,
    telemetry::{Metrics, RequestMeters},
};

type Routes = utoipa_axum::router::OpenApiRouter<Arc<Admin>>;

pub struct AdminConfig {
    /// The hash of the operator's token.
    pub token: KeyHash,
    /// The base URL at which clients reach the MCP listener.
    pub mcp_url: String,
    pub max_upload_bytes: usize,
}

/// What the handlers need of the node.
pub struct Admin {
    pub config: AdminConfig,
    pub catalog: Arc<Catalog>,
    pub follower: Arc<Follower>,
    pub editor: Editor,
    /// For trying a tool.
    pub dispatcher: Arc<Dispatcher>,
    pub tasks: Arc<Tasks>,
    pub journals: Arc<Journals>,
    pub issuers: Arc<Issuers>,
    /// For the operator's view of the whole store. A tenant's rows are read through its handle.
    pub store: Store,
    pub metrics: Metrics,
    pub request_meters: RequestMeters,
    /// Counts the requests that are refused for their credential.
    pub denied: IntCounter,
}

impl Admin {
    fn url_of(&self, server: &Server) -> String {
        format!(
            "{}/mcp/{}/{}",
            self.config.mcp_url, server.tenant, server.name
        )
    }
}

pub fn router(admin: Admin) -> Router {
    let groups = [
        node::routes(),
        tenants::routes(),
        credentials::routes(),
        servers::routes(),
        plugins::routes(),
        uploads::routes(),
        activity::routes(),
    ];
    let (router, generated) = groups
        .into_iter()
        .fold(Routes::new(), Routes::merge)
        .split_for_parts();
    let document = Arc::new(openapi::complete(&generated));
    router
        .route("/openapi.json", get(async move || Json(document)))
        .fallback(console::serve)
        .method_not_allowed_fallback(async || ApiError::MethodNotAllowed)
        .with_state(Arc::new(admin))
}
