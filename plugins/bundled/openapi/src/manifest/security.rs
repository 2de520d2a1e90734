//! An operation's security requirements, and warnings of those that no secret meets.

use indexmap::IndexSet;
use serde::Deserialize;
use serde_json::Value;

use super::operations::Operation;
use crate::{
    Settings,
    document::Document,
    plan::{Location, Scheme, SchemeKind},
    text::{clip, is_token},
};

/// For all of one operation's alternatives together.
const MAX_SCHEMES: usize = 64;
const MAX_WARNINGS: usize = 32;
const FROM_THE_HOST: &str = "have berth add it with secret_headers or user_credentials";

pub struct Schemes<'a> {
    document: &'a Document,
    settings: &'a dyn Settings,
    warnings: IndexSet<String>,
}

impl<'a> Schemes<'a> {
    pub fn new(document: &'a Document, settings: &'a dyn Settings) -> Self {
        Self {
            document,
            settings,
            warnings: IndexSet::new(),
        }
    }

    /// The alternatives, each without the schemes that the adapter cannot send.
    pub fn required_by(&mut self, operation: &Operation) -> Result<Vec<Vec<Scheme>>, String> {
        let own = operation.definition["security"].as_array();
        let requirements = own.or(self.document.root["security"].as_array());
        let mut alternatives = Vec::new();
        let mut warnings = Vec::new();
        let mut count = 0;
        let mut is_met = false;
        for requirement in requirements.into_iter().flatten() {
            let names = requirement
                .as_object()
                .ok_or("a security requirement is not an object")?;
            count += names.len().max(1);
            if count > MAX_SCHEMES {
                return Err(format!("it names over {MAX_SCHEMES} security schemes"));
            }
            let earlier_warnings = warnings.len();
            let mut schemes = Vec::new();
            for name in names.keys() {
                let scheme = self.read(name);
                warnings.extend(self.warning(name, &scheme));
                schemes.extend(scheme.ok());
            }
            is_met |= warnings.len() == earlier_warnings;
            if !schemes.is_empty() {
                alternatives.push(schemes);
            }
        }
        if !is_met && self.warnings.len() < MAX_WARNINGS {
            self.warnings.extend(warnings);
        }
        Ok(alternatives)
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.warnings.iter().cloned()
    }

    fn warning(&self, name: &str, scheme: &Result<Scheme, String>) -> Option<String> {
        let shown = clip(name, 100);
        if let Err(fault) = scheme {
            return Some(format!(
                "security scheme {shown} {fault}, so requests go without it; if it is a header, \
                 {FROM_THE_HOST}"
            ));
        }
        if self.settings.secret_for(name).is_some() {
            return None;
        }
        Some(format!(
            "security scheme {shown} has no secret: grant and set the secret {}, name another in \
             the config value secret.{shown}, or {FROM_THE_HOST}",
            clip(&self.settings.secret_name(name), 100)
        ))
    }

    fn read(&self, name: &str) -> Result<Scheme, String> {
        let definition = &self.document.root["components"]["securitySchemes"][name];
        let definition = self
            .document
            .follow(definition)
            .map_err(|reason| format!("cannot be read ({reason})"))?;
        let http_scheme = definition["scheme"].as_str().unwrap_or_default();
        let kind = match definition["type"].as_str() {
            Some("apiKey") => api_key(definition).ok_or("has no valid name and location")?,
            Some("http") if http_scheme.eq_ignore_ascii_case("basic") => SchemeKind::Basic,
            Some("http") if http_scheme.eq_ignore_ascii_case("bearer") => SchemeKind::Bearer,
            Some("oauth2" | "openIdConnect") => SchemeKind::Bearer,
            Some(_) => return Err("is of a kind that berth cannot send".into()),
            None => return Err("is not defined in /components/securitySchemes".into()),
        };
        Ok(Scheme {
            scheme: name.to_owned(),
            kind,
        })
    }
}

fn api_key(definition: &Value) -> Option<SchemeKind> {
    let name = definition["name"].as_str()?.to_owned();
    let location = Location::deserialize(&definition["in"]).ok()?;
    let is_valid = match location {
        Location::Path => false,
        Location::Query => !name.is_empty(),
        Location::Header | Location::Cookie => is_token(&name),
    };
    is_valid.then_some(SchemeKind::ApiKey { location, name })
}
