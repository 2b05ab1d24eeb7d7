//! Changing a group's count.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Index, ScalingEvent};

/// `PUT /v1/job/:id/scale`. The reply is a [`JobWriteReply`](super::JobWriteReply).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct ScaleRequest {
    /// `None` only records an event.
    pub count: Option<i64>,
    pub target: ScaleTarget,
    pub message: String,
    pub error: bool,
    pub meta: BTreeMap<String, serde_json::Value>,
    pub policy_override: bool,
    /// Unless it is zero, refuse unless this is the job's `JobModifyIndex`.
    pub job_modify_index: Index,
}

/// What is to be scaled.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct ScaleTarget {
    /// Empty means the job in the path.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub job: String,
    pub group: String,
}

/// The reply of `GET /v1/job/:id/scale`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct ScaleStatus {
    #[serde(rename = "JobID")]
    pub job_id: String,
    pub namespace: String,
    pub job_create_index: Index,
    pub job_modify_index: Index,
    pub job_stopped: bool,
    pub task_groups: BTreeMap<String, GroupScale>,
}

/// How many allocations a group wants and has.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct GroupScale {
    pub desired: u32,
    pub placed: u32,
    pub running: u32,
    pub healthy: u32,
    pub unhealthy: u32,
    /// Newest first.
    pub events: Vec<ScalingEvent>,
}

/// A `scaling` block, as `GET /v1/scaling/policy/:id` shows it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct ScalingPolicyReply {
    #[serde(rename = "ID")]
    pub id: String,
    #[serde(rename = "Type")]
    pub kind: String,
    pub enabled: bool,
    pub target: BTreeMap<String, String>,
    pub min: i64,
    pub max: i64,
    /// Left out of lists.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy: Option<BTreeMap<String, serde_json::Value>>,
    pub create_index: Index,
    pub modify_index: Index,
}
