//! Evaluations: requests for the scheduler to look at a job, and what it found.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use yurta_job::{Duration, Job};

use crate::encoding::{blank, rfc3339};
use crate::{DeploymentId, EvalId, Index, JobKey, NodeId, Timestamp};

words! {
    /// How far an evaluation has come.
    EvalStatus {
        Pending = "pending",
        /// Waiting for a node to have room.
        Blocked = "blocked",
        Complete = "complete",
        Failed = "failed",
        /// Made needless by another evaluation.
        Canceled = "canceled",
    }
}

impl EvalStatus {
    /// Whether the scheduler is done with it.
    pub fn is_terminal(self) -> bool {
        !matches!(self, Self::Pending | Self::Blocked)
    }
}

/// Nomad's words for why an evaluation was made. The set is open, since a client may read newer ones.
pub mod trigger {
    pub const JOB_REGISTER: &str = "job-register";
    pub const JOB_DEREGISTER: &str = "job-deregister";
    pub const JOB_SCALING: &str = "job-scaling";
    pub const PERIODIC_JOB: &str = "periodic-job";
    pub const PREEMPTION: &str = "preemption";
    pub const NODE_UPDATE: &str = "node-update";
    pub const NODE_DRAIN: &str = "node-drain";
    pub const RECONNECT: &str = "reconnect";
    pub const DISCONNECT_TIMEOUT: &str = "max-disconnect-timeout";
    pub const ALLOC_STOP: &str = "alloc-stop";
    pub const ALLOC_FAILURE: &str = "alloc-failure";
    pub const ALLOC_RESCHEDULE: &str = "alloc-reschedule";
    pub const DEPLOYMENT_WATCHER: &str = "deployment-watcher";
    pub const QUEUED_ALLOCS: &str = "queued-allocs";
}

/// A request for the scheduler to bring a job's allocations in line with its spec.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct Evaluation {
    #[serde(rename = "ID")]
    pub id: EvalId,
    pub namespace: String,
    pub priority: i32,
    /// The job's type.
    #[serde(rename = "Type")]
    pub kind: String,
    /// One of [`trigger`].
    pub triggered_by: String,
    #[serde(rename = "JobID")]
    pub job_id: String,
    pub job_modify_index: Index,
    #[serde(rename = "NodeID", with = "blank")]
    pub node_id: Option<NodeId>,
    #[serde(rename = "DeploymentID", with = "blank")]
    pub deployment_id: Option<DeploymentId>,
    pub status: EvalStatus,
    pub status_description: String,
    /// The scheduler leaves it alone until then.
    #[serde(with = "rfc3339")]
    pub wait_until: Option<Timestamp>,
    #[serde(with = "blank")]
    pub next_eval: Option<EvalId>,
    #[serde(with = "blank")]
    pub previous_eval: Option<EvalId>,
    /// The evaluation that waits to place what this one could not.
    #[serde(with = "blank")]
    pub blocked_eval: Option<EvalId>,
    /// Why each group could not be placed in full.
    #[serde(rename = "FailedTGAllocs", skip_serializing_if = "BTreeMap::is_empty")]
    pub failed_tg_allocs: BTreeMap<String, AllocMetric>,
    /// How many allocations of each group are still wanted.
    pub queued_allocations: BTreeMap<String, u32>,
    /// The state that the scheduler last looked at.
    pub snapshot_index: Index,
    pub create_index: Index,
    pub modify_index: Index,
    pub create_time: Timestamp,
    pub modify_time: Timestamp,
}

impl Evaluation {
    /// A pending evaluation of `job`. Storing it fills in its indexes and times.
    pub fn new(id: EvalId, job: &Job, triggered_by: &str) -> Self {
        Self {
            id,
            namespace: job.namespace.clone(),
            priority: job.priority,
            kind: job.kind.to_string(),
            triggered_by: triggered_by.to_owned(),
            job_id: job.id.clone(),
            ..Self::default()
        }
    }

    /// The job that it is about.
    pub fn job_key(&self) -> JobKey {
        JobKey::new(&self.namespace, &self.job_id)
    }
}

/// The scheduler's account of one attempt to place an allocation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct AllocMetric {
    pub nodes_evaluated: u32,
    pub nodes_filtered: u32,
    pub nodes_in_pool: u32,
    pub node_pool: String,
    /// Nodes that take work, by datacenter.
    pub nodes_available: BTreeMap<String, u32>,
    pub class_filtered: BTreeMap<String, u32>,
    /// How many nodes each rule excluded.
    pub constraint_filtered: BTreeMap<String, u32>,
    pub nodes_exhausted: u32,
    pub class_exhausted: BTreeMap<String, u32>,
    /// How many nodes had too little of each resource.
    pub dimension_exhausted: BTreeMap<String, u32>,
    /// The best nodes, best first.
    pub score_meta_data: Vec<NodeScore>,
    pub allocation_time: Duration,
    /// How many more allocations of the group failed in the same way.
    pub coalesced_failures: u32,
}

/// How well a node suited a placement.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct NodeScore {
    #[serde(rename = "NodeID")]
    pub node_id: NodeId,
    pub scores: crate::ByName<f64>,
    pub norm_score: f64,
}

/// What a plan does to a group's allocations.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct DesiredUpdates {
    pub ignore: u32,
    pub place: u32,
    pub migrate: u32,
    pub stop: u32,
    pub in_place_update: u32,
    pub destructive_update: u32,
    pub canary: u32,
    pub preemptions: u32,
    pub reschedule_now: u32,
    pub reschedule_later: u32,
}
