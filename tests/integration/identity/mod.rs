//! Issuers, roles, the policy, and users' own credentials.

mod browser_flow;
mod callers;
mod cli;
mod connecting;
mod connections;
mod exchange;
mod migrate;
mod mounted;
mod policy;
mod providers;
mod renewal;
mod roles;
mod suspension;

use crate::support::*;

const RESOURCE: &str = "https://mcp.example.com/mcp/acme/tools";

/// A company's issuer, which berth trusts for callers and admins, and a provider with an API.
struct Company {
    issuer: Issuer,
    provider: Issuer,
}

impl Company {
    async fn start() -> Self {
        Self {
            issuer: Issuer::start().await,
            provider: Issuer::start().await,
        }
    }

    /// `more` are further settings of the issuer.
    fn trusted_with(&self, setup: Setup, more: &str) -> Setup {
        let url = &self.issuer.mock.url;
        let file = format!(
            r#"
            [[issuers]]
            url = "{url}"
            trusted_for = ["callers", "admins"]
            admin_audiences = ["berth-admin"]
            client = {{ id = "berth", secret_env = "SSO_SECRET" }}
            {more}

            [[roles]]
            role = "operator"
            issuer = "{url}"
            claims = {{ groups = "operators" }}

            [[roles]]
            role = "viewer"
            issuer = "{url}"
            claims = {{ groups = "auditors" }}
            "#
        );
        setup
            .with_access_file(&file)
            .variable("SSO_SECRET", "s3cret")
            .with("public_url", PUBLIC_URL)
            .with("egress_allow_network", "127.0.0.0/8")
    }

    fn trusted(&self, setup: Setup) -> Setup {
        self.trusted_with(setup, "")
    }

    /// A caller of acme/tools whose token lasts a day.
    fn caller(&self, berth: &Berth, subject: &str) -> Mcp {
        let claims = json!({"sub": subject, "exp": Issuer::now() + 86_400});
        berth
            .client("acme/tools")
            .token(&self.issuer.token(RESOURCE, claims))
    }

    /// A token for the admin API, of a member of one group.
    fn member_of(&self, group: &str) -> String {
        let claims =
            json!({"sub": group, "groups": [group], "email": format!("{group}@example.com")});
        self.issuer.token("berth-admin", claims)
    }

    fn binding(&self, role: &str, group: &str) -> Value {
        json!({"role": role, "issuer": self.issuer.mock.url, "claims": {"groups": group}})
    }

    fn api(&self) -> String {
        format!("{}/api", self.provider.mock.url)
    }

    fn credential(&self) -> Value {
        let url = &self.provider.mock.url;
        json!({
            "name": "tracker",
            "origin": url,
            "authorization_url": format!("{url}/authorize"),
            "token_url": format!("{url}/token"),
            "revocation_url": format!("{url}/revoke"),
            "client_id": "acme-tools",
            "client_secret": "TRACKER",
            "scopes": ["issues"],
        })
    }

    /// Makes acme/tools an OAuth server whose plugin has the credential.
    async fn host(&self, berth: &Berth, credential: Value) {
        berth.host(&["hostile"]).await;
        berth.put(SERVER, json!({"auth": "key_or_oauth"})).await;
        let secret = format!("{TENANT}/secrets/TRACKER");
        berth.put(&secret, json!({"value": "tracker-secret"})).await;
        self.configure(berth, credential).await;
    }

    async fn configure(&self, berth: &Berth, credential: Value) -> Value {
        let hosts = [&self.provider.mock.url, &self.issuer.mock.url];
        let settings = json!({"allowed_hosts": hosts, "user_credentials": [credential]});
        berth.configure("hostile", settings).await
    }

    async fn fetch(&self, caller: &Mcp) -> Answer {
        caller.call("fetch", json!({"url": self.api()})).await
    }

    /// A caller who has gone through the browser flow.
    async fn connected(&self, berth: &Berth, subject: &str) -> Mcp {
        let caller = self.caller(berth, subject);
        let link = link_in(&self.fetch(&caller).await.tool_error());
        browser(subject, berth).connect(&link).await;
        caller
    }
}

fn browser(subject: &str, berth: &Berth) -> Browser {
    let email = format!("{subject}@example.com");
    Browser::of(json!({"sub": subject, "email": email}), &[berth])
}

fn link_in(text: &str) -> String {
    let start = text.find(PUBLIC_URL);
    text[start.unwrap_or_else(|| panic!("no link in {text}"))..].to_owned()
}

/// Whose token the API says that it got.
#[track_caller]
fn user_in(fetched: &str) -> &str {
    let token = fetched.strip_prefix("200 ");
    let token = token.unwrap_or_else(|| panic!("{fetched}"));
    token.split('/').next().unwrap()
}

fn with(mut object: Value, more: Value) -> Value {
    let members = object.as_object_mut().unwrap();
    members.extend(more.as_object().unwrap().clone());
    members.retain(|_, value| !value.is_null());
    object
}

async fn hosting(setup: Setup) -> (Company, Berth) {
    let company = Company::start().await;
    let berth = company.trusted(setup).start().await;
    company.host(&berth, company.credential()).await;
    (company, berth)
}
