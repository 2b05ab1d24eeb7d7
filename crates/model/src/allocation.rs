//! Allocations: one instance of a task group on one node.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use yurta_job::Duration;

use crate::encoding::{blank, rfc3339};
use crate::{
    AllocId, AllocMetric, AllocatedResources, ByName, DeploymentId, EvalId, Index, JobKey, JobVersion,
    NodeId, ServiceRegistration, TaskState, Timestamp,
};

words! {
    /// What the servers want of an allocation.
    DesiredStatus {
        Run = "run",
        Stop = "stop",
        Evict = "evict",
    }
}

words! {
    /// What was last observed of an allocation.
    ClientStatus {
        Pending = "pending",
        Running = "running",
        Complete = "complete",
        Failed = "failed",
        /// Its node stopped answering and it has been given up.
        Lost = "lost",
        /// Its node stopped answering and may yet return.
        Unknown = "unknown",
    }
}

impl ClientStatus {
    /// Whether the allocation will never run again.
    pub fn is_terminal(self) -> bool {
        matches!(self, Self::Complete | Self::Failed | Self::Lost)
    }
}

/// One instance of a task group, placed on a node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct Allocation {
    #[serde(rename = "ID")]
    pub id: AllocId,
    pub namespace: String,
    /// The evaluation that placed it or last updated it.
    #[serde(rename = "EvalID")]
    pub eval_id: EvalId,
    /// `job.group[index]`.
    pub name: String,
    #[serde(rename = "NodeID")]
    pub node_id: NodeId,
    pub node_name: String,
    #[serde(rename = "JobID")]
    pub job_id: String,
    pub task_group: String,
    /// The job version that it should run. The spec itself is stored once, with the job.
    #[serde(rename = "Yurta")]
    pub spec: SpecRef,
    /// Allocations that were placed together share this and `metrics` where they can.
    pub allocated_resources: Arc<AllocatedResources>,
    pub metrics: Arc<AllocMetric>,
    pub desired_status: DesiredStatus,
    pub desired_description: String,
    pub desired_transition: DesiredTransition,
    pub client_status: ClientStatus,
    pub client_description: String,
    pub task_states: ByName<TaskState>,
    /// The latest times at which its node went away or came back, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub alloc_states: Vec<AllocState>,
    /// Its network namespace, if it has one of its own.
    pub network_status: Option<NetworkStatus>,
    /// The allocation that this one replaces.
    #[serde(with = "blank")]
    pub previous_allocation: Option<AllocId>,
    /// The allocation that replaces this one.
    #[serde(with = "blank")]
    pub next_allocation: Option<AllocId>,
    #[serde(rename = "DeploymentID", with = "blank")]
    pub deployment_id: Option<DeploymentId>,
    pub deployment_status: Option<AllocHealth>,
    pub reschedule_tracker: Option<RescheduleTracker>,
    /// The delayed evaluation that will reschedule it.
    #[serde(rename = "FollowupEvalID", with = "blank")]
    pub followup_eval_id: Option<EvalId>,
    /// The allocations that were evicted to make room for it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub preempted_allocations: Vec<AllocId>,
    /// The allocation that it was evicted for.
    #[serde(with = "blank")]
    pub preempted_by_allocation: Option<AllocId>,
    pub create_index: Index,
    pub modify_index: Index,
    /// The last write that its node must hear about. The node's own reports leave it alone.
    pub alloc_modify_index: Index,
    pub create_time: Timestamp,
    pub modify_time: Timestamp,
}

impl Allocation {
    /// The name of a group's allocation number `index`.
    pub fn name_for(job_id: &str, group: &str, index: u32) -> String {
        format!("{job_id}.{group}[{index}]")
    }

    /// The number in its name (`NOMAD_ALLOC_INDEX`).
    pub fn name_index(&self) -> u32 {
        let digits = self.name.rsplit_once('[').and_then(|(_, tail)| tail.strip_suffix(']'));
        digits.and_then(|digits| digits.parse().ok()).unwrap_or_default()
    }

    /// The job that it belongs to.
    pub fn job_key(&self) -> JobKey {
        JobKey::new(&self.namespace, &self.job_id)
    }

    /// Whether the servers have asked for it to end.
    pub fn is_stopping(&self) -> bool {
        self.desired_status != DesiredStatus::Run
    }

    /// Whether it has ended or been asked to.
    pub fn is_terminal(&self) -> bool {
        self.is_stopping() || self.client_status.is_terminal()
    }

