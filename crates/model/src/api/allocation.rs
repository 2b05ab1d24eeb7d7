//! Allocations as the API shows them, and requests that act on one.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::FlatJob;
use crate::encoding::blank;
use crate::{
    AllocHealth, AllocId, AllocatedNetwork, AllocatedResources, Allocation, ClientStatus, DesiredStatus,
    DesiredTransition, EvalId, Index, NodeId, RescheduleTracker, TaskResources, TaskState, Timestamp,
};

/// An entry of a list of allocations.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct AllocStub {
    #[serde(rename = "ID")]
    pub id: AllocId,
    #[serde(rename = "EvalID")]
    pub eval_id: EvalId,
    pub name: String,
    pub namespace: String,
    #[serde(rename = "NodeID")]
    pub node_id: NodeId,
    pub node_name: String,
    #[serde(rename = "JobID")]
    pub job_id: String,
    pub job_type: String,
    pub job_version: u64,
    pub task_group: String,
    /// Given only with `resources=true`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allocated_resources: Option<AllocatedResources>,
    pub desired_status: DesiredStatus,
    pub desired_description: String,
    pub desired_transition: DesiredTransition,
    pub client_status: ClientStatus,
    pub client_description: String,
    /// Empty with `task_states=false`.
    pub task_states: BTreeMap<String, TaskState>,
    pub deployment_status: Option<AllocHealth>,
    #[serde(rename = "FollowupEvalID", with = "blank")]
    pub followup_eval_id: Option<EvalId>,
    #[serde(with = "blank")]
    pub next_allocation: Option<AllocId>,
    pub reschedule_tracker: Option<RescheduleTracker>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub preempted_allocations: Vec<AllocId>,
    #[serde(with = "blank")]
    pub preempted_by_allocation: Option<AllocId>,
    pub create_index: Index,
    pub modify_index: Index,
    pub create_time: Timestamp,
    pub modify_time: Timestamp,
}

impl AllocStub {
    /// The list entry of `alloc`, without its resources.
    pub fn new(alloc: &Allocation, job_type: impl Into<String>) -> Self {
        Self {
            id: alloc.id,
            eval_id: alloc.eval_id,
            name: alloc.name.clone(),
            namespace: alloc.namespace.clone(),
            node_id: alloc.node_id,
            node_name: alloc.node_name.clone(),
            job_id: alloc.job_id.clone(),
            job_type: job_type.into(),
            job_version: alloc.spec.job_version,
            task_group: alloc.task_group.clone(),
            allocated_resources: None,
            desired_status: alloc.desired_status,
            desired_description: alloc.desired_description.clone(),
            desired_transition: alloc.desired_transition.clone(),
            client_status: alloc.client_status,
            client_description: alloc.client_description.clone(),
            task_states: alloc.task_states.iter().map(|(name, task)| (name.clone(), task.clone())).collect(),
            deployment_status: alloc.deployment_status.clone(),
            followup_eval_id: alloc.followup_eval_id,
            next_allocation: alloc.next_allocation,
            reschedule_tracker: alloc.reschedule_tracker.clone(),
            preempted_allocations: alloc.preempted_allocations.clone(),
            preempted_by_allocation: alloc.preempted_by_allocation,
            create_index: alloc.create_index,
            modify_index: alloc.modify_index,
            create_time: alloc.create_time,
            modify_time: alloc.modify_time,
        }
    }
}

/// The reply of `GET /v1/allocation/:id`, and an entry of `GET /v1/node/:id/allocations`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct FullAllocation {
    #[serde(flatten)]
    pub alloc: Allocation,
    /// The version that it should run.
    pub job: FlatJob,
    /// `AllocatedResources` again, summed, in the older form that Nomad's CLI still reads.
    pub resources: LegacyResources,
    pub shared_resources: LegacyResources,
    pub task_resources: BTreeMap<String, LegacyResources>,
}

