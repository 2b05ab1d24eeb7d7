//! Deployments: their progress, and what is done to them.

use std::sync::Arc;

use yurta_job::{Duration, compare};
use yurta_model::{
    AllocId, Allocation, Deployment, DeploymentId, DeploymentStatus, GroupRollout, JobKey, JobVersion,
    Timestamp, trigger,
};

use super::Write;
use super::evals::is_template;
use super::jobs::resubmission;
use crate::{Change, DeploymentAction, Refusal};

impl Write<'_> {
    pub(super) fn put_deployment(&mut self, mut deployment: Deployment) {
        (deployment.modify_index, deployment.modify_time) = (self.index, self.now);
        self.note_deployment(&deployment, true);
        self.state.tables.deployments.put(deployment.id, Arc::new(deployment), self.index);
    }

    pub(super) fn remove_deployment(&mut self, id: DeploymentId) {
        if let Some(deployment) = self.state.tables.deployments.remove(&id, self.index) {
            self.note_deployment(&deployment, false);
        }
    }

    fn note_deployment(&mut self, deployment: &Deployment, exists: bool) {
        self.state.indexes.track_deployment(deployment, exists);
        self.applied.changes.push(Change::Deployment { id: deployment.id, job: deployment.job_key() });
    }

    /// Counts an allocation that has joined a deployment, or whose health has been judged.
    pub(super) fn count_in_deployment(&mut self, old: Option<&Allocation>, new: &Allocation) {
        let before = old.filter(|old| old.deployment_id == new.deployment_id);
        let was_healthy = before.and_then(Allocation::healthy);
        let Some(id) = new.deployment_id.filter(|_| before.is_none() || was_healthy != new.healthy()) else {
            return;
        };
        let (index, now) = (self.index, self.now);
        let Some(deployment) = self.state.tables.deployments.get_mut(&id, index) else { return };
        if let Some(group) = deployment.task_groups.get_mut(&new.task_group) {
            if before.is_none() {
                count_placement(group, new, now);
            }
            count_health(group, was_healthy, new.healthy(), now);
        }
        deployment.modify_time = now;
        if std::mem::replace(&mut deployment.modify_index, index) != index {
            self.applied.changes.push(Change::Deployment { id, job: new.job_key() });
        }
    }

    /// A group's deadline starts with its first placement. One that has none coming would otherwise wait for ever.
    pub(super) fn time_idle_groups(&mut self, job: &JobKey) {
        let is_untimed = |group: &GroupRollout| {
            group.require_progress_by.is_none()
                && group.desired_total > 0
                && !group.progress_deadline.is_zero()
        };
        let Some(known) = self.state.latest_deployment(job) else { return };
        if known.status == DeploymentStatus::Running
            && known.task_groups.values().any(is_untimed)
            && self.state.open_evals_of_job(job).next().is_none()
        {
            let mut deployment = Deployment::clone(known);
            let untimed = deployment.task_groups.values_mut().filter(|group| is_untimed(group));
            untimed.for_each(|group| extend_deadline(group, self.now));
            self.put_deployment(deployment);
        }
    }

    pub(super) fn judge(&self, alloc: &mut Allocation, healthy: bool, time: Timestamp) {
        let status = alloc.deployment_status.get_or_insert_default();
        (status.healthy, status.timestamp, status.modify_index) = (Some(healthy), Some(time), self.index);
    }

    pub(super) fn update_deployment(
        &mut self,
        id: DeploymentId,
        action: DeploymentAction,
    ) -> Result<(), Refusal> {
        let deployment = self.deployment(id)?;
        if !deployment.status.is_active() {
            let status = deployment.status;
            return Err(Refusal::Invalid(format!(
                "deployment {id} has ended ({status}) and can no longer be changed"
            )));
        }
        let job = deployment.job_key();
        match action {
            DeploymentAction::Promote { groups } => self.promote(deployment, &groups)?,
            DeploymentAction::Unblock => self.unblock(&deployment)?,
            // Resuming it would make it run out of turn.
            DeploymentAction::Pause(true)
                if !matches!(deployment.status, DeploymentStatus::Running | DeploymentStatus::Paused) =>
            {
                let status = deployment.status;
                return Err(Refusal::Invalid(format!(
                    "deployment {id} is {status}: only a running one can be paused"
                )));
            }
            DeploymentAction::Pause(pause) => self.pause(deployment, pause),
            DeploymentAction::Fail { description } => self.fail(deployment, description),
            DeploymentAction::SetHealth { healthy, unhealthy } => {
                self.set_health(id, &healthy, &unhealthy)?
            }
        }
        // A job that only launches others has a deployment if it spans regions, and still nothing to schedule.
        if !self.state.jobs().get(&job).is_some_and(|job| is_template(&job.current.spec)) {
            self.evaluate(&job, trigger::DEPLOYMENT_WATCHER, |eval| eval.deployment_id = Some(id));
        }
        Ok(())
    }

    fn deployment(&self, id: DeploymentId) -> Result<Deployment, Refusal> {
        let found = self.state.deployments().get(&id);
        found
            .map(|found| Deployment::clone(found))
            .ok_or_else(|| Refusal::NotFound(format!("deployment {id}")))
    }

    fn promote(&mut self, mut deployment: Deployment, names: &[String]) -> Result<(), Refusal> {
        let id = deployment.id;
        if let Some(unknown) = names.iter().find(|name| !deployment.task_groups.contains_key(*name)) {
            return Err(Refusal::Invalid(format!("deployment {id} has no group {unknown:?}")));
        }
        let mut canaries = Vec::new();
        for (name, group) in &mut deployment.task_groups {
            if !group.awaits_promotion() || !(names.is_empty() || names.contains(name)) {
                continue;
            }
            let placed = group.placed_canaries.iter().filter_map(|id| self.state.allocs().get(id));
            let healthy =
                placed.filter(|canary| !canary.is_terminal() && canary.healthy() == Some(true)).count();
            if healthy < group.desired_canaries as usize {
                return Err(Refusal::Invalid(format!(
                    "group {name:?} has {healthy}/{} healthy canaries: promote it when all are healthy",
                    group.desired_canaries
                )));
            }
            group.promoted = true;
            extend_deadline(group, self.now);
            canaries.extend(&group.placed_canaries);
        }
        if canaries.is_empty() {
            return Err(Refusal::Invalid(format!("deployment {id} has no canaries to promote")));
        }
        if deployment.status == DeploymentStatus::Running {
            deployment.status_description = deployment.running_description().to_owned();
        }
        self.put_deployment(deployment);
        for canary in canaries {
            self.instruct_alloc(canary, |alloc| {
                alloc.deployment_status.get_or_insert_default().canary = false
            });
        }
        Ok(())
    }

    /// Time spent paused does not count against the progress deadline.
    fn pause(&mut self, mut deployment: Deployment, pause: bool) {
        if pause {
            deployment.status = DeploymentStatus::Paused;
            deployment.status_description = "Deployment is paused".to_owned();
        } else if deployment.status == DeploymentStatus::Paused {
            deployment.status = DeploymentStatus::Running;
            deployment.status_description = deployment.running_description().to_owned();
            let started =
                deployment.task_groups.values_mut().filter(|group| group.require_progress_by.is_some());
            started.for_each(|group| extend_deadline(group, self.now));
        }
        self.put_deployment(deployment);
    }

    fn fail(&mut self, mut deployment: Deployment, description: String) {
        let note = if deployment.task_groups.values().any(|group| group.auto_revert) {
            self.revert(&deployment)
        } else {
            String::new()
        };
        (deployment.status, deployment.status_description) = (DeploymentStatus::Failed, description + &note);
        self.put_deployment(deployment);
    }

    /// Goes back to the last stable version, and says what came of it. A newer version is never overwritten,
    /// and a version that equals the failed one is not tried again, or the two would take turns forever.
    ///
    /// A version that never had its turn among regions has changed nothing, so it gives way to the one in force.
    fn revert(&mut self, failed: &Deployment) -> String {
        let job = self.state.jobs().get(&failed.job_key()).cloned();
        let Some(job) = job.filter(|job| job.current.index == failed.job_spec_modify_index) else {
            return String::new();
        };
        let last_stable = job.earlier.iter().find(|version| version.stable);
        let Some(target) = (if job.current.held { job.released() } else { last_stable }) else {
            return " - no stable job version to auto revert to".to_owned();
        };
        let JobVersion { spec, version, .. } = &**target;
        if compare(spec, &job.current.spec).is_empty() {
            return format!(
                " - not rolling back to stable job version {version} as current job has same specification"
            );
        }
        self.add_version(Arc::clone(spec), resubmission(target, String::new()), None);
        self.applied.reverted_to = Some(*version);
        format!(" - rolling back to job version {version}")
    }

    fn set_health(
        &mut self,
        id: DeploymentId,
        healthy: &[AllocId],
        unhealthy: &[AllocId],
    ) -> Result<(), Refusal> {
        let verdicts =
            healthy.iter().map(|alloc| (alloc, true)).chain(unhealthy.iter().map(|alloc| (alloc, false)));
        let mut judged = Vec::new();
        for (alloc, verdict) in verdicts {
            let member = self.state.allocs().get(alloc).filter(|alloc| alloc.deployment_id == Some(id));
            let stranger = || Refusal::Invalid(format!("allocation {alloc} is not part of deployment {id}"));
            let mut member = Allocation::clone(member.ok_or_else(stranger)?);
            self.judge(&mut member, verdict, self.now);
            judged.push(member);
        }
        judged.into_iter().for_each(|alloc| self.put_alloc(alloc));
        if !unhealthy.is_empty() {
            self.fail(self.deployment(id)?, "Failed due to unhealthy allocations".to_owned());
        }
        Ok(())
    }
}

fn count_placement(group: &mut GroupRollout, alloc: &Allocation, now: Timestamp) {
    group.placed_allocs = group.placed_allocs.saturating_add(1);
    if alloc.is_canary() {
        group.placed_canaries.push(alloc.id);
    }
    if group.require_progress_by.is_none() {
        extend_deadline(group, now);
    }
}

fn count_health(group: &mut GroupRollout, was: Option<bool>, is: Option<bool>, now: Timestamp) {
    for (verdict, count) in [(true, &mut group.healthy_allocs), (false, &mut group.unhealthy_allocs)] {
        let step = i32::from(is == Some(verdict)) - i32::from(was == Some(verdict));
        *count = count.saturating_add_signed(step);
    }
    if is == Some(true) && was != is {
        extend_deadline(group, now);
    }
}

fn extend_deadline(group: &mut GroupRollout, now: Timestamp) {
    if group.progress_deadline > Duration::default() {
        group.require_progress_by = Some(now + group.progress_deadline);
    }
}
