//! Services, actions, keys and measurements, as the API shows them.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    AllocStats, Allocation, ClientStatus, HostStats, Index, Node, RootKeyMeta, ServiceTags, TaskState,
};

/// An entry of `GET /v1/services`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct NamespaceServices {
    pub namespace: String,
    pub services: Vec<ServiceTags>,
}

/// An entry of `GET /v1/job/:id/actions`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct JobAction {
    pub name: String,
    pub command: String,
    pub args: Vec<String>,
    pub task_group_name: String,
    pub task_name: String,
}

/// The reply of `PUT /v1/operator/keyring/rotate`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct RotateReply {
    pub key: RootKeyMeta,
    pub index: Index,
}

/// What a node knows of itself at one moment. `GET /v1/metrics` is made from it, with no help from a server.
#[derive(Clone, Debug, Default)]
pub struct NodeReadings {
    pub node: Node,
    /// `None` unless it was asked for and could be measured.
    pub host: Option<HostStats>,
    pub allocs: Vec<AllocReadings>,
}

/// One allocation of a [`NodeReadings`].
#[derive(Clone, Debug, Default)]
pub struct AllocReadings {
    /// As the servers last sent it.
    pub allocation: Arc<Allocation>,
    pub status: ClientStatus,
    pub tasks: BTreeMap<String, TaskState>,
    /// `None` unless it was asked for and could be measured.
    pub stats: Option<AllocStats>,
}
