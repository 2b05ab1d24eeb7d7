//! Requests that steer a deployment.

use serde::{Deserialize, Serialize};

use crate::encoding::blank;
use crate::{AllocId, DeploymentId, EvalId, Index};

/// `PUT /v1/deployment/promote/:id`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct PromoteRequest {
    #[serde(rename = "DeploymentID", with = "blank")]
    pub deployment_id: Option<DeploymentId>,
    /// Promote every group, in place of those in `groups`.
    pub all: bool,
    pub groups: Vec<String>,
}

/// `PUT /v1/deployment/pause/:id`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct PauseRequest {
    #[serde(rename = "DeploymentID", with = "blank")]
    pub deployment_id: Option<DeploymentId>,
    /// False resumes it.
    pub pause: bool,
}

/// `PUT /v1/deployment/allocation-health/:id`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct AllocHealthRequest {
    #[serde(rename = "DeploymentID", with = "blank")]
    pub deployment_id: Option<DeploymentId>,
    #[serde(rename = "HealthyAllocationIDs")]
    pub healthy_allocation_ids: Vec<AllocId>,
    #[serde(rename = "UnhealthyAllocationIDs")]
    pub unhealthy_allocation_ids: Vec<AllocId>,
}

/// The reply to each of these requests, and of `PUT /v1/deployment/fail/:id`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct DeploymentReply {
    #[serde(rename = "EvalID", with = "blank")]
    pub eval_id: Option<EvalId>,
    pub eval_create_index: Index,
    pub deployment_modify_index: Index,
    /// The version that `auto_revert` went back to.
    pub reverted_job_version: Option<u64>,
    pub index: Index,
}
