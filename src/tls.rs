//! `yurta tls`: an authority and certificates for a cluster.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::net::IpAddr;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use clap::{ArgGroup, Args, Subcommand, value_parser};
use yurta_tls::{Certificate, DOMAIN, Issued, NewAuthority, NewCertificate, Role};

use crate::error::Error;
use crate::say;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Make or describe a certificate authority
    #[command(subcommand)]
    Ca(AuthorityCommand),
    /// Make or describe a certificate
    #[command(subcommand)]
    Cert(CertificateCommand),
}

#[derive(Subcommand)]
pub(crate) enum AuthorityCommand {
    /// Write a new authority and its key to the current folder
    Create(Box<AuthorityFlags>),
    /// Describe an authority's certificate
    Info { file: PathBuf },
}

#[derive(Subcommand)]
pub(crate) enum CertificateCommand {
    /// Write a new certificate and its key to the current folder
    Create(CertificateFlags),
    /// Describe a certificate
    Info { file: PathBuf },
}

#[derive(Args)]
pub(crate) struct AuthorityFlags {
    /// How long it is valid
    #[arg(long, default_value_t = 1825, value_parser = value_parser!(u16).range(1..))]
    days: u16,
    /// The cluster's domain, which also names the files
    #[arg(long, default_value = DOMAIN, value_parser = name_part)]
    domain: String,
    /// Let it vouch only for the domain and localhost
    #[arg(long)]
    name_constraint: bool,
    /// Another domain that it may vouch for; repeatable
    #[arg(long, value_name = "DOMAIN", requires = "name_constraint")]
    additional_domain: Vec<String>,
    /// Its name [default: "Yurta Agent CA" and its serial number]
    #[arg(long, value_name = "NAME")]
    common_name: Option<String>,
    /// The country of its owner
    #[arg(long)]
    country: Option<String>,
    /// The province of its owner
    #[arg(long)]
    province: Option<String>,
    /// The town of its owner
    #[arg(long)]
    locality: Option<String>,
    /// The street address of its owner
    #[arg(long, value_name = "ADDRESS")]
    street_address: Option<String>,
    /// The postal code of its owner
    #[arg(long, value_name = "CODE")]
    postal_code: Option<String>,
    /// Its owner
    #[arg(long)]
    organization: Option<String>,
    /// The department of its owner
    #[arg(long, value_name = "UNIT")]
    organizational_unit: Option<String>,
}

#[derive(Args)]
#[command(group(ArgGroup::new("role").required(true).args(["server", "client", "cli"])))]
pub(crate) struct CertificateFlags {
    /// For a server, which may also run tasks
    #[arg(long)]
    server: bool,
    /// For a node
    #[arg(long)]
    client: bool,
    /// For a caller of the API
    #[arg(long)]
    cli: bool,
    /// The region that it is good in
    #[arg(long, default_value = "global", value_parser = name_part)]
    region: String,
    /// The cluster's domain, which also names the files
    #[arg(long, default_value = DOMAIN, value_parser = name_part)]
    domain: String,
    /// How long it is valid
    #[arg(long, default_value_t = 365, value_parser = value_parser!(u16).range(1..))]
    days: u16,
    /// The authority's certificate
    #[arg(long, value_name = "FILE", default_value = "#DOMAIN#-agent-ca.pem")]
    ca: String,
    /// The authority's key
    #[arg(long, value_name = "FILE", default_value = "#DOMAIN#-agent-ca-key.pem")]
    key: String,
    /// Another name that callers reach the API by; repeatable
    #[arg(long, value_name = "NAME")]
    additional_dnsname: Vec<String>,
    /// Another address that callers reach the API by; repeatable
    #[arg(long, value_name = "IP")]
    additional_ipaddress: Vec<IpAddr>,
}

/// Text that goes into both a DNS name and a file's name.
fn name_part(text: &str) -> Result<String, &'static str> {
    let fits = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    fits.then(|| text.to_owned()).ok_or("use letters, digits, dashes, underscores and dots")
}

