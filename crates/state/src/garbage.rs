//! Decides what is no longer worth keeping.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use yurta_job::Duration;
use yurta_model::{
    AllocId, Allocation, Deployment, DeploymentId, DeploymentStatus, EvalId, JobKey, JobStatus, Node, NodeId,
    NodeStatus, Timestamp,
};

use crate::{JobRecord, State};

/// The most things of one kind that one command removes, so that it does not hold up other writes.
const BATCH: usize = 4096;

/// How long things are kept after they have ended. The default keeps nothing, as `system gc` asks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Retention {
    pub jobs: Duration,
    /// Evaluations and allocations.
    pub evals: Duration,
    /// Evaluations and allocations of batch jobs.
    pub batch_evals: Duration,
    pub deployments: Duration,
    pub nodes: Duration,
}

/// Things to remove.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Garbage {
    /// Each goes with its allocations, evaluations and deployments.
    pub jobs: Vec<JobKey>,
    pub allocs: Vec<AllocId>,
    pub evals: Vec<EvalId>,
    pub deployments: Vec<DeploymentId>,
    pub nodes: Vec<NodeId>,
}

impl Garbage {
    /// Whether there is nothing to remove.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// One batch of what can be removed. Removing it can free more, so ask again until the answer is empty.
pub fn garbage(state: &State, now: Timestamp, keep: &Retention) -> Garbage {
    let expired = |time: Timestamp, keep: Duration| keep == Duration::default() || time + keep <= now;
    let keep_work = |batch: bool| if batch { keep.batch_evals } else { keep.evals };
    let evals_in_use: HashSet<_> = state.allocs().values().map(|alloc| alloc.eval_id).collect();
    let deployments_in_use: HashSet<_> =
        state.allocs().values().filter_map(|alloc| alloc.deployment_id).collect();

    let jobs =
        state.jobs().values().filter(|job| expired(job.modify_time, keep.jobs) && job_is_spent(state, job));
    let allocs = state.allocs().values().filter(|alloc| {
        let batch = || state.version_of(alloc).is_some_and(|version| version.spec.kind.is_batch());
        alloc_is_spent(state, alloc) && expired(alloc.modify_time, keep_work(batch()))
    });
    let evals = state.evals().values().filter(|eval| {
        eval.status.is_terminal()
            && !evals_in_use.contains(&eval.id)
            && expired(eval.modify_time, keep_work(matches!(eval.kind.as_str(), "batch" | "sysbatch")))
    });
    let deployments = state.deployments().values().filter(|deployment| {
        expired(deployment.modify_time, keep.deployments)
            && !deployments_in_use.contains(&deployment.id)
            && deployment_is_spent(state, deployment)
    });
    let nodes = state.nodes().values().filter(|node| {
        expired(Timestamp(node.status_updated_at.saturating_mul(1_000_000_000)), keep.nodes)
            && node_is_spent(state, node)
    });
    Garbage {
        jobs: jobs.map(|job| JobKey::of(&job.current.spec)).take(BATCH).collect(),
        allocs: allocs.map(|alloc| alloc.id).take(BATCH).collect(),
        evals: evals.map(|eval| eval.id).take(BATCH).collect(),
        deployments: deployments.map(|deployment| deployment.id).take(BATCH).collect(),
        nodes: nodes.map(|node| node.id).take(BATCH).collect(),
    }
}

/// A service job that is not stopped is kept even with nothing running: it may be scaled to zero.
pub(crate) fn job_is_spent(state: &State, job: &JobRecord) -> bool {
    let spec = &job.current.spec;
    let key = JobKey::of(spec);
    job.status == JobStatus::Dead
        && (spec.stop || spec.kind.is_batch())
        && job.versions().all(|version| version.tag.is_none())
        && state.open_evals_of_job(&key).next().is_none()
        // Other regions would take its going for a failure.
        && state.latest_deployment(&key).is_none_or(|it| !(it.is_multiregion && it.status.is_active()))
        && state.allocs_of_job(&key).all(|alloc| alloc.client_status.is_terminal())
}

/// An allocation that ended by itself and has no successor is the only record that its work is done, or that
/// its reschedules are used up. Without it the scheduler would run it again.
pub(crate) fn alloc_is_spent(state: &State, alloc: &Allocation) -> bool {
    let outdated = || {
        let job = state.jobs().get(&alloc.job_key());
        job.is_none_or(|job| job.current.index != alloc.spec.job_modify_index)
    };
    alloc.client_status.is_terminal()
        && (alloc.next_allocation.is_some()
            || (((alloc.is_stopping() && !alloc.is_abandoned()) || outdated())
                && !may_come_back(state, alloc)))
}

/// Until a version has rolled out, the scheduler restores what ran before it from the allocations that ended.
/// Without this one its place would stay empty.
fn may_come_back(state: &State, alloc: &Allocation) -> bool {
    let key = alloc.job_key();
    let Some(job) = state.jobs().get(&key).filter(|job| job.owns(alloc)) else { return false };
    state.latest_deployment(&key).is_some_and(|deployment| {
        deployment.job_spec_modify_index == job.current.index
            && deployment.status != DeploymentStatus::Successful
    })
}

/// The deployment of a job's current version tells the scheduler whether that version has failed.
fn deployment_is_spent(state: &State, deployment: &Deployment) -> bool {
    let job = state.jobs().get(&deployment.job_key());
    !deployment.status.is_active()
        && job.is_none_or(|job| job.current.index != deployment.job_spec_modify_index)
}

pub(crate) fn node_is_spent(state: &State, node: &Node) -> bool {
    node.status == NodeStatus::Down
        && state.allocs_on_node(node.id).all(|alloc| alloc.client_status.is_terminal())
}
