//! Turns settings into a way to reach the agent.

use std::path::{Path, PathBuf};
use std::time::Duration;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Certificate, ClientBuilder, Identity, Url, redirect};

use crate::error::root_cause;
use crate::{ByteStream, Config, Error, Result, TlsConfig};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// A connection pool, and the URL that routes are relative to.
pub(crate) struct Transport {
    pub(crate) http: reqwest::Client,
    pub(crate) base: Url,
    /// The address for messages, without any password that it held.
    pub(crate) address: String,
    /// The `Host` header, where `base` has the certificate's name in place of the real host.
    pub(crate) host: Option<String>,
}

impl Transport {
    pub(crate) fn new(config: &Config) -> Result<Self> {
        let given = config.address();
        let unusable = || {
            Error::Config(format!("{given:?} is not an agent's address: give one like http://127.0.0.1:4646"))
        };
        // A redirect would carry the token to wherever it points.
        let mut builder = builder().redirect(redirect::Policy::none());
        let socket = given.strip_prefix("unix://");
        let mut base = Url::parse(socket.map_or(given, |_| "http://localhost")).map_err(|_| unusable())?;
        let mut address = base.origin().ascii_serialization();
        if let Some(path) = socket {
            (builder, address) = (builder.unix_socket(path), given.to_owned());
        }
        if is_loopback(&base) {
            builder = builder.no_proxy();
        }
        let mut host = None;
        match base.scheme() {
            // Loading the system's authorities takes longer than most commands do.
            "http" => builder = builder.tls_certs_only([]),
            "https" => builder = secure(builder, &config.tls)?,
            _ => return Err(unusable()),
        }
        if let Some(name) = &config.tls.server_name
            && base.scheme() == "https"
            && name != bare_host(&base)
        {
            builder = builder.no_proxy().dns_resolver(Alias(bare_host(&base).to_owned()));
            host = address.strip_prefix("https://").map(str::to_owned);
            if base.set_host(Some(name)).is_err() || base.domain().is_none() {
                return Err(Error::Config(format!("the TLS server name {name:?} is not a DNS name")));
            }
        }
        Ok(Self { http: build(builder)?, base, address, host })
    }
}

/// Fetches a URL that is not the agent's, so with none of its credentials.
pub async fn download(url: &str) -> Result<ByteStream> {
    let request = build(builder())?.get(url);
    let response = crate::client::send(request, url).await?;
    if !response.status().is_success() {
        // The body is a web page, not a reason.
        return Err(Error::Status { status: response.status(), message: String::new() });
    }
    Ok(crate::files::body(response, url.to_owned()))
}

fn builder() -> ClientBuilder {
    reqwest::Client::builder()
        .user_agent(concat!("Yurta/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        .http1_only()
}

fn build(builder: ClientBuilder) -> Result<reqwest::Client> {
    builder.build().map_err(|error| Error::Config(format!("cannot set up TLS: {}", root_cause(&error))))
}

fn bare_host(url: &Url) -> &str {
    url.host_str().unwrap_or_default().trim_matches(['[', ']'])
}

fn is_loopback(url: &Url) -> bool {
    let host = bare_host(url);
    host == "localhost" || host.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback())
}

fn secure(mut builder: ClientBuilder, tls: &TlsConfig) -> Result<ClientBuilder> {
    let authorities = match (&tls.ca_cert, &tls.ca_path) {
        (Some(file), _) => Some(vec![file.clone()]),
        (None, Some(folder)) => Some(files_in(folder).map_err(|error| unloadable(folder, &error))?),
        (None, None) => None,
    };
    if let Some(files) = authorities {
        let bundles = files.iter().map(|file| read_authorities(file)).collect::<Result<Vec<_>>>()?;
        builder = builder.tls_certs_only(bundles.into_iter().flatten());
    }
    match (&tls.client_cert, &tls.client_key) {
        (Some(cert), Some(key)) => {
            let pem = [read(cert)?, read(key)?].join(&b'\n');
            builder = builder.identity(Identity::from_pem(&pem).map_err(|error| unloadable(key, &error))?);
        }
        (None, None) => {}
        _ => return Err(Error::Config("a client certificate and its key must be given together".into())),
    }
    Ok(builder.tls_danger_accept_invalid_certs(tls.skip_verify))
}

fn files_in(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let paths = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    Ok(paths.into_iter().filter(|path| path.is_file()).collect())
}

fn read_authorities(path: &Path) -> Result<Vec<Certificate>> {
    let found = Certificate::from_pem_bundle(&read(path)?).map_err(|error| unloadable(path, &error))?;
    if found.is_empty() {
        return Err(Error::Certificate { path: path.into(), cause: "it holds no PEM certificate".into() });
    }
    Ok(found)
}

fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(|error| unloadable(path, &error))
}

fn unloadable(path: &Path, error: &(dyn std::error::Error + 'static)) -> Error {
    Error::Certificate { path: path.into(), cause: root_cause(error) }
}

/// Resolves every name to one host, so that a URL can carry the name that TLS must verify.
struct Alias(String);

impl Resolve for Alias {
    fn resolve(&self, _: Name) -> Resolving {
        let host = self.0.clone();
        Box::pin(async move { Ok(Box::new(tokio::net::lookup_host((host, 0)).await?) as Addrs) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn transport(address: &str, tls: TlsConfig) -> Result<Transport> {
        Transport::new(&Config { address: Some(address.into()), tls, ..Config::default() })
    }

    #[test]
    fn an_address_needs_a_known_scheme() {
        for address in ["127.0.0.1:4646", "localhost:4646", "ftp://127.0.0.1"] {
            assert!(matches!(transport(address, TlsConfig::default()), Err(Error::Config(_))), "{address}");
        }
    }

    #[test]
    fn messages_leave_out_a_password_in_the_address() {
        let transport = transport("http://ann:hush@127.0.0.1:1", TlsConfig::default()).unwrap();
        assert_eq!(transport.address, "http://127.0.0.1:1");
    }

    #[test]
    fn a_server_name_replaces_the_host_only_for_tls() {
        let named = |name: &str| {
            let tls = TlsConfig { server_name: Some(name.into()), skip_verify: true, ..TlsConfig::default() };
            transport("https://127.0.0.1:1", tls)
        };
        let transport = named("server.global.nomad").unwrap();
        assert_eq!(transport.base.as_str(), "https://server.global.nomad:1/");
        assert_eq!(transport.host.as_deref(), Some("127.0.0.1:1"));
        assert!(matches!(named("127.0.0.2"), Err(Error::Config(_))));
    }

    #[test]
    fn a_certificate_without_its_key_is_refused() {
        let tls = TlsConfig { client_cert: Some("cert.pem".into()), ..TlsConfig::default() };
        assert!(matches!(transport("https://127.0.0.1:1", tls), Err(Error::Config(_))));
    }
}
