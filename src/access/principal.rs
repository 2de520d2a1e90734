//! Who is asking: an API key, the subject of an OAuth token, or anonymous.

use std::sync::{Arc, LazyLock};

use serde_json::json;

#[derive(Debug, Default)]
pub struct Principal {
    /// Its tasks, sessions and subscriptions are stored under this id.
    pub id: String,
    /// What a plugin is told about it, as JSON.
    pub identity: Arc<str>,
    /// The API key that it presented, if it presented one.
    pub key: Option<KeyIdentity>,
    pub scopes: Vec<String>,
    pub groups: Vec<String>,
    pub expires_at: Option<i64>,
    /// Whether it calls through the admin API. Rules do not bind it, since it could rewrite them.
    pub is_administrator: bool,
}

#[derive(Debug)]
pub struct KeyIdentity {
    pub id: String,
    pub name: String,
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

    pub fn is_anonymous(&self) -> bool {
        self.id == ANONYMOUS
    }

    /// Whether asking its issuer for more scopes could help it.
    pub fn is_oauth(&self) -> bool {
        self.key.is_none() && !self.is_anonymous()
    }

    pub fn has_expired(&self) -> bool {
        self.expires_at
            .is_some_and(|at| at <= crate::clock::now_ms())
    }
}
