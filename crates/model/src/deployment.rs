//! Deployments: the rollout of one job version.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use yurta_job::{Duration, TaskGroup};

use crate::encoding::rfc3339;
use crate::{AllocId, DeploymentId, Index, JobKey, JobVersion, Timestamp};

words! {
    /// How a rollout stands.
    DeploymentStatus {
        Running = "running",
        Paused = "paused",
        Failed = "failed",
        Successful = "successful",
        Cancelled = "cancelled",
        Initializing = "initializing",
        Pending = "pending",
        Blocked = "blocked",
        Unblocking = "unblocking",
    }
}

impl DeploymentStatus {
    /// Whether the rollout has not ended.
    pub fn is_active(self) -> bool {
        !matches!(self, Self::Failed | Self::Successful | Self::Cancelled)
    }
}

/// The rollout of one job version.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct Deployment {
    #[serde(rename = "ID")]
    pub id: DeploymentId,
    pub namespace: String,
    #[serde(rename = "JobID")]
    pub job_id: String,
    pub job_version: u64,
    pub job_modify_index: Index,
    /// The [`JobVersion::index`](crate::JobVersion::index) of the version being rolled out.
    pub job_spec_modify_index: Index,
    pub job_create_index: Index,
    pub is_multiregion: bool,
    pub task_groups: BTreeMap<String, GroupRollout>,
    pub status: DeploymentStatus,
    pub status_description: String,
    pub eval_priority: i32,
    pub create_index: Index,
    pub modify_index: Index,
    pub create_time: Timestamp,
    pub modify_time: Timestamp,
}

impl Deployment {
    /// The deployment that `version` starts with, of those of its groups that roll out. It has no canaries yet.
    pub fn open(version: &JobVersion, id: DeploymentId) -> Self {
        let job = &version.spec;
        let rollout = |group: &TaskGroup| {
            let update =
                group.rolling_update().filter(|_| group.count > 0 && !job.kind.is_batch() && !job.stop)?;
            let rollout = GroupRollout {
                auto_revert: update.auto_revert,
                auto_promote: update.auto_promote,
                progress_deadline: update.progress_deadline,
                desired_total: group.count,
                ..GroupRollout::default()
            };
            Some((group.name.clone(), rollout))
        };
        Self {
            id,
            namespace: job.namespace.clone(),
            job_id: job.id.clone(),
            job_version: version.version,
            job_modify_index: version.index,
            job_spec_modify_index: version.index,
            job_create_index: version.create_index,
            task_groups: job.task_groups.iter().filter_map(rollout).collect(),
            eval_priority: job.priority,
            ..Self::default()
        }
    }

    /// The job that it rolls out.
    pub fn job_key(&self) -> JobKey {
        JobKey::new(&self.namespace, &self.job_id)
    }

    /// The description of a deployment that is running, which says whether it waits for a promotion.
    pub fn running_description(&self) -> &'static str {
        let mut waiting = self.task_groups.values().filter(|group| group.awaits_promotion()).peekable();
        if waiting.peek().is_none() {
            "Deployment is running"
        } else if waiting.all(|group| group.auto_promote) {
            "Deployment is running pending automatic promotion"
        } else {
            "Deployment is running but requires manual promotion"
        }
    }
}

/// One group's progress in a deployment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct GroupRollout {
    pub auto_revert: bool,
    pub auto_promote: bool,
    /// How long the group may go without a newly healthy allocation. Zero means that the first
    /// unhealthy one fails the deployment.
    pub progress_deadline: Duration,
    #[serde(with = "rfc3339")]
    pub require_progress_by: Option<Timestamp>,
    pub promoted: bool,
    pub placed_canaries: Vec<AllocId>,
    pub desired_canaries: u32,
    pub desired_total: u32,
    pub placed_allocs: u32,
    pub healthy_allocs: u32,
    pub unhealthy_allocs: u32,
}

impl GroupRollout {
    /// Whether the group has canaries and the rest must wait for them to be promoted.
    pub fn awaits_promotion(&self) -> bool {
        self.desired_canaries > 0 && !self.promoted
    }
}
