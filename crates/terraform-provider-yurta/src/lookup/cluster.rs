//! Lookups of regions, datacenters and nodes.

use std::collections::BTreeSet;

use serde_json::{Value as Json, json};
use yurta_client::Client;

use super::{LIST, Lookup, entries, list, narrowed, option};
use crate::field::{Field, Form, derived, field, flag, number, text, text_map, texts};
use crate::schema::{Type, optional, required};
use crate::value::Value;

const NODE_READ: &str = "the node policy read";

pub(crate) fn regions() -> Lookup {
    Lookup::new("regions", "to be valid", |client, _| client.get_json(&["regions"]))
        .giving([texts("regions", LIST)])
}

pub(crate) fn datacenters() -> Lookup {
    Lookup::new("datacenters", NODE_READ, |client, _| client.get_json(&["nodes"]))
        .taking([option("prefix"), optional("ignore_down_nodes", Type::Bool)])
        .prepared(datacenters_of)
        .giving([texts("datacenters", LIST)])
}

fn datacenters_of(nodes: Json, config: &Value) -> Json {
    let counted =
        entries(&nodes).filter(|node| !(config["ignore_down_nodes"].is_true() && node["Status"] == "down"));
    let names = counted.filter_map(|node| node["Datacenter"].as_str());
    json!(names.filter(|name| name.starts_with(config["prefix"].text())).collect::<BTreeSet<_>>())
}

pub(crate) fn node() -> Lookup {
    let volume =
        [text("name", "Name"), text("path", "Path"), flag("read_only", "ReadOnly"), text("id", "ID")];
    let own = vec![
        text("http_addr", "HTTPAddr"),
        text_map("meta", "Meta"),
        list("host_volumes", "HostVolumes", volume),
    ];
    Lookup::new("the node", NODE_READ, |client, config| client.get_json(&["node", config["node_id"].text()]))
        .taking([required("node_id", Type::String)])
        .identified(|config| config["node_id"].text().to_owned())
        .prepared(|node, _| with_lists(&node))
        .giving([node_fields(), own].concat())
}

pub(crate) fn nodes() -> Lookup {
    let call = |client: &Client, config: &Value| {
        let call = narrowed(client.get_json(&["nodes"]), config);
        call.param("os", config["os"].is_true()).param("resources", config["resources"].is_true())
    };
    let own = vec![text("id", "ID"), text("address", "Address"), text("version", "Version")];
    Lookup::new("nodes", NODE_READ, call)
        .taking([
            option("prefix"),
            option("filter"),
            optional("os", Type::Bool),
            optional("resources", Type::Bool),
        ])
        .prepared(|nodes, _| entries(&nodes).map(with_lists).collect())
        .listing("nodes", [node_fields(), own].concat())
}

/// Turns a node's maps of drivers and volumes into lists of objects that have a `Name`.
fn with_lists(node: &Json) -> Json {
    let named = |(name, item): (&String, &Json)| {
        let mut item = item.as_object().cloned().unwrap_or_default();
        item.insert("Name".into(), json!(name));
        item
    };
    let mut node = node.as_object().cloned().unwrap_or_default();
    for (_, map) in node.iter_mut().filter(|(key, _)| matches!(key.as_str(), "Drivers" | "HostVolumes")) {
        *map = map.as_object().into_iter().flatten().map(named).collect();
    }
    node.into()
}

fn node_fields() -> Vec<Field> {
    let attributes = text_map("attributes", "Attributes");
    let driver =
        [text("name", "Name"), flag("detected", "Detected"), flag("healthy", "Healthy"), attributes.clone()];
    let memory = list("memory", "Memory", [number("memory_mb", "MemoryMB")]);
    let disk = list("disk", "Disk", [number("disk_mb", "DiskMB")]);
    let shares = number("cpu_shares", "CpuShares");
    let cores = field("reservable_cpu_cores", "ReservableCpuCores", Form::Plain(Type::Number.list()));
    let network = [text("device", "Device"), text("cidr", "CIDR"), text("ip", "IP"), text("mode", "Mode")];
    let count =
        derived("count", "Instances", Type::Number, |instances| json!(entries(instances).count()).into());
    let resources = [
        list("cpu", "Cpu", [shares.clone(), number("total_cpu_cores", "TotalCpuCores"), cores]),
        memory.clone(),
        disk.clone(),
        list("networks", "Networks", network),
        list(
            "devices",
            "Devices",
            [text("vendor", "Vendor"), text("type", "Type"), text("name", "Name"), count],
        ),
        number("min_dynamic_port", "MinDynamicPort"),
        number("max_dynamic_port", "MaxDynamicPort"),
    ];
    let ports = derived("networks", "Networks", Type::String.map(), |networks| {
        json!({"reserved_host_ports": networks["ReservedHostPorts"].as_str().unwrap_or_default()}).into()
    });
    vec![
        text("name", "Name"),
        text("datacenter", "Datacenter"),
        text("node_class", "NodeClass"),
        text("node_pool", "NodePool"),
        flag("drain", "Drain"),
        text("status", "Status"),
        text("status_description", "StatusDescription"),
        text("scheduling_eligibility", "SchedulingEligibility"),
        attributes,
        list("drivers", "Drivers", driver),
        list("node_resources", "NodeResources", resources),
        list("reserved_resources", "ReservedResources", [list("cpu", "Cpu", [shares]), memory, disk, ports]),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn datacenters_are_narrowed_sorted_and_given_once() {
        let node = |datacenter, status| json!({"Datacenter": datacenter, "Status": status});
        let nodes = json!([
            node("eu2", "ready"),
            node("eu1", "ready"),
            node("eu2", "ready"),
            node("eu3", "down"),
            node("us", "ready")
        ]);
        let config = json!({"prefix": "eu", "ignore_down_nodes": true}).into();
        assert_eq!(datacenters_of(nodes, &config), json!(["eu1", "eu2"]));
    }
}
