//! A client of the admin API.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result, anyhow};
use http::{Method, StatusCode, header};
use reqwest::RequestBuilder;
use serde_json::Value;

use super::{
    credential::{Credential, GitHubActions},
    logins::Logins,
    output::{say, write_raw},
    paths::Query,
    precondition::{Precondition, Tagged},
};
use crate::{access::read_trimmed, daemon::DataDir};

/// Covers a wait for an upload permit and the largest compilation.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(900);
const MAX_PAGE_ITEMS: usize = 1000;

#[derive(clap::Args)]
#[command(next_help_heading = "Reaching the daemon")]
pub struct Connection {
    /// The admin API [default: that of the daemon in the data directory, or of the latest login, or
    /// http://127.0.0.1:7401].
    #[arg(long, value_name = "URL", env = "BERTH_ADMIN_URL", global = true)]
    admin_url: Option<url::Url>,
    /// The admin token, a key with a role, or a JWT [default: the login's, or the token in the data
    /// directory].
    #[arg(
        long,
        value_name = "TOKEN",
        env = "BERTH_ADMIN_TOKEN",
        hide_env_values = true,
        global = true
    )]
    admin_token: Option<String>,
    /// A file that holds it, such as a projected Kubernetes token.
    #[arg(
        long,
        value_name = "FILE",
        env = "BERTH_ADMIN_TOKEN_FILE",
        global = true
    )]
    admin_token_file: Option<PathBuf>,
    /// The audience of a GitHub Actions job's token [default: the admin URL].
    #[arg(long, value_name = "TEXT", env = "BERTH_ADMIN_AUDIENCE", global = true)]
    admin_audience: Option<String>,
    /// Where a daemon on this machine keeps its state [default: ./berth-data].
    #[arg(long, value_name = "DIR", env = "BERTH_DATA_DIR", global = true)]
    data_dir: Option<PathBuf>,
    /// A PEM certificate to trust for the admin API.
    #[arg(long, value_name = "FILE", env = "BERTH_CA_CERT", global = true)]
    ca_cert: Option<PathBuf>,
    /// Print the API's answer as JSON.
    #[arg(long, global = true)]
    json: bool,
}

impl Connection {
    pub fn open(self) -> Result<Client> {
        let client = self.open_anonymously()?;
        let credential = self.credential(&client.url)?;
        Ok(client.presenting(credential))
    }

    pub fn open_anonymously(&self) -> Result<Client> {
        let certificates = self.ca_cert.as_deref().map(read_trimmed).transpose()?;
        Client::new(&self.url()?, Credential::None, certificates, self.json)
    }

    fn data(&self) -> DataDir {
        DataDir(self.data_dir.clone().unwrap_or("./berth-data".into()))
    }

    fn url(&self) -> Result<String> {
        if let Some(url) = &self.admin_url {
            return Ok(url.to_string());
        }
        if let Some(url) = self.data().read(DataDir::ADMIN_URL)? {
            return Ok(url);
        }
        // Whoever gives a token or a data directory does not mean the daemon of some earlier login.
        let is_token_given = self.admin_token.is_some() || self.admin_token_file.is_some();
        let latest = if is_token_given || self.data_dir.is_some() {
            None
        } else {
            Logins::read()?.0.pop()
        };
        Ok(latest.map_or("http://127.0.0.1:7401".into(), |login| login.admin_url))
    }

    fn credential(&self, url: &str) -> Result<Credential> {
        if let Some(token) = &self.admin_token {
            return Ok(Credential::Fixed(token.clone()));
        }
        if let Some(file) = &self.admin_token_file {
            return Ok(Credential::File(file.clone()));
        }
        if Logins::read()?.find(url).is_some() {
            return Ok(Credential::Login);
        }
        if let Some(token) = self.data().read(DataDir::ADMIN_TOKEN)? {
            return Ok(Credential::Fixed(token));
        }
        let job = GitHubActions::from_environment(self.admin_audience.as_deref().unwrap_or(url));
        job.map(Credential::GitHubActions).with_context(|| {
            format!(
                "no admin token: run `berth login`, set BERTH_ADMIN_TOKEN, or give the daemon's \
                 --data-dir (there is none in {})",
                self.data().0.display()
            )
        })
    }
}

/// The admin API's answer to a request that failed.
#[derive(Debug, thiserror::Error)]
#[error("{detail} ({status})")]
pub struct Refused {
    pub status: StatusCode,
    pub detail: String,
    /// The problem's `type`, if it has one.
    pub kind: Option<String>,
    /// The id of the record of a tool call that failed.
    pub call_id: Option<String>,
}

pub fn is_refusal(error: &anyhow::Error, status: StatusCode) -> bool {
    let refused = error.downcast_ref::<Refused>();
    refused.is_some_and(|refused| refused.status == status)
}

/// Makes `None` of a refusal with this status.
pub fn unless<T>(status: StatusCode, result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if is_refusal(&error, status) => Ok(None),
        other => other.map(Some),
    }
}

/// The items of a collection, as far as they were read.
pub struct Listing {
    pub items: Vec<Value>,
    pub may_have_more: bool,
}

pub struct Client {
    http: reqwest::Client,
    pub url: String,
    credential: Credential,
    pub prints_json: bool,
}