    /// Whether it is batch work that a drain has cut short, and that this version does not run again.
    pub fn is_abandoned(&self) -> bool {
        self.desired_transition.migrate_disable_placement == Some(true)
    }

    /// Sets its status, and records the time in `alloc_states`.
    pub fn note_status(&mut self, status: ClientStatus, time: Timestamp) {
        const REMEMBERED: usize = 10;
        self.client_status = status;
        self.alloc_states.drain(..self.alloc_states.len().saturating_sub(REMEMBERED - 1));
        self.alloc_states.push(AllocState { value: status, time: Some(time), ..AllocState::default() });
    }

    /// When it became unknown, if it is.
    pub fn unknown_since(&self) -> Option<Timestamp> {
        self.alloc_states.last().filter(|_| self.client_status == ClientStatus::Unknown)?.time
    }

    /// The verdict on its health in its deployment, once there is one.
    pub fn healthy(&self) -> Option<bool> {
        self.deployment_status.as_ref()?.healthy
    }

    /// Whether it is a canary that has not been promoted.
    pub fn is_canary(&self) -> bool {
        self.deployment_status.as_ref().is_some_and(|status| status.canary)
    }
}

/// A change of an allocation's status that came of its node's absence.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct AllocState {
    /// Always 0, which stands for `ClientStatus`.
    pub field: u8,
    pub value: ClientStatus,
    #[serde(with = "rfc3339")]
    pub time: Option<Timestamp>,
}

/// Points to a job version.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct SpecRef {
    /// [`JobVersion::index`].
    pub job_modify_index: Index,
    /// [`JobVersion::create_index`].
    pub job_create_index: Index,
    /// [`JobVersion::version`].
    pub job_version: u64,
}

impl From<&JobVersion> for SpecRef {
    fn from(job: &JobVersion) -> Self {
        Self { job_modify_index: job.index, job_create_index: job.create_index, job_version: job.version }
    }
}

/// What an operator has asked the scheduler to do with an allocation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct DesiredTransition {
    /// Stop it and place a replacement.
    pub migrate: Option<bool>,
    /// With `migrate`, place none after all: a drain does not run batch work again.
    pub migrate_disable_placement: Option<bool>,
    /// Reschedule it now, whatever its policy says.
    pub force_reschedule: Option<bool>,
    /// Stop it without waiting out `shutdown_delay`.
    pub no_shutdown_delay: Option<bool>,
}

/// An allocation's part in its deployment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct AllocHealth {
    /// `None` until there is a verdict.
    pub healthy: Option<bool>,
    #[serde(with = "rfc3339")]
    pub timestamp: Option<Timestamp>,
    pub canary: bool,
    pub modify_index: Index,
}

/// The failures that led to an allocation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct RescheduleTracker {
    pub events: Vec<RescheduleEvent>,
    /// How the last attempt to reschedule went.
    pub last_reschedule: String,
}

/// One replacement of a failed allocation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct RescheduleEvent {
    pub reschedule_time: Timestamp,
    #[serde(rename = "PrevAllocID")]
    pub prev_alloc_id: AllocId,
    #[serde(rename = "PrevNodeID")]
    pub prev_node_id: NodeId,
    pub delay: Duration,
}

/// All that a node observes about an allocation. A report replaces the one before, so repeating it is harmless.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct AllocReport {
    #[serde(rename = "ID")]
    pub id: AllocId,
    pub client_status: ClientStatus,
    pub client_description: String,
    pub task_states: BTreeMap<String, TaskState>,
    pub health: Option<HealthReport>,
    pub network_status: Option<NetworkStatus>,
    /// The services that should be in the catalog now. Servers fill in all that the allocation itself tells.
    pub services: Vec<ServiceRegistration>,
}

/// The address of an allocation inside its own network.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct NetworkStatus {
    pub interface_name: String,
    pub address: String,
    #[serde(rename = "AddressIPv6")]
    pub address_ipv6: String,
    #[serde(rename = "DNS")]
    pub dns: Option<Resolver>,
}

/// How names are resolved in a network.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct Resolver {
    pub servers: Vec<String>,
    pub searches: Vec<String>,
    pub options: Vec<String>,
}

/// A node's verdict on an allocation. It counts only for the deployment that it names. The nil ID names none: a
/// replacement outside any deployment is judged by its `migrate` block.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct HealthReport {
    #[serde(rename = "DeploymentID")]
    pub deployment_id: DeploymentId,
    pub healthy: bool,
    pub time: Timestamp,
}
