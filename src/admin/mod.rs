//! The admin API, its OpenAPI document and the console.

mod activity;
mod authority;
mod console;
mod credentials;
mod input;
mod node;
mod openapi;
mod plugins;
mod problem;
mod servers;
mod tenants;
mod uploads;
mod views;

use std::sync::Arc;

use axum::{Json, Router, routing::get};
use http::StatusCode;
use problem::{Problem, Result};
use prometheus::IntCounter;

use crate::{
    access::KeyHash,
    catalog::{Catalog, Server},
    dispatch::Dispatcher,
    shard::Gate,
    telemetry::Metrics,
};

/// Components held in memory at once.
const CONCURRENT_UPLOADS: usize = 16;
const QUEUED_UPLOADS: usize = 512;

type Routes = utoipa_axum::router::OpenApiRouter<Arc<Admin>>;

pub struct Admin {
    dispatcher: Arc<Dispatcher>,
    token: KeyHash,
    mcp_url: String,
    max_upload_bytes: usize,
    uploads: Gate,
    metrics: Metrics,
    denied: IntCounter,
}

impl Admin {
    pub fn new(
        dispatcher: Arc<Dispatcher>,
        token: &str,
        mcp_url: &str,
        max_upload_bytes: usize,
        metrics: &Metrics,
    ) -> Self {
        Self {
            dispatcher,
            token: KeyHash::of(token),
            mcp_url: mcp_url.to_owned(),
            max_upload_bytes,
            uploads: Gate::new(CONCURRENT_UPLOADS, metrics.queue("upload", QUEUED_UPLOADS)),
            metrics: metrics.clone(),
            denied: metrics.counter(
                "berth_admin_denied_total",
                "Admin requests refused for their credential.",
            ),
        }
    }

    fn catalog(&self) -> &Arc<Catalog> {
        &self.dispatcher.catalog
    }

    fn url_of(&self, server: &Server) -> String {
        format!("{}/mcp/{}/{}", self.mcp_url, server.tenant, server.name)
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
        .method_not_allowed_fallback(async || {
            Problem::new(
                StatusCode::METHOD_NOT_ALLOWED,
                "the route does not take this method",
            )
        })
        .with_state(Arc::new(admin))
}
