//! What a version's deployment lets a group do.

use yurta_job::TaskGroup;
use yurta_model::{Allocation, Deployment, DeploymentId, DeploymentStatus};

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
        let (Some(deployment), Some(rollout), Some(update)) = (deployment, rollout, group.rolling_update())
        else {
            return Self::default();
        };
        let unpromoted = if rollout.promoted { 0 } else { rollout.desired_canaries };
        let (phase, canaries) = match deployment.status {
            _ if opening => (Phase::Opening, update.canary),
            DeploymentStatus::Successful | DeploymentStatus::Cancelled | DeploymentStatus::Blocked => {
                return Self::default();
            }
            DeploymentStatus::Running => (Phase::Rolling, unpromoted),
            DeploymentStatus::Failed => (Phase::Failed, 0),
            _ => (Phase::Paused, unpromoted),
        };
        Self { phase, deployment: Some(deployment.id), max_parallel: update.max_parallel, canaries }
    }

    /// While a newer version waits for its turn among regions, what runs is repaired and nothing else changes.
    pub(super) fn shut() -> Self {
        Self { phase: Phase::Paused, ..Self::default() }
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
