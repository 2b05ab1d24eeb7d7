//! The authorities that an agent believes.

use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, WebPkiSupportedAlgorithms, aws_lc_rs};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::danger::ClientCertVerifier;
use rustls::server::{ParsedCertificate, WebPkiClientVerifier};
use rustls::{DigitallySignedStruct, RootCertStore, SignatureScheme};

use crate::{Error, Flaw, files};

/// One end of a connection.
#[derive(Clone, Copy, Debug)]
pub(crate) enum End {
    Dialling,
    Listening,
}

/// Checks signatures, dates and key usage. Names are left to `role`, since agents are not known by address.
#[derive(Debug)]
pub(crate) struct Trust {
    roots: Arc<RootCertStore>,
    algorithms: WebPkiSupportedAlgorithms,
    pub clients: Arc<dyn ClientCertVerifier>,
}

impl Trust {
    /// Authorities that are out of date are left out, so that a bundle outlives its oldest member.
    pub(crate) fn read(path: &Path, now: Timestamp) -> Result<Self, Error> {
        let (first, others) = files::certificates(path)?;
        let mut roots = RootCertStore::empty();
        for authority in [&first].into_iter().chain(&others).filter(|one| one.check_dates(now).is_ok()) {
            roots.add(authority.der.clone()).map_err(|_| Flaw::NotAnAuthority.of(path))?;
        }
        if roots.is_empty() {
            first.check_dates(now).map_err(|flaw| flaw.of(path))?;
        }
        let (roots, provider) = (Arc::new(roots), Arc::new(aws_lc_rs::default_provider()));
        let algorithms = provider.signature_verification_algorithms;
        let clients = WebPkiClientVerifier::builder_with_provider(Arc::clone(&roots), provider).build();
        Ok(Self { roots, algorithms, clients: clients.map_err(|_| Flaw::NotAnAuthority.of(path))? })
    }

    /// Whether `chain`, leaf first, is good now for the given end.
    pub(crate) fn verify(&self, chain: &[CertificateDer], end: End) -> Result<(), rustls::Error> {
        let (leaf, rest) = chain.split_first().ok_or(rustls::Error::NoCertificatesPresented)?;
        match end {
            End::Dialling => self.clients.verify_client_cert(leaf, rest, UnixTime::now()).map(drop),
            End::Listening => self.verify_listener(leaf, rest, UnixTime::now()),
        }
    }

    fn verify_listener(
        &self,
        leaf: &CertificateDer,
        rest: &[CertificateDer],
        now: UnixTime,
    ) -> Result<(), rustls::Error> {
        let leaf = ParsedCertificate::try_from(leaf)?;
        rustls::client::verify_server_cert_signed_by_trust_anchor(
            &leaf,
            &self.roots,
            rest,
            now,
            self.algorithms.all,
        )
    }
}

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer,
        rest: &[CertificateDer],
        _name: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        self.verify_listener(leaf, rest, now).map(|()| ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        signer: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, signer, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        signer: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, signer, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
