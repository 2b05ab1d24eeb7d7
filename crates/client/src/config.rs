//! Where the agent is, and who is calling.

use std::path::PathBuf;

/// The settings of a [`Client`](crate::Client). `None` leaves a setting to its default.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Config {
    /// An `http://`, `https://` or `unix://` URL. The default is `http://127.0.0.1:4646`.
    pub address: Option<String>,
    pub region: Option<String>,
    pub namespace: Option<String>,
    /// The secret of an ACL token.
    pub token: Option<String>,
    /// `user:password`, for a proxy in front of the agent.
    pub http_auth: Option<String>,
    pub tls: TlsConfig,
}

/// How to secure an `https://` address.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TlsConfig {
    /// A PEM file of authorities to trust in place of the system's.
    pub ca_cert: Option<PathBuf>,
    /// A folder of such files, used if there is no `ca_cert`.
    pub ca_path: Option<PathBuf>,
    pub client_cert: Option<PathBuf>,
    pub client_key: Option<PathBuf>,
    /// The name that the agent's certificate must have, if not the host of the address.
    pub server_name: Option<String>,
    pub skip_verify: bool,
}

impl Config {
    /// The settings in this process's `NOMAD_*` variables.
    pub fn from_env() -> Self {
        Self::from_variables(|name| std::env::var(name).ok())
    }

    fn from_variables(lookup: impl Fn(&str) -> Option<String>) -> Self {
        let text = |name| lookup(name).filter(|value| !value.is_empty());
        let path = |name| text(name).map(PathBuf::from);
        Self {
            address: text("NOMAD_ADDR"),
            region: text("NOMAD_REGION"),
            namespace: text("NOMAD_NAMESPACE"),
            token: text("NOMAD_TOKEN"),
            http_auth: text("NOMAD_HTTP_AUTH"),
            tls: TlsConfig {
                ca_cert: path("NOMAD_CACERT"),
                ca_path: path("NOMAD_CAPATH"),
                client_cert: path("NOMAD_CLIENT_CERT"),
                client_key: path("NOMAD_CLIENT_KEY"),
                server_name: text("NOMAD_TLS_SERVER_NAME"),
                skip_verify: text("NOMAD_SKIP_VERIFY")
                    .is_some_and(|value| matches!(value.to_lowercase().as_str(), "1" | "t" | "true")),
            },
        }
    }

    /// The address in force.
    pub fn address(&self) -> &str {
        self.address.as_deref().unwrap_or("http://127.0.0.1:4646")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_empty_variable_is_not_set() {
        let config = Config::from_variables(|name| match name {
            "NOMAD_NAMESPACE" => Some("shop".into()),
            "NOMAD_SKIP_VERIFY" => Some("false".into()),
            _ => Some(String::new()),
        });
        assert!(config == Config { namespace: Some("shop".into()), ..Config::default() });
        assert_eq!(config.address(), "http://127.0.0.1:4646");
    }
}
