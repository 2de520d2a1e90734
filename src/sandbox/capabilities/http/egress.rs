//! The operator's settings for all outgoing requests: open networks, a proxy and private CAs.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use anyhow::{Context, Result, ensure};
use http::Uri;
use hyper_util::client::proxy::matcher::Matcher;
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
    pub(super) proxies: Matcher,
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
