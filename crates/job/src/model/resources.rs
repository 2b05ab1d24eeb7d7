//! What is set aside on a node: processor time, memory, devices and ports.

use std::collections::BTreeMap;

use yurta_job_derive::Spec;

use crate::schema::words;
use crate::{Affinity, Constraint};

/// What is set aside for a task.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(nullable, on_change = Replace)]
pub struct Resources {
    /// Processor time, in MHz.
    #[spec(default = 100)]
    pub cpu: u64,
    /// Whole cores, in place of `cpu`.
    pub cores: u32,
    /// Memory.
    #[spec(hcl = "memory", default = 300)]
    pub memory_mb: u64,
    /// The memory that it may use when there is some to spare. Zero is `memory_mb`.
    #[spec(hcl = "memory_max")]
    pub memory_max_mb: i64,
    /// Superseded by the group's `ephemeral_disk`.
    #[spec(hcl = "disk")]
    pub disk_mb: u64,
    /// Superseded by the group's `network`, but still honoured.
    #[spec(block = "network", diff = "Network")]
    pub networks: Vec<Network>,
    /// Hardware such as GPUs.
    #[spec(block = "device", diff = "Device", unordered)]
    pub devices: Vec<Device>,
    /// How near its cores must be to each other.
    #[spec(block, json = "NUMA")]
    pub numa: Option<Numa>,
    /// The size of the `secrets` folder.
    #[spec(hcl = "secrets")]
    pub secrets_mb: u64,
    /// Without effect since Nomad 0.9.
    #[spec(json = "IOPS")]
    pub iops: u64,
}

/// A request for hardware.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(on_change = Replace)]
pub struct Device {
    /// `type`, `vendor/type` or `vendor/type/model`.
    #[spec(label, key)]
    pub name: String,
    /// How many.
    #[spec(nullable, default = 1)]
    pub count: u64,
    /// What each must meet.
    #[spec(block = "constraint", diff = "Constraint", unordered)]
    pub constraints: Vec<Constraint>,
    /// Which are preferred.
    #[spec(block = "affinity", diff = "Affinity", unordered)]
    pub affinities: Vec<Affinity>,
}

words! {
    /// Whether a task's cores must be on one NUMA node.
    NumaAffinity {
        /// They need not.
        None = "none",
        /// If possible.
        Prefer = "prefer",
        /// They must.
        Require = "require",
    }
}

/// How near a task's cores and devices must be to each other.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(on_change = Replace)]
pub struct Numa {
    /// Whether they must be on one NUMA node.
    pub affinity: NumaAffinity,
    /// The devices to which that applies.
    #[spec(unordered)]
    pub devices: Vec<String>,
}

/// An allocation's network.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(omit_empty, on_change = Replace)]
pub struct Network {
    /// `host` (also when empty), `bridge`, `none` or `cni/NAME`.
    pub mode: String,
    /// The interface, once it is chosen.
    pub device: String,
    /// The address range, once it is chosen.
    #[spec(json = "CIDR")]
    pub cidr: String,
    /// The address, once it is chosen.
    pub ip: String,
    /// Replaces the node's resolver settings.
    #[spec(block)]
    pub dns: Option<Dns>,
    /// Ports with a fixed number.
    #[spec(block = "reserved_ports", diff = "Static Port", unordered)]
    pub reserved_ports: Vec<Port>,
    /// Ports whose number the scheduler picks.
    #[spec(block = "port", diff = "Dynamic Port", unordered)]
    pub dynamic_ports: Vec<Port>,
    /// The host name inside the network.
    pub hostname: String,
    /// Without effect since Nomad 0.12.
    #[spec(json = "MBits", nullable)]
    pub mbits: u32,
    /// What CNI plugins are told.
    #[spec(block, json = "CNI")]
    pub cni: Option<Cni>,
}

impl Network {
    /// Whether the tasks share the node's network.
    pub fn is_host(&self) -> bool {
        matches!(self.mode.as_str(), "" | "host")
    }

    /// The static ports, and then the dynamic ones.
    pub fn ports(&self) -> impl Iterator<Item = &Port> {
        self.reserved_ports.iter().chain(&self.dynamic_ports)
    }
}

/// A port on the node.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(omit_empty, on_change = Replace)]
pub struct Port {
    /// What tasks and services call it.
    #[spec(label, key)]
    pub label: String,
    /// Its number, or zero if the scheduler picks one.
    #[spec(hcl = "static")]
    pub value: u16,
    /// The port inside the task's network. Zero is none, and -1 is the same number as outside.
    pub to: i32,
    /// Which of the node's networks it is on.
    #[spec(default = "default")]
    pub host_network: String,
    /// Whether other allocations may hold the same number.
    pub ignore_collision: bool,
}

/// Resolver settings.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(on_change = Replace)]
pub struct Dns {
    /// Name servers, in order.
    pub servers: Vec<String>,
    /// Search domains, in order.
    pub searches: Vec<String>,
    /// Resolver options.
    pub options: Vec<String>,
}

/// What CNI plugins are told.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(on_change = Replace)]
pub struct Cni {
    /// Added to `CNI_ARGS`.
    pub args: BTreeMap<String, String>,
}
