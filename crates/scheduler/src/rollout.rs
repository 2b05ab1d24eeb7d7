//! Decides when a deployment is promoted or has failed. Its success is part of a plan.

use std::collections::BTreeMap;

use yurta_model::{
    Allocation, ClientStatus, Deployment, DeploymentStatus, GroupRollout, JobVersion, Timestamp,
};
use yurta_state::State;

use crate::reschedule;

const UNHEALTHY: &str = "Failed due to unhealthy allocations";
const OVERDUE: &str = "Failed due to progress deadline";

/// What to do about a deployment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// Ask again when the deployment or one of its allocations changes, and at the latest at `until`.
    Wait { until: Option<Timestamp> },
    /// Promote the canaries of every group.
    Promote,
    /// End it as failed.
    Fail { description: String },
}

/// What `deployment` needs next. One that is paused, has ended or has been superseded needs nothing.
pub fn next_step(state: &State, deployment: &Deployment, now: Timestamp) -> Step {
    let key = deployment.job_key();
    let current = state.jobs().get(&key).map(|job| &job.current);
    let rolling = current.filter(|version| version.index == deployment.job_spec_modify_index);
    let Some(version) = rolling.filter(|_| deployment.status == DeploymentStatus::Running) else {
        return Step::Wait { until: None };
    };
    let members = state.allocs_of_job(&key).filter(|alloc| {
        alloc.deployment_id == Some(deployment.id) && !alloc.is_stopping() && alloc.next_allocation.is_none()
    });
    let mut groups: BTreeMap<_, _> = deployment
        .task_groups
        .iter()
        .map(|(name, rollout)| (name, Progress { rollout, healthy: 0 }))
        .collect();
    for alloc in members {
        let Some(progress) = groups.get_mut(&alloc.task_group) else { continue };
        if is_stuck(alloc, deployment) || is_beyond_repair(alloc, progress.rollout, version) {
            return Step::Fail { description: UNHEALTHY.into() };
        }
        let counts = alloc.is_canary() == progress.rollout.awaits_promotion();
        let is_there = !alloc.is_terminal() && alloc.client_status != ClientStatus::Unknown;
        progress.healthy += u32::from(counts && alloc.healthy() == Some(true) && is_there);
    }

    let mut waiting = groups.values().filter(|group| group.rollout.awaits_promotion()).peekable();
    if waiting.peek().is_some() && waiting.all(|group| group.rollout.auto_promote && group.is_reached()) {
        return Step::Promote;
    }
    match groups.values().filter_map(Progress::deadline).min() {
        Some(deadline) if deadline <= now => Step::Fail { description: OVERDUE.into() },
        until => Step::Wait { until },
    }
}

/// How far a group is towards its next goal: its canaries until they are promoted, and then its count.
struct Progress<'a> {
    rollout: &'a GroupRollout,
    healthy: u32,
}

impl Progress<'_> {
    fn is_reached(&self) -> bool {
        let rollout = self.rollout;
        self.healthy
            >= if rollout.awaits_promotion() { rollout.desired_canaries } else { rollout.desired_total }
    }

    fn deadline(&self) -> Option<Timestamp> {
        self.rollout
            .require_progress_by
            .filter(|_| !self.is_reached() && !self.rollout.progress_deadline.is_zero())
    }
}

/// Whether `alloc` was kept from an earlier version, is unhealthy under this one and runs on. Only failures are
/// rescheduled, so waiting would merely delay the revert of what was serving before.
fn is_stuck(alloc: &Allocation, deployment: &Deployment) -> bool {
    alloc.create_index < deployment.create_index
        && alloc.healthy() == Some(false)
        && !alloc.is_terminal()
        && !alloc.task_states.values().any(|task| task.failed)
}

/// Whether `alloc` is unhealthy and no replacement is going to make up for it.
fn is_beyond_repair(alloc: &Allocation, rollout: &GroupRollout, version: &JobVersion) -> bool {
    if alloc.healthy() != Some(false) && alloc.client_status != ClientStatus::Failed {
        return false;
    }
    let policy = version.spec.group(&alloc.task_group).and_then(|group| group.reschedule_policy.as_ref());
    rollout.progress_deadline.is_zero()
        || !policy.is_some_and(|policy| reschedule::has_attempts(alloc, policy))
}
