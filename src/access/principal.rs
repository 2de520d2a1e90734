//! Who is asking: an API key, the subject of an OAuth token, or anonymous.

use std::sync::{Arc, LazyLock};

use serde_json::json;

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
