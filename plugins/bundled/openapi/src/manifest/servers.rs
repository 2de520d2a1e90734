//! Where an operation's requests go.

use std::net::Ipv6Addr;

use serde_json::Value;

use super::operations::Operation;
use crate::{
    Settings,
    document::Document,
    text::{Piece, clip, split_template},
};

const MAX_URL_BYTES: usize = 2048;

#[derive(Clone)]
pub struct Server {
    pub origin: String,
    /// The origin and a path, with no slash at its end.
    pub url: String,
}

impl Server {
    pub fn from_config(settings: &dyn Settings) -> Result<Option<Self>, String> {
        let url = settings.config("base_url");
        let url = url.filter(|url| !url.trim().is_empty());
        // The message leaves the URL out, as it may hold a password.
        url.map(|url| Self::parse(&url).map_err(|fault| format!("config base_url {fault}")))
            .transpose()
    }

    /// The first usable entry of the `servers` that are nearest to the operation.
    pub fn of(operation: &Operation, document: &Document) -> Result<Self, String> {
        let levels = [operation.definition, operation.path_item, &document.root];
        let mut lists = levels
            .iter()
            .filter_map(|level| level["servers"].as_array());
        let servers = lists.find(|servers| !servers.is_empty());
        let servers = servers.map(Vec::as_slice).unwrap_or_default();
        let mut first_fault = None;
        for server in servers {
            let fault = match Self::read(server) {
                Ok(server) => return Ok(server.prefer_https(servers)),
                Err(fault) => fault,
            };
            let url = clip(server["url"].as_str().unwrap_or_default(), 200);
            first_fault.get_or_insert_with(|| format!("the server URL {url:?} {fault}"));
        }
        let fault = first_fault.unwrap_or_else(|| "the document names no server".into());
        Err(format!("{fault}, so set the config value base_url"))
    }

    fn read(server: &Value) -> Result<Self, String> {
        Self::parse(&expand(server)?)
    }

    /// A document that was converted from Swagger often lists one server twice, with http first.
    /// Credentials would then go in the clear.
    fn prefer_https(self, servers: &[Value]) -> Self {
        let Some(rest) = self.url.strip_prefix("http://") else {
            return self;
        };
        let secure_url = format!("https://{rest}");
        let mut others = servers.iter().filter_map(|server| Self::read(server).ok());
        others.find(|other| other.url == secure_url).unwrap_or(self)
    }

    /// It is strict, because the origin may be granted: a `*` in it would allow other hosts.
    fn parse(url: &str) -> Result<Self, String> {
        if url.len() > MAX_URL_BYTES {
            return Err(format!("is over {MAX_URL_BYTES} bytes"));
        }
        let (scheme, rest) = url.trim().split_once("://").ok_or("is relative")?;
        let scheme = scheme.to_ascii_lowercase();
        let default_port = match scheme.as_str() {
            "http" => 80,
            "https" => 443,
            _ => return Err("is not http or https".into()),
        };
        if rest.contains(['?', '#']) {
            return Err("has a query or a fragment".into());
        }
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        if authority.contains('@') {
            return Err("has a user name or a password".into());
        }
        let (host, port) = match authority.rsplit_once(':') {
            Some((host, port)) if !authority.ends_with(']') => {
                (host, port.parse::<u16>().map_err(|_| "has no valid port")?)
            }
            _ => (authority, default_port),
        };
        if !is_host(host) {
            return Err("has no valid host".into());
        }
        let mut origin = format!("{scheme}://{}", host.to_ascii_lowercase());
        if port != default_port {
            origin = format!("{origin}:{port}");
        }
        let url = format!("{origin}{}", path.trim_end_matches('/'));
        Ok(Self { origin, url })
    }
}

fn is_host(host: &str) -> bool {
    if let Some(address) = host
        .strip_prefix('[')
        .and_then(|rest| rest.strip_suffix(']'))
    {
        return address.parse::<Ipv6Addr>().is_ok();
    }
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    let is_label = |label: &str| !label.is_empty() && label.bytes().all(is_allowed);
    host.split('.').all(is_label)
}

/// The server's URL, with each variable at its default.
fn expand(server: &Value) -> Result<String, String> {
    let template = server["url"].as_str().ok_or("is missing")?;
    let mut url = String::new();
    for piece in split_template(template).ok_or("has an unpaired brace")? {
        match piece {
            Piece::Literal(text) => url.push_str(text),
            Piece::Variable(name) => match &server["variables"][name]["default"] {
                Value::String(text) => url.push_str(text),
                Value::Number(number) => url.push_str(&number.to_string()),
                _ => return Err(format!("has no default for {{{}}}", clip(name, 100))),
            },
        }
        if url.len() > MAX_URL_BYTES {
            break;
        }
    }
    Ok(url)
}
