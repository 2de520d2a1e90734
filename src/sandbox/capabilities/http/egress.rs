//! The operator's settings for all outgoing requests: open networks, a proxy and private CAs.

use std::{
    net::IpAddr,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use anyhow::{Context, Result, ensure};
use http::Uri;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use ipnet::IpNet;
use rustls::{
    ClientConfig, RootCertStore,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, pem::PemObject},
};

use super::addresses::AddressRules;

pub struct EgressConfig<'a> {
    pub opened: &'a [IpNet],
    /// Without one, the usual environment variables name the proxy.
    pub proxy: Option<&'a Uri>,
    pub no_proxy: &'a [String],
    pub proxy_resolves: bool,
    pub ca_files: &'a [PathBuf],
}

pub struct Egress {
    pub(super) rules: AddressRules,
    proxies: Matcher,
    /// Whether the proxy is given a host's name, and so answers for the address rules.
    pub(super) proxy_resolves: bool,
    private_roots: RootCertStore,
    tls: OnceLock<ClientConfig>,
}

/// The error leaves the text out, which may hold a password.
pub fn parse_proxy(text: &str) -> Result<Uri, &'static str> {
    let uri = text.parse::<Uri>().ok();
    uri.filter(|uri| uri.scheme_str() == Some("http"))
        .ok_or("a proxy is given as http://[USER:PASSWORD@]HOST:PORT")
}

impl Egress {
    pub fn new(config: EgressConfig) -> Result<Arc<Self>> {
        let proxies = match config.proxy {
            Some(proxy) => Matcher::builder()
                .all(proxy.to_string())
                .no(config.no_proxy.join(","))
                .build(),
            None => Matcher::from_env(),
        };
        let samples = ["http://example.com", "https://example.com"].map(Uri::from_static);
        let mut named = samples.iter().filter_map(|uri| proxies.intercept(uri));
        if named.any(|proxy| !is_usable(&proxy)) {
            tracing::warn!(
                "the environment names a proxy that is not http://; plugins do not use it"
            );
        }
        let mut private_roots = RootCertStore::empty();
        for file in config.ca_files {
            add_roots(&mut private_roots, file)
                .with_context(|| format!("cannot use --egress-ca-file {}", file.display()))?;
        }
        Ok(Arc::new(Self {
            rules: AddressRules {
                opened: config.opened.to_vec(),
            },
            proxies,
            proxy_resolves: config.proxy_resolves,
            private_roots,
            tls: OnceLock::new(),
        }))
    }

    pub(super) fn proxy_for(&self, uri: &Uri) -> Option<Intercept> {
        self.proxies.intercept(uri).filter(is_usable)
    }

    /// The proxy that is sent the request itself, as is usual for plain HTTP. It would resolve a name
    /// anew, so unless it may, a request to a name is tunnelled like one over TLS.
    pub(super) fn forwarding_proxy_for(&self, uri: &Uri) -> Option<Intercept> {
        let is_safe = || self.proxy_resolves || literal_address(uri).is_some();
        self.proxy_for(uri)
            .filter(|_| uri.scheme_str() == Some("http") && is_safe())
    }

    /// The system's roots are read at the first request, since many nodes never make one.
    pub(super) fn tls(&self) -> &ClientConfig {
        self.tls.get_or_init(|| {
            let mut roots = self.private_roots.clone();
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            if roots.is_empty() {
                tracing::warn!(
                    "no root certificates were found, so plugins' HTTPS requests will fail"
                );
            }
            let provider =
                CryptoProvider::get_default().expect("the process installs one as it starts");
            ClientConfig::builder_with_provider(provider.clone())
                .with_safe_default_protocol_versions()
                .expect("ring has the default versions")
                .with_root_certificates(roots)
                .with_no_client_auth()
        })
    }
}

fn is_usable(proxy: &Intercept) -> bool {
    proxy.uri().scheme_str() == Some("http")
}

pub(super) fn literal_address(uri: &Uri) -> Option<IpAddr> {
    uri.host()?.trim_matches(['[', ']']).parse().ok()
}

fn add_roots(roots: &mut RootCertStore, file: &Path) -> Result<()> {
    let text = std::fs::read_to_string(file)?;
    let pem = text.trim_start_matches('\u{feff}').as_bytes();
    let before = roots.len();
    for certificate in CertificateDer::pem_slice_iter(pem) {
        roots.add(certificate?)?;
    }
    ensure!(roots.len() > before, "it has no PEM certificate");
    Ok(())
}
