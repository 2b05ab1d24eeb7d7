//! What a version's deployment lets a group do.

use std::collections::BTreeMap;

use yurta_job::{TaskGroup, UpdateStrategy};
use yurta_model::{Allocation, Deployment, DeploymentId, DeploymentStatus, GroupRollout, JobVersion};

/// The deployment that `version` starts with, if any of its groups rolls out. It has no canaries yet.
pub(super) fn open(version: &JobVersion, id: DeploymentId) -> Option<Deployment> {
    let job = &version.spec;
    let rollout = |group: &TaskGroup| {
        let update = strategy(group).filter(|_| group.count > 0 && !job.kind.is_batch())?;
        let rollout = GroupRollout {
            auto_revert: update.auto_revert,
            auto_promote: update.auto_promote,
            progress_deadline: update.progress_deadline,
            desired_total: group.count,
            ..GroupRollout::default()
        };
        Some((group.name.clone(), rollout))
    };
    let task_groups: BTreeMap<_, _> = job.task_groups.iter().filter_map(rollout).collect();
    (!task_groups.is_empty()).then(|| Deployment {
        id,
        namespace: job.namespace.clone(),
        job_id: job.id.clone(),
        job_version: version.version,
        job_modify_index: version.index,
        job_spec_modify_index: version.index,
        job_create_index: version.create_index,
        task_groups,
        eval_priority: job.priority,
        ..Deployment::default()
    })
}

fn strategy(group: &TaskGroup) -> Option<&UpdateStrategy> {
    group.update.as_ref().filter(|update| update.max_parallel > 0)
}

/// Where a group stands in its version's deployment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Phase {
    /// It has no deployment, or that has succeeded. Everything may change at once.
    #[default]
    Free,
    /// This plan starts the deployment.
    Opening,
    Rolling,
    Paused,
    Failed,
}

/// The limits on one group's step.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Gate {
    pub phase: Phase,
    deployment: Option<DeploymentId>,
    pub max_parallel: u32,
    /// How many canaries should run unpromoted. When opening, only if anything has to be replaced.
    pub canaries: u32,
}

impl Gate {
    pub(super) fn new(group: &TaskGroup, deployment: Option<&Deployment>, opening: bool) -> Self {
        let rollout = deployment.and_then(|deployment| deployment.task_groups.get(&group.name));
        let (Some(deployment), Some(rollout), Some(update)) = (deployment, rollout, strategy(group)) else {
            return Self::default();
        };
        let unpromoted = if rollout.promoted { 0 } else { rollout.desired_canaries };
        let (phase, canaries) = match deployment.status {
            _ if opening => (Phase::Opening, update.canary),
            DeploymentStatus::Successful | DeploymentStatus::Cancelled => return Self::default(),
            DeploymentStatus::Running => (Phase::Rolling, unpromoted),
            DeploymentStatus::Failed => (Phase::Failed, 0),
            _ => (Phase::Paused, unpromoted),
        };
        Self { phase, deployment: Some(deployment.id), max_parallel: update.max_parallel, canaries }
    }

    /// Whether the deployment may not go on.
    pub(super) fn is_halted(self) -> bool {
        matches!(self.phase, Phase::Paused | Phase::Failed)
    }

    /// Whether the current version may not spread, so that what breaks is replaced by the version that it ran.
    pub(super) fn holds_back(self) -> bool {
        self.is_halted() || self.canaries > 0
    }

    /// The deployment that allocations of the current version join.
    pub(super) fn joinable(self) -> Option<DeploymentId> {
        self.deployment.filter(|_| self.phase != Phase::Failed)
    }

    /// Whether `alloc` is part of the deployment.
    pub(super) fn includes(self, alloc: &Allocation) -> bool {
        self.deployment.is_some() && alloc.deployment_id == self.deployment
    }
}
