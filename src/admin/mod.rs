//! The admin API, its OpenAPI document and the console.

mod activity;
mod admission;
mod audit;
mod authority;
mod calls;
mod connections;
mod console;
mod credentials;
mod error;
mod etag;
mod identity;
mod input;
mod login;
mod node;
mod openapi;
mod permissions;
mod plugins;
mod policy;
mod resources;
mod servers;
mod sources;
mod tenants;
mod traffic;
mod trying;
mod uploads;
mod usage;
mod usage_report;
mod views;

use std::{sync::Arc, time::Duration};

use axum::{Router, middleware, routing::get};
use bytes::Bytes;
use http::header::CONTENT_TYPE;

pub use error::DESCRIBE_FAILED;
use error::{ApiError, Result};
use prometheus::IntCounter;
pub use usage_report::FIGURES;

use crate::{
    access::{Issuers, KeyHash},
    accounting::Accounting,
    budget::Budgets,
    catalog::{Catalog, Follower},
    changes::Editor,
    delegation::Delegation,
    dispatch::Dispatcher,
    sandbox::Journals,
    store::Store,
    tasks::Tasks,
    telemetry::{LogLimit, Metrics, RequestMeters},
};

type Routes = utoipa_axum::router::OpenApiRouter<Arc<Admin>>;

pub struct AdminConfig {
    /// The hash of the operator's token.
    pub token: KeyHash,
    /// The base URL at which clients reach the MCP listener.
    pub mcp_url: String,
    pub max_upload_bytes: usize,
    /// How long an upload may go without a byte arriving.
    pub request_timeout: Duration,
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
    pub accounting: Arc<Accounting>,
    pub issuers: Arc<Issuers>,
    pub delegation: Arc<Delegation>,
    /// For the operator's view of the whole store. A tenant's rows are read through its handle.
    pub store: Store,
    pub metrics: Metrics,
    pub budgets: Budgets,
    pub request_meters: RequestMeters,
    /// Counts the requests that are refused for their credential.
    pub denied: IntCounter,
    pub refusal_log: LogLimit<10>,
}

impl Admin {
    fn url_of(&self, tenant: &str, server: &str) -> String {
        format!("{}/mcp/{tenant}/{server}", self.config.mcp_url)
    }
}

pub fn router(admin: Admin) -> Router {
    let groups = [
        node::routes(),
        tenants::routes(),
        audit::routes(),
        credentials::routes(),
        servers::routes(),
        trying::routes(),
        plugins::routes(),
        sources::routes(),
        uploads::routes(),
        activity::routes(),
        calls::routes(),
        usage::routes(),
        usage_report::routes(),
        traffic::routes(),
        resources::routes(),
        policy::routes(),
        connections::routes(),
    ];
    let (router, generated) = groups
        .into_iter()
        .fold(Routes::new(), Routes::merge)
        .split_for_parts();
    let document = Bytes::from(crate::protocol::json::to_text(&openapi::complete(
        &generated,
    )));
    let admin = Arc::new(admin);
    router
        .route(
            "/openapi.json",
            get(async move || ([(CONTENT_TYPE, "application/json")], document)),
        )
        .route("/login", get(login::list_issuers).post(login::log_in))
        .fallback(console::serve)
        .method_not_allowed_fallback(async || ApiError::MethodNotAllowed)
        .layer(middleware::from_fn_with_state(
            admin.clone(),
            admission::admit,
        ))
        .with_state(admin)
}
