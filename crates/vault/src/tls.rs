//! Makes the HTTP client that a `vault` block describes.

use std::net::IpAddr;
use std::path::{Path, PathBuf};

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Certificate, ClientBuilder, Identity, Url};
use yurta_config::VaultConfig;

use crate::Error;
use crate::error::causes;

/// The client, and the URL to give it. It reads the block's files.
pub(crate) fn connector(config: &VaultConfig) -> Result<(reqwest::Client, Url), Error> {
    let mut url = Url::parse(config.url()).map_err(|error| Error::Config(format!("`address`: {error}")))?;
    let mut builder = ClientBuilder::new().redirect(reqwest::redirect::Policy::none());
    let (authorities, is_plain) = (authorities(config)?, url.scheme() == "http");
    // A proxy would read the tokens of plain requests, and cannot reach this machine or dial an alias.
    if is_plain || is_loopback(&url) || !config.tls_server_name.is_empty() {
        builder = builder.no_proxy();
    }
    // Loading the system's authorities is slow, and fails on a machine that has none.
    if is_plain || config.tls_skip_verify || !authorities.is_empty() {
        builder = builder.tls_certs_only(authorities);
    }
    if let (Some(certificate), Some(key)) = (&config.cert_file, &config.key_file) {
        let identity = Identity::from_pem(&[read(certificate)?, read(key)?].join(&b'\n'));
        builder = builder.identity(identity.map_err(|error| unusable(certificate, causes(&error)))?);
    }
    if !is_plain && !config.tls_server_name.is_empty() {
        let host = host(&url).to_owned();
        let renamed = url.set_host(Some(&config.tls_server_name));
        renamed.map_err(|error| Error::Config(format!("`tls_server_name`: {error}")))?;
        builder = builder.dns_resolver(Alias { name: config.tls_server_name.to_lowercase(), host });
    }
    let built = builder.tls_danger_accept_invalid_certs(config.tls_skip_verify).build();
    Ok((built.map_err(|error| Error::Config(causes(&error)))?, url))
}

fn host(url: &Url) -> &str {
    url.host_str().unwrap_or_default().trim_matches(['[', ']'])
}

fn is_loopback(url: &Url) -> bool {
    host(url) == "localhost" || host(url).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

fn authorities(config: &VaultConfig) -> Result<Vec<Certificate>, Error> {
    let mut found = Vec::new();
    for place in config.ca_file.iter().chain(&config.ca_path) {
        let before = found.len();
        for file in files_at(place).map_err(|error| unusable(place, error))? {
            let bundle = Certificate::from_pem_bundle(&read(&file)?);
            found.extend(bundle.map_err(|error| unusable(&file, causes(&error)))?);
        }
        if found.len() == before {
            return Err(unusable(place, "it holds no certificate in PEM form"));
        }
    }
    Ok(found)
}

fn files_at(place: &Path) -> std::io::Result<Vec<PathBuf>> {
    if !place.is_dir() {
        return Ok(vec![place.to_owned()]);
    }
    let all = place.read_dir()?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    Ok(all.into_iter().filter(|path| path.is_file()).collect())
}

fn read(file: &Path) -> Result<Vec<u8>, Error> {
    std::fs::read(file).map_err(|error| unusable(file, error))
}

fn unusable(file: &Path, cause: impl std::fmt::Display) -> Error {
    Error::Config(format!("{}: {cause}", file.display()))
}

/// Dials `host` for `name`, so that TLS asks for and checks that name.
struct Alias {
    name: String,
    host: String,
}

impl Resolve for Alias {
    fn resolve(&self, name: Name) -> Resolving {
        let host = if name.as_str() == self.name { self.host.clone() } else { name.as_str().to_owned() };
        Box::pin(async move { Ok(Box::new(tokio::net::lookup_host((host, 0)).await?) as Addrs) })
    }
}
