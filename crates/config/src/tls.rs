//! The `tls` block.

use std::path::PathBuf;

use yurta_hcl::{Mismatch, Value};

use crate::reader::{Reader, section};
use crate::scalar::Scalar;

section! {
    /// Encryption of traffic, and who must show a certificate.
    pub struct Tls {
        /// Whether the API is served over HTTPS.
        http: bool = false,
        /// Whether agents speak mutual TLS with each other.
        rpc: bool = false,
        ca_file: Option<PathBuf> = None,
        cert_file: Option<PathBuf> = None,
        key_file: Option<PathBuf> = None,
        /// Whether a server still lets in agents that speak no TLS.
        rpc_upgrade_mode: bool = false,
        /// The suites allowed with TLS 1.2, with commas between. Empty is all.
        tls_cipher_suites: String = String::new(),
        tls_min_version: TlsVersion = TlsVersion::Tls12,
        /// Whether callers of the API need a certificate.
        verify_https_client: bool = false,
        /// Whether another agent's certificate must name its role and this region.
        verify_server_hostname: bool = false,
    }
}

/// A version of TLS.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TlsVersion {
    /// 1.0 or 1.1, which Yurta does not speak.
    Obsolete,
    Tls12,
    Tls13,
}

impl Scalar for TlsVersion {
    fn parse(value: &Value) -> Result<Self, Mismatch> {
        match value.to_text()?.as_str() {
            "tls10" | "tls11" => Ok(Self::Obsolete),
            "tls12" => Ok(Self::Tls12),
            "tls13" => Ok(Self::Tls13),
            _ => Err(value.mismatch("\"tls12\" or \"tls13\"")),
        }
    }
}

pub(crate) fn check(tls: &Tls, reader: &mut Reader) {
    let verifies_callers = tls.http && tls.verify_https_client;
    for (key, is_on) in [("tls.http", tls.http), ("tls.rpc", tls.rpc)] {
        let has_pair = tls.cert_file.is_some() && tls.key_file.is_some();
        reader.require(!is_on || has_pair, key, "needs `cert_file` and `key_file`: see `yurta tls`");
    }
    for (key, is_on) in [("tls.verify_https_client", verifies_callers), ("tls.rpc", tls.rpc)] {
        reader.require(!is_on || tls.ca_file.is_some(), key, "needs `ca_file`, to tell whom to trust");
    }
    for (key, is_on, needed, has_needed) in [
        ("tls.verify_https_client", tls.verify_https_client, "tls.http", tls.http),
        ("tls.verify_server_hostname", tls.verify_server_hostname, "tls.rpc", tls.rpc),
        ("tls.rpc_upgrade_mode", tls.rpc_upgrade_mode, "tls.rpc", tls.rpc),
    ] {
        reader.warn_if(is_on && !has_needed, key, &format!("has no effect without `{needed}`"));
    }
    let is_obsolete = tls.tls_min_version == TlsVersion::Obsolete;
    reader.warn_if(is_obsolete, "tls.tls_min_version", "is raised to 1.2, the oldest that Yurta speaks");
}
