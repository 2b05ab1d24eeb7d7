//! Makes an authority, and certificates from it.

use std::net::{IpAddr, Ipv4Addr};
use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, GeneralSubtree,
    IsCa, Issuer, KeyPair, KeyUsagePurpose, NameConstraints, SanType, SerialNumber,
};
use rustls::pki_types::DnsName;

use crate::trust::{End, Trust};
use crate::{Certificate, Error, Flaw, Role, files};

const DAY: Duration = Duration::from_secs(24 * 3600);
/// A new certificate must be good at once on a machine whose clock is a little behind.
const CLOCK_SKEW: Duration = Duration::from_secs(300);
const STREET_ADDRESS: [u64; 4] = [2, 5, 4, 9];
const POSTAL_CODE: [u64; 4] = [2, 5, 4, 17];

/// A new certificate and its ECDSA P-256 key, in PEM form.
pub struct Issued {
    pub certificate: String,
    pub key: String,
}

/// An authority to make. What is `None` is left out of its name.
#[derive(Default)]
pub struct NewAuthority {
    pub days: u16,
    /// The only domains that it may vouch for. Empty is any.
    pub permitted_domains: Vec<String>,
    /// By default, one that is unique.
    pub common_name: Option<String>,
    pub country: Option<String>,
    pub province: Option<String>,
    pub locality: Option<String>,
    pub street_address: Option<String>,
    pub postal_code: Option<String>,
    pub organization: Option<String>,
    pub organizational_unit: Option<String>,
}

/// A certificate to make.
pub struct NewCertificate {
    pub role: Role,
    pub region: String,
    pub domain: String,
    pub days: u16,
    /// Beside the role's name and `localhost`.
    pub dns_names: Vec<String>,
    /// Beside 127.0.0.1, which an agent's certificate always has.
    pub ip_addresses: Vec<IpAddr>,
}

impl NewAuthority {
    /// Makes it, signed by itself.
    pub fn issue(self) -> Result<Issued, Error> {
        let (mut params, serial) = blank(self.days);
        for (kind, value) in [
            (DnType::CountryName, self.country),
            (DnType::StateOrProvinceName, self.province),
            (DnType::LocalityName, self.locality),
            (DnType::from_oid(&STREET_ADDRESS), self.street_address),
            (DnType::from_oid(&POSTAL_CODE), self.postal_code),
            (DnType::OrganizationName, self.organization),
            (DnType::OrganizationalUnitName, self.organizational_unit),
            (DnType::CommonName, self.common_name.or(Some(format!("Yurta Agent CA {serial}")))),
        ] {
            if let Some(value) = value {
                params.distinguished_name.push(kind, value);
            }
        }
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages.extend([KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign]);
        self.permitted_domains.iter().try_for_each(|domain| check_name(domain))?;
        params.name_constraints = (!self.permitted_domains.is_empty()).then(|| NameConstraints {
            permitted_subtrees: self.permitted_domains.into_iter().map(GeneralSubtree::DnsName).collect(),
            excluded_subtrees: Vec::new(),
        });
        let key = KeyPair::generate()?;
        Ok(Issued { certificate: params.self_signed(&key)?.pem(), key: key.serialize_pem() })
    }
}

impl NewCertificate {
    /// Makes it, and checks that the authority in these files will be believed about it.
    pub fn issue(self, ca_file: &Path, ca_key_file: &Path) -> Result<Issued, Error> {
        let issuer = read_issuer(ca_file, ca_key_file)?;
        let (mut params, _) = blank(self.days);
        let name = self.role.name(&self.region, &self.domain);
        params.distinguished_name.push(DnType::CommonName, name.as_str());
        for name in [name, "localhost".into()].into_iter().chain(self.dns_names) {
            check_name(name.strip_prefix("*.").unwrap_or(&name))?;
            params.subject_alt_names.push(SanType::DnsName(name.try_into()?));
        }
        let loopback = (self.role != Role::Cli).then_some(Ipv4Addr::LOCALHOST.into());
        params
            .subject_alt_names
            .extend(loopback.into_iter().chain(self.ip_addresses).map(SanType::IpAddress));
        params.extended_key_usages.push(ExtendedKeyUsagePurpose::ClientAuth);
        params
            .extended_key_usages
            .extend((self.role != Role::Cli).then_some(ExtendedKeyUsagePurpose::ServerAuth));
        params.is_ca = IsCa::ExplicitNoCa;
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        let certificate = params.signed_by(&key, &issuer)?;
        let verdict =
            Trust::read(ca_file, Timestamp::now())?.verify(&[certificate.der().clone()], End::Dialling);
        verdict.map_err(|error| Flaw::CannotVouch(error).of(ca_file))?;
        Ok(Issued { certificate: certificate.pem(), key: key.serialize_pem() })
    }
}

fn read_issuer(ca_file: &Path, key_file: &Path) -> Result<Issuer<'static, KeyPair>, Error> {
    let authority = Certificate::read(ca_file)?;
    authority.check_dates(Timestamp::now()).map_err(|flaw| flaw.of(ca_file))?;
    if !authority.is_authority {
        return Err(Flaw::NotAnAuthority.of(ca_file));
    }
    let key = KeyPair::try_from(&files::key(key_file)?).map_err(|_| Flaw::NoKey.of(key_file))?;
    if key.public_key_raw() != authority.public_key {
        return Err(Flaw::OtherKey(ca_file.to_owned()).of(key_file));
    }
    Ok(Issuer::from_ca_cert_der(&authority.der, key)?)
}

fn check_name(name: &str) -> Result<(), Error> {
    DnsName::try_from(name).map(drop).map_err(|_| Error::Name(name.to_owned()))
}

/// A nameless certificate that is good from now on, and its random serial number.
fn blank(days: u16) -> (CertificateParams, u128) {
    let now = rcgen::date_time_ymd(1970, 1, 1) + Timestamp::now().as_duration().unsigned_abs();
    let serial = rand::random();
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.serial_number = Some(SerialNumber::from_slice(&u128::to_be_bytes(serial)));
    (params.not_before, params.not_after) = (now - CLOCK_SKEW, now + DAY * days.into());
    params.key_usages.push(KeyUsagePurpose::DigitalSignature);
    (params, serial)
}
