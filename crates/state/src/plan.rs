//! What the scheduler decides about one job.

use serde::{Deserialize, Serialize};
use yurta_model::{
    AllocId, Allocation, ClientStatus, Deployment, DeploymentId, DeploymentStatus, EvalId, Evaluation, Index,
    JobKey, NodeId,
};

/// The changes that one evaluation calls for.
///
/// A plan is made from a snapshot and applied later. It is refused whole if the job has another version by
/// then, its deployment another status, or a node no room; the evaluation stays open and is planned again.
/// Applying it fills in all indexes and times, and the deployment's counts of placed allocations.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Plan {
    pub job: JobKey,
    /// The index of the version that was planned for. `None` if the job was purged.
    pub job_index: Option<Index>,
    /// The job's latest deployment as the scheduler saw it.
    pub seen_deployment: Option<(DeploymentId, DeploymentStatus)>,
    /// Evaluations to store: the one that was planned, with its result, any that it made needless, and new
    /// blocked or delayed ones. The first one's `queued_allocations` go into the job's summary.
    pub evals: Vec<Evaluation>,
    /// New allocations. Each becomes the `next_allocation` of its `previous_allocation`.
    pub place: Vec<Allocation>,
    pub update: Vec<InPlaceUpdate>,
    pub stop: Vec<Stop>,
    /// Failed allocations, each with the delayed evaluation that will reschedule it.
    pub postpone: Vec<(AllocId, EvalId)>,
    /// Allocations whose node has returned, and that take their place back from their `next_allocation`.
    pub reinstate: Vec<AllocId>,
    /// A new deployment, or new desired counts and groups for one that exists.
    pub deployment: Option<Deployment>,
    /// Applied last. Success marks the deployment's version stable.
    pub deployment_updates: Vec<DeploymentUpdate>,
}

/// Moves an allocation to the planned version without disturbing it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InPlaceUpdate {
    pub alloc: AllocId,
    pub eval: EvalId,
    /// The deployment that it joins. Its health is then judged afresh.
    pub deployment: Option<DeploymentId>,
}

/// Tells an allocation to end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stop {
    pub alloc: AllocId,
    pub description: String,
    /// `Lost`, when its node cannot be asked.
    pub client_status: Option<ClientStatus>,
}

/// A new status for a deployment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeploymentUpdate {
    pub deployment: DeploymentId,
    pub status: DeploymentStatus,
    pub description: String,
}

/// What draining nodes need next.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DrainStep {
    /// The state that it was decided on.
    pub seen_index: Index,
    /// Allocations to stop and replace.
    pub migrate: Vec<AllocId>,
    /// Nodes whose drain is over.
    pub complete: Vec<NodeId>,
}

impl DrainStep {
    /// Whether there is nothing to write.
    pub fn is_empty(&self) -> bool {
        self.migrate.is_empty() && self.complete.is_empty()
    }
}
