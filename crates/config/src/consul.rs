//! The `consul` blocks: one for each Consul cluster that the agent may talk to.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use yurta_hcl::{Diagnostic, Mismatch, Value};

use crate::address::template;
use crate::machine::Network;
use crate::reader::{Item, Reader, Setting, section};
use crate::scalar::{Scalar, interval, seconds};
use crate::{AgentConfig, IdentityConfig};

const DEFAULT: &str = "default";

section! {
    /// One `consul` block.
    pub struct ConsulConfig {
        /// The name that jobs give as their `cluster`.
        name: String = DEFAULT.into(),
        /// `host:port`, with or without a scheme, or `unix:///path`. Its templates have been expanded.
        address: String = "127.0.0.1:8500".into(),
        /// `user:password`, for HTTP basic authentication.
        auth: Option<Sensitive> = None,
        /// The agent's own ACL token.
        token: Option<Sensitive> = None,
        namespace: Option<String> = None,
        /// The longest that a request may take, apart from the wait of a blocking query.
        timeout: Duration = seconds(5) => interval,
        ssl: bool = false,
        verify_ssl: bool = true,
        ca_file: Option<PathBuf> = None,
        cert_file: Option<PathBuf> = None,
        key_file: Option<PathBuf> = None,
        /// Whether Connect-native tasks are given the TLS settings above.
        share_ssl: bool = true,
        /// Where sidecars reach Consul. Unless set, it is the host of `address` and the port that Consul names.
        grpc_address: Option<String> = None,
        grpc_ca_file: Option<PathBuf> = None,
        /// Whether the agent registers itself as a service.
        auto_advertise: bool = true,
        /// Whether the agent's own checks aim at the advertised addresses, and not the bound ones.
        checks_use_advertise: bool = false,
        /// Added to the agent's own services.
        tags: Vec<String> = Vec::new(),
        server_service_name: String = "nomad".into(),
        server_http_check_name: String = "Nomad Server HTTP Check".into(),
        server_rpc_check_name: String = "Nomad Server RPC Check".into(),
        server_serf_check_name: String = "Nomad Server Serf Check".into(),
        server_failures_before_critical: u32 = 0,
        server_failures_before_warning: u32 = 0,
        /// Whether a server with no leader looks for other servers in Consul.
        server_auto_join: bool = true,
        client_service_name: String = "nomad-client".into(),
        client_http_check_name: String = "Nomad Client HTTP Check".into(),
        client_failures_before_critical: u32 = 0,
        client_failures_before_warning: u32 = 0,
        /// Whether a client that reaches no server looks for servers in Consul.
        client_auto_join: bool = true,
        /// The auth method that a service's identity logs in to.
        service_auth_method: String = "nomad-workloads".into(),
        /// The auth method that a task's identity logs in to.
        task_auth_method: String = "nomad-workloads".into(),
        /// Given to each Consul service that declares no identity.
        service_identity: Option<IdentityConfig> = None,
        /// Given to each task that uses Consul and declares no identity for it.
        task_identity: Option<IdentityConfig> = None,
    }
    derived {
        /// From `CONSUL_PARTITION`.
        partition: Option<String>,
        /// From `CONSUL_HTTP_TOKEN_FILE`. It counts only where there is no `token`.
        token_file: Option<PathBuf>,
    }
}

impl ConsulConfig {
    /// As in Consul's own tools, `ssl` and the address's scheme can each turn it on.
    pub fn uses_tls(&self) -> bool {
        self.ssl || self.address.starts_with("https://")
    }
}

impl AgentConfig {
    /// Whether the agent may look for Consul of its own accord. `fingerprint.denylist` says no, even for a server.
    pub fn looks_for_consul(&self) -> bool {
        self.client.options.allows_fingerprint("consul")
    }
}

/// A setting that must not reach a log.
#[derive(Clone, PartialEq, Eq)]
pub struct Sensitive(pub String);

impl fmt::Debug for Sensitive {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("<hidden>")
    }
}

impl Scalar for Sensitive {
    fn parse(value: &Value) -> Result<Self, Mismatch> {
        value.to_text().map(Self)
    }
}

/// Every `consul` block. The one named `default` is always there.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ConsulClusters {
    /// The cluster of jobs that name none, in which agents also find each other.
    pub default: ConsulConfig,
    named: BTreeMap<String, ConsulConfig>,
}

impl ConsulClusters {
    /// The cluster that a job calls `name`.
    pub fn get(&self, name: &str) -> Option<&ConsulConfig> {
        if name.is_empty() || name == DEFAULT { Some(&self.default) } else { self.named.get(name) }
    }

    /// All of them, the default first.
    pub fn iter(&self) -> impl Iterator<Item = &ConsulConfig> {
        std::iter::once(&self.default).chain(self.named.values())
    }

