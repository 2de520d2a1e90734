//! A small MCP client of either era, which shows what is on the wire.

use http::{HeaderMap, HeaderValue};
use reqwest::{RequestBuilder, Response};

use super::*;

pub const MODERN: &str = "2026-07-28";

pub fn http_client() -> reqwest::ClientBuilder {
    berth::internals::tls_provider();
    reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .read_timeout(TIMEOUT)
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub raw: String,
    /// The JSON body, or a stream's last message.
    pub body: Value,
    /// What preceded that on a stream.
    pub earlier: Vec<Value>,
}

impl Answer {
    pub async fn of(request: RequestBuilder) -> Self {
        Self::try_of(request).await.unwrap()
    }

    pub async fn try_of(request: RequestBuilder) -> reqwest::Result<Self> {
        let response = request.send().await?;
        let status = response.status().as_u16();
        let headers = response.headers().clone();
        let raw = response.text().await?;
        let mut earlier: Vec<_> = raw.lines().filter_map(message_in).collect();
        let body = earlier
            .pop()
            .unwrap_or_else(|| serde_json::from_str(&raw).unwrap_or_default());
        Ok(Self {
            status,
            headers,
            raw,
            body,
            earlier,
        })
    }

    #[track_caller]
    pub fn ok(self) -> Value {
        assert!(
            (200..300).contains(&self.status),
            "{} {}",
            self.status,
            self.raw
        );
        self.body
    }

    #[track_caller]
    pub fn result(&self) -> Value {
        assert!(
            self.status == 200 && self.body["result"].is_object(),
            "{} {}",
            self.status,
            self.raw
        );
        self.body["result"].clone()
    }

    #[track_caller]
    pub fn text(&self) -> String {
        self.content(false)
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text()).unwrap()
    }

    #[track_caller]
    pub fn tool_error(&self) -> String {
        self.content(true)
    }

    #[track_caller]
    fn content(&self, is_error: bool) -> String {
        let result = self.result();
        assert_eq!(result["isError"] == true, is_error, "{}", self.raw);
        result["content"][0]["text"]
            .as_str()
            .unwrap_or_else(|| panic!("no text in {}", self.raw))
            .to_owned()
    }

    /// Checks the status and the JSON-RPC code, and returns the message.
    #[track_caller]
    pub fn error(&self, status: u16, code: i64) -> String {
        assert_eq!(
            (self.status, self.body["error"]["code"].as_i64()),
            (status, Some(code)),
            "{}",
            self.raw
        );
        self.body["error"]["message"].as_str().unwrap().to_owned()
    }

    /// An error of berth's own, whose code follows from its status.
    #[track_caller]
    pub fn refused(&self, status: u16) -> String {
        assert_eq!(
            self.headers.contains_key("retry-after"),
            matches!(status, 429 | 503),
            "{} {}",
            self.status,
            self.raw
        );
        self.error(status, -31000 - i64::from(status))
    }

    /// Checks an admin error's status and form, and returns its detail.
    #[track_caller]
    pub fn problem(&self, status: u16) -> String {
        assert_eq!(
            (self.status, self.header("content-type")),
            (status, "application/problem+json"),
            "{}",
            self.raw
        );
        self.body["detail"].as_str().unwrap().to_owned()
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers
            .get(name)
            .map_or("", |value| value.to_str().unwrap())
    }
}

fn message_in(line: &str) -> Option<Value> {
    line.strip_prefix("data: ")
        .map(|data| serde_json::from_str(data).unwrap())
}

pub struct Events {
    pub response: Response,
    unread: Vec<u8>,
}

impl Events {
    pub async fn open(request: RequestBuilder) -> Self {
        Self::try_open(request).await.expect("a stream")
    }

    pub async fn try_open(request: RequestBuilder) -> Option<Self> {
        let response = request.send().await.ok().filter(|response| {
            response
                .headers()
                .get("content-type")
                .is_some_and(|kind| kind == "text/event-stream")
        })?;
        Some(Self {
            response,
            unread: Vec::new(),
        })
    }

    /// `None` when the stream ends or breaks.
    pub async fn try_next(&mut self) -> Option<Value> {
        let reading = async {
            loop {
                while let Some(end) = self.unread.iter().position(|byte| *byte == b'\n') {
                    if let Some(message) =
                        message_in(str::from_utf8(self.unread.drain(..=end).as_slice()).unwrap())
                    {
                        return Some(message);
                    }
                }
                self.unread.extend(self.response.chunk().await.ok()??);
            }
        };
        tokio::time::timeout(TIMEOUT, reading)
            .await
            .expect("a message or the stream's end")
    }

    pub async fn next(&mut self) -> Value {
        self.try_next().await.expect("another message")
    }

    /// The next message's params, which must be of this method.
    pub async fn expect(&mut self, method: &str) -> Value {
        let message = self.next().await;
        assert_eq!(message["method"], method, "{message}");
        message["params"].clone()
    }

    pub async fn updated(&mut self) -> Value {
        self.expect("notifications/resources/updated").await["uri"].clone()
    }
}

#[derive(Clone)]
pub struct Mcp {
    pub http: reqwest::Client,
    pub url: String,
    pub headers: HeaderMap,
    capabilities: Value,
}

