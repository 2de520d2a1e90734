//! The listeners' certificate, which is read again whenever its files change.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::Context;
use arc_swap::ArcSwap;
use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};

use crate::{
    access::tls_provider,
    telemetry::{Family, Metrics},
};

const CHECK_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub struct Tls {
    certificate_file: PathBuf,
    key_file: PathBuf,
    current: ArcSwap<CertifiedKey>,
}

impl Tls {
    pub fn load(
        certificate_file: &Path,
        key_file: &Path,
        metrics: &Metrics,
    ) -> anyhow::Result<Arc<Self>> {
        let current = ArcSwap::from_pointee(read(certificate_file, key_file)?);
        let tls = Arc::new(Self {
            certificate_file: certificate_file.into(),
            key_file: key_file.into(),
            current,
        });
        let sampled = tls.clone();
        metrics.sample(move || {
            let name = "berth_tls_certificate_expiry_timestamp_seconds";
            let family = Family::gauge(name, "When the certificate that is being served expires.");
            Vec::from_iter(sampled.expires_at().map(|at| family.with(at as f64)))
        });
        Ok(tls)
    }

    /// In seconds since 1970. It is the first certificate's, since a chain may hold a
    /// cross-signature that has expired and that no client needs.
    fn expires_at(&self) -> Option<i64> {
        let current = self.current.load();
        let (_, certificate) = x509_parser::parse_x509_certificate(current.cert.first()?).ok()?;
        Some(certificate.validity().not_after.timestamp())
    }

    /// Early data stays off, since a call must not be replayed.
    pub fn server_config(self: &Arc<Self>, protocols: &[&str]) -> Arc<ServerConfig> {
        let builder = ServerConfig::builder_with_provider(tls_provider())
            .with_safe_default_protocol_versions();
        let mut config = builder
            .expect("ring has the default versions")
            .with_no_client_auth()
            .with_cert_resolver(self.clone());
        config.alpn_protocols = protocols
            .iter()
            .map(|protocol| protocol.as_bytes().to_vec())
            .collect();
        Arc::new(config)
    }

    /// A pair that cannot be used, as between the writes of its two files, leaves the old one
    /// serving.
    pub async fn reload_forever(self: Arc<Self>) {
        let mut was_unusable = false;
        loop {
            tokio::time::sleep(CHECK_INTERVAL).await;
            let found = read(&self.certificate_file, &self.key_file);
            match &found {
                Err(error) if !was_unusable => {
                    tracing::warn!(
                        error = format!("{error:#}"),
                        "keeping the old TLS certificate"
                    )
                }
                Ok(pair) if pair.cert != self.current.load().cert => {
                    self.current.store(Arc::new(pair.clone()));
                    tracing::info!("loaded a new TLS certificate");
                }
                _ => {}
            }
            was_unusable = found.is_err();
        }
    }
}

impl ResolvesServerCert for Tls {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.current.load_full())
    }
}

fn read(certificate_file: &Path, key_file: &Path) -> anyhow::Result<CertifiedKey> {
    let pem = |path: &Path| {
        std::fs::read_to_string(path)
            .map(|text| text.replace('\u{feff}', ""))
            .with_context(|| format!("cannot read {}", path.display()))
    };
    let chain: Vec<_> = CertificateDer::pem_slice_iter(pem(certificate_file)?.as_bytes())
        .collect::<Result<_, _>>()?;
    anyhow::ensure!(
        !chain.is_empty(),
        "{} holds no PEM certificate",
        certificate_file.display()
    );
    let key = PrivateKeyDer::from_pem_slice(pem(key_file)?.as_bytes())
        .with_context(|| format!("{} holds no PEM private key", key_file.display()))?;
    CertifiedKey::from_der(chain, key, &tls_provider())
        .context("the TLS key does not fit the certificate")
}
