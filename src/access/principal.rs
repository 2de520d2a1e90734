//! An authenticated caller.

use std::sync::{Arc, LazyLock};

use serde_json::json;

#[derive(Debug, Default)]
pub struct Principal {
    /// What owns tasks, sessions and subscriptions.
    pub id: String,
    /// What a plugin learns, as JSON.
    pub identity: Arc<str>,
    /// An API key's id and name.
    pub key: Option<[String; 2]>,
    pub scopes: Vec<String>,
    pub groups: Vec<String>,
    pub expires_at: Option<i64>,
    /// Calls through the admin API, where it could rewrite the rules anyway.
    pub is_administrator: bool,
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
            .is_some_and(|at| at <= crate::telemetry::now_ms())
    }
}
