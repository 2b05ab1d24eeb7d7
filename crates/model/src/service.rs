//! Services in the built-in catalog, and their checks.

use serde::{Deserialize, Serialize};

use crate::{AllocId, Index, NodeId};

/// One instance of a service. Its node reports it with its allocation, and it goes when that ends.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct ServiceRegistration {
    /// `_nomad-task-ALLOC-OWNER-SERVICE-PORT`, where the owner is a task, or `group-` and the group.
    #[serde(rename = "ID")]
    pub id: String,
    pub service_name: String,
    pub namespace: String,
    #[serde(rename = "NodeID")]
    pub node_id: NodeId,
    pub datacenter: String,
    #[serde(rename = "JobID")]
    pub job_id: String,
    #[serde(rename = "AllocID")]
    pub alloc_id: AllocId,
    pub tags: Vec<String>,
    pub address: String,
    pub port: u16,
    pub create_index: Index,
    pub modify_index: Index,
}

/// A service's name, with the tags of all of its instances.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct ServiceTags {
    pub service_name: String,
    pub tags: Vec<String>,
}

words! {
    /// How a check last went.
    CheckStatus {
        Pending = "pending",
        Success = "success",
        Failure = "failure",
    }
}

/// The latest result of a check.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct CheckResult {
    #[serde(rename = "ID")]
    pub id: String,
    /// `healthiness`, or `readiness` for a check that a deployment does not wait for.
    pub mode: String,
    pub status: CheckStatus,
    /// The reply's status, for an HTTP check that got one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status_code: Option<u16>,
    pub output: String,
    /// In seconds since the Unix epoch.
    pub timestamp: i64,
    /// The allocation's name.
    pub group: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub task: String,
    pub service: String,
    pub check: String,
}
