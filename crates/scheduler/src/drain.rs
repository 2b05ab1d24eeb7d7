//! Decides which allocations leave draining nodes next, and when a drain is over.
//!
//! An allocation that is chosen is only marked. Reconciling then stops and replaces it, as after `alloc stop`.

use std::collections::BTreeMap;

use yurta_job::JobKind;
use yurta_model::{AllocId, Allocation, ClientStatus, JobKey, NodeId, Timestamp};
use yurta_state::{DrainStep, State};

/// What the drains of `nodes` need now, and when to ask again if no node or allocation changes before.
///
/// The nodes are judged together, since a group's `max_parallel` holds across all of them.
pub fn next_step(
    state: &State,
    nodes: impl IntoIterator<Item = NodeId>,
    now: Timestamp,
) -> (DrainStep, Option<Timestamp>) {
    let mut step = DrainStep { seen_index: state.index(), ..DrainStep::default() };
    let mut deadlines = Vec::new();
    let mut services = BTreeMap::<_, Vec<&Allocation>>::new();
    for node in nodes.into_iter().filter_map(|id| state.nodes().get(&id)) {
        let Some(drain) = node.drain_strategy else { continue };
        let is_overdue = drain.force_deadline.is_some_and(|deadline| deadline <= now);
        deadlines.extend(drain.force_deadline.filter(|_| !is_overdue));
        let remaining: Vec<_> = state
            .allocs_on_node(node.id)
            .filter(|alloc| !alloc.client_status.is_terminal())
            .filter_map(|alloc| Some((alloc.as_ref(), state.version_of(alloc)?.spec.kind)))
            .filter(|(_, kind)| !(drain.ignore_system_jobs && *kind == JobKind::System))
            .collect();
        // Past the deadline it is enough that all have been told to stop: the node may never answer.
        if remaining.iter().all(|(alloc, _)| is_overdue && alloc.is_stopping()) {
            step.complete.push(node.id);
        }
        let only_system = remaining.iter().all(|(_, kind)| *kind == JobKind::System);
        for (alloc, kind) in remaining.into_iter().filter(|(alloc, _)| is_staying(alloc)) {
            if is_overdue || only_system {
                step.migrate.push(alloc.id);
            } else if kind == JobKind::Service {
                services.entry((alloc.job_key(), alloc.task_group.as_str())).or_default().push(alloc);
            }
        }
    }
    for ((job, group), waiting) in services {
        let chosen = turn(state, &job, group, waiting, &step.migrate);
        step.migrate.extend(chosen);
    }
    (step, deadlines.into_iter().min())
}

/// Those of a service's `waiting` allocations that can go while all but `max_parallel` of its count serve.
fn turn(
    state: &State,
    job: &JobKey,
    name: &str,
    mut waiting: Vec<&Allocation>,
    going: &[AllocId],
) -> Vec<AllocId> {
    // The scheduler is about to stop the allocations of a group that is gone.
    let Some(group) = state.jobs().get(job).and_then(|job| job.released()?.spec.group(name)) else {
        return Vec::new();
    };
    let max_parallel = group.migrate.as_ref().map_or(1, |migrate| migrate.max_parallel);
    let members = state.allocs_of_job(job).filter(|alloc| alloc.task_group == name);
    let serving = members.filter(|alloc| is_settled(alloc) && !going.contains(&alloc.id)).count();
    let spare = (serving + max_parallel as usize).saturating_sub(group.count as usize);

    waiting.sort_by_key(|alloc| alloc.name_index());
    let costs_nothing =
        |alloc: &&&Allocation| alloc.client_status != ClientStatus::Running || alloc.is_canary();
    let settled = waiting.iter().filter(|alloc| is_settled(alloc)).take(spare.min(max_parallel as usize));
    waiting.iter().filter(costs_nothing).chain(settled).map(|alloc| alloc.id).collect()
}

fn is_staying(alloc: &Allocation) -> bool {
    !alloc.is_terminal() && alloc.desired_transition.migrate != Some(true)
}

/// Whether it runs and awaits no verdict. As in Nomad, a bad verdict lets the drain go on as a good one does.
fn is_settled(alloc: &Allocation) -> bool {
    let is_judged = alloc.deployment_id.is_some() || alloc.previous_allocation.is_some();
    is_staying(alloc)
        && alloc.client_status == ClientStatus::Running
        && !alloc.is_canary()
        && (!is_judged || alloc.healthy().is_some())
}
