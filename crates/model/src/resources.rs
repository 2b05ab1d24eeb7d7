//! What nodes have and what allocations are given.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// What a node has in all.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct NodeResources {
    pub cpu: Cpu,
    pub memory: Memory,
    pub disk: Disk,
    /// The addresses that ports can be given out on.
    pub node_networks: Vec<NodeNetwork>,
    pub min_dynamic_port: u16,
    pub max_dynamic_port: u16,
}

/// What a node keeps for itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct ReservedResources {
    pub cpu: Cpu,
    pub memory: Memory,
    pub disk: Disk,
    pub networks: ReservedNetworks,
}

/// The ports that a node keeps for itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct ReservedNetworks {
    /// Ports and ranges, as in `22,8000-8100`.
    pub reserved_host_ports: String,
}

/// An amount of processor time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct Cpu {
    /// In MHz.
    pub cpu_shares: u64,
    /// How many cores a node has. Zero elsewhere.
    pub total_cpu_cores: u16,
    /// The IDs of a node's cores that can be reserved.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reservable_cpu_cores: Vec<u16>,
    /// Those that a node keeps for itself.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reserved_cpu_cores: Vec<u16>,
    /// Those that a task has been given. They are counted in its `cpu_shares`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reserved_cores: Vec<u16>,
}

/// An amount of memory.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct Memory {
    #[serde(rename = "MemoryMB")]
    pub memory_mb: u64,
    /// A task's hard limit, where it may use more than it reserves. Otherwise zero.
    #[serde(rename = "MemoryMaxMB")]
    pub memory_max_mb: u64,
}

/// An amount of disk space.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct Disk {
    #[serde(rename = "DiskMB")]
    pub disk_mb: u64,
}

/// A network interface of a node, or a network mode that it offers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct NodeNetwork {
    pub mode: String,
    pub device: String,
    pub mac_address: String,
    /// In Mbit/s.
    pub speed: u64,
    pub addresses: Vec<NodeAddress>,
}

/// An address of a node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct NodeAddress {
    /// `ipv4` or `ipv6`.
    pub family: String,
    /// The host network that it belongs to: `default` unless configured.
    pub alias: String,
    pub address: String,
    /// Ports and ranges that are not given out on this address.
    pub reserved_ports: String,
}

/// What an allocation has been given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct AllocatedResources {
    pub tasks: BTreeMap<String, TaskResources>,
    pub shared: SharedResources,
}

impl AllocatedResources {
    /// The MHz of all tasks together.
    pub fn cpu(&self) -> u64 {
        self.tasks.values().fold(0, |sum, task| sum.saturating_add(task.cpu.cpu_shares))
    }

    /// The cores reserved for its tasks.
    pub fn cores(&self) -> impl Iterator<Item = u16> {
        self.tasks.values().flat_map(|task| task.cpu.reserved_cores.iter().copied())
    }

    /// The reserved memory of all tasks together.
    pub fn memory_mb(&self) -> u64 {
        self.tasks.values().fold(0, |sum, task| sum.saturating_add(task.memory.memory_mb))
    }

    /// Whether it asked for this port with `ignore_collision`.
    pub fn shares_port(&self, value: u16) -> bool {
        let networks = self.shared.networks.iter().chain(self.tasks.values().flat_map(|task| &task.networks));
        networks.flat_map(AllocatedNetwork::ports).any(|port| port.value == value && port.ignore_collision)
    }

    /// Every address and port that it holds, for the group or for a task.
    pub fn host_ports(&self) -> impl Iterator<Item = (&str, u16)> {
        let of_group = self.shared.ports.iter().map(|port| (port.host_ip.as_str(), port.value));
        let networks = self.tasks.values().flat_map(|task| &task.networks);
        of_group
            .chain(networks.flat_map(|network| network.ports().map(|port| (network.ip.as_str(), port.value))))
    }
}

/// What one task has been given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct TaskResources {
    pub cpu: Cpu,
    pub memory: Memory,
    /// From a `network` block inside the task's `resources`.
    pub networks: Vec<AllocatedNetwork>,
}

/// What a group's tasks share.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct SharedResources {
    #[serde(rename = "DiskMB")]
    pub disk_mb: u64,
    /// The group's `network` block with its ports filled in.
    pub networks: Vec<AllocatedNetwork>,
    /// The ports of the group's `network` block, each with its address.
    pub ports: Vec<PortMapping>,
}

/// A `network` block with its address and ports chosen.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct AllocatedNetwork {
    pub mode: String,
    pub device: String,
    #[serde(rename = "IP")]
    pub ip: String,
    #[serde(rename = "MBits")]
    pub mbits: u64,
    pub reserved_ports: Vec<AllocatedPort>,
    pub dynamic_ports: Vec<AllocatedPort>,
}

impl AllocatedNetwork {
    /// The static ports and then the dynamic ones.
    pub fn ports(&self) -> impl Iterator<Item = &AllocatedPort> {
        self.reserved_ports.iter().chain(&self.dynamic_ports)
    }
}

/// A port of an [`AllocatedNetwork`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct AllocatedPort {
    pub label: String,
    /// The port on the host.
    pub value: u16,
    /// The port inside the task's network. Zero or -1 means the same as `value`.
    pub to: i32,
    pub host_network: String,
    /// Whether it may be given although another allocation holds it.
    pub ignore_collision: bool,
}

/// A port of a group, with the address that it was given on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct PortMapping {
    pub label: String,
    /// The port on the host.
    pub value: u16,
    /// The port inside the task's network. Zero or -1 means the same as `value`.
    pub to: i32,
    #[serde(rename = "HostIP")]
    pub host_ip: String,
}

impl PortMapping {
    /// The port that the task listens on.
    pub fn inner(&self) -> u16 {
        u16::try_from(self.to).ok().filter(|to| *to > 0).unwrap_or(self.value)
    }
}
