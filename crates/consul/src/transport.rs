//! Turns a `consul` block into a way to reach Consul.

use std::path::Path;

use reqwest::{Certificate, ClientBuilder, Identity, Url, redirect};
use yurta_config::ConsulConfig;

use crate::SetupError;
use crate::error::root_cause;

/// A connection pool, and the URL that routes are relative to.
pub(crate) struct Transport {
    pub(crate) http: reqwest::Client,
    pub(crate) base: Url,
    /// The address for messages, without any password that it held.
    pub(crate) address: String,
}

impl Transport {
    pub(crate) fn new(config: &ConsulConfig) -> Result<Self, SetupError> {
        let given = config.address.as_str();
        let socket = given.strip_prefix("unix://");
        let scheme = if config.ssl { "https" } else { "http" };
        let url = match socket {
            Some(_) => format!("{scheme}://localhost"),
            // As in Consul's own tools, `ssl` wins over a plain scheme.
            None if given.starts_with("https://") => given.to_owned(),
            None => format!("{scheme}://{}", given.strip_prefix("http://").unwrap_or(given)),
        };
        let base = Url::parse(&url).map_err(|_| SetupError::Address(given.to_owned()))?;
        let mut address = base.origin().ascii_serialization();
        // A redirect or a proxy would carry the token to somewhere that the operator did not name.
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("Yurta/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .no_proxy()
            .connect_timeout(config.timeout);
        if let Some(path) = socket {
            (builder, address) = (builder.unix_socket(path), given.to_owned());
        }
        builder =
            if base.scheme() == "https" { secure(builder, config)? } else { builder.tls_certs_only([]) };
        let http = builder.build().map_err(|error| SetupError::Tls(root_cause(&error)))?;
        Ok(Self { http, base, address })
    }
}

fn secure(mut builder: ClientBuilder, config: &ConsulConfig) -> Result<ClientBuilder, SetupError> {
    if let Some(path) = &config.ca_file {
        let authorities = Certificate::from_pem_bundle(&read(path)?).unwrap_or_default();
        if authorities.is_empty() {
            return Err(SetupError::File { path: path.clone(), cause: "it holds no PEM certificate".into() });
        }
        builder = builder.tls_certs_only(authorities);
    }
    if let (Some(certificate), Some(key)) = (&config.cert_file, &config.key_file) {
        let identity = Identity::from_pem(&[read(certificate)?, read(key)?].join(&b'\n'));
        let unusable = |error| SetupError::File { path: key.clone(), cause: root_cause(&error) };
        builder = builder.identity(identity.map_err(unusable)?);
    }
    Ok(builder.tls_danger_accept_invalid_certs(!config.verify_ssl))
}

pub(crate) fn read(path: &Path) -> Result<Vec<u8>, SetupError> {
    std::fs::read(path).map_err(|error| SetupError::File { path: path.into(), cause: error.to_string() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_written_as_for_consuls_own_tools() {
        for (address, ssl, meant) in [
            ("127.0.0.1:8500", false, "http://127.0.0.1:8500"),
            ("[::1]:8501", true, "https://[::1]:8501"),
            ("http://consul:8501", true, "https://consul:8501"),
            ("https://ann:hush@consul:8501", false, "https://consul:8501"),
            ("unix:///run/consul.sock", false, "unix:///run/consul.sock"),
        ] {
            let config =
                ConsulConfig { address: address.into(), ssl, verify_ssl: false, ..ConsulConfig::default() };
            assert_eq!(Transport::new(&config).unwrap().address, meant);
        }
    }
}
