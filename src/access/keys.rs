//! API keys. They are random, so a plain hash is enough to store.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Principal, Role, principal::KeyIdentity, random, sha256};
use crate::{clock::now_ms, store::KeyRow};

const PREFIX: &str = "berth_";

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Serialize,
    Deserialize,
    utoipa::ToSchema,
    clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
#[schema(as = Role)]
pub enum KeyRole {
    /// Calls the tenant's servers.
    #[default]
    Client,
    /// Also manages the tenant.
    Admin,
    /// Only releases the tenant's plugins.
    Deployer,
    /// Only reads the tenant through the admin API.
    Viewer,
}

impl KeyRole {
    pub fn calls_servers(self) -> bool {
        matches!(self, Self::Client | Self::Admin)
    }

    /// Its role on the admin API.
    pub fn admin_role(self) -> Option<Role> {
        match self {
            Self::Client => None,
            Self::Admin => Some(Role::Admin),
            Self::Deployer => Some(Role::Deployer),
            Self::Viewer => Some(Role::Viewer),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct KeySettings {
    pub name: String,
    pub role: KeyRole,
    pub scopes: Vec<String>,
    pub groups: Vec<String>,
}

/// Comparing hashes leaks nothing of use about a key, so maps and `==` are safe.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct KeyHash([u8; 32]);

impl KeyHash {
    pub fn of_row(row: &KeyRow) -> Result<Self, hex::FromHexError> {
        hex::FromHex::from_hex(&row.hash).map(Self)
    }

    pub fn of(secret: &str) -> Self {
        Self(sha256(secret.as_bytes()))
    }
}

pub struct ApiKey {
    pub id: String,
    pub settings: KeySettings,
    pub created_at: i64,
    pub principal: Arc<Principal>,
}

impl ApiKey {
    /// The secret, to show once, and the row to store.
    pub fn generate(settings: &KeySettings, expires_at: Option<i64>) -> (String, KeyRow) {
        let secret = format!("{PREFIX}{}", hex::encode(random::<24>()));
        let id = hex::encode(random::<8>());
        let hash = hex::encode(KeyHash::of(&secret).0);
        (
            secret,
            KeyRow {
                id,
                hash,
                settings: json!(settings).to_string(),
                created_at: now_ms(),
                expires_at,
            },
        )
    }

    pub fn looks_like_one(token: &str) -> bool {
        token.starts_with(PREFIX)
    }

    /// The key ends after `longest_life_ms`, whatever its row says.
    pub fn from_row(row: KeyRow, longest_life_ms: Option<i64>) -> anyhow::Result<(KeyHash, Self)> {
        let latest_end = longest_life_ms.map(|life| row.created_at + life);
        let settings: KeySettings = serde_json::from_str(&row.settings)?;
        let KeySettings {
            name,
            scopes,
            groups,
            ..
        } = settings.clone();
        let id = format!("key:{}", row.id);
        let identity =
            json!({"kind": "key", "id": id, "name": name, "scopes": scopes, "groups": groups})
                .to_string()
                .into();
        let principal = Principal {
            id,
            identity,
            key: Some(KeyIdentity {
                id: row.id.clone(),
                name,
            }),
            user: None,
            scopes,
            groups,
            expires_at: row.expires_at.into_iter().chain(latest_end).min(),
            is_administrator: false,
            wants_staged: None,
            stored_name: None,
            guest: Default::default(),
        };
        let hash = KeyHash::of_row(&row)?;
        Ok((
            hash,
            Self {
                id: row.id,
                settings,
                created_at: row.created_at,
                principal: Arc::new(principal),
            },
        ))
    }
}
