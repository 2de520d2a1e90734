//! The URL that was uploaded. The host parses it in full when a request goes out.

const MAX_BYTES: usize = 2048;

#[derive(Debug)]
pub struct Address {
    pub url: String,
    /// In lower case, and without the scheme's own port.
    pub origin: String,
}

impl Address {
    /// An error never quotes the URL, which may hold a secret.
    pub fn parse(source: &[u8]) -> Result<Self, String> {
        let text = str::from_utf8(source).map_err(|_| "the URL is not UTF-8")?;
        let text = text.trim_start_matches('\u{feff}').trim();
        if text.len() > MAX_BYTES {
            return Err(format!("the URL is over {MAX_BYTES} bytes"));
        }
        if text.contains(|c: char| c.is_whitespace() || c.is_control() || c == '\\') {
            return Err("the URL has a space, a backslash or a control character in it".into());
        }
        let text = text.split_once('#').map_or(text, |(before, _)| before);
        let (scheme, rest) = text.split_once("://").unwrap_or_default();
        let scheme = scheme.to_ascii_lowercase();
        let default_port = match scheme.as_str() {
            "http" => 80,
            "https" => 443,
            _ => return Err("the URL must start with http:// or https://".into()),
        };
        let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        if authority.contains('@') {
            let reason = "the URL has a user or a password in it; \
                          give the credential as a secret, with secret_headers or bearer_secret";
            return Err(reason.into());
        }
        let (host, port) = split_port(authority)?;
        if host.is_empty() || host.contains('*') {
            return Err("the URL does not name a host".into());
        }
        let mut origin = format!("{scheme}://{}", host.to_ascii_lowercase());
        if let Some(port) = port.filter(|port| *port != default_port) {
            origin = format!("{origin}:{port}");
        }
        Ok(Self {
            url: format!("{origin}{path}"),
            origin,
        })
    }
}

fn split_port(authority: &str) -> Result<(&str, Option<u16>), &'static str> {
    match authority.rsplit_once(':') {
        // A colon within brackets belongs to an IPv6 address.
        Some((host, port)) if !port.ends_with(']') => {
            let port = port.parse().map_err(|_| "the URL's port is not valid")?;
            Ok((host, Some(port)))
        }
        _ => Ok((authority, None)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_gives_its_origin() {
        for (source, origin, path) in [
            ("\u{feff}https://a.test/mcp\r\n", "https://a.test", "/mcp"),
            ("HTTPS://A.test:443/Mcp#top", "https://a.test", "/Mcp"),
            ("http://a.test:443?to=a@b", "http://a.test:443", "?to=a@b"),
            ("http://[::1]/", "http://[::1]", "/"),
            ("http://[::1]:8080", "http://[::1]:8080", ""),
        ] {
            let address = Address::parse(source.as_bytes()).unwrap();
            assert_eq!(address.origin, origin);
            assert_eq!(address.url, format!("{origin}{path}"));
        }
    }

    #[test]
    fn a_bad_url_is_refused_without_being_quoted() {
        for (source, cause) in [
            ("https://me:hunter2@a.test/", "password"),
            ("ftp://hunter2", "must start with"),
            ("https:///hunter2", "host"),
            ("https://*.test/hunter2", "host"),
            ("https://a.test:hunter2", "port"),
            ("https://a.test\\hunter2", "backslash"),
            ("https://a.test\nhunter2", "space"),
        ] {
            let error = Address::parse(source.as_bytes()).unwrap_err();
            assert!(error.contains(cause), "{error}");
            assert!(!error.contains("hunter2"), "{error}");
        }
    }
}
