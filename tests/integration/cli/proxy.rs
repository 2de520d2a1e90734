//! Stands between the CLI and a daemon, to let a colleague in at a chosen moment, or to make the
//! daemon look like one of an earlier release.

use std::sync::Arc;

use axum::{body::Body, extract::Request, response::Response};
use http::header;
use http_body_util::BodyExt;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::support::*;

/// The method and path to wait for, and where to send what lets that request go on.
type Hold = (String, oneshot::Sender<oneshot::Sender<()>>);

struct Proxy {
    http: reqwest::Client,
    admin_url: String,
    knows_tags: bool,
    hold: Mutex<Option<Hold>>,
}

/// Runs a command, and `colleague` just before its first `request`, like `PUT /v1/policy`.
pub async fn interrupted<T>(
    berth: &Berth,
    arguments: &[&str],
    request: &str,
    colleague: impl Future<Output = T>,
) -> Ran {
    let (report, arrived) = oneshot::channel();
    let running = run_through(berth, arguments, true, Some((request.into(), report)));
    let mut running = std::pin::pin!(running);
    let release = tokio::select! {
        release = arrived => release.unwrap(),
        ran = &mut running => panic!("it never sent {request}: {}{}", ran.stdout, ran.stderr),
    };
    colleague.await;
    release.send(()).unwrap();
    running.await
}

/// Runs a command against a daemon that gives no tags and checks no versions.
pub async fn on_older_daemon(berth: &Berth, arguments: &[&str]) -> Ran {
    run_through(berth, arguments, false, None).await
}

async fn run_through(
    berth: &Berth,
    arguments: &[&str],
    knows_tags: bool,
    hold: Option<Hold>,
) -> Ran {
    let proxy = Arc::new(Proxy {
        http: berth.http.clone(),
        admin_url: berth.admin_url.clone(),
        knows_tags,
        hold: Mutex::new(hold),
    });
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let router = axum::Router::new().fallback(async move |request| proxy.pass_on(request).await);
    let serving = tokio::spawn(axum::serve(listener, router).into_future());
    let ran = run(berth.setup.command(arguments).env("BERTH_ADMIN_URL", url)).await;
    serving.abort();
    ran
}

impl Proxy {
    async fn pass_on(&self, request: Request) -> Response {
        let (mut head, body) = request.into_parts();
        let mut body = body.collect().await.unwrap().to_bytes();
        let line = format!("{} {}", head.method, head.uri.path());
        let hold = self.hold.lock().take_if(|(awaited, _)| *awaited == line);
        if let Some((_, report)) = hold {
            let (release, released) = oneshot::channel();
            report.send(release).unwrap();
            released.await.unwrap();
        }
        head.headers.remove(header::HOST);
        head.headers.remove(header::CONTENT_LENGTH);
        if !self.knows_tags {
            head.headers.remove(header::IF_NONE_MATCH);
            assert!(!head.headers.contains_key(header::IF_MATCH), "{line}");
            if line.ends_with("/promote") {
                body.clear();
            }
        }
        let url = format!("{}{}", self.admin_url, head.uri);
        let request = self.http.request(head.method, url).headers(head.headers);
        let answer = request.body(body).send().await.unwrap();
        let mut response = Response::builder().status(answer.status());
        if let Some(tag) = answer.headers().get(header::ETAG)
            && self.knows_tags
        {
            response = response.header(header::ETAG, tag);
        }
        let mut body = answer.bytes().await.unwrap();
        if let Ok(mut view) = serde_json::from_slice(&body)
            && !self.knows_tags
        {
            remove_tags(&mut view);
            body = view.to_string().into();
        }
        response.body(Body::from(body)).unwrap()
    }
}

fn remove_tags(view: &mut Value) {
    match view {
        Value::Array(items) => items.iter_mut().for_each(remove_tags),
        Value::Object(members) => {
            members.retain(|name, _| !name.ends_with("etag"));
            members.values_mut().for_each(remove_tags);
        }
        _ => {}
    }
}
