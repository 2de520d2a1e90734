//! Components that know nothing of berth: each exported function becomes a tool.

mod docs;
mod schema;
mod values;

use std::collections::BTreeMap;

use docs::Docs;
pub use docs::with_wit_docs;
use serde_json::{Value, json};
use wasmtime::{
    Store,
    component::{
        Component, ComponentExportIndex, Instance, Type, Val,
        types::{ComponentFunc, ComponentItem},
    },
};

use super::{host_state::HostState, step::StepInput};
use crate::{
    protocol::{Invalid, Payload},
    scheduler::{Work, leave_worker_for},
    telemetry::Reason,
};

const MAX_CONVERTED_BYTES: usize = 64 << 20;

struct Function {
    /// The interface's own name, without package and version.
    interface: Option<String>,
    name: String,
    index: ComponentExportIndex,
    parameters: Vec<(String, Type)>,
    result: Option<Type>,
    /// What the widest record among its parameters takes in the host's memory.
    record_bytes: usize,
    /// Whether a toolchain exported it, and not the author.
    is_generated: bool,
}

pub(super) struct Functions {
    by_tool: BTreeMap<String, Function>,
    pub skipped: Vec<String>,
}

impl Functions {
    pub fn find(component: &Component) -> Result<Self, Invalid> {
        let engine = component.engine();
        let mut found = Vec::new();
        let mut skipped = Vec::new();
        let mut add =
            |interface: Option<&str>, name: &str, signature: ComponentFunc| match Function::new(
                component, interface, name, &signature,
            ) {
                Ok(function) => found.push(function),
                Err(reason) => skipped.push(format!("function {name} is not a tool: {reason}")),
            };
        for (export, item) in component.component_type().exports(engine) {
            match item.ty {
                ComponentItem::ComponentFunc(signature) => add(None, export, signature),
                ComponentItem::ComponentInstance(interface) => {
                    for (name, item) in interface.exports(engine) {
                        if let ComponentItem::ComponentFunc(signature) = item.ty {
                            add(Some(export), name, signature);
                        }
                    }
                }
                _ => {}
            }
        }
        let mut uses = BTreeMap::<String, usize>::new();
        found
            .iter()
            .for_each(|function| *uses.entry(function.name.clone()).or_default() += 1);
        let mut by_tool = BTreeMap::new();
        for function in found {
            let tool = match &function.interface {
                Some(interface) if uses[&function.name] > 1 => {
                    format!("{interface}_{}", function.name)
                }
                _ => function.name.clone(),
            };
            if by_tool.insert(tool.clone(), function).is_some() {
                skipped.push(format!(
                    "one of two functions is not a tool: both would be {tool}"
                ));
            }
        }
        if by_tool.is_empty() {
            return Err(format!(
                "it exports neither describe and handle nor a function that can be a tool. {}",
                skipped.join("; ")
            )
            .into());
        }
        Ok(Self { by_tool, skipped })
    }

    pub fn manifest(&self, component: &[u8]) -> String {
        let docs = Docs::read(component);
        // The others can still be called, since a stored manifest may list them.
        let has_own = self.by_tool.values().any(|function| !function.is_generated);
        let all = self.by_tool.iter();
        let listed = all.filter(|(_, function)| !(has_own && function.is_generated));
        let tools = listed.map(|(tool, function)| {
            let mut definition = json!({"name": tool});
            if let Some(description) =
                docs.of_function(function.interface.as_deref(), &function.name)
            {
                definition["description"] = description.into();
            }
            let (input, output) = function.schemas(&docs).expect("its types were checked");
            definition["inputSchema"] = input;
            if let Some(output) = output {
                definition["outputSchema"] = output;
            }
            definition
        });
        json!({"tools": tools.collect::<Vec<_>>()}).to_string()
    }