impl FullAllocation {
    /// Joins `alloc` with the job version that it points to.
    pub fn new(alloc: Allocation, job: FlatJob) -> Self {
        let AllocatedResources { tasks, shared } = &*alloc.allocated_resources;
        let shared_resources = LegacyResources {
            disk_mb: shared.disk_mb,
            networks: shared.networks.clone(),
            ..Default::default()
        };
        let task_resources: BTreeMap<_, _> =
            tasks.iter().map(|(name, task)| (name.clone(), LegacyResources::from(task))).collect();
        let resources = task_resources.values().fold(shared_resources.clone(), LegacyResources::with_task);
        Self { alloc, job, resources, shared_resources, task_resources }
    }

    /// Its list entry. The version comes from the embedded job, since Nomad sends no other.
    pub fn stub(&self) -> AllocStub {
        AllocStub {
            job_version: self.job.version,
            ..AllocStub::new(&self.alloc, self.job.spec.kind.to_string())
        }
    }
}

/// Resources in the flat form that came before [`AllocatedResources`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct LegacyResources {
    #[serde(rename = "CPU")]
    pub cpu: u64,
    pub cores: u64,
    #[serde(rename = "MemoryMB")]
    pub memory_mb: u64,
    #[serde(rename = "MemoryMaxMB")]
    pub memory_max_mb: u64,
    #[serde(rename = "DiskMB")]
    pub disk_mb: u64,
    #[serde(rename = "IOPS")]
    pub iops: u64,
    pub networks: Vec<AllocatedNetwork>,
}

impl LegacyResources {
    fn with_task(mut self, task: &Self) -> Self {
        self.cpu = self.cpu.saturating_add(task.cpu);
        self.cores = self.cores.saturating_add(task.cores);
        self.memory_mb = self.memory_mb.saturating_add(task.memory_mb);
        self.memory_max_mb = self.memory_max_mb.saturating_add(task.memory_max_mb.max(task.memory_mb));
        self.networks.extend_from_slice(&task.networks);
        self
    }
}

impl From<&TaskResources> for LegacyResources {
    fn from(task: &TaskResources) -> Self {
        Self {
            cpu: task.cpu.cpu_shares,
            cores: task.cpu.reserved_cores.len() as u64,
            memory_mb: task.memory.memory_mb,
            memory_max_mb: task.memory.memory_max_mb,
            networks: task.networks.clone(),
            ..Self::default()
        }
    }
}

/// The reply of `PUT /v1/allocation/:id/stop`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct AllocStopReply {
    #[serde(rename = "EvalID")]
    pub eval_id: EvalId,
    pub index: Index,
}

/// `PUT /v1/client/allocation/:id/restart`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct RestartRequest {
    /// Empty means every running task.
    pub task_name: String,
    /// Also run the tasks that have finished.
    pub all_tasks: bool,
}

/// `PUT /v1/client/allocation/:id/signal`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct SignalRequest {
    /// Empty means every running task.
    pub task: String,
    pub signal: String,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Cpu, Memory};

    #[test]
    fn the_legacy_resources_sum_the_tasks() {
        let task = |cpu_shares, memory_mb, memory_max_mb| TaskResources {
            cpu: Cpu { cpu_shares, ..Cpu::default() },
            memory: Memory { memory_mb, memory_max_mb },
            networks: Vec::new(),
        };
        let mut alloc = Allocation::default();
        let resources = std::sync::Arc::make_mut(&mut alloc.allocated_resources);
        resources.tasks = [("a".into(), task(100, 64, 0)), ("b".into(), task(50, 32, 128))].into();
        resources.shared.disk_mb = 300;
        let full = FullAllocation::new(alloc, FlatJob::default());
        let sum = &full.resources;
        assert_eq!((sum.cpu, sum.memory_mb, sum.memory_max_mb, sum.disk_mb), (150, 96, 192, 300));
        assert_eq!(serde_json::to_value(&full).unwrap()["TaskResources"]["b"]["CPU"], 50);
    }
}