pub(crate) fn run(command: Command) -> Result<(), Error> {
    match command {
        Command::Ca(AuthorityCommand::Create(flags)) => create_authority(*flags),
        Command::Cert(CertificateCommand::Create(flags)) => create_certificate(flags),
        Command::Ca(AuthorityCommand::Info { file }) => {
            describe(&file, |read| vec![("Permitted DNS Domains", list(&read.permitted_domains))])
        }
        Command::Cert(CertificateCommand::Info { file }) => describe(&file, |read| {
            vec![("DNS Names", list(&read.dns_names)), ("IP Addresses", list(&read.ip_addresses))]
        }),
    }
}

fn create_authority(flags: AuthorityFlags) -> Result<(), Error> {
    let mut permitted_domains = flags.additional_domain;
    if flags.name_constraint {
        permitted_domains.splice(..0, [flags.domain.clone(), "localhost".into()]);
    }
    let wanted = NewAuthority {
        days: flags.days,
        permitted_domains,
        common_name: flags.common_name,
        country: flags.country,
        province: flags.province,
        locality: flags.locality,
        street_address: flags.street_address,
        postal_code: flags.postal_code,
        organization: flags.organization,
        organizational_unit: flags.organizational_unit,
    };
    save(&wanted.issue()?, &format!("{}-agent-ca", flags.domain), "CA certificate")
}

fn create_certificate(flags: CertificateFlags) -> Result<(), Error> {
    let (role, title) = match (flags.server, flags.client) {
        (true, _) => (Role::Server, "Server certificate"),
        (_, true) => (Role::Client, "Client certificate"),
        _ => (Role::Cli, "CLI certificate"),
    };
    let [ca, key] = [flags.ca, flags.key].map(|path| PathBuf::from(path.replace("#DOMAIN#", &flags.domain)));
    let stem = format!("{}-{}-{}", flags.region, role.label(), flags.domain);
    let wanted = NewCertificate {
        role,
        region: flags.region,
        domain: flags.domain,
        days: flags.days,
        dns_names: flags.additional_dnsname,
        ip_addresses: flags.additional_ipaddress,
    };
    save(&wanted.issue(&ca, &key)?, &stem, title)?;
    if role == Role::Server {
        say("==> Whoever holds this key can give work to every node: put it on servers only.");
    }
    Ok(())
}

/// Writes both files, or neither.
fn save(issued: &Issued, stem: &str, title: &str) -> Result<(), Error> {
    let (certificate, key) = (format!("{stem}.pem"), format!("{stem}-key.pem"));
    write_new(&certificate, &issued.certificate, 0o644)?;
    write_new(&key, &issued.key, 0o600).inspect_err(|_| drop(std::fs::remove_file(&certificate)))?;
    say(format_args!("==> {title} saved to: {certificate}\n==> {title} key saved to: {key}"));
    Ok(())
}

fn write_new(name: &str, text: &str, mode: u32) -> Result<(), Error> {
    let failed = |source: io::Error| match source.kind() {
        io::ErrorKind::AlreadyExists => Error::Exists(name.to_owned()),
        _ => Error::Write { name: name.to_owned(), source },
    };
    let mut file = OpenOptions::new().write(true).create_new(true).mode(mode).open(name).map_err(failed)?;
    let written = file.write_all(text.as_bytes()).and_then(|()| file.sync_all());
    written.inspect_err(|_| drop(std::fs::remove_file(name))).map_err(failed)
}

fn describe(file: &Path, more: fn(&Certificate) -> Vec<(&'static str, String)>) -> Result<(), Error> {
    let read = Certificate::read(file)?;
    let more = more(&read);
    let mut rows = vec![
        ("Serial Number", read.serial),
        ("Issuer CN", read.issuer),
        ("Common Name", read.subject),
        ("Expiry Date", read.expires.strftime("%F %T +0000 UTC").to_string()),
    ];
    rows.extend(more);
    let width = rows.iter().map(|(label, _)| label.len()).max().unwrap_or_default();
    for (label, value) in rows {
        say(format_args!("{label:width$}  {}", value.replace(char::is_control, "?")));
    }
    Ok(())
}

fn list(items: &[impl ToString]) -> String {
    format!("[{}]", items.iter().map(ToString::to_string).collect::<Vec<_>>().join(" "))
}
