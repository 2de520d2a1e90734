//! Reads GitHub issues. The host adds the token to each request, so the plugin never holds it.

use std::time::Duration;

use berth_sdk::{Context, Error, Json, Plugin, Result, config, http};
use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

berth_sdk::export!(plugin);

fn plugin(p: &mut Plugin) {
    p.tool("list_issues", list).read_only();
    p.tool("get_issue", get).read_only();
}

/// Lists a repository's issues, newest first, without their bodies.
#[derive(Deserialize, JsonSchema)]
struct List {
    /// The repository, as `owner/name`.
    repository: String,
    /// Which issues to list. The default is `open`.
    state: Option<State>,
    /// Only issues with all of these labels.
    #[serde(default)]
    labels: Vec<String>,
    /// The `next_page` of an earlier answer.
    #[schemars(range(min = 1))]
    page: Option<u16>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum State {
    Open,
    Closed,
    All,
}

/// Gets one issue with its body.
#[derive(Deserialize, JsonSchema)]
struct Get {
    /// The repository, as `owner/name`.
    repository: String,
    /// The issue's number.
    number: u64,
}

#[derive(Serialize, JsonSchema)]
struct Page {
    issues: Vec<Issue>,
    /// Null on the last page.
    next_page: Option<u32>,
}

/// The few fields of an issue that are worth a model's attention.
#[derive(Deserialize, Serialize, JsonSchema)]
struct Issue {
    number: u64,
    title: String,
    state: String,
    html_url: String,
    labels: Vec<Label>,
    #[serde(skip_serializing_if = "Option::is_none")]
    body: Option<String>,
    /// The API lists pull requests as issues, with this field.
    #[serde(skip_serializing)]
    #[schemars(skip)]
    pull_request: Option<IgnoredAny>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Label {
    name: String,
}

fn list(_: &mut Context, args: List) -> Result<Json<Page>> {
    let page = u32::from(args.page.unwrap_or(1));
    let state = match args.state {
        None | Some(State::Open) => "open",
        Some(State::Closed) => "closed",
        Some(State::All) => "all",
    };
    let mut request = api(&issues_path(&args.repository)?)?
        .query("state", state)
        .query("page", &page.to_string());
    if !args.labels.is_empty() {
        request = request.query("labels", &args.labels.join(","));
    }
    let response = request.send()?.success()?;
    let more = response
        .header("link")
        .is_some_and(|links| links.contains(r#"rel="next""#));
    let issues = response
        .json::<Vec<Issue>>()?
        .into_iter()
        .filter(|issue| issue.pull_request.is_none());
    let issues = issues
        .map(|issue| Issue {
            body: None,
            ..issue
        })
        .collect();
    Ok(Json(Page {
        issues,
        next_page: more.then_some(page + 1),
    }))
}

fn get(_: &mut Context, Get { repository, number }: Get) -> Result<Json<Issue>> {
    api(&format!("{}/{number}", issues_path(&repository)?))?
        .send()?
        .success()?
        .json()
        .map(Json)
}

fn api(path: &str) -> Result<http::Request> {
    let base =
        config("base_url").ok_or_else(|| Error::new("the plugin's config has no base_url"))?;
    Ok(
        http::Request::get(format!("{}{path}", base.trim_end_matches('/')))
            .header("accept", "application/vnd.github+json")
            .header("user-agent", "berth-issues")
            .timeout(Duration::from_secs(10)),
    )
}

/// The token goes with every request to the origin, so an argument must not be able to choose another endpoint.
fn issues_path(repository: &str) -> Result<String> {
    let is_name = |name: &str| !matches!(name, "" | "." | "..") && http::encode(name) == name;
    match repository.split_once('/') {
        Some((owner, name)) if is_name(owner) && is_name(name) => {
            Ok(format!("/repos/{owner}/{name}/issues"))
        }
        _ => Err(Error::new("repository must have the form owner/name")),
    }
}

#[cfg(test)]
mod tests {
    use super::issues_path;

    #[test]
    fn a_repository_cannot_change_the_endpoint() {
        assert_eq!(
            issues_path("acme/web.js").unwrap(),
            "/repos/acme/web.js/issues"
        );
        for repository in [
            "acme",
            "acme/",
            "../user",
            "acme/web/keys",
            "acme/web?x=",
            "acme/%2e%2e",
        ] {
            assert!(issues_path(repository).is_err(), "{repository}");
        }
    }
}
