//! A tool's input schema: one plain object of the parameters and the body.

use serde_json::{Value, json};

use super::{body::DeclaredBody, parameters::Declared};
use crate::{
    document::Document,
    plan::{Body, Location},
    schema::{
        Converter, Error, Keywords, Layout, ObjectSchema, description_of, is_annotation,
        remove_null,
    },
};

/// The host refuses a schema of over 256 KiB, and a manifest whose tools have over 512 patterns.
const MAX_SCHEMA_BYTES: usize = 250 << 10;
const MAX_PATTERNS: usize = 512;
const MAX_PATTERNS_PER_TOOL: usize = 64;
/// For all attempts at all tools, so that references which multiply cannot take long.
const MAX_CONVERTED_BYTES: usize = 64 << 20;
const MAX_DEPENDENCIES: usize = 256;

/// What the tools of one manifest have used up, and what they have lost for that.
#[derive(Default)]
pub struct Budget {
    converted_bytes: usize,
    patterns: usize,
    tools_without_patterns: usize,
    shallow_tools: Vec<String>,
}

impl Budget {
    pub fn is_exhausted(&self) -> bool {
        self.converted_bytes > MAX_CONVERTED_BYTES
    }

    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        if self.tools_without_patterns > 0 {
            warnings.push(format!(
                "the document has more patterns than berth checks, so in {} tools some are only \
                 described",
                self.tools_without_patterns
            ));
        }
        if !self.shallow_tools.is_empty() {
            warnings.push(format!(
                "the schemas of {} tools are too large, so their inner parts accept anything: {}",
                self.shallow_tools.len(),
                self.shallow_tools.join(", ")
            ));
        }
        warnings
    }
}

pub struct Input {
    pub schema: Value,
    pub body: Option<Body>,
}

pub fn build<'a>(
    tool: &str,
    parameters: &[Declared<'a>],
    body: Option<&DeclaredBody<'a>>,
    document: &'a Document,
    budget: &mut Budget,
) -> Result<Input, String> {
    let max_patterns = MAX_PATTERNS_PER_TOOL.min(MAX_PATTERNS - budget.patterns);
    for layout in Layout::ALL {
        let mut converter = Converter::new(document, layout, max_patterns);
        let attempt = convert(parameters, body, &mut converter);
        budget.converted_bytes += converter.spent_bytes;
        let input = match attempt {
            Ok(input) if input.schema.to_string().len() <= MAX_SCHEMA_BYTES => input,
            Ok(_) | Err(Error::TooLarge) => continue,
            Err(Error::Unmappable(reason)) => return Err(reason),
        };
        budget.patterns += converter.patterns.len();
        budget.tools_without_patterns += usize::from(converter.has_dropped_patterns);
        if layout == Layout::Shallow {
            budget.shallow_tools.push(tool.to_owned());
        }
        return Ok(input);
    }
    Err("its input schema is too large".into())
}

fn convert<'a>(
    parameters: &[Declared<'a>],
    body: Option<&DeclaredBody<'a>>,
    converter: &mut Converter<'a>,
) -> Result<Input, Error> {
    let mut root = Root::default();
    for parameter in parameters {
        let schema = parameter_schema(parameter, converter)?;
        root.add(parameter.plan.argument(), schema, parameter.is_required);
    }
    let body = body.map(|body| body.convert(converter)).transpose()?;
    let body = body.map(|(mut plan, schema)| {
        plan.argument = root.add_body(schema, plan.required);
        plan
    });
    Ok(Input {
        schema: root.into_schema(converter.definitions()?),
        body,
    })
}

fn parameter_schema<'a>(
    parameter: &Declared<'a>,
    converter: &mut Converter<'a>,
) -> Result<Keywords, Error> {
    let mut schema = converter.convert(parameter.schema)?;
    // Null means that a parameter is not sent, which a path cannot do without.
    if parameter.plan.location == Location::Path {
        remove_null(&mut schema);
        if schema.keys().all(|keyword| is_annotation(keyword)) {
            schema.insert("type".into(), json!(["string", "number"]));
        }
    }
    if let Some(description) = description_of(parameter.description) {
        schema.insert("description".into(), description.into());
    }
    if parameter.is_deprecated {
        schema.insert("deprecated".into(), true.into());
    }
    Ok(schema)
}

#[derive(Default)]
struct Root {
    properties: Keywords,
    required: Vec<String>,
    dependent_required: Keywords,
}

impl Root {
    fn add(&mut self, name: &str, schema: Keywords, is_required: bool) {
        self.properties.insert(name.to_owned(), schema.into());
        if is_required {
            self.required.push(name.to_owned());
        }
    }

    /// Returns the body's argument, or `None` if its properties stand beside the parameters.
    fn add_body(&mut self, schema: Keywords, is_required: bool) -> Option<String> {
        if let Some(object) = ObjectSchema::of(&schema)
            && self.has_room_for(&object, is_required)
        {
            self.add_properties(object, is_required);
            return None;
        }
        let mut name = "body".to_owned();
        while self.properties.contains_key(&name) {
            name = format!("request_{name}");
        }
        self.add(&name, schema, is_required);
        Some(name)
    }

    fn has_room_for(&self, body: &ObjectSchema, is_required: bool) -> bool {
        let mut names = body.properties.keys();
        let clashes = names.any(|name| self.properties.contains_key(name));
        let dependencies = body.properties.len() * body.required.len();
        !clashes && (is_required || dependencies <= MAX_DEPENDENCIES)
    }

    fn add_properties(&mut self, body: ObjectSchema, is_required: bool) {
        if is_required {
            self.required.extend(body.required);
        } else {
            // An optional body needs its required properties only once it has any property.
            for name in body.properties.keys() {
                let others = body.required.iter().filter(|other| *other != name);
                let others: Vec<_> = others.map(String::as_str).collect();
                if !others.is_empty() && name != crate::schema::RESERVED_NAME {
                    self.dependent_required.insert(name.clone(), others.into());
                }
            }
        }
        self.properties.extend(body.properties);
    }

    fn into_schema(self, definitions: Keywords) -> Value {
        let mut schema = json!({"type": "object"});
        schema["properties"] = self.properties.into();
        if !self.required.is_empty() {
            schema["required"] = self.required.into();
        }
        if !self.dependent_required.is_empty() {
            schema["dependentRequired"] = self.dependent_required.into();
        }
        // A mistyped argument is then an error, instead of being dropped or sent in the body.
        schema["additionalProperties"] = false.into();
        if !definitions.is_empty() {
            schema["$defs"] = definitions.into();
        }
        schema
    }
}
