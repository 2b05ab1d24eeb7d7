//! The rules that involve more than one key, checked once everything is merged.

use std::path::PathBuf;

use yurta_hcl::Diagnostic;

use crate::address::template;
use crate::machine::Network;
use crate::reader::Reader;
use crate::{AgentConfig, Endpoints};

const MAX_PRIORITY: i64 = 32_766;

impl Reader {
    /// Reports `problem` at the value of `key`, unless the rule `holds`.
    pub(crate) fn require(&mut self, holds: bool, key: &str, problem: &str) {
        if !holds {
            let error = Diagnostic::error(format!("`{key}` {problem}"));
            self.diagnostics.push(error.at(self.places.get(key).copied()));
        }
    }

    /// Warns with `remark` at the value of `key`, if it `applies`.
    pub(crate) fn warn_if(&mut self, applies: bool, key: &str, remark: &str) {
        if applies {
            let warning = Diagnostic::warning(format!("`{key}` {remark}"));
            self.diagnostics.push(warning.at(self.places.get(key).copied()));
        }
    }

    /// Refuses a list of servers that holds a query such as `provider=aws`.
    pub(crate) fn require_addresses(&mut self, addresses: &[String], key: &str) {
        let plain = addresses.iter().all(|address| !address.is_empty() && !address.contains(['=', ' ']));
        self.require(plain, key, "must list addresses: Yurta asks no cloud or program for its servers");
    }
}

/// Resolves the addresses and templates in `config`, and reports what is wrong with the whole.
pub(crate) fn finish(config: &mut AgentConfig, network: &Network, reader: &mut Reader) {
    resolve(config, network, reader);
    config.consul.finish(network, reader);
    agent(config, reader);
    unsupported(reader);
    crate::audit::check(config, reader);
    crate::tls::check(&config.tls, reader);
    crate::ui::check(&config.ui, reader);
    crate::vault::check(&config.vault, reader);
    if config.server.enabled {
        server(config, reader);
        crate::cluster::check(config, reader);
    }
    if config.client.enabled {
        client(config, reader);
    }
}

fn resolve(config: &mut AgentConfig, network: &Network, reader: &mut Reader) {
    match Endpoints::resolve(config, network) {
        Ok(endpoints) => config.endpoints = endpoints,
        Err((key, error)) => reader.require(false, &key, &format!("cannot be used: {error}")),
    }
    let client = &mut config.client;
    let of_networks = client
        .host_networks
        .iter_mut()
        .map(|(name, found)| (format!("host_network {name}"), &mut found.interface));
    for (key, name) in of_networks.chain([("network_interface".to_owned(), &mut client.network_interface)]) {
        match name.as_deref().map(|name| template::expand(name, &network.interfaces)).transpose() {
            Ok(expanded) => *name = expanded,
            Err(error) => {
                reader.require(false, &format!("client.{key}"), &format!("cannot be used: {error}"))
            }
        }
    }
}

