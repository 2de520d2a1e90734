//! What the CLI presents to the admin API. A token can expire during a long command, so each request
//! asks for one.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::{client::Client, logins::Logins};
use crate::access::read_trimmed;

pub enum Credential {
    /// For the routes that take none.
    None,
    Fixed(String),
    /// Kubernetes replaces a projected token before it expires.
    File(PathBuf),
    /// What `berth login` has kept for the client's URL.
    Login,
    GitHubActions(GitHubActions),
}

impl Credential {
    pub async fn token(&self, client: &Client) -> Result<Option<String>> {
        let token = match self {
            Self::None => return Ok(None),
            Self::Fixed(token) => token.trim_start_matches('\u{feff}').trim().to_owned(),
            Self::File(file) => read_trimmed(file)?,
            Self::Login => Box::pin(Logins::current_token(client)).await?,
            Self::GitHubActions(job) => job.token().await.context("cannot get the job's token")?,
        };
        ensure!(!token.is_empty(), "the admin token is empty");
        ensure!(
            !token.contains(char::is_control),
            "the admin token has a line break or another control character in it"
        );
        Ok(Some(token))
    }
}

/// A job that has the permission `id-token: write`.
pub struct GitHubActions {
    url: url::Url,
    request_token: String,
}

impl GitHubActions {
    pub fn from_environment(audience: &str) -> Option<Self> {
        let url = std::env::var("ACTIONS_ID_TOKEN_REQUEST_URL").ok()?;
        let mut url: url::Url = url.parse().ok()?;
        url.query_pairs_mut().append_pair("audience", audience);
        Some(Self {
            url,
            request_token: std::env::var("ACTIONS_ID_TOKEN_REQUEST_TOKEN").ok()?,
        })
    }

    async fn token(&self) -> Result<String> {
        let request = reqwest::Client::builder().build()?.get(self.url.clone());
        let request = request.timeout(std::time::Duration::from_secs(30));
        let response = request.bearer_auth(&self.request_token).send().await?;
        let answer: Value = response.error_for_status()?.json().await?;
        let token = answer["value"].as_str().context("the answer has none")?;
        Ok(token.to_owned())
    }
}
