//! Rules for networks and ports.

use std::collections::{HashMap, HashSet};

use super::At;
use crate::path::quoted;
use crate::{Network, TaskGroup};

/// The labels and numbers that a group's earlier ports hold.
#[derive(Default)]
struct Taken<'a> {
    labels: HashSet<&'a str>,
    numbers: HashMap<(&'a str, u16), &'a str>,
}

pub(super) fn check(group: &TaskGroup, at: &At<'_>) {
    let mut taken = Taken::default();
    for (network, at) in at.each("Networks", &group.networks) {
        check_network(network, &mut taken, &at);
        at.field("MBits").warn_if(network.mbits > 0, "is deprecated and has no effect");
    }
    let group_labels = taken.labels.clone();
    for (task, at) in at.each("Tasks", &group.tasks) {
        for (network, at) in at.field("Resources").each("Networks", &task.resources.networks) {
            check_network(network, &mut taken, &at);
            at.warn_if(true, "is deprecated in a task: move it to the group");
        }
        // Each task's labels are its own, so two tasks may both have an "http".
        let labels = task.resources.networks.iter().flat_map(Network::ports).map(|port| port.label.as_str());
        for label in labels.filter(|label| !group_labels.contains(label)) {
            taken.labels.remove(label);
        }
    }
}

fn check_network<'a>(network: &'a Network, taken: &mut Taken<'a>, at: &At<'_>) {
    for (port, at) in at
        .each("ReservedPorts", &network.reserved_ports)
        .chain(at.each("DynamicPorts", &network.dynamic_ports))
    {
        at.require(taken.labels.insert(&port.label), "has the same label as another port");
        if port.value != 0
            && let Some(other) = taken.numbers.insert((&port.host_network, port.value), &port.label)
        {
            let message = format_args!("is {}, which port {} already holds", port.value, quoted(other));
            at.field("Value").require(port.ignore_collision, message);
        }
        let to = port.to;
        at.field("To")
            .require((-1..=65535).contains(&to), format_args!("must be between -1 and 65535, but is {to}"));
        at.field("IgnoreCollision")
            .require(!port.ignore_collision || network.is_host(), "is only for the host mode");
    }
    if !network.is_host() && !network.hostname.is_empty() {
        let labels = network.hostname.strip_suffix('.').unwrap_or(&network.hostname).split('.');
        let is_name =
            network.hostname.contains("${") || labels.into_iter().all(|label| (1..64).contains(&label.len()));
        at.field("Hostname").require(is_name, "must be a DNS name");
    }
    for (key, value) in network.cni.iter().flat_map(|cni| &cni.args) {
        let message = format_args!("must not contain a semicolon, but {} does", quoted(key));
        at.field("CNI").field("Args").require(!key.contains(';') && !value.contains(';'), message);
    }
}