    /// Returns the text of a `CallToolResult`.
    pub async fn call(
        &self,
        store: &mut Store<HostState>,
        instance: &Instance,
        step: &StepInput,
    ) -> wasmtime::Result<String> {
        let function = self
            .by_tool
            .get(&step.name)
            .ok_or_else(|| wasmtime::format_err!("no function {}", step.name))?;
        // An empty object can stand for a record of many absent fields.
        let converted_bytes =
            step.arguments.len() + step.arguments.matches('{').count() * function.record_bytes;
        if converted_bytes > MAX_CONVERTED_BYTES {
            return Ok(invalid_arguments(
                store.data(),
                "they hold too many records".into(),
            ));
        }
        // Arguments and results are converted value by value, which cannot yield.
        leave_worker_for(Work::BuildValues {
            bytes: converted_bytes,
        })
        .await;
        let arguments = match values::fields(
            &serde_json::from_str(&step.arguments)?,
            function.parameters(),
        ) {
            Ok(fields) => fields
                .into_iter()
                .map(|(_, value)| value)
                .collect::<Vec<_>>(),
            Err(reason) => return Ok(invalid_arguments(store.data(), reason)),
        };
        let mut results = Vec::from_iter(function.result.as_ref().map(|_| Val::Bool(false)));
        let export = instance
            .get_func(&mut *store, function.index)
            .expect("the index is of this component");
        let started = std::time::Instant::now();
        export.call_async(store, &arguments, &mut results).await?;
        // A result that was slow to lift will be slower still to write.
        let produced_in = started.elapsed();
        leave_worker_for(Work::WriteValues { produced_in }).await;
        Ok(tool_result(results.pop()))
    }
}

impl Function {
    fn new(
        component: &Component,
        interface: Option<&str>,
        name: &str,
        signature: &ComponentFunc,
    ) -> Result<Self, Invalid> {
        if name.starts_with('[') {
            return Err("it belongs to a resource".into());
        }
        let within = interface.and_then(|interface| component.get_export_index(None, interface));
        let function = Self {
            interface: interface
                .and_then(|id| id.split('@').next()?.rsplit('/').next())
                .map(str::to_owned),
            name: name.to_owned(),
            index: component
                .get_export_index(within.as_ref(), name)
                .ok_or("it cannot be found")?,
            parameters: signature
                .params()
                .map(|(name, ty)| (name.to_owned(), ty))
                .collect(),
            result: signature.results().next(),
            record_bytes: 0,
            is_generated: is_generated(interface, name),
        };
        let docs = Docs::default();
        function.schemas(&docs)?;
        let mut parameters = schema::Builder::new(&docs);
        parameters.object(function.parameters())?;
        Ok(Self {
            record_bytes: parameters.record_bytes,
            ..function
        })
    }

    fn parameters(&self) -> impl Iterator<Item = (&str, Type)> {
        self.parameters
            .iter()
            .map(|(name, ty)| (name.as_str(), ty.clone()))
    }

    fn schemas(&self, docs: &Docs) -> Result<(Value, Option<Value>), Invalid> {
        let mut schemas = schema::Builder::new(docs);
        let returned = match &self.result {
            Some(Type::Result(result)) => {
                result.err().map(|error| schemas.of(&error)).transpose()?;
                result.ok()
            }
            other => other.clone(),
        };
        let output = match returned {
            Some(record @ Type::Record(_)) => Some(schemas.of(&record)?),
            Some(other) => Some(schemas.object([("result", other)].into_iter())?),
            None => None,
        };
        Ok((schemas.object(self.parameters())?, output))
    }
}

/// These start a language's runtime or take its snapshot, or are an entry point of WASI.
fn is_generated(interface: Option<&str>, name: &str) -> bool {
    match interface {
        Some("exports") => name == "init",
        Some(interface) => interface.starts_with("wasi:"),
        None => matches!(name, "wizer-initialize" | "component-init"),
    }
}

fn invalid_arguments(host: &HostState, reason: Invalid) -> String {
    let detail = "they do not fit the function's parameters";
    host.call().notes.fail(Reason::BadArguments.because(detail));
    Payload::tool_error(&format!("invalid arguments: {reason}")).to_json()
}

/// A record is the structured content itself; any other value is its `result`.
fn tool_result(returned: Option<Val>) -> String {
    let as_text = |value: &Value| {
        value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned)
    };
    let returned = match returned {
        Some(Val::Result(Ok(value))) => value.map(|value| *value),
        Some(Val::Result(Err(error))) => {
            let message = error.map_or("the function failed".into(), |error| {
                as_text(&values::to_json(*error))
            });
            return Payload::tool_error(&message).to_json();
        }
        other => other,
    };
    let Some(returned) = returned else {
        return json!({"content": []}).to_string();
    };
    let is_record = matches!(returned, Val::Record(_));
    let value = values::to_json(returned);
    let text = as_text(&value);
    let structured = if is_record {
        value
    } else {
        json!({"result": value})
    };
    json!({"content": [{"type": "text", "text": text}], "structuredContent": structured})
        .to_string()
}
