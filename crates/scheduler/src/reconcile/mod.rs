//! Compares a job's allocations with its spec, and says what to stop, update and place.

mod gate;
mod group;
mod intent;
mod reunion;
mod seats;
mod system;
mod upgrade;

use std::collections::BTreeMap;

use rand::Rng;
use yurta_job::OnChange;
use yurta_model::{
    Allocation, Deployment, DeploymentId, DeploymentStatus, JobKey, JobVersion, NodeStatus, Timestamp,
};
use yurta_state::{DeploymentUpdate, State};

use self::gate::Gate;
use self::group::GroupStep;
pub(crate) use self::intent::{Ending, Intent, Request};
pub(crate) use self::upgrade::Upgrade;
use self::upgrade::Upgrades;

/// The next step for the job `key`, which may have been purged.
pub(crate) fn reconcile<'a>(
    state: &'a State,
    key: &JobKey,
    on_change: OnChange,
    now: Timestamp,
    rng: &mut impl Rng,
) -> Intent<'a> {
    let record = state.jobs().get(key);
    let current = record.map(|job| job.current.as_ref());
    let runs = |version: &&JobVersion| {
        let job = &version.spec;
        !job.stop && !job.is_periodic() && !job.is_parameterized()
    };
    let running = record.and_then(|job| job.released()).map(AsRef::as_ref).filter(runs);
    let is_held = current.is_some_and(|version| version.held);
    let mut intent = Intent::default();
    for group in current.iter().flat_map(|version| &version.spec.task_groups) {
        intent.updates.entry(group.name.clone()).or_default();
    }
    let deployment = cancel_superseded(state, key, current.filter(runs), &mut intent);
    intent.deployment = deployment.map(|deployment| deployment.id);
    let by_group = stop_unwanted(state, key, running, &mut intent);
    let Some(version) = running else { return intent };

    let (deployment, mut opening) = match deployment {
        _ if is_held => (None, None),
        Some(due) if due.status == DeploymentStatus::Initializing => {
            (None, Some(Deployment { status: DeploymentStatus::Running, ..due.clone() }))
        }
        Some(_) => (deployment, None),
        None => {
            let opening = Deployment::open(version, DeploymentId::random(rng));
            (None, Some(opening).filter(|opening| !opening.task_groups.is_empty()))
        }
    };
    let mut upgrades = Upgrades::new(state, version, on_change, by_group.values().flatten().copied());
    if version.spec.kind.is_system() {
        return system::Sweep::new(state, version, now, upgrades, intent)
            .run(&by_group, deployment, opening, is_held);
    }
    let mut rolled_out = true;
    for group in &version.spec.task_groups {
        let gate = if is_held {
            Gate::shut()
        } else {
            Gate::new(group, deployment.or(opening.as_ref()), opening.is_some())
        };
        let allocs = by_group.get(group.name.as_str()).map_or(&[][..], Vec::as_slice);
        let outcome =
            GroupStep::new(state, version, group, gate, now, &mut intent).run(allocs, &mut upgrades);
        rolled_out &= outcome.rolled_out;
        if let Some(rollout) = opening.as_mut().and_then(|opening| opening.task_groups.get_mut(&group.name)) {
            rollout.desired_canaries = outcome.canaries;
        }
    }

    if let Some(deployment) = deployment.filter(|it| rolled_out && it.status == DeploymentStatus::Running) {
        intent.deployment_updates.push(success(deployment));
    }
    intent.deployment = intent.deployment.or(opening.as_ref().map(|opening| opening.id));
    intent.new_deployment = opening
        .map(|opening| Deployment { status_description: opening.running_description().into(), ..opening });
    intent
}

fn success(deployment: &Deployment) -> DeploymentUpdate {
    DeploymentUpdate {
        deployment: deployment.id,
        status: DeploymentStatus::Successful,
        description: "Deployment completed successfully".into(),
    }
}

/// Cancels the deployments of other versions than `running`, and returns that version's own. One that spans
/// regions is cancelled by the write that supersedes it.
fn cancel_superseded<'a>(
    state: &'a State,
    key: &JobKey,
    running: Option<&JobVersion>,
    intent: &mut Intent<'_>,
) -> Option<&'a Deployment> {
    let mut own = None;
    for deployment in state.deployments_of_job(key) {
        if running.is_some_and(|version| version.index == deployment.job_spec_modify_index) {
            own = Some(deployment.as_ref());
        } else if deployment.status.is_active() && !deployment.is_multiregion {
            let description = match running {
                Some(_) => "Cancelled due to newer version of job",
                None => "Cancelled because job is stopped",
            };
            intent.deployment_updates.push(DeploymentUpdate {
                deployment: deployment.id,
                status: DeploymentStatus::Cancelled,
                description: description.into(),
            });
        }
    }
    own
}

/// Stops the allocations of stopped jobs, removed groups and purged jobs of the same ID. Returns the rest.
fn stop_unwanted<'a>(
    state: &'a State,
    key: &JobKey,
    running: Option<&'a JobVersion>,
    intent: &mut Intent<'a>,
) -> BTreeMap<&'a str, Vec<&'a Allocation>> {
    let groups = running.iter().flat_map(|version| &version.spec.task_groups);
    let mut by_group: BTreeMap<_, Vec<_>> = groups.map(|group| (group.name.as_str(), Vec::new())).collect();
    for alloc in state.allocs_of_job(key).map(AsRef::as_ref) {
        let same_job = running.is_some_and(|version| version.create_index == alloc.spec.job_create_index);
        let wanted = by_group.get_mut(alloc.task_group.as_str()).filter(|_| same_job);
        // No node is left to report that a stopping allocation has ended.
        if alloc.is_stopping() && is_lost(state, alloc) {
            intent.stops.push((alloc, Ending::Lost));
        } else if wanted.is_some() {
            intent.stops.extend(reunion::ending(state, alloc).map(|ending| (alloc, ending)));
        }
        if let Some(allocs) = wanted {
            allocs.push(alloc);
        } else if !alloc.is_terminal() {
            intent.stops.push((alloc, if is_lost(state, alloc) { Ending::Lost } else { Ending::NotNeeded }));
            intent.updates.entry(alloc.task_group.clone()).or_default().stop += 1;
        }
    }
    by_group
}

/// Whether `alloc` has not been seen to end, its node is away or gone, and nothing waits for that node.
fn is_lost(state: &State, alloc: &Allocation) -> bool {
    let is_awaited = alloc.client_status == yurta_model::ClientStatus::Unknown && !alloc.is_stopping();
    let is_away = |status| matches!(status, NodeStatus::Down | NodeStatus::Disconnected);
    !alloc.client_status.is_terminal()
        && state.nodes().get(&alloc.node_id).is_none_or(|node| is_away(node.status) && !is_awaited)
}
