use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::json;

use crate::{Context, Plugin, Result};

/// The most values that MCP allows in one answer.
const MAX_VALUES: usize = 100;

/// An argument that the user is typing.
#[derive(Debug)]
pub struct Completion {
    pub argument: String,
    /// What has been typed so far.
    pub value: String,
    /// The arguments that are already filled in.
    pub filled: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct Params {
    argument: Argument,
    context: Option<Filled>,
}

#[derive(Deserialize)]
struct Argument {
    name: String,
    value: String,
}

#[derive(Deserialize)]
struct Filled {
    arguments: Option<BTreeMap<String, String>>,
}

impl Plugin<'_> {
    /// Suggests arguments for `target`, a prompt's name or a URI template. The first 100 values are sent.
    pub fn completion(
        &mut self,
        target: &str,
        suggest: impl FnOnce(&mut Context, Completion) -> Result<Vec<String>>,
    ) {
        if let Some(request) = self.request_for("completion/complete", target) {
            self.answer(request, |ctx| {
                let Params { argument, context } = ctx.arguments()?;
                let filled = context
                    .and_then(|context| context.arguments)
                    .unwrap_or_default();
                suggest(
                    ctx,
                    Completion {
                        argument: argument.name,
                        value: argument.value,
                        filled,
                    },
                )
                .map(result)
            });
        }
        self.set("completions", || true.into());
    }
}

pub(crate) fn result(mut values: Vec<String>) -> String {
    let total = values.len();
    values.truncate(MAX_VALUES);
    json!({"completion": {"values": values, "total": total, "hasMore": total > MAX_VALUES}})
        .to_string()
}
