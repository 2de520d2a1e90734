//! Maps one operation to a tool and its plan.

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::{
    body::DeclaredBody,
    input::{self, Budget},
    operations::Operation,
    parameters,
    security::Schemes,
    servers::Server,
};
use crate::{document::Document, media, plan::Plan, schema::description_of, text::clip};

const MAX_TITLE_BYTES: usize = 200;
const MAX_ACCEPTED_TYPES: usize = 8;

/// What the operations of one document share.
pub struct Context<'a> {
    pub document: &'a Document,
    pub base_url: Option<Server>,
    pub schemes: Schemes<'a>,
    pub budget: Budget,
}

pub struct Mapped {
    pub tool: Value,
    pub plan: Plan,
    pub origin: String,
}

/// An error is the reason to leave the operation out.
pub fn map<'a>(operation: &Operation<'a>, context: &mut Context<'a>) -> Result<Mapped, String> {
    let document = context.document;
    if operation.method == "TRACE" {
        return Err("berth does not send TRACE requests".into());
    }
    if !operation.path.starts_with('/') {
        return Err("its path does not begin with a slash".into());
    }
    // Some documents add a fragment, to have several operations of one path and method.
    let path = operation.path.split('#').next().unwrap_or_default();
    let server = match &context.base_url {
        Some(server) => server.clone(),
        None => Server::of(operation, document)?,
    };
    let security = context.schemes.required_by(operation)?;
    let parameters = parameters::read_all(operation, path, document, &security)?;
    let body = DeclaredBody::read(operation, document)?;
    let input = input::build(
        &operation.name,
        &parameters,
        body.as_ref(),
        document,
        &mut context.budget,
    )?;
    let plan = Plan {
        method: operation.method.clone(),
        server: server.url,
        path: path.to_owned(),
        parameters: parameters.into_iter().map(|found| found.plan).collect(),
        body: input.body,
        security,
        accept: accept(operation, document),
    };
    Ok(Mapped {
        tool: definition(operation, input.schema),
        plan,
        origin: server.origin,
    })
}

fn definition(operation: &Operation, input_schema: Value) -> Value {
    let text = |key: &str| {
        description_of(&operation.definition[key])
            .or_else(|| description_of(&operation.path_item[key]))
    };
    let summary = text("summary");
    let details = text("description");
    let mut tool = json!({"name": operation.name});
    let mut paragraphs = Vec::new();
    if operation.definition["deprecated"] == true {
        paragraphs.push("Deprecated.".to_owned());
    }
    if let Some(summary) = summary {
        tool["title"] = clip(&summary, MAX_TITLE_BYTES).into();
        // Many clients show a model only the description.
        if !details
            .as_ref()
            .is_some_and(|text| text.starts_with(&summary))
        {
            paragraphs.push(summary);
        }
    }
    paragraphs.extend(details);
    paragraphs.push(format!("{} {}", operation.method, operation.path));
    tool["description"] = paragraphs.join("\n\n").into();
    tool["inputSchema"] = input_schema;
    tool["annotations"] = hints(&operation.method);
    tool
}

/// What HTTP promises of each method (RFC 9110, section 9.2).
fn hints(method: &str) -> Value {
    let is_safe = ["GET", "HEAD", "OPTIONS"].contains(&method);
    let mut hints = json!({
        "readOnlyHint": is_safe,
        "idempotentHint": is_safe || ["PUT", "DELETE"].contains(&method),
        "openWorldHint": true,
    });
    // A POST may do anything, so it makes no claim. Clients then assume the worst.
    if method != "POST" {
        hints["destructiveHint"] = (!is_safe).into();
    }
    hints
}

/// Asks for JSON if a successful response can be that, and otherwise for what it can be.
fn accept(operation: &Operation, document: &Document) -> Option<String> {
    let responses = operation.definition["responses"].as_object()?;
    let types: IndexSet<&str> = responses
        .iter()
        .filter(|(status, _)| status.starts_with('2'))
        .filter_map(|(_, response)| document.follow(response).ok()?["content"].as_object())
        .flat_map(|content| content.keys().map(String::as_str))
        .filter(|media_type| media::is_concrete(media_type))
        .take(MAX_ACCEPTED_TYPES)
        .collect();
    if types.contains(media::JSON) {
        return Some(media::JSON.to_owned());
    }
    if let Some(json) = types.iter().find(|media_type| media::is_json(media_type)) {
        return Some((*json).to_owned());
    }
    (!types.is_empty()).then(|| Vec::from_iter(types).join(", "))
}
