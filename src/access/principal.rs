//! Who is asking: an API key, the subject of an OAuth token, or anonymous.

use std::sync::{Arc, LazyLock, OnceLock};

use serde_json::{Value, json};

use super::issuer::Issuer;

#[derive(Clone, Default)]
pub struct Principal {
    /// Its tasks, sessions and subscriptions are stored under this id.
    pub id: String,
    /// What a plugin is told about it, as JSON.
    pub identity: Arc<str>,
    /// The API key that it presented, if it presented one.
    pub key: Option<KeyIdentity>,
    /// The OAuth token that it presented, if it presented one.
    pub user: Option<Box<User>>,
    pub scopes: Vec<String>,
    pub groups: Vec<String>,
    pub expires_at: Option<i64>,
    /// Whether it calls through the admin API. Rules do not bind it, since it could rewrite them.
    pub is_administrator: bool,
    /// An administrator can choose whether to get a staged version.
    pub wants_staged: Option<bool>,
    /// Its name, if it has presented neither a key nor a token here.
    pub stored_name: Option<String>,
    /// What `as_guest` has made of it.
    pub guest: OnceLock<Arc<Principal>>,
}

#[derive(Clone)]
pub struct KeyIdentity {
    pub id: String,
    pub name: String,
}

#[derive(Clone)]
pub struct User {
    pub issuer: String,
    pub subject: String,
    /// Only an address that the issuer has verified.
    pub email: Option<String>,
    /// What a person would know the user by.
    pub name: Option<String>,
    pub audiences: Vec<String>,
    /// Only for exchanging it at its issuer.
    pub token: Arc<str>,
    pub vouched_by: Arc<Issuer>,
    /// As JSON text, which is far smaller than its values.
    pub(super) claims: Arc<str>,
}

const ANONYMOUS: &str = "anonymous";

impl Principal {
    pub fn anonymous() -> Arc<Self> {
        static SHARED: LazyLock<Arc<Principal>> = LazyLock::new(|| {
            let identity = json!({"kind": ANONYMOUS, "id": ANONYMOUS})
                .to_string()
                .into();
            Arc::new(Principal {
                id: ANONYMOUS.into(),
                identity,
                ..Principal::default()
            })
        });
        SHARED.clone()
    }

    pub fn administrator(actor: &str) -> Self {
        let id = format!("admin:{actor}");
        Self {
            identity: json!({"kind": "admin", "id": id}).to_string().into(),
            id,
            is_administrator: true,
            ..Self::default()
        }
    }

    /// One that is known only by what was stored of it, and has no credential.
    pub fn remembered(id: String, name: Option<String>) -> Self {
        Self {
            id,
            stored_name: name,
            ..Self::default()
        }
    }

    /// A key or an administrator of the tenant `home`, as other tenants know it.
    ///
    /// A tenant chooses its keys' names, scopes and groups freely. So each gets that tenant's name in
    /// front, and passes for none of another's.
    pub fn as_guest(&self, home: &str) -> &Arc<Self> {
        self.guest.get_or_init(|| {
            let qualify = |name: &String| format!("tenant:{home}/{name}");
            let scopes: Vec<_> = self.scopes.iter().map(qualify).collect();
            let groups: Vec<_> = self.groups.iter().map(qualify).collect();
            let mut identity: Value = serde_json::from_str(&self.identity).unwrap_or_default();
            identity["tenant"] = home.into();
            let key = self.key.as_ref().map(|key| KeyIdentity {
                id: key.id.clone(),
                name: qualify(&key.name),
            });
            if let Some(key) = &key {
                identity["name"] = json!(key.name);
                identity["scopes"] = json!(scopes);
                identity["groups"] = json!(groups);
            } else {
                // A plugin may trust its own tenant's administrators.
                identity["kind"] = "guest".into();
            }
            Arc::new(Self {
                id: self.id.clone(),
                identity: identity.to_string().into(),
                key,
                scopes,
                groups,
                expires_at: self.expires_at,
                stored_name: self.stored_name.as_ref().map(qualify),
                ..Self::default()
            })
        })
    }

    pub fn is_anonymous(&self) -> bool {
        self.id == ANONYMOUS
    }

    /// Whether asking its issuer for more scopes could help it.
    pub fn is_oauth(&self) -> bool {
        self.user.is_some()
    }

    pub(super) fn is_user(&self, name: &str) -> bool {
        let Some(user) = &self.user else { return false };
        let is_email = |email: &String| email.eq_ignore_ascii_case(name);
        name == user.subject || name == self.id || user.email.as_ref().is_some_and(is_email)
    }

    /// A key's name, or a user's e-mail address or user name.
    pub fn name(&self) -> Option<&str> {
        match (&self.key, &self.user) {
            (Some(key), _) => Some(key.name.as_str()).filter(|name| !name.is_empty()),
            (_, Some(user)) => user.name.as_deref(),
            _ => self.stored_name.as_deref(),
        }
    }

    pub fn has_expired(&self) -> bool {
        self.expires_at
            .is_some_and(|at| at <= crate::clock::now_ms())
    }
}
