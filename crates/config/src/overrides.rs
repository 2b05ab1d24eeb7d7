//! What the command line says, which wins over every file.

use std::path::PathBuf;

use yurta_hcl::Diagnostic;

use crate::reader::Reader;
use crate::scalar::Scalar;
use crate::{AgentConfig, LogLevel};

/// The flags of `yurta agent`. A switch that is off leaves the files' value alone.
#[derive(Debug, Clone, Default)]
pub struct Overrides {
    /// Start from [`AgentConfig::dev`].
    pub dev: bool,
    pub server: bool,
    pub client: bool,
    /// `-node`.
    pub name: Option<String>,
    pub region: Option<String>,
    /// `-dc`.
    pub datacenter: Option<String>,
    pub data_dir: Option<PathBuf>,
    /// `-bind`.
    pub bind_addr: Option<String>,
    pub rpc_port: Option<u16>,
    pub serf_port: Option<u16>,
    pub log_level: Option<String>,
    pub log_json: bool,
    pub log_include_location: bool,
    pub bootstrap_expect: Option<usize>,
    /// `-servers`, split at its commas.
    pub servers: Vec<String>,
    pub retry_join: Vec<String>,
    /// `-join`.
    pub start_join: Vec<String>,
    pub retry_max: Option<u64>,
    pub retry_interval: Option<std::time::Duration>,
    pub state_dir: Option<PathBuf>,
    pub alloc_dir: Option<PathBuf>,
    pub node_class: Option<String>,
    pub node_pool: Option<String>,
    pub network_interface: Option<String>,
    /// `-preferred-address-family`.
    pub prefers_ipv6: Option<bool>,
    pub meta: Vec<(String, String)>,
    pub acl_enabled: bool,
    pub acl_replication_token: Option<crate::Sensitive>,
    pub authoritative_region: Option<String>,
    /// `-consul-*` and `-vault-*`: the block, a key of its default cluster, and the value.
    pub blocks: Vec<(&'static str, &'static str, String)>,
}

impl Overrides {
    pub(crate) fn apply(self, config: &mut AgentConfig, reader: &mut Reader) {
        // A key that a flag sets loses its place in a file, so that no error points at the wrong value.
        macro_rules! set {
            ($($first:ident $(.$rest:ident)* = $value:expr;)*) => {$(
                if let Some(value) = $value {
                    config.$first$(.$rest)* = value;
                    reader.places.remove(concat!(stringify!($first) $(, ".", stringify!($rest))*));
                }
            )*};
        }
        let log_level = self.log_level.and_then(|name| {
            let report =
                |error| reader.diagnostics.push(Diagnostic::error(format!("invalid -log-level: {error}")));
            LogLevel::parse(&name.into()).map_err(report).ok()
        });
        let on = |switch: bool| switch.then_some(true);
        set! {
            name = self.name;
            region = self.region;
            datacenter = self.datacenter;
            data_dir = self.data_dir;
            bind_addr = self.bind_addr;
            ports.rpc = self.rpc_port;
            ports.serf = self.serf_port;
            log_level = log_level;
            log_json = on(self.log_json);
            log_include_location = on(self.log_include_location);
            server.enabled = on(self.server);
            server.bootstrap_expect = self.bootstrap_expect;
            server.retry_max = self.retry_max.map(Some);
            server.retry_interval = self.retry_interval.map(Some);
            client.enabled = on(self.client);
            client.state_dir = self.state_dir.map(Some);
            client.alloc_dir = self.alloc_dir.map(Some);
            client.node_class = self.node_class;
            client.node_pool = self.node_pool;
            client.network_interface = self.network_interface.map(Some);
            client.prefers_ipv6 = self.prefers_ipv6;
            acl.enabled = on(self.acl_enabled);
            acl.replication_token = self.acl_replication_token.map(Some);
            server.authoritative_region = self.authoritative_region;
        }
        config.client.servers.extend(self.servers);
        config.server.start_join.extend(self.start_join);
        config.server.retry_join.extend(self.retry_join.iter().cloned());
        config.client.server_join.retry_join.extend(self.retry_join);
        config.client.meta.extend(self.meta);
    }
}
