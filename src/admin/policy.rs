//! The default policy. A tenant's own is among its settings.

use utoipa_axum::routes;

use super::{Result, Routes, authority::Operator, etag::Tagged, input::JsonBody};
use crate::{
    catalog::Policy,
    changes::{ChangeError, State},
};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(get_policy, put_policy))
}

/// Show the default policy. For the operator only.
#[utoipa::path(get, path = "/v1/policy", responses((status = OK, body = Policy)))]
async fn get_policy(Operator(administrator): Operator) -> Result<Tagged<Policy>> {
    let policy = administrator.admin.editor.builder.default_policy.get();
    let policy = policy.map_err(|error| ChangeError::Busy(error.to_string()))?;
    Ok(tagged(Policy::clone(&policy)))
}

/// Replace the default policy. It holds for all that exists. For the operator only.
#[utoipa::path(put, path = "/v1/policy", request_body = Policy, responses((status = OK, body = Policy)))]
async fn put_policy(
    Operator(administrator): Operator,
    JsonBody(policy): JsonBody<Policy>,
) -> Result<Tagged<Policy>> {
    administrator.editor().put_default_policy(&policy).await?;
    Ok(tagged(policy))
}

fn tagged(policy: Policy) -> Tagged<Policy> {
    Tagged(State::of_policy(&policy).etag(), policy)
}
