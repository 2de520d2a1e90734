//! An operation's parameters, and the names of their arguments.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use super::operations::Operation;
use crate::{
    document::Document,
    media,
    plan::{Location, Parameter, Scheme, Serialization, Style},
    text::{Piece, clip, is_token, split_template},
};

const MAX_PARAMETERS: usize = 1000;

/// OpenAPI says to ignore parameters for the first three. The others belong to HTTP itself.
const RESERVED_HEADERS: [&str; 12] = [
    "accept",
    "authorization",
    "content-type",
    "accept-encoding",
    "connection",
    "content-length",
    "cookie",
    "host",
    "proxy-authorization",
    "te",
    "transfer-encoding",
    "upgrade",
];

pub struct Declared<'a> {
    pub plan: Parameter,
    pub is_required: bool,
    pub is_deprecated: bool,
    pub description: &'a Value,
    pub schema: &'a Value,
}

/// The parameters that a caller may give. `path` is the operation's template.
pub fn read_all<'a>(
    operation: &Operation<'a>,
    path: &str,
    document: &'a Document,
    security: &[Vec<Scheme>],
) -> Result<Vec<Declared<'a>>, String> {
    // An operation's own parameter replaces the path's.
    let mut by_place = IndexMap::new();
    for level in [operation.path_item, operation.definition] {
        let entries = match &level["parameters"] {
            Value::Array(entries) if entries.len() <= MAX_PARAMETERS => entries,
            Value::Array(_) => return Err(format!("it has over {MAX_PARAMETERS} parameters")),
            Value::Null => continue,
            _ => return Err("its parameters are not a list".into()),
        };
        for entry in entries {
            let parameter = read(entry, document)?;
            by_place.insert(place_of(&parameter.plan), parameter);
        }
    }

    let mut parameters = Vec::new();
    let mut variables = HashSet::new();
    for piece in split_template(path).ok_or("its path has an unpaired brace")? {
        if let Piece::Variable(name) = piece
            && variables.insert(name)
        {
            let declared = by_place.shift_remove(&(Location::Path, name.to_owned()));
            parameters.push(declared.unwrap_or_else(|| undeclared(name)));
        }
    }
    let others = by_place.into_values();
    parameters.extend(others.filter(|other| is_for_callers(&other.plan, security)));
    name_arguments(&mut parameters);
    Ok(parameters)
}

fn place_of(parameter: &Parameter) -> (Location, String) {
    match parameter.location {
        Location::Header => (Location::Header, parameter.name.to_ascii_lowercase()),
        location => (location, parameter.name.clone()),
    }
}

fn is_for_callers(parameter: &Parameter, security: &[Vec<Scheme>]) -> bool {
    let (location, name) = place_of(parameter);
    let is_reserved = location == Location::Header && RESERVED_HEADERS.contains(&name.as_str());
    let mut schemes = security.iter().flatten();
    let is_credential = schemes.any(|scheme| scheme.occupies(location, &name));
    // A path parameter that is left over has no place in the template.
    location != Location::Path && !is_reserved && !is_credential
}

fn read<'a>(entry: &'a Value, document: &'a Document) -> Result<Declared<'a>, String> {
    let definition = document.follow(entry)?;
    let name = definition["name"].as_str().filter(|name| !name.is_empty());
    let name = name.ok_or("a parameter has no name")?;
    let fault = |fault: &str| format!("parameter {:?} {fault}", clip(name, 100));
    let location = Location::deserialize(&definition["in"])
        .map_err(|_| fault("is not in path, query, header or cookie"))?;
    if matches!(location, Location::Header | Location::Cookie) && !is_token(name) {
        return Err(fault("has a name that HTTP does not allow"));
    }
    let mut serialization =
        read_serialization(definition, location).map_err(|text| fault(&text))?;
    let mut schema = &definition["schema"];
    let mut content = definition["content"].as_object().into_iter().flatten();
    if let Some((media_type, media)) = content.next() {
        schema = &media["schema"];
        serialization.json = media::is_json(media_type);
        if !serialization.json && document.follow(schema)?["type"] == "object" {
            return Err(fault("is an object in a media type other than JSON"));
        }
    }
    Ok(Declared {
        plan: Parameter {
            name: name.to_owned(),
            location,
            argument: None,
            serialization,
        },
        is_required: location == Location::Path || definition["required"] == true,
        is_deprecated: definition["deprecated"] == true,
        description: entry
            .get("description")
            .unwrap_or(&definition["description"]),
        schema,
    })
}

/// Reads `style`, `explode` and `allowReserved`, of a parameter or of a form's field.
pub fn read_serialization(definition: &Value, location: Location) -> Result<Serialization, String> {
    // The first is the default.
    let styles: &[Style] = match location {
        Location::Path => &[Style::Simple, Style::Label, Style::Matrix],
        Location::Query => &[
            Style::Form,
            Style::SpaceDelimited,
            Style::PipeDelimited,
            Style::DeepObject,
        ],
        Location::Header => &[Style::Simple],
        Location::Cookie => &[Style::Form],
    };
    let style = match &definition["style"] {
        Value::Null => styles[0],
        name => match Style::deserialize(name) {
            Ok(style) if styles.contains(&style) => style,
            _ => {
                return Err(format!(
                    "has the style {}, which OpenAPI does not define for a {}",
                    clip(&name.to_string(), 40),
                    location.as_str()
                ));
            }
        },
    };
    Ok(Serialization {
        style,
        explode: definition["explode"]
            .as_bool()
            .unwrap_or(style == Style::Form),
        allow_reserved: location == Location::Query && definition["allowReserved"] == true,
        json: false,
    })
}

/// For a variable of the path that the document forgot to declare.
fn undeclared(name: &str) -> Declared<'static> {
    Declared {
        plan: Parameter {
            name: name.to_owned(),
            location: Location::Path,
            argument: None,
            serialization: Serialization {
                style: Style::Simple,
                explode: false,
                allow_reserved: false,
                json: false,
            },
        },
        is_required: true,
        is_deprecated: false,
        description: &Value::Null,
        schema: &Value::Null,
    }
}

/// Of parameters with one name, the first by location keeps it. The others get a prefix.
fn name_arguments(parameters: &mut [Declared]) {
    parameters.sort_by_key(|parameter| parameter.plan.location);
    let names = parameters
        .iter()
        .map(|parameter| parameter.plan.name.clone());
    let mut taken: HashSet<_> = names.collect();
    let mut seen = HashSet::new();
    for Declared { plan, .. } in parameters {
        if seen.insert(plan.name.clone()) {
            continue;
        }
        let mut argument = plan.name.clone();
        while !taken.insert(argument.clone()) {
            argument = format!("{}_{argument}", plan.location.as_str());
        }
        plan.argument = Some(argument);
    }
}
