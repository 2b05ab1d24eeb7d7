//! What can be wrong with certificates, on disk and on the wire.

use std::io;
use std::path::{Path, PathBuf};

use rustls::{AlertDescription, CertificateError, InvalidMessage};

/// Why TLS cannot be set up, or a certificate cannot be made.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}: {flaw}", path.display())]
    File { path: PathBuf, flaw: Flaw },
    #[error("`tls.{0}` is not set")]
    Unset(&'static str),
    #[error("`tls.tls_cipher_suites` names {name:?}, which Yurta does not have: choose from {known}")]
    CipherSuite { name: String, known: String },
    #[error("`tls.http` and `tls.rpc` are turned on or off only by a restart, which leaves tasks running")]
    Switched,
    #[error("{0:?} is not a DNS name")]
    Name(String),
    #[error("cannot make the certificate: {0}")]
    Issue(#[from] rcgen::Error),
    #[error("cannot set up TLS: {0}")]
    Setup(#[from] rustls::Error),
}

/// What is wrong with one file.
#[derive(Debug, thiserror::Error)]
pub enum Flaw {
    #[error("cannot be read: {0}")]
    Unreadable(io::Error),
    #[error("holds no valid certificate in PEM form")]
    NoCertificate,
    #[error("holds no unencrypted RSA, ECDSA or Ed25519 private key in PEM form")]
    NoKey,
    #[error("is not the key of the certificate in {}", .0.display())]
    OtherKey(PathBuf),
    #[error("the certificate expired at {0}: make a new one")]
    Expired(jiff::Timestamp),
    #[error("the certificate is not valid until {0}: check this machine's clock")]
    Early(jiff::Timestamp),
    #[error("is not the certificate of an authority")]
    NotAnAuthority,
    #[error("the certificate is not accepted by the authority in {}: {}", .0.display(), distrust(.1))]
    Untrusted(PathBuf, rustls::Error),
    #[error("the authority cannot vouch for this certificate: {}", distrust(.0))]
    CannotVouch(rustls::Error),
    #[error("{0}: make one with `yurta tls cert create`")]
    Role(WrongRole),
}

impl Flaw {
    pub(crate) fn of(self, path: &Path) -> Error {
        Error::File { path: path.to_owned(), flaw: self }
    }
}

/// A certificate is for another role or region.
#[derive(Debug, thiserror::Error)]
#[error("the certificate is for [{}], and must be for {wanted}", names.join(", "))]
pub struct WrongRole {
    pub(crate) names: Vec<String>,
    pub(crate) wanted: String,
}

/// Why TLS with another program failed.
#[derive(Debug, thiserror::Error)]
pub enum HandshakeError {
    #[error("the other end does not speak TLS: set `tls.rpc` on all agents or on none")]
    Plain,
    #[error("the other end's certificate is not trusted: {}", distrust(.0))]
    Untrusted(rustls::Error),
    #[error(
        "the other end refused this agent's certificate ({0:?}): check that its `ca_file` has the authority"
    )]
    Refused(AlertDescription),
    #[error("the other end has the wrong role or region: {0}")]
    Role(#[from] WrongRole),
    #[error("TLS failed: {0}")]
    Protocol(rustls::Error),
    #[error(transparent)]
    Io(io::Error),
}

impl From<io::Error> for HandshakeError {
    fn from(error: io::Error) -> Self {
        use AlertDescription::{
            BadCertificate, CertificateExpired, CertificateUnknown, DecryptError, UnknownCA,
        };
        match error.get_ref().and_then(|inner| inner.downcast_ref()).cloned() {
            None => Self::Io(error),
            Some(rustls::Error::InvalidMessage(InvalidMessage::InvalidContentType)) => Self::Plain,
            Some(error @ rustls::Error::InvalidCertificate(_)) => Self::Untrusted(error),
            Some(rustls::Error::AlertReceived(
                alert @ (BadCertificate | CertificateExpired | CertificateUnknown | DecryptError | UnknownCA),
            )) => Self::Refused(alert),
            Some(error) => Self::Protocol(error),
        }
    }
}

fn distrust(error: &rustls::Error) -> String {
    match error {
        rustls::Error::InvalidCertificate(
            CertificateError::UnknownIssuer | CertificateError::BadSignature,
        ) => "another authority signed it".into(),
        rustls::Error::InvalidCertificate(reason) => reason.to_string(),
        other => other.to_string(),
    }
}
