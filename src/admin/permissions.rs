//! What each route of the admin API needs of a role.

use http::Method;

use crate::access::Permission;

const TENANT: &str = "/v1/tenants/{tenant}";
const PLUGIN: &str = "/servers/{server}/plugins/{plugin}";

/// `route` is as the router has it. What is not named here needs `Read` or `Manage`, so a new route
/// is closed to deployers, and a new change to viewers too.
pub fn needed_for(method: &Method, route: &str) -> Permission {
    let in_tenant = route.strip_prefix(TENANT);
    let in_plugin = in_tenant.and_then(|rest| rest.strip_prefix(PLUGIN));
    match (method.as_str(), in_tenant, in_plugin) {
        (
            "GET" | "HEAD",
            Some("" | "/servers" | "/servers/{server}" | "/servers/{server}/plugins"),
            _,
        )
        | (
            "GET" | "HEAD",
            _,
            Some(
                ""
                | "/settings"
                | "/versions"
                | "/versions/{version}"
                | "/versions/{version}/changes"
                | "/logs",
            ),
        ) => Permission::ReadReleases,
        ("GET" | "HEAD", ..) => Permission::Read,
        ("PUT", _, Some("" | "/stage"))
        | ("POST", _, Some("/promote" | "/rollback" | "/refresh" | "/approve")) => {
            Permission::Release
        }
        ("DELETE", Some("/keys/{key}" | "/connections/{connection}"), _) => Permission::Revoke,
        _ => Permission::Manage,
    }
}
