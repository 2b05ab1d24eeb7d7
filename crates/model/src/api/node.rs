//! Nodes as the API lists them, and requests that act on one.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::encoding::blank;
use crate::{
    DriverInfo, Eligibility, EvalId, Index, Node, NodeId, NodeResources, NodeStatus, ReservedResources,
};

/// An entry of a list of nodes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct NodeStub {
    #[serde(rename = "ID")]
    pub id: NodeId,
    /// The host that its agent's API answers on.
    pub address: String,
    /// With `os=true`, just `os.name`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub attributes: BTreeMap<String, String>,
    pub name: String,
    pub datacenter: String,
    pub node_class: String,
    pub node_pool: String,
    /// Its agent's version.
    pub version: String,
    pub drain: bool,
    pub last_drain: Option<crate::DrainRecord>,
    pub scheduling_eligibility: Eligibility,
    pub status: NodeStatus,
    pub status_description: String,
    pub drivers: BTreeMap<String, DriverInfo>,
    /// Given only with `resources=true`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_resources: Option<NodeResources>,
    /// Given only with `resources=true`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reserved_resources: Option<ReservedResources>,
    pub create_index: Index,
    pub modify_index: Index,
}

/// The list entry of a node, without its attributes and resources.
impl From<&Node> for NodeStub {
    fn from(node: &Node) -> Self {
        let host = node.http_addr.rsplit_once(':').map_or(node.http_addr.as_str(), |(host, _)| host);
        Self {
            id: node.id,
            address: host.trim_matches(['[', ']']).to_owned(),
            attributes: BTreeMap::new(),
            name: node.name.clone(),
            datacenter: node.datacenter.clone(),
            node_class: node.node_class.clone(),
            node_pool: node.node_pool.clone(),
            version: node.attributes.get("nomad.version").cloned().unwrap_or_default(),
            drain: node.drain,
            last_drain: node.last_drain.clone(),
            scheduling_eligibility: node.scheduling_eligibility,
            status: node.status,
            status_description: node.status_description.clone(),
            drivers: node.drivers.clone(),
            node_resources: None,
            reserved_resources: None,
            create_index: node.create_index,
            modify_index: node.modify_index,
        }
    }
}

/// `PUT /v1/node/:id/eligibility`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct EligibilityRequest {
    #[serde(rename = "NodeID", with = "blank")]
    pub node_id: Option<NodeId>,
    /// Required: a request without it is a mistake.
    pub eligibility: Option<Eligibility>,
}

/// `PUT /v1/node/:id/drain`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct DrainRequest {
    #[serde(rename = "NodeID", with = "blank")]
    pub node_id: Option<NodeId>,
    /// `None` cancels the drain.
    pub drain_spec: Option<crate::DrainSpec>,
    /// Whether a node whose drain is cancelled takes work again.
    pub mark_eligible: bool,
    /// Unless it is empty, it replaces that of the node's `LastDrain`.
    pub meta: BTreeMap<String, String>,
}

/// Keys of a node's metadata, each with its new value, or with `None` if it is unset.
pub type MetaChanges = BTreeMap<String, Option<String>>;

/// `PUT /v1/client/metadata`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct NodeMetaRequest {
    #[serde(rename = "NodeID", with = "blank")]
    pub node_id: Option<NodeId>,
    pub meta: MetaChanges,
}

/// The reply of `/v1/client/metadata`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct NodeMeta {
    /// What jobs see: `static`, changed by `dynamic`.
    pub meta: BTreeMap<String, String>,
    pub dynamic: MetaChanges,
    /// What the agent's configuration says.
    #[serde(rename = "Static")]
    pub configured: BTreeMap<String, String>,
}

/// The reply to changing, evaluating or purging a node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct NodeWriteReply {
    #[serde(rename = "EvalIDs")]
    pub eval_ids: Vec<EvalId>,
    pub eval_create_index: Index,
    pub node_modify_index: Index,
    pub index: Index,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stubs_address_has_no_port() {
        for (http_addr, address) in [("10.0.0.1:4646", "10.0.0.1"), ("[::1]:4646", "::1"), ("", "")] {
            assert_eq!(
                NodeStub::from(&Node { http_addr: http_addr.into(), ..Node::default() }).address,
                address
            );
        }
    }
}