    /// Takes what Consul's own variables say as the start that files and flags are laid over.
    pub(crate) fn inherit(&mut self, variable: impl Fn(&str) -> Option<String>, reader: &mut Reader) {
        let text = |name: &str| variable(name).filter(|value| !value.is_empty());
        let path = |name: &str| text(name).map(PathBuf::from);
        let mut switch = |name: &str, otherwise: bool| match text(name).map(|it| it.to_lowercase()).as_deref()
        {
            None => otherwise,
            Some("1" | "t" | "true") => true,
            Some("0" | "f" | "false") => false,
            Some(other) => {
                let message = format!("{name} must be true or false, but is {other:?}");
                reader.diagnostics.push(Diagnostic::error(message));
                otherwise
            }
        };
        let start = ConsulConfig::default();
        self.default = ConsulConfig {
            address: text("CONSUL_HTTP_ADDR").unwrap_or(start.address),
            auth: text("CONSUL_HTTP_AUTH").map(Sensitive),
            token: text("CONSUL_HTTP_TOKEN").map(Sensitive),
            token_file: path("CONSUL_HTTP_TOKEN_FILE"),
            namespace: text("CONSUL_NAMESPACE"),
            partition: text("CONSUL_PARTITION"),
            ssl: switch("CONSUL_HTTP_SSL", start.ssl),
            verify_ssl: switch("CONSUL_HTTP_SSL_VERIFY", start.verify_ssl),
            ca_file: path("CONSUL_CACERT"),
            cert_file: path("CONSUL_CLIENT_CERT"),
            key_file: path("CONSUL_CLIENT_KEY"),
            grpc_address: text("CONSUL_GRPC_ADDR"),
            grpc_ca_file: path("CONSUL_GRPC_CACERT"),
            ..start
        };
    }

    /// Expands the templates in addresses, and reports what is wrong with each block.
    pub(crate) fn finish(&mut self, network: &Network, reader: &mut Reader) {
        for cluster in std::iter::once(&mut self.default).chain(self.named.values_mut()) {
            let addresses =
                [("address", Some(&mut cluster.address)), ("grpc_address", cluster.grpc_address.as_mut())];
            for (key, address) in addresses {
                let Some(address) = address else { continue };
                match template::expand(address, &network.interfaces) {
                    Ok(expanded) => *address = expanded,
                    Err(error) => {
                        reader.require(false, &format!("consul.{key}"), &format!("cannot be used: {error}"))
                    }
                }
            }
            let scheme = cluster.address.split_once("://").map(|(scheme, _)| scheme);
            reader.require(
                scheme.is_none_or(|scheme| ["http", "https", "unix"].contains(&scheme)),
                "consul.address",
                "must be like \"127.0.0.1:8500\", \"https://consul:8501\" or \"unix:///run/consul.sock\"",
            );
            let (has_certificate, has_key) = (cluster.cert_file.is_some(), cluster.key_file.is_some());
            reader.require(has_key || !has_certificate, "consul.cert_file", "needs a `key_file`");
            reader.require(has_certificate || !has_key, "consul.key_file", "needs a `cert_file`");
            let is_word = cluster.name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
            reader.require(is_word, "consul.name", "must be letters, digits, dashes and underscores");
        }
    }
}

impl Setting for ConsulClusters {
    #[cfg(test)]
    fn keys(path: &str) -> Vec<String> {
        ConsulConfig::keys(path)
    }

    /// A block is laid over the earlier ones with the same `name`.
    fn set(&mut self, item: Item<'_>, reader: &mut Reader) {
        let Some(body) = reader.body(item) else { return };
        let name = body.attribute("name").and_then(|name| name.value.as_ref()?.to_text().ok());
        match name.filter(|name| !name.is_empty() && name != DEFAULT) {
            Some(name) => reader.section(self.named.entry(name).or_default(), body),
            None => reader.section(&mut self.default, body),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Overrides;
    use crate::load::Loader;

    fn read(variables: &[(&str, &str)], text: &str) -> Result<ConsulClusters, String> {
        let mut loader = Loader::new(Overrides { dev: true, ..Overrides::default() });
        loader.inherit(|name| {
            variables.iter().find(|(known, _)| *known == name).map(|(_, value)| (*value).into())
        });
        loader.add("agent.hcl", text);
        let network = Network { interfaces: Vec::new(), look_up: |_| None };
        loader.finish(&network).map(|loaded| loaded.config.consul).map_err(|error| error.to_string())
    }

    #[test]
    fn blocks_merge_by_name() {
        let text = r#"
            consul { address = "127.0.0.1:1" }
            consul { name = "east", address = "127.0.0.1:2" }
            consul { name = "default", ssl = true }
            consul { name = "east", tags = ["a"] }"#;
        let clusters = read(&[], text).unwrap();
        let facts: Vec<_> =
            clusters.iter().map(|it| (&*it.name, &*it.address, it.ssl, it.tags.len())).collect();
        assert_eq!(facts, [("default", "127.0.0.1:1", true, 0), ("east", "127.0.0.1:2", false, 1)]);
        assert!(clusters.get("west").is_none());
    }

    #[test]
    fn a_block_with_two_names_is_found_by_the_last() {
        let clusters = read(&[], r#"consul { name = "east", name = "west" }"#).unwrap();
        assert_eq!(clusters.get("west").unwrap().name, "west");
        assert!(clusters.get("east").is_none());
    }

    #[test]
    fn a_file_wins_over_a_variable_and_a_token_is_never_shown() {
        let variables =
            [("CONSUL_HTTP_ADDR", "a:1"), ("CONSUL_HTTP_TOKEN", "hush"), ("CONSUL_HTTP_SSL", "1")];
        let consul = read(&variables, r#"consul { address = "b:1" }"#).unwrap().default;
        assert_eq!((&*consul.address, consul.ssl), ("b:1", true));
        assert_eq!(consul.token, Some(Sensitive("hush".into())));
        assert!(!format!("{consul:?}").contains("hush"));
    }

    #[test]
    fn mistakes_are_named() {
        assert!(read(&[("CONSUL_HTTP_SSL", "yes")], "").unwrap_err().contains("CONSUL_HTTP_SSL must be"));
        assert!(read(&[], r#"consul { cert_file = "a" }"#).unwrap_err().contains("needs a `key_file`"));
        assert!(
            read(&[], r#"consul { address = "ftp://a" }"#).unwrap_err().contains("`consul.address` must")
        );
    }
}
