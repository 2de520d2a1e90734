//! Completes the document that the routes generate with what holds for all of them.

use serde_json::{Value, json};
use utoipa::{PartialSchema, openapi::OpenApi};

use super::error::Problem;

const TENANT: &str = "/v1/tenants/{tenant}";
const SERVER: &str = "T/servers/{server}";
const PLUGIN: &str = "S/plugins/{plugin}";

/// The operations that heed `If-Match` and `If-None-Match`.
const CONDITIONAL: [(&str, &str); 15] = [
    ("/v1/policy", "put"),
    ("/v1/blocked-digests/{digest}", "put"),
    ("/v1/blocked-digests/{digest}", "delete"),
    ("T", "put"),
    ("T", "delete"),
    ("T/secrets/{secret}", "put"),
    ("T/secrets/{secret}", "delete"),
    ("S", "put"),
    ("S", "delete"),
    ("P", "put"),
    ("P", "delete"),
    ("P/settings", "put"),
    ("P/stage", "put"),
    ("P/promote", "post"),
    ("P/rollback", "post"),
];

fn add_preconditions(operation: &mut Value) {
    let header = |name, description| json!({"name": name, "in": "header", "description": description, "schema": {"type": "string"}});
    let mut parameters = operation["parameters"]
        .as_array()
        .cloned()
        .unwrap_or_default();
    parameters.extend([
        header("If-Match", "Answer 412 unless it still has this `ETag`."),
        header("If-None-Match", "With `*`, answer 412 if it exists."),
    ]);
    operation["parameters"] = parameters.into();
}

pub fn complete(generated: &OpenApi) -> Value {
    let mut document = json!(generated);
    document["info"] = json!({"title": "berth admin API", "version": "1"});
    document["security"] = json!([{"bearer": []}]);
    document["components"]["securitySchemes"] = json!({
        "bearer": {"type": "http", "scheme": "bearer", "description": "The admin token, a key with a role, or a JWT of an issuer that is trusted for admins."},
    });
    document["components"]["schemas"]["Problem"] = json!(Problem::schema());
    let problem = json!({
        "description": "An RFC 9457 problem.",
        "content": {"application/problem+json": {"schema": {"$ref": "#/components/schemas/Problem"}}},
    });
    for (path, method) in CONDITIONAL {
        let path = path
            .replace('P', PLUGIN)
            .replace('S', SERVER)
            .replace('T', TENANT);
        add_preconditions(&mut document["paths"][path][method]);
    }
    for (path, item) in document["paths"].as_object_mut().into_iter().flatten() {
        for operation in item
            .as_object_mut()
            .into_iter()
            .flat_map(|item| item.values_mut())
        {
            operation["responses"]["default"] = problem.clone();
            operation
                .as_object_mut()
                .map(|operation| operation.shift_remove("tags"));
        }
        let names = path
            .split('/')
            .filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
        item["parameters"] = names
            .map(|name| {
                json!({
                    "name": name,
                    "in": "path",
                    "required": true,
                    "schema": {"type": "string"},
                })
            })
            .collect();
    }
    document
}
