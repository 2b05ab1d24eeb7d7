//! Turns the `tls` block into what handshakes need, and finds its mistakes before any peer does.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use rustls::client::Resumption;
use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::server::WebPkiClientVerifier;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, ServerConfig, SupportedCipherSuite};
use yurta_config::{Tls as Settings, TlsVersion};

use crate::trust::{End, Trust};
use crate::{Certificate, Error, Flaw, Role, files, role};

/// All that one reading of the files gave.
pub(crate) struct Setup {
    pub settings: Settings,
    pub expires: Timestamp,
    pub https: Arc<ServerConfig>,
    /// Present with `tls.rpc`.
    pub mutual: Option<Mutual>,
}

/// TLS between agents.
pub(crate) struct Mutual {
    pub trust: Arc<Trust>,
    pub listening: Arc<ServerConfig>,
    pub dialling: Arc<ClientConfig>,
}

impl Setup {
    pub(crate) fn read(settings: &Settings, own: Role, region: &str, now: Timestamp) -> Result<Self, Error> {
        let provider = Arc::new(provider(&settings.tls_cipher_suites)?);
        let versions = match settings.tls_min_version {
            TlsVersion::Tls13 => &[&rustls::version::TLS13][..],
            TlsVersion::Tls12 | TlsVersion::Obsolete => rustls::ALL_VERSIONS,
        };
        let cert_file = required(&settings.cert_file, "cert_file")?;
        let (leaf, pair) = read_pair(cert_file, required(&settings.key_file, "key_file")?, &provider)?;
        leaf.check_dates(now).map_err(|flaw| flaw.of(cert_file))?;
        let chain = pair.cert.clone();
        let pair = Arc::new(SingleCertAndKey::from(pair));
        let listening = |clients| {
            let builder =
                ServerConfig::builder_with_provider(provider.clone()).with_protocol_versions(versions)?;
            Ok::<_, Error>(Arc::new(
                builder.with_client_cert_verifier(clients).with_cert_resolver(pair.clone()),
            ))
        };
        let mut https = listening(WebPkiClientVerifier::no_client_auth())?;
        let mut mutual = None;
        if settings.rpc || settings.verify_https_client {
            let ca_file = required(&settings.ca_file, "ca_file")?;
            let trust = Arc::new(Trust::read(ca_file, now)?);
            let listening = listening(trust.clients.clone())?;
            if settings.verify_https_client {
                https = listening.clone();
            }
            if settings.rpc {
                let checked = check_own(&leaf, own, region, settings).and_then(|end| {
                    trust.verify(&chain, end).map_err(|error| Flaw::Untrusted(ca_file.to_owned(), error))
                });
                checked.map_err(|flaw| flaw.of(cert_file))?;
                let mut dialling = ClientConfig::builder_with_provider(provider.clone())
                    .with_protocol_versions(versions)?
                    .dangerous()
                    .with_custom_certificate_verifier(trust.clone())
                    .with_client_cert_resolver(pair.clone());
                // A resumed session would skip the check of dates.
                dialling.resumption = Resumption::disabled();
                mutual = Some(Mutual { trust, listening, dialling: Arc::new(dialling) });
            }
        }
        Ok(Self { settings: settings.clone(), expires: leaf.expires, https, mutual })
    }
}

fn required<'a>(path: &'a Option<PathBuf>, key: &'static str) -> Result<&'a Path, Error> {
    path.as_deref().ok_or(Error::Unset(key))
}

/// The end that the agent's own certificate must be good for, if it has the names that others will look for.
fn check_own(leaf: &Certificate, own: Role, region: &str, settings: &Settings) -> Result<End, Flaw> {
    let (roles, end) = match own {
        Role::Server => (&[Role::Server][..], End::Listening),
        Role::Client | Role::Cli => (role::AGENTS, End::Dialling),
    };
    if settings.verify_server_hostname {
        role::check(&leaf.dns_names, roles, region, true).map_err(Flaw::Role)?;
    }
    Ok(end)
}

fn read_pair(
    cert_file: &Path,
    key_file: &Path,
    provider: &CryptoProvider,
) -> Result<(Certificate, CertifiedKey), Error> {
    let (leaf, rest) = files::certificates(cert_file)?;
    let chain = [&leaf].into_iter().chain(&rest).map(|one| one.der.clone()).collect();
    match CertifiedKey::from_der(chain, files::key(key_file)?, provider) {
        Ok(pair) => Ok((leaf, pair)),
        Err(rustls::Error::InconsistentKeys(_)) => Err(Flaw::OtherKey(cert_file.to_owned()).of(key_file)),
        Err(rustls::Error::InvalidCertificate(_)) => Err(Flaw::NoCertificate.of(cert_file)),
        Err(_) => Err(Flaw::NoKey.of(key_file)),
    }
}

/// The cryptography, with only the `listed` suites for TLS 1.2. Those of 1.3 are all sound, and stay.
fn provider(listed: &str) -> Result<CryptoProvider, Error> {
    let mut provider = aws_lc_rs::default_provider();
    let (older, mut chosen): (Vec<_>, Vec<_>) = provider
        .cipher_suites
        .iter()
        .copied()
        .partition(|suite| matches!(suite, SupportedCipherSuite::Tls12(_)));
    let name_of = |suite: &SupportedCipherSuite| suite.suite().as_str().unwrap_or_default();
    let names: Vec<_> = listed.split(',').map(str::trim).filter(|name| !name.is_empty()).collect();
    for &name in &names {
        // Nomad writes the ChaCha20 suites without their hash.
        let fits = |suite: &&SupportedCipherSuite| {
            name_of(suite) == name || name_of(suite) == name.replace("POLY1305", "POLY1305_SHA256")
        };
        chosen.push(*older.iter().find(fits).ok_or_else(|| Error::CipherSuite {
            name: name.to_owned(),
            known: older.iter().map(name_of).collect::<Vec<_>>().join(", "),
        })?);
    }
    if !names.is_empty() {
        provider.cipher_suites = chosen;
    }
    Ok(provider)
}
