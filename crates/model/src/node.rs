//! Nodes: the machines that run allocations.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::encoding::rfc3339;
use crate::{Index, NodeId, NodeResources, ReservedResources, Timestamp};

words! {
    /// Whether a node is in touch with the servers.
    NodeStatus {
        Initializing = "initializing",
        Ready = "ready",
        Down = "down",
        Disconnected = "disconnected",
    }
}

words! {
    /// Whether an operator lets a node take new work.
    Eligibility {
        Eligible = "eligible",
        Ineligible = "ineligible",
    }
}

/// A machine that runs allocations.
///
/// The node itself reports the fields down to `reserved_resources`. The servers own the rest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct Node {
    #[serde(rename = "ID")]
    pub id: NodeId,
    pub name: String,
    pub datacenter: String,
    pub node_class: String,
    pub node_pool: String,
    /// Where its agent's API answers.
    #[serde(rename = "HTTPAddr")]
    pub http_addr: String,
    #[serde(rename = "TLSEnabled")]
    pub tls_enabled: bool,
    /// What fingerprinting found, for `${attr.*}`.
    pub attributes: BTreeMap<String, String>,
    /// What its operator says of it, for `${meta.*}`.
    pub meta: BTreeMap<String, String>,
    pub drivers: BTreeMap<String, DriverInfo>,
    /// Folders that jobs may mount, by name.
    pub host_volumes: BTreeMap<String, HostVolume>,
    pub node_resources: NodeResources,
    pub reserved_resources: ReservedResources,

    pub status: NodeStatus,
    pub status_description: String,
    /// In seconds since the Unix epoch.
    pub status_updated_at: i64,
    pub scheduling_eligibility: Eligibility,
    pub drain: bool,
    /// There for exactly as long as `drain` is set.
    pub drain_strategy: Option<crate::DrainStrategy>,
    pub last_drain: Option<crate::DrainRecord>,
    /// The latest few, oldest first.
    pub events: Vec<NodeEvent>,
    pub create_index: Index,
    pub modify_index: Index,
}

impl Node {
    /// Whether new allocations may be placed on it.
    pub fn takes_work(&self) -> bool {
        self.status == NodeStatus::Ready && self.scheduling_eligibility == Eligibility::Eligible
    }

    /// The value of `${name}` on this node, for names that start with `node.`, `attr.` or `meta.`.
    pub fn property(&self, name: &str) -> Option<String> {
        match name.split_once('.')? {
            ("attr", key) => self.attributes.get(key).cloned(),
            ("meta", key) => self.meta.get(key).cloned(),
            ("node", "unique.id") => Some(self.id.to_string()),
            ("node", "unique.name") => Some(self.name.clone()),
            ("node", "datacenter") => Some(self.datacenter.clone()),
            ("node", "class") => Some(self.node_class.clone()),
            ("node", "pool") => Some(self.node_pool.clone()),
            _ => None,
        }
    }
}

/// Whether a task driver can be used on a node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct DriverInfo {
    pub attributes: BTreeMap<String, String>,
    pub detected: bool,
    pub healthy: bool,
    pub health_description: String,
    #[serde(with = "rfc3339")]
    pub update_time: Option<Timestamp>,
}

/// A folder of a node that jobs may mount.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct HostVolume {
    pub name: String,
    pub path: String,
    pub read_only: bool,
}

/// One thing that happened to a node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct NodeEvent {
    pub message: String,
    pub subsystem: String,
    pub details: BTreeMap<String, String>,
    #[serde(with = "rfc3339")]
    pub timestamp: Option<Timestamp>,
    pub create_index: Index,
}
