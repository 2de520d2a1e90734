//! A server's one rule set, which decides both what a caller sees and what they can use.

use serde::{Deserialize, Serialize};

use super::{Principal, pattern::matches};
use crate::protocol::{Kind, uri::normalize};

/// Grants what matches its patterns, where `*` stands for any text, to callers who have one of its
/// keys, subjects, scopes or groups. A rule that names none of those is for every caller.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Rule {
    /// Keys' ids or names.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub keys: Vec<String>,
    /// Users, by their token's subject, their id or their verified e-mail address.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub subjects: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub scopes: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub prompts: Vec<String>,
    /// URIs. A template is listed if its own text matches.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub resources: Vec<String>,
}

impl Rule {
    fn applies_to(&self, principal: &Principal) -> bool {
        let shares =
            |wanted: &[String], held: &[String]| wanted.iter().any(|one| held.contains(one));
        let callers = [&self.keys, &self.subjects, &self.scopes, &self.groups];
        callers.iter().all(|list| list.is_empty())
            || self.subjects.iter().any(|name| principal.is_user(name))
            || principal
                .key
                .as_ref()
                .is_some_and(|key| self.keys.contains(&key.id) || self.keys.contains(&key.name))
            || shares(&self.scopes, &principal.scopes)
            || shares(&self.groups, &principal.groups)
    }

    fn grants(&self, kind: Kind, name: &str) -> bool {
        let patterns = match kind {
            Kind::Tool => &self.tools,
            Kind::Prompt => &self.prompts,
            Kind::Resource => &self.resources,
        };
        if patterns.iter().any(|pattern| matches(pattern, name)) {
            return true;
        }
        kind == Kind::Resource && {
            let uri = normalize(name);
            let mut patterns = patterns.iter();
            patterns.any(|pattern| matches(&normalize(pattern), &uri))
        }
    }
}

/// One caller under one server's rules. With no rules, everything is allowed.
#[derive(Clone, Copy)]
pub struct Access<'a> {
    pub rules: &'a [Rule],
    pub principal: &'a Principal,
}

impl Access<'_> {
    pub fn is_unrestricted(self) -> bool {
        self.rules.is_empty() || self.principal.is_administrator
    }

    pub fn allows(self, kind: Kind, name: &str) -> bool {
        self.is_unrestricted()
            || self
                .rules
                .iter()
                .any(|rule| rule.applies_to(self.principal) && rule.grants(kind, name))
    }

    /// Whether any rule is for this caller.
    pub fn allows_anything(self) -> bool {
        self.is_unrestricted()
            || self
                .rules
                .iter()
                .any(|rule| rule.applies_to(self.principal))
    }

    /// A scope with which the caller would be allowed to use this name.
    pub fn scope_for(self, kind: Kind, name: &str) -> Option<String> {
        self.rules
            .iter()
            .filter(|rule| rule.grants(kind, name))
            .find_map(|rule| rule.scopes.first().cloned())
    }
}
