//! Checks a plan against the state as it is now, and carries it out.

use std::collections::{BTreeMap, BTreeSet};

use yurta_model::{Allocation, Deployment, DeploymentStatus, DesiredStatus, NodeId, SpecRef};

use super::Write;
use super::preemption::victims;
use crate::sharing::Likeness;
use crate::{DeploymentUpdate, InPlaceUpdate, NodeUsage, Plan, Refusal, State};

impl Write<'_> {
    pub(super) fn apply_plan(&mut self, plan: Plan) -> Result<(), Refusal> {
        check_premises(self.state, &plan)?;
        check_room(self.state, &plan)?;
        if let Some(deployment) = plan.deployment {
            self.start_or_resize(deployment);
        }
        for mut stop in plan.stop {
            // No node is there to report its end.
            if self.state.allocs().get(&stop.alloc).is_some_and(|alloc| self.state.is_away(alloc)) {
                stop.client_status = Some(yurta_model::ClientStatus::Lost);
            }
            self.instruct_alloc(stop.alloc, |alloc| {
                (alloc.desired_status, alloc.desired_description) = (DesiredStatus::Stop, stop.description);
                if !alloc.client_status.is_terminal() {
                    alloc.client_status = stop.client_status.unwrap_or(alloc.client_status);
                }
            });
        }
        if let Some(spec) =
            self.state.jobs().get(&plan.job).and_then(|job| Some(SpecRef::from(&**job.released()?)))
        {
            plan.update.into_iter().for_each(|update| self.update_in_place(&update, &spec));
        }
        for alloc in plan.reinstate {
            self.edit_alloc(alloc, |alloc| alloc.next_allocation = None);
        }
        self.evict_for(&plan.place);
        let mut likeness = Likeness::default();
        for mut alloc in plan.place {
            likeness.share_with(&mut alloc);
            self.place(alloc);
        }
        for (alloc, eval) in plan.postpone {
            self.edit_alloc(alloc, |alloc| alloc.followup_eval_id = Some(eval));
        }
        if let Some(planned) = plan.evals.first() {
            self.set_queued(&plan.job, &planned.queued_allocations);
        }
        plan.evals.into_iter().for_each(|eval| self.put_eval(eval));
        plan.deployment_updates.into_iter().for_each(|update| self.conclude(update));
        self.time_idle_groups(&plan.job);
        Ok(())
    }

    fn place(&mut self, mut alloc: Allocation) {
        (alloc.create_index, alloc.alloc_modify_index, alloc.create_time) =
            (self.index, self.index, self.now);
        if let Some(previous) = alloc.previous_allocation {
            self.edit_alloc(previous, |previous| previous.next_allocation = Some(alloc.id));
        }
        self.put_alloc(alloc);
    }

    fn update_in_place(&mut self, update: &InPlaceUpdate, spec: &SpecRef) {
        self.instruct_alloc(update.alloc, |alloc| {
            (alloc.spec, alloc.eval_id) = (spec.clone(), update.eval);
            if alloc.deployment_id != update.deployment {
                (alloc.deployment_id, alloc.deployment_status) = (update.deployment, None);
            }
        });
    }

    /// Progress is counted here, not by the scheduler, whose view of it may be out of date.
    fn start_or_resize(&mut self, planned: Deployment) {
        let known = self.state.deployments().get(&planned.id).map(|known| Deployment::clone(known));
        let mut deployment = known.unwrap_or_else(|| Deployment {
            task_groups: BTreeMap::new(),
            create_index: self.index,
            create_time: self.now,
            ..planned.clone()
        });
        if deployment.status == DeploymentStatus::Initializing {
            (deployment.status, deployment.status_description) = (planned.status, planned.status_description);
        }
        for (name, wanted) in planned.task_groups {
            let (total, canaries) = (wanted.desired_total, wanted.desired_canaries);
            let group = deployment.task_groups.entry(name).or_insert(wanted);
            (group.desired_total, group.desired_canaries) = (total, canaries);
        }
        self.put_deployment(deployment);
    }

    pub(super) fn conclude(&mut self, mut update: DeploymentUpdate) {
        let Some(known) = self.state.deployments().get(&update.deployment) else { return };
        if !known.status.is_active() {
            return;
        }
        let waits = known.is_multiregion && known.status != DeploymentStatus::Blocked;
        if waits && update.status == DeploymentStatus::Successful {
            (update.status, update.description) =
                (DeploymentStatus::Blocked, super::regions::BLOCKED.to_owned());
        }
        let deployment =
            Deployment { status: update.status, status_description: update.description, ..(**known).clone() };
        let (job, index) = (deployment.job_key(), self.index);
        if deployment.status == DeploymentStatus::Successful {
            self.edit_job(&job, |job| {
                job.modify_index = index;
                let version = job.version_mut(deployment.job_version);
                if let Some(version) = version.filter(|v| v.index == deployment.job_spec_modify_index) {
                    version.stable = true;
                }
            });
        }
        self.put_deployment(deployment);
    }
}

