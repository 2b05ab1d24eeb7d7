//! Reads certificates and keys.

use std::fs::File;
use std::io::Read;
use std::net::IpAddr;
use std::path::Path;

use jiff::Timestamp;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use x509_parser::extensions::GeneralName;

use crate::{Error, Flaw};

/// Several times a bundle of all public authorities.
const MAX_FILE_BYTES: u64 = 4 << 20;

/// A certificate, and what it says.
#[derive(Clone, Debug)]
pub struct Certificate {
    /// In decimal.
    pub serial: String,
    /// The common name of its authority.
    pub issuer: String,
    /// Its whole distinguished name.
    pub subject: String,
    pub expires: Timestamp,
    pub dns_names: Vec<String>,
    pub ip_addresses: Vec<IpAddr>,
    /// The domains that an authority is confined to. Empty is any.
    pub permitted_domains: Vec<String>,
    pub(crate) starts: Timestamp,
    pub(crate) is_authority: bool,
    pub(crate) public_key: Vec<u8>,
    pub(crate) der: CertificateDer<'static>,
}

impl Certificate {
    /// The first certificate in a PEM file.
    pub fn read(path: &Path) -> Result<Self, Error> {
        certificates(path).map(|(first, _)| first)
    }

    pub(crate) fn parse(der: CertificateDer<'static>) -> Option<Self> {
        let (_, parsed) = x509_parser::parse_x509_certificate(&der).ok()?;
        let names = parsed.subject_alternative_name().ok()?;
        let names = || names.iter().flat_map(|names| &names.value.general_names);
        let constraints = parsed.name_constraints().ok()?;
        let permitted =
            constraints.iter().flat_map(|limits| limits.value.permitted_subtrees.iter().flatten());
        let issuer = parsed.issuer().iter_common_name().find_map(|name| name.as_str().ok());
        let time = |time: x509_parser::time::ASN1Time| {
            // Authorities write the last second of the year 9999 for "never", which is out of range.
            Timestamp::from_second(time.timestamp()).unwrap_or(Timestamp::MAX)
        };
        Some(Self {
            serial: parsed.serial.to_string(),
            issuer: issuer.unwrap_or_default().to_owned(),
            subject: parsed.subject().to_string(),
            expires: time(parsed.validity().not_after),
            dns_names: names().filter_map(dns_name).collect(),
            ip_addresses: names().filter_map(ip_address).collect(),
            permitted_domains: permitted.filter_map(|subtree| dns_name(&subtree.base)).collect(),
            starts: time(parsed.validity().not_before),
            is_authority: parsed.is_ca(),
            public_key: parsed.public_key().subject_public_key.data.to_vec(),
            der: der.clone(),
        })
    }

    pub(crate) fn check_dates(&self, now: Timestamp) -> Result<(), Flaw> {
        if now > self.expires {
            Err(Flaw::Expired(self.expires))
        } else if now < self.starts {
            Err(Flaw::Early(self.starts))
        } else {
            Ok(())
        }
    }
}

fn dns_name(name: &GeneralName) -> Option<String> {
    if let GeneralName::DNSName(name) = name { Some((*name).to_owned()) } else { None }
}

fn ip_address(name: &GeneralName) -> Option<IpAddr> {
    let GeneralName::IPAddress(bytes) = *name else { return None };
    <[u8; 4]>::try_from(bytes).map(IpAddr::from).or(<[u8; 16]>::try_from(bytes).map(IpAddr::from)).ok()
}

/// The first certificate of a file, and the others.
pub(crate) fn certificates(path: &Path) -> Result<(Certificate, Vec<Certificate>), Error> {
    let all: Option<Vec<_>> =
        CertificateDer::pem_slice_iter(&read(path)?).map(|der| Certificate::parse(der.ok()?)).collect();
    let mut all = all.unwrap_or_default().into_iter();
    Ok((all.next().ok_or_else(|| Flaw::NoCertificate.of(path))?, all.collect()))
}

pub(crate) fn key(path: &Path) -> Result<PrivateKeyDer<'static>, Error> {
    PrivateKeyDer::from_pem_slice(&read(path)?).map_err(|_| Flaw::NoKey.of(path))
}

fn read(path: &Path) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(MAX_FILE_BYTES).read_to_end(&mut bytes)) {
        Ok(length) if length as u64 == MAX_FILE_BYTES => {
            Err(Flaw::Unreadable(std::io::ErrorKind::FileTooLarge.into()).of(path))
        }
        Ok(_) => Ok(bytes),
        Err(error) => Err(Flaw::Unreadable(error).of(path)),
    }
}
