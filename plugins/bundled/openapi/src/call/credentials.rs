//! The secrets that one call sends.

use base64::{Engine, prelude::BASE64_STANDARD};

use super::{redact, request::Parts, styles::Escape};
use crate::{
    Settings,
    plan::{Location, Plan, Scheme, SchemeKind},
};

/// A shorter half of `user:password` is a placeholder, like the `x` beside an API key.
const MIN_SECRET_HALF_BYTES: usize = 6;
const MIN_KEY_BYTES: usize = 20;

pub struct Credentials<'a>(Vec<(&'a Scheme, String)>);

impl<'a> Credentials<'a> {
    /// Takes the first alternative that has all of its secrets. If none has, it takes the one that
    /// has most, as the host may add the rest.
    pub fn choose(plan: &'a Plan, settings: &dyn Settings) -> Self {
        let mut best = Vec::new();
        for alternative in &plan.security {
            let found: Vec<_> = alternative
                .iter()
                .filter_map(|scheme| Some((scheme, settings.secret_for(&scheme.scheme)?)))
                .collect();
            if found.len() == alternative.len() {
                return Self(found);
            }
            if found.len() > best.len() {
                best = found;
            }
        }
        Self(best)
    }

    pub(super) fn add_to(&self, parts: &mut Parts) -> Result<(), String> {
        for (scheme, secret) in &self.0 {
            let fault = |fault| format!("The secret of security scheme {} {fault}", scheme.scheme);
            if secret.contains(char::is_control) {
                return Err(fault("has a control character"));
            }
            let (pairs, name, value) = match &scheme.kind {
                SchemeKind::Bearer => (
                    &mut parts.headers,
                    "authorization".into(),
                    format!("Bearer {secret}"),
                ),
                SchemeKind::Basic if !secret.contains(':') => {
                    return Err(fault("must have the form user:password"));
                }
                SchemeKind::Basic => (
                    &mut parts.headers,
                    "authorization".into(),
                    format!("Basic {}", BASE64_STANDARD.encode(secret)),
                ),
                SchemeKind::ApiKey { location, name } => match location {
                    Location::Query => (
                        &mut parts.query,
                        Escape::Strict.apply(name),
                        Escape::Strict.apply(secret),
                    ),
                    Location::Cookie if secret.contains(';') => {
                        return Err(fault("has a semicolon, which a cookie cannot hold"));
                    }
                    Location::Cookie => (&mut parts.cookies, name.clone(), secret.clone()),
                    _ => (&mut parts.headers, name.clone(), secret.clone()),
                },
            };
            // Two schemes of one requirement may share a place, such as OAuth's and OpenID's.
            if !pairs
                .iter()
                .any(|(taken, _)| taken.eq_ignore_ascii_case(&name))
            {
                pairs.push((name, value));
            }
        }
        Ok(())
    }

    /// Removes the secrets from what a caller will see. APIs repeat them in errors and in links.
    pub fn redact(&self, mut bytes: Vec<u8>) -> Vec<u8> {
        for (scheme, secret) in &self.0 {
            bytes = redact::replace(bytes, secret);
            if let SchemeKind::Basic = scheme.kind
                && let Some((user, password)) = secret.split_once(':')
            {
                let encoded = BASE64_STANDARD.encode(secret);
                bytes = redact::replace(bytes, encoded.trim_end_matches('='));
                for half in secret_halves(user, password) {
                    bytes = redact::replace(bytes, half);
                }
            }
        }
        bytes
    }

    pub fn redact_text(&self, text: String) -> String {
        // Whole characters are replaced, so it is still UTF-8.
        String::from_utf8(self.redact(text.into_bytes())).unwrap_or_default()
    }
}

/// Beside a real password, the user's name is ordinary data that results need. But some APIs take
/// their key as the name, with a placeholder or a fixed word as the password.
fn secret_halves<'a>(user: &'a str, password: &'a str) -> impl Iterator<Item = &'a str> {
    let looks_like_key = user.len() >= MIN_KEY_BYTES && !user.contains('@');
    let is_fixed_word = !password.contains(|letter: char| letter.is_ascii_digit());
    let is_user_secret = password.len() < MIN_SECRET_HALF_BYTES || looks_like_key && is_fixed_word;
    let halves = [Some(password), is_user_secret.then_some(user)];
    let halves = halves.into_iter().flatten();
    halves.filter(|half| half.len() >= MIN_SECRET_HALF_BYTES)
}
