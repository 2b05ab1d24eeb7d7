//! What an agent learns from Consul about its surroundings.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::{Client, Error, Fault};

impl Client {
    /// The node attributes that describe the Consul agent, under Nomad's names.
    pub async fn attributes(&self) -> Result<BTreeMap<String, String>, Error> {
        let found = attributes(
            &self.config().name,
            self.config().uses_tls(),
            &self.get("/v1/agent/self").read().await?,
        );
        found.ok_or_else(|| Error {
            fault: Fault::Garbled,
            status: None,
            message: "it names no version".into(),
        })
    }

    /// Whether a Consul agent answers at the address, be it only to refuse.
    pub async fn is_consul(&self) -> bool {
        self.listing()
            .await
            .err()
            .is_none_or(|error| matches!(error.fault, Fault::Denied | Fault::UnknownToken))
    }

    /// The `host:port` of each instance of the service `name` with `tag` and this `meta`, whatever its health.
    pub async fn addresses_of(
        &self,
        name: &str,
        tag: &str,
        meta: (&str, &str),
    ) -> Result<Vec<String>, Error> {
        #[derive(Default, Deserialize)]
        #[serde(rename_all = "PascalCase", default)]
        struct Instance {
            address: String,
            service_address: String,
            service_port: u16,
            service_meta: Option<BTreeMap<String, String>>,
        }
        let request = self.get(&format!("/v1/catalog/service/{name}")).query("tag", tag);
        let found: Vec<Instance> = request.query("stale", "").query("near", "_agent").read().await?;
        let address = |it: Instance| {
            let host = if it.service_address.is_empty() { it.address } else { it.service_address };
            if host.contains(':') {
                format!("[{host}]:{}", it.service_port)
            } else {
                format!("{host}:{}", it.service_port)
            }
        };
        let has_meta = |it: &Instance| {
            it.service_meta.as_ref().and_then(|all| all.get(meta.0)).is_some_and(|it| it == meta.1)
        };
        Ok(found.into_iter().filter(has_meta).map(address).collect())
    }
}

fn attributes(cluster: &str, uses_tls: bool, info: &Value) -> Option<BTreeMap<String, String>> {
    let text = |value: &Value| match value {
        Value::String(text) => Some(text.clone()).filter(|text| !text.is_empty()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        _ => None,
    };
    let (config, debug) = (&info["Config"], &info["DebugConfig"]);
    let version = text(&config["Version"])?;
    let is_enterprise = version.contains("+ent");
    // Since 1.14 gRPC has one port with TLS and one without.
    let grpc = debug.get("GRPCTLSPort").filter(|_| uses_tls).unwrap_or(&debug["GRPCPort"]);
    // Only an address that is not loopback is of use inside a network namespace.
    let dns = debug["DNSAddrs"].as_array().into_iter().flatten().find_map(|address| {
        let ip = address.as_str()?.split_once("://")?.1.parse::<std::net::SocketAddr>().ok()?.ip();
        (!ip.is_loopback() && !ip.is_unspecified()).then(|| ip.to_string())
    });
    let facts = [
        ("", "version", Some(version)),
        ("", "sku", Some(if is_enterprise { "ent" } else { "oss" }.to_owned())),
        ("", "revision", text(&config["Revision"])),
        ("", "server", text(&config["Server"])),
        ("", "datacenter", text(&config["Datacenter"])),
        ("", "segment", text(&info["Member"]["Tags"]["segment"])),
        ("", "partition", text(&config["Partition"]).or(is_enterprise.then(|| "default".to_owned()))),
        ("", "connect", text(&debug["ConnectEnabled"])),
        ("", "grpc", text(grpc)),
        ("", "dns.port", text(&debug["DNSPort"])),
        ("", "ft.namespaces", Some(is_enterprise.to_string())),
        ("unique.", "name", text(&config["NodeName"])),
        ("unique.", "dns.addr", dns),
    ];
    let stem = if cluster == "default" { "consul".to_owned() } else { format!("consul.{cluster}") };
    Some(
        facts
            .into_iter()
            .filter_map(|(kind, key, value)| Some((format!("{kind}{stem}.{key}"), value?)))
            .collect(),
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn attributes_have_nomads_names_and_a_named_cluster_has_its_own() {
        let info = json!({
            "Config": {"Version": "1.20.1+ent", "NodeName": "a", "Server": false},
            "DebugConfig": {"GRPCPort": 8502, "GRPCTLSPort": 8503, "DNSAddrs": ["udp://10.0.0.1:8600"]},
        });
        let found = attributes("default", false, &info).unwrap();
        let keys =
            ["consul.sku", "consul.server", "consul.grpc", "consul.partition", "unique.consul.dns.addr"];
        assert_eq!(keys.map(|key| &found[key]), ["ent", "false", "8502", "default", "10.0.0.1"]);
        let found = attributes("east", true, &info).unwrap();
        assert_eq!([&found["consul.east.grpc"], &found["unique.consul.east.name"]], ["8503", "a"]);
        assert_eq!(attributes("default", false, &json!({"hello": "world"})), None);
    }
}