fn agent(config: &AgentConfig, reader: &mut Reader) {
    let AgentConfig { server, client, .. } = config;
    if !server.enabled && !client.enabled {
        let error = Diagnostic::error("the agent is neither a server nor a client");
        reader
            .diagnostics
            .push(error.help("set `enabled = true` in a `server` or `client` block, or pass -dev"));
    }
    let is_signed = config.telemetry.prefix_filter.iter().all(|rule| rule.starts_with(['+', '-']));
    reader.require(is_signed, "telemetry.prefix_filter", "needs `+` or `-` before each prefix");
    let sinks =
        [("statsd", &config.telemetry.statsd_address), ("datadog", &config.telemetry.datadog_address)];
    for (sink, address) in sinks {
        let has_port =
            |text: &String| text.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
        let key = format!("telemetry.{sink}_address");
        reader.require(
            address.iter().all(has_port),
            &key,
            "must be a host and a UDP port, like \"127.0.0.1:8125\"",
        );
    }
    let client_has_folders = !client.enabled || client.state_dir.is_some() && client.alloc_dir.is_some();
    let data_dir = Some(config.data_dir.clone()).filter(|folder| !folder.as_os_str().is_empty());
    let stored = config.dev_mode || data_dir.is_some() || !server.enabled && client_has_folders;
    reader.require(stored, "data_dir", "is required: set it in a file, or pass -data-dir");
    let folders: [(_, &Option<PathBuf>); 4] = [
        ("data_dir", &data_dir),
        ("server.data_dir", &server.data_dir),
        ("client.state_dir", &client.state_dir),
        ("client.alloc_dir", &client.alloc_dir),
    ];
    for (key, folder) in folders {
        reader.require(
            folder.as_ref().is_none_or(|folder| folder.is_absolute()),
            key,
            "must be an absolute path",
        );
    }
    for (key, name) in [("region", &config.region), ("datacenter", &config.datacenter)] {
        reader.require(!name.is_empty() && !name.contains(['\0', '*']), key, "must be a name without `*`");
    }
    for (name, value) in &config.http_api_response_headers {
        let token = |c: char| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c);
        let valid = !name.is_empty() && name.chars().all(token) && !value.contains(char::is_control);
        reader.require(valid, "http_api_response_headers", &format!("holds the invalid header {name:?}"));
    }
}

/// Settings that an operator relies on for safety, so that going on without them would be a lie.
fn unsupported(reader: &mut Reader) {
    if let Some(span) = reader.inert.get("plugin.docker.config.tls") {
        reader.error(
            *span,
            "the docker plugin's `tls` cannot be honoured: use the engine's Unix socket".into(),
        );
    }
}

fn server(config: &AgentConfig, reader: &mut Reader) {
    let server = &config.server;
    let (default, max) = (server.job_default_priority, server.job_max_priority);
    reader.require(
        (100..=MAX_PRIORITY).contains(&max),
        "server.job_max_priority",
        "must be from 100 to 32766",
    );
    let in_range = (50..=max).contains(&default) || max < 100;
    reader.require(in_range, "server.job_default_priority", "must be from 50 to `job_max_priority`");
    reader.require(server.job_tracked_versions > 0, "server.job_tracked_versions", "must be at least 1");
    let has_several = server.num_schedulers > Some(1);
    reader.warn_if(has_several, "server.num_schedulers", "counts as 1: Yurta has one scheduler");
    let rate = server.max_heartbeats_per_second;
    reader.require(rate >= 0.001, "server.max_heartbeats_per_second", "must be at least 0.001");
    let Endpoints { http, rpc, .. } = &config.endpoints;
    reader.require(rpc.port() == 0 || !http.contains(rpc), "ports.rpc", "must differ from `ports.http`");
}

fn client(config: &AgentConfig, reader: &mut Reader) {
    let client = &config.client;
    let ordered = (1..=client.max_dynamic_port).contains(&client.min_dynamic_port);
    reader.require(ordered, "client.min_dynamic_port", "must be from 1 to `max_dynamic_port`");
    let pool = &client.node_pool;
    let named = (1..=128).contains(&pool.len())
        && pool.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    reader.require(named, "client.node_pool", "must be up to 128 letters, digits, dashes and underscores");
    reader.require(pool != "all", "client.node_pool", "cannot be `all`, which holds every node already");
    for (key, addresses) in [
        ("client.servers", &client.servers),
        ("client.server_join.retry_join", &client.server_join.retry_join),
    ] {
        reader.require_addresses(addresses, key);
    }
    let has_server = config.server.enabled || !client.server_addresses().is_empty();
    let discovers = config.consul.default.client_auto_join && config.looks_for_consul();
    reader.require(
        has_server || discovers,
        "client.servers",
        "is required unless servers are found through Consul",
    );
    crate::network::check(client, reader);
    for (name, volume) in &client.host_volumes {
        reader.require(
            volume.path.is_absolute(),
            &format!("client.host_volume {name}"),
            "needs an absolute `path`",
        );
    }
    for (name, network) in &client.host_networks {
        let chosen = network.cidr.is_some() || network.interface.is_some();
        reader.require(chosen, &format!("client.host_network {name}"), "needs a `cidr` or an `interface`");
    }
}
