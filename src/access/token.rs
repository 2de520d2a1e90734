//! A token that its issuer has vouched for, and the principal that its claims make.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use arc_swap::ArcSwapOption;
use serde_json::{Value, json};

use super::{
    claims::{ClaimPaths, find, has_all, is_email_verified, strings},
    issuer::Issuer,
    principal::{Principal, User},
};
use crate::{clock, protocol::Refusal};

/// How long a token is remembered. Checking a signature costs more than the rest of a call.
const REMEMBERED_FOR: Duration = Duration::from_secs(60);
/// For the subject, and for each of the user's names.
const MAX_NAME_BYTES: usize = 512;

pub struct Token {
    pub issuer: Arc<Issuer>,
    pub principal: Arc<Principal>,
    /// Whether it has what its issuer's `required_claims` ask of a caller's.
    pub has_required_claims: bool,
    /// Whether it has no `aud`, so that its client's id stands in.
    pub lacks_audience: bool,
    pub(super) is_own_id_token: bool,
    checked_at: Instant,
    /// Its principal at the last server that has claim paths of its own.
    at_server: ArcSwapOption<(ClaimPaths, Arc<Principal>)>,
}

impl Token {
    pub(super) fn new(issuer: &Arc<Issuer>, text: &str, claims: &Value) -> Result<Self, Refusal> {
        let config = &issuer.config;
        let principal = read_principal(issuer, text.into(), claims, &config.paths_in(claims))?;
        if claims["_claim_names"]["groups"].is_string() {
            tracing::info!(
                principal = principal.id,
                "a token lacks its groups, since its user is in too many"
            );
        }
        Ok(Self {
            issuer: issuer.clone(),
            principal: Arc::new(principal),
            has_required_claims: has_all(claims, &config.required_claims),
            lacks_audience: claims.get("aud").is_none(),
            is_own_id_token: config.is_own_id_token(claims),
            checked_at: clock::instant(),
            at_server: ArcSwapOption::empty(),
        })
    }

    pub(super) fn is_fresh(&self) -> bool {
        clock::elapsed(self.checked_at) < REMEMBERED_FOR
    }

    /// About what it takes in memory: its claims are there as text, as a principal and as an identity.
    pub(super) fn bytes(&self) -> u64 {
        (1024 + self.user().token.len() + 3 * self.user().claims.len()) as u64
    }

    pub fn user(&self) -> &User {
        let user = self.principal.user.as_deref();
        user.expect("a token's principal is a user")
    }

    pub fn claims(&self) -> Value {
        serde_json::from_str(&self.user().claims).unwrap_or_default()
    }

    /// Its principal at a server that may look for some things in other claims.
    pub fn principal_with(&self, paths: &ClaimPaths) -> Result<Arc<Principal>, Refusal> {
        if paths.is_empty() {
            return Ok(self.principal.clone());
        }
        if let Some((known, principal)) = self.at_server.load().as_deref()
            && known == paths
        {
            return Ok(principal.clone());
        }
        let principal = Arc::new(self.user().principal_with(paths)?);
        let entry = Arc::new((paths.clone(), principal.clone()));
        self.at_server.store(Some(entry));
        Ok(principal)
    }
}

impl User {
    /// Reads its token's claims again, for a server that looks for some things in others.
    pub fn principal_with(&self, paths: &ClaimPaths) -> Result<Principal, Refusal> {
        let claims = serde_json::from_str(&self.claims).unwrap_or_default();
        let merged = self.vouched_by.config.paths_in(&claims).with(paths);
        read_principal(&self.vouched_by, self.token.clone(), &claims, &merged)
    }
}

/// The first of these claims that has a name fit for ids, logs and the store.
fn name_in<'a>(claims: &'a Value, chosen: &Option<String>, usual: &[&str]) -> Option<&'a str> {
    let name_at = |path: &str| {
        let name = find(claims, path)?.as_str()?;
        let is_fit = (1..=MAX_NAME_BYTES).contains(&name.len()) && !name.contains(char::is_control);
        is_fit.then_some(name)
    };
    match chosen {
        Some(path) => name_at(path),
        None => usual.iter().find_map(|path| name_at(path)),
    }
}

/// A client's own token may lack the claim that names a user. Its id is marked, since a client can
/// often choose one that is a user's.
fn subject_of_client(claims: &Value) -> Option<String> {
    let client = name_in(claims, &None, &["client_id", "cid"])?;
    let is_own = claims.get("sub").is_none_or(|sub| sub == client);
    is_own.then(|| format!("client:{client}"))
}

fn read_principal(
    vouched_by: &Arc<Issuer>,
    token: Arc<str>,
    claims: &Value,
    paths: &ClaimPaths,
) -> Result<Principal, Refusal> {
    let issuer = &vouched_by.config.url;
    let subject = name_in(claims, &paths.subject, &["sub"]).map(str::to_owned);
    let subject = subject.or_else(|| subject_of_client(claims));
    let subject = subject.ok_or(Refusal::InvalidToken("has no usable subject"))?;
    let id = format!("oauth:{issuer}#{subject}");
    let scope_lists = match &paths.scopes {
        Some(path) => strings(claims, path),
        None => [strings(claims, "scope"), strings(claims, "scp")].concat(),
    };
    let scopes = scope_lists.iter().flat_map(|list| list.split_whitespace());
    let scopes: Vec<_> = scopes.map(str::to_owned).collect();
    let groups = strings(claims, paths.groups.as_deref().unwrap_or("groups"));
    let email = name_in(claims, &paths.email, &["email"]);
    let is_verified = is_email_verified(claims).unwrap_or(paths.email.is_some());
    let verified_email = email.filter(|_| is_verified);
    let usual_usernames = ["preferred_username", "upn", "username"];
    let username = name_in(claims, &paths.username, &usual_usernames);
    let name = name_in(claims, &paths.name, &["name"]);
    let mut identity = json!({
        "kind": "oauth",
        "id": id,
        "issuer": issuer,
        "subject": subject,
        "scopes": scopes,
        "groups": groups,
    });
    for (member, text) in [("email", email), ("username", username), ("name", name)] {
        if let Some(text) = text {
            identity[member] = text.into();
        }
    }
    if email.is_some() {
        identity["email_verified"] = is_verified.into();
    }
    let audience_claim = match claims.get("aud") {
        Some(_) => "aud",
        None => "client_id",
    };
    let known_as = verified_email.or(username).or(email).or(name);
    let user = User {
        issuer: issuer.to_owned(),
        subject,
        email: verified_email.map(str::to_owned),
        name: known_as.map(str::to_owned),
        audiences: strings(claims, audience_claim),
        token,
        vouched_by: vouched_by.clone(),
        claims: claims.to_string().into(),
    };
    let expires_at = claims["exp"].as_f64().unwrap_or(0.0) * 1000.0;
    Ok(Principal {
        id,
        identity: identity.to_string().into(),
        key: None,
        user: Some(Box::new(user)),
        scopes,
        groups,
        expires_at: Some(expires_at as i64),
        is_administrator: false,
        wants_staged: None,
        stored_name: None,
        guest: Default::default(),
    })
}