fn stale(reason: impl std::fmt::Display) -> Refusal {
    Refusal::Conflict(format!("the plan is out of date: {reason}"))
}

fn check_premises(state: &State, plan: &Plan) -> Result<(), Refusal> {
    if state.jobs().get(&plan.job).map(|job| job.current.index) != plan.job_index {
        return Err(stale("the job has changed"));
    }
    let latest = state.latest_deployment(&plan.job).map(|deployment| (deployment.id, deployment.status));
    if latest != plan.seen_deployment {
        return Err(stale("the deployment has changed"));
    }
    if plan
        .evals
        .first()
        .and_then(|eval| state.evals().get(&eval.id))
        .is_some_and(|eval| eval.status.is_terminal())
    {
        return Err(stale("its evaluation has ended"));
    }
    let live = |id| state.allocs().get(id).is_some_and(|alloc| !alloc.is_terminal());
    if let Some(update) = plan.update.iter().find(|update| !live(&update.alloc)) {
        return Err(stale(format_args!("allocation {} has ended", update.alloc)));
    }
    if let Some(victim) = victims(&plan.place).find(|victim| !live(victim)) {
        return Err(stale(format_args!("allocation {victim} has ended or is to, so it cannot be evicted")));
    }
    let misplaced =
        |alloc: &&Allocation| state.version_of(alloc).is_none() || state.allocs().get(&alloc.id).is_some();
    match plan.place.iter().find(misplaced) {
        Some(alloc) => Err(stale(format_args!("allocation {} exists, or its version is gone", alloc.id))),
        None => Ok(()),
    }
}

/// What a plan stops makes room for what it places, since a node starts a replacement only when the
/// allocation that it replaces has ended.
fn check_room(state: &State, plan: &Plan) -> Result<(), Refusal> {
    let mut usages: BTreeMap<NodeId, NodeUsage> = BTreeMap::new();
    for alloc in &plan.place {
        usages.entry(alloc.node_id).or_insert_with(|| state.usage(alloc.node_id));
    }
    let stopped: BTreeSet<_> =
        plan.stop.iter().map(|stop| stop.alloc).chain(victims(&plan.place).copied()).collect();
    for alloc in stopped.iter().filter_map(|id| state.allocs().get(id)) {
        if let Some(usage) = usages.get_mut(&alloc.node_id).filter(|_| !alloc.client_status.is_terminal()) {
            usage.remove(&alloc.allocated_resources);
        }
    }
    for Allocation { node_id, allocated_resources: wanted, .. } in &plan.place {
        let node = state.nodes().get(node_id).filter(|node| node.takes_work());
        let node = node.ok_or_else(|| stale(format_args!("node {node_id} takes no work")))?;
        let usage = usages.entry(*node_id).or_default();
        if let Some(shortage) = usage.shortage(node, wanted).or_else(|| usage.collision(wanted)) {
            return Err(stale(format_args!("node {node_id} is short of {shortage}")));
        }
        usage.add(wanted);
    }
    Ok(())
}