impl Client {
    pub fn new(
        url: &str,
        credential: Credential,
        certificates: Option<String>,
        prints_json: bool,
    ) -> Result<Self> {
        let mut http = reqwest::Client::builder()
            .connect_timeout(Duration::from_secs(10))
            .timeout(REQUEST_TIMEOUT);
        // Plain HTTP needs no roots, and a slim container has none to load.
        if certificates.is_some() || url.starts_with("http://") {
            http = http.tls_certs_only(reqwest::Certificate::from_pem_bundle(
                certificates
                    .unwrap_or_default()
                    .replace('\u{feff}', "")
                    .as_bytes(),
            )?);
        }
        if url
            .parse::<url::Url>()?
            .host_str()
            .is_some_and(crate::transport::is_loopback)
        {
            http = http.no_proxy();
        }
        let http = http.build().context(
            "cannot set up TLS; install the system's CA certificates, or name one with --ca-cert",
        )?;
        Ok(Self {
            http,
            url: url.trim_end_matches('/').to_owned(),
            credential,
            prints_json,
        })
    }

    pub fn presenting(self, credential: Credential) -> Self {
        Self { credential, ..self }
    }

    pub fn anonymous(&self) -> Self {
        Self {
            http: self.http.clone(),
            url: self.url.clone(),
            credential: Credential::None,
            prints_json: self.prints_json,
        }
    }

    pub fn request(&self, method: Method, route: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{route}", self.url))
    }

    pub async fn fetch(&self, request: RequestBuilder) -> Result<bytes::Bytes> {
        let (_, body) = self.exchange(request).await?;
        Ok(body)
    }

    async fn exchange(
        &self,
        mut request: RequestBuilder,
    ) -> Result<(http::HeaderMap, bytes::Bytes)> {
        if let Some(token) = self.credential.token(self).await? {
            request = request.bearer_auth(token);
        }
        let unreachable = |error: reqwest::Error| {
            anyhow!(
                "cannot reach the admin API at {}: {}",
                self.url,
                anyhow::Error::new(error).root_cause()
            )
        };
        let response = request.send().await.map_err(unreachable)?;
        let status = response.status();
        let headers = response.headers().clone();
        let body = response.bytes().await.map_err(unreachable)?;
        if status.is_success() {
            return Ok((headers, body));
        }
        let problem: Value = serde_json::from_slice(&body).unwrap_or_default();
        Err(Refused {
            status,
            detail: problem["detail"]
                .as_str()
                .unwrap_or("the answer is not from berth's admin API")
                .into(),
            kind: problem["type"].as_str().map(str::to_owned),
            call_id: problem["call_id"].as_str().map(str::to_owned),
        }
        .into())
    }

    pub async fn answer(&self, request: RequestBuilder) -> Result<Value> {
        Ok(self.tagged_answer(request).await?.view)
    }

    async fn tagged_answer(&self, request: RequestBuilder) -> Result<Tagged> {
        let (headers, body) = self.exchange(request).await?;
        let view = if body.is_empty() {
            Value::Null
        } else {
            serde_json::from_slice(&body).context("the answer is not from berth's admin API")?
        };
        let tag = headers.get(header::ETAG).and_then(|tag| tag.to_str().ok());
        Ok(Tagged {
            view,
            unchanged: Precondition::unchanged(tag),
        })
    }

    pub async fn send(
        &self,
        method: Method,
        route: &str,
        body: &impl serde::Serialize,
    ) -> Result<Value> {
        self.answer(self.request(method, route).json(body)).await
    }

    pub async fn get(&self, route: &str) -> Result<Value> {
        self.answer(self.request(Method::GET, route)).await
    }

    pub async fn delete(&self, route: &str) -> Result<Value> {
        self.answer(self.request(Method::DELETE, route)).await
    }

    pub async fn get_tagged(&self, route: &str) -> Result<Tagged> {
        self.tagged_answer(self.request(Method::GET, route)).await
    }

    /// `None` if there is no such thing.
    pub async fn find(&self, route: &str) -> Result<Option<Tagged>> {
        unless(StatusCode::NOT_FOUND, self.get_tagged(route).await)
    }

    pub async fn put_if(
        &self,
        precondition: &Precondition,
        route: &str,
        body: &impl serde::Serialize,
    ) -> Result<Tagged> {
        let request = self.request(Method::PUT, route).json(body);
        self.tagged_answer(precondition.add_to(request)).await
    }

    pub async fn delete_if(&self, precondition: &Precondition, route: &str) -> Result<Value> {
        let request = self.request(Method::DELETE, route);
        self.answer(precondition.add_to(request)).await
    }

    /// Every page of a collection.
    pub async fn list(&self, route: &str) -> Result<Vec<Value>> {
        let listing = self.search(route, &Query::default(), usize::MAX).await?;
        Ok(listing.items)
    }

    /// Reads pages until it has `limit` items. A page may be short, or empty, and not be the last.
    pub async fn search(&self, route: &str, filters: &Query, limit: usize) -> Result<Listing> {
        let mut items = Vec::new();
        let mut after = None;
        loop {
            let query = filters
                .clone()
                .with("limit", Some(MAX_PAGE_ITEMS.min(limit - items.len())))
                .with("after", after);
            let mut page = self.get(&format!("{route}{query}")).await?;
            let found = page["items"].as_array_mut();
            items.append(found.context("the answer is not a page")?);
            after = page["next"].as_str().map(str::to_owned);
            if after.is_none() || items.len() >= limit {
                return Ok(Listing {
                    items,
                    may_have_more: after.is_some(),
                });
            }
        }
    }

    /// Prints `answer` under `--json`, and otherwise `text`.
    pub fn print(&self, answer: &Value, text: impl AsRef<str>) {
        if self.prints_json {
            write_raw(format!("{answer:#}\n").as_bytes())
        } else {
            say(text)
        }
    }
}