impl Mcp {
    pub fn new(http: reqwest::Client, url: String) -> Self {
        let client = Self {
            http,
            url,
            headers: HeaderMap::new(),
            capabilities: json!({}),
        };
        client
            .header("accept", "application/json, text/event-stream")
            .header("content-type", "application/json")
            .header("mcp-protocol-version", MODERN)
    }

    pub fn header(&self, name: &'static str, value: &str) -> Self {
        let mut client = self.clone();
        client
            .headers
            .insert(name, HeaderValue::from_str(value).unwrap());
        client
    }

    pub fn without(&self, name: &str) -> Self {
        let mut client = self.clone();
        client.headers.remove(name);
        client
    }

    pub fn token(&self, token: &str) -> Self {
        self.header("authorization", &format!("Bearer {token}"))
    }

    /// With the other's credential.
    pub fn as_holder(&self, other: &Self) -> Self {
        self.header(
            "authorization",
            other.headers["authorization"].to_str().unwrap(),
        )
    }

    pub fn able(&self, capabilities: Value) -> Self {
        Self {
            capabilities,
            ..self.clone()
        }
    }

    /// With tasks and elicitation.
    pub fn capable(&self) -> Self {
        self.able(json!({"elicitation": {}, "extensions": {"io.modelcontextprotocol/tasks": {}}}))
    }

    /// The same client at another node.
    pub fn at(&self, node: &Berth) -> Self {
        self.at_url(&node.mcp_url)
    }

    pub fn through(&self, relay: &Relay) -> Self {
        self.at_url(&relay.mcp_url)
    }

    pub fn at_url(&self, base: &str) -> Self {
        let path = &self.url[self.url.find("/mcp/").unwrap()..];
        Self {
            url: format!("{base}{path}"),
            ..self.clone()
        }
    }

    pub fn message(&self, method: &str, mut params: Value) -> Value {
        if self
            .headers
            .get("mcp-protocol-version")
            .is_some_and(|version| version == MODERN)
        {
            for (key, value) in [
                ("protocolVersion", json!(MODERN)),
                ("clientCapabilities", self.capabilities.clone()),
            ] {
                let slot = &mut params["_meta"][format!("io.modelcontextprotocol/{key}")];
                if slot.is_null() {
                    *slot = value;
                }
            }
        }
        json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
    }

    pub fn bare(&self, method: Method) -> RequestBuilder {
        self.http
            .request(method, &self.url)
            .headers(self.headers.clone())
    }

    /// Adds the headers that mirror the message, unless they are set.
    pub fn posting(&self, message: &Value) -> RequestBuilder {
        let params = &message["params"];
        let mut request = self.bare(Method::POST).body(message.to_string());
        let name = ["name", "uri", "taskId"]
            .iter()
            .find_map(|key| params[key].as_str());
        for (header, value) in [
            ("mcp-method", message["method"].as_str()),
            ("mcp-name", name),
        ] {
            if let Some(value) = value.filter(|_| {
                !self.headers.contains_key(header) && !self.headers.contains_key("mcp-session-id")
            }) {
                request = request.header(header, berth::internals::encode_header(value));
            }
        }
        request
    }

    pub fn asking(&self, method: &str, params: Value) -> RequestBuilder {
        self.posting(&self.message(method, params))
    }

    pub fn calling(&self, tool: &str, arguments: Value) -> RequestBuilder {
        self.asking("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    pub async fn send(&self, message: Value) -> Answer {
        Answer::of(self.posting(&message)).await
    }

    pub async fn ask(&self, method: &str, params: Value) -> Answer {
        Answer::of(self.asking(method, params)).await
    }

    pub async fn call(&self, tool: &str, arguments: Value) -> Answer {
        Answer::of(self.calling(tool, arguments)).await
    }

    pub async fn echo(&self) -> Answer {
        self.call("echo", json!({"text": "hi"})).await
    }

    pub async fn tools(&self) -> Vec<String> {
        each(
            &self.ask("tools/list", json!({})).await.result()["tools"],
            "name",
        )
    }

    pub async fn initialize(&self, version: &str) -> Answer {
        let params = json!({"protocolVersion": version, "capabilities": self.capabilities, "clientInfo": {"name": "tests", "version": "1"}});
        self.without("mcp-protocol-version")
            .ask("initialize", params)
            .await
    }

    pub async fn session(&self, version: &str) -> Self {
        let answer = self.initialize(version).await;
        assert_eq!(answer.result()["protocolVersion"], version);
        self.header("mcp-protocol-version", version)
            .header("mcp-session-id", answer.header("mcp-session-id"))
    }

    /// Past its acknowledgement.
    pub async fn listen(&self, filter: Value) -> Events {
        let mut events =
            Events::open(self.asking("subscriptions/listen", json!({"notifications": filter})))
                .await;
        events
            .expect("notifications/subscriptions/acknowledged")
            .await;
        events
    }

    pub async fn start_task(&self, tool: &str, arguments: Value) -> String {
        let created = self.capable().call(tool, arguments).await.result();
        assert_eq!(created["resultType"], "task", "{created}");
        created["taskId"].as_str().unwrap().to_owned()
    }

    pub async fn task(&self, method: &str, id: &str) -> Answer {
        self.capable().ask(method, json!({"taskId": id})).await
    }

    /// The task, once it is no longer working.
    pub async fn settled(&self, id: &str) -> Value {
        eventually("the task to settle", async || {
            Some(self.task("tasks/get", id).await.result())
                .filter(|task| task["status"] != "working")
        })
        .await
    }
}
