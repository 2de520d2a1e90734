//! Makes the HTTP request of a plan and a call's arguments.

use std::collections::HashMap;

use percent_encoding::percent_decode_str;
use serde_json::value::RawValue;

use super::{
    Credentials, body,
    json::{self, Members, is_null},
    styles::{self, Escape, Pair, join_pairs},
};
use crate::{
    berth::runtime::http::Request,
    plan::{Location, Parameter, Plan},
    text::{Piece, clip, split_template},
};

/// A request before its pieces are joined. All but the headers are escaped.
#[derive(Default)]
pub(super) struct Parts {
    path_values: HashMap<String, String>,
    pub query: Vec<Pair>,
    pub headers: Vec<Pair>,
    pub cookies: Vec<Pair>,
}

/// An error is a message for the caller.
pub fn build(plan: &Plan, arguments: &str, credentials: &Credentials) -> Result<Request, String> {
    let mut arguments: Members =
        json::parse(arguments).map_err(|fault| format!("The arguments: {fault}"))?;
    let mut parts = Parts::default();
    for parameter in &plan.parameters {
        let name = parameter.argument();
        if let Some(value) = arguments.shift_remove(name).filter(|value| !is_null(value)) {
            add_parameter(&mut parts, parameter, value, plan)
                .map_err(|fault| format!("Argument {name}: {fault}"))?;
        }
    }
    credentials.add_to(&mut parts)?;
    let url = url(plan, &parts)?;

    let mut headers = parts.headers;
    if !parts.cookies.is_empty() {
        headers.push(("cookie".into(), join_pairs(&parts.cookies, "; ")));
    }
    if let Some(accept) = &plan.accept {
        headers.push(("accept".into(), accept.clone()));
    }
    let mut bytes = Vec::new();
    if let Some(body) = &plan.body
        && let Some(content) = body::write(body, &arguments)?
    {
        headers.push(("content-type".into(), content.media_type));
        bytes = content.bytes;
    }
    Ok(Request {
        method: plan.method.clone(),
        url,
        headers: headers.into_iter().map(as_latin_1).collect(),
        body: bytes,
        follow_redirects: true,
        decompress: true,
        timeout_ms: None,
    })
}

fn add_parameter(
    parts: &mut Parts,
    parameter: &Parameter,
    value: &RawValue,
    plan: &Plan,
) -> Result<(), String> {
    let name = &parameter.name;
    let how = parameter.serialization;
    match parameter.location {
        Location::Path => {
            let text = styles::expand(name, value, how, Escape::Strict)?;
            parts.path_values.insert(name.clone(), text);
        }
        Location::Header => {
            let text = styles::expand(name, value, how, Escape::None)?;
            if text.contains(|letter: char| letter.is_ascii_control() && letter != '\t') {
                return Err("a header cannot hold a line break or other control character".into());
            }
            parts.headers.push((name.clone(), text));
        }
        Location::Query => {
            let pairs = styles::pairs(name, value, how, Escape::in_query(how))?;
            check_names(&pairs, parameter, plan)?;
            parts.query.extend(pairs);
        }
        Location::Cookie => {
            let pairs = styles::pairs(name, value, how, Escape::Cookie)?;
            check_names(&pairs, parameter, plan)?;
            parts.cookies.extend(pairs);
        }
    }
    Ok(())
}

/// The members of an exploded object become names, which the caller chooses. They must not set a
/// credential, pass by another parameter's schema, or change the path's fixed query.
fn check_names(pairs: &[Pair], parameter: &Parameter, plan: &Plan) -> Result<(), String> {
    let location = parameter.location;
    for (name, _) in pairs {
        let name = percent_decode_str(name).decode_utf8_lossy();
        // Many servers read `key[]` or `key[0]` as `key`.
        let stem = name.split('[').next().unwrap_or_default();
        let mut schemes = plan.security.iter().flatten();
        if schemes.any(|scheme| scheme.occupies(location, &name) || scheme.occupies(location, stem))
        {
            let name = clip(&name, 100);
            return Err(format!("{name} is a credential, which no argument may set"));
        }
        // A document may declare both `page` and `page[size]`, and each keeps its own name.
        if name == parameter.name {
            continue;
        }
        let is_own_stem = stem == parameter.name;
        if names_in(location, plan).any(|taken| taken == name || taken == stem && !is_own_stem) {
            let name = clip(&name, 100);
            return Err(format!(
                "{name} is another parameter, which this argument may not set"
            ));
        }
    }
    Ok(())
}

/// The names that the document gives in a location: its parameters, and the path's fixed query.
fn names_in(location: Location, plan: &Plan) -> impl Iterator<Item = &str> {
    let fixed_query = match plan.path.split_once('?') {
        Some((_, query)) if location == Location::Query => Some(query),
        _ => None,
    };
    let fixed = fixed_query.into_iter().flat_map(|query| query.split('&'));
    let fixed = fixed.filter_map(|pair| pair.split('=').next());
    let declared = plan.parameters.iter();
    let declared = declared.filter(move |other| other.location == location);
    fixed.chain(declared.map(|other| other.name.as_str()))
}

fn url(plan: &Plan, parts: &Parts) -> Result<String, String> {
    let (path, fixed_query) = plan.path.split_once('?').unwrap_or((&plan.path, ""));
    let mut url = plan.server.clone();
    for template in path.split('/').skip(1) {
        let segment = fill(template, parts)?;
        // URL parsers resolve these even when they are escaped, so they would name another resource.
        if template.contains('{') && ["", ".", ".."].contains(&segment.as_str()) {
            return Err(format!(
                "The path's segment {template} cannot be empty, \".\" or \"..\""
            ));
        }
        url.push('/');
        url.push_str(&segment);
    }
    let queries = [fill(fixed_query, parts)?, join_pairs(&parts.query, "&")];
    let queries = queries.iter().filter(|query| !query.is_empty());
    for (index, query) in queries.enumerate() {
        url.push(if index == 0 { '?' } else { '&' });
        url.push_str(query);
    }
    Ok(url)
}

fn fill(template: &str, parts: &Parts) -> Result<String, String> {
    let mut text = String::new();
    for piece in split_template(template).ok_or("The operation's path has an unpaired brace")? {
        match piece {
            Piece::Literal(literal) => text.push_str(&Escape::Literal.apply(literal)),
            Piece::Variable(name) => match parts.path_values.get(name) {
                Some(value) => text.push_str(value),
                None => return Err(format!("Argument {name}: the path needs a value for it")),
            },
        }
    }
    Ok(text)
}

/// The host takes each character of a header as one byte, so this sends UTF-8.
fn as_latin_1((name, value): Pair) -> Pair {
    (name, value.bytes().map(char::from).collect())
}
