//! A tool's definition, and what the host must know of it.

use std::{sync::OnceLock, time::Instant};

use serde_json::Value;

use super::{
    Definition,
    schema::{Allowance, CheckError, CompiledSchema, Schema, loosen},
};
use crate::protocol::{Invalid, MirroredArgument};

/// The longest name that leaves room for the prefixes that clients add.
const PORTABLE_NAME_BYTES: usize = 40;

#[derive(Clone, Copy, PartialEq)]
pub enum TaskSupport {
    Forbidden,
    Optional,
    Required,
}

pub struct Tool {
    pub name: String,
    pub definition: Definition,
    pub task_support: TaskSupport,
    /// Whether a step that was cut off may run again.
    pub is_repeatable: bool,
    pub mirrored: Vec<MirroredArgument>,
    input: Schema,
    output: Option<Schema>,
    schema_warnings: OnceLock<Box<[String]>>,
}

impl Tool {
    pub(super) fn read(name: String, definition: Definition) -> Result<Self, Invalid> {
        let member = |key| definition.get(key).unwrap_or(&Value::Null);
        if member("inputSchema")["type"] != "object" {
            return Err("inputSchema must have the type object".into());
        }
        let task_support = match &member("execution")["taskSupport"] {
            value if value.is_null() || value == "forbidden" => TaskSupport::Forbidden,
            value if value == "optional" => TaskSupport::Optional,
            value if value == "required" => TaskSupport::Required,
            _ => {
                return Err("execution.taskSupport must be forbidden, optional or required".into());
            }
        };
        let is_repeatable = ["idempotentHint", "readOnlyHint"]
            .iter()
            .any(|hint| member("annotations")[hint] == true);
        let mirrored = MirroredArgument::find_all(member("inputSchema"))?;
        let output = definition
            .contains_key("outputSchema")
            .then(Schema::default);
        Ok(Self {
            name,
            definition,
            task_support,
            is_repeatable,
            mirrored,
            input: Schema::default(),
            output,
            schema_warnings: OnceLock::new(),
        })
    }

    /// Shows that its schemas compile, and returns the number of patterns in them. It keeps only
    /// their warnings.
    pub(super) fn compile(&self, deadline: Instant) -> Result<usize, Invalid> {
        let mut patterns = 0;
        let mut warnings = Vec::new();
        for key in ["inputSchema", "outputSchema"] {
            if let Some(source) = self.definition.get(key) {
                let compiled =
                    CompiledSchema::new_by(source, deadline).map_err(|error| error.within(key))?;
                patterns += compiled.distinct_patterns;
                warnings.extend(
                    compiled
                        .warnings
                        .iter()
                        .map(|note| format!("{key}: {note}")),
                );
            }
        }
        self.schema_warnings.get_or_init(|| warnings.into());
        Ok(patterns)
    }

    pub async fn check_arguments(
        &self,
        arguments: &str,
        allowance: Allowance<'_>,
    ) -> Result<(), CheckError> {
        let source = || &self.definition["inputSchema"];
        self.input.check(source, arguments, allowance).await
    }

    /// The arguments with their strings read as the types that the schema asks for, if any can be.
    pub fn loosen(&self, arguments: &str) -> Option<String> {
        loosen(&self.definition["inputSchema"], arguments)
    }

    pub async fn check_output(
        &self,
        structured: Option<&str>,
        allowance: Allowance<'_>,
    ) -> Result<(), CheckError> {
        let Some(output) = &self.output else {
            return Ok(());
        };
        let Some(structured) = structured else {
            let missing = "the tool has an outputSchema, but gave no structuredContent";
            return Err(CheckError::Invalid(missing.into()));
        };
        let source = || &self.definition["outputSchema"];
        match Box::pin(output.check(source, structured, allowance)).await {
            Err(CheckError::Invalid(invalid)) => Err(CheckError::Invalid(
                invalid.within("structuredContent breaks the outputSchema"),
            )),
            other => other,
        }
    }

    pub(super) fn was_compiled(&self) -> bool {
        self.schema_warnings.get().is_some()
    }

    pub(super) fn warnings(&self, prefix: &str) -> Vec<String> {
        let name = format!("{prefix}{}", self.name);
        let of_schemas = self.schema_warnings.get().into_iter().flatten();
        let mut warnings = self.portability_warnings(&name);
        warnings.extend(of_schemas.map(|note| format!("tool {name}: {note}")));
        warnings
    }

    /// What is legal, but makes some clients drop every tool of the server.
    fn portability_warnings(&self, name: &str) -> Vec<String> {
        let input = &self.definition["inputSchema"];
        let output = self.definition.get("outputSchema");
        let mut properties = input["properties"]
            .as_object()
            .into_iter()
            .flat_map(|properties| properties.values());
        let is_old_draft = |schema: &Value| {
            schema["$schema"]
                .as_str()
                .is_some_and(|draft| draft.contains("/draft-0"))
        };
        let faults = [
            (name.contains(['.', '/']), "a name with a dot or a slash"),
            (
                name.len() > PORTABLE_NAME_BYTES,
                "a name of more than 40 characters",
            ),
            (
                ["anyOf", "oneOf", "allOf"]
                    .iter()
                    .any(|key| input.get(key).is_some()),
                "anyOf, oneOf or allOf at the root of inputSchema",
            ),
            (
                properties.any(Value::is_boolean),
                "true or false as a property's schema",
            ),
            (
                output.is_some_and(|schema| schema["type"] != "object"),
                "an outputSchema whose type is not object",
            ),
            (
                is_old_draft(input) || output.is_some_and(is_old_draft),
                "a $schema of draft-07 or older",
            ),
        ];
        faults
            .into_iter()
            .filter(|(found, _)| *found)
            .map(|(_, fault)| format!("tool {name}: some clients refuse {fault}"))
            .collect()
    }
}
