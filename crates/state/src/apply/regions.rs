//! Rollouts over several regions.

use std::sync::Arc;

use yurta_job::{Duration, compare};
use yurta_model::{
    Deployment, DeploymentId, DeploymentStatus, JobKey, JobVersion, RolloutId, Secret, SpecRef, Timestamp,
    trigger,
};

use super::Write;
use super::evals::is_template;
use crate::{Change, DeploymentUpdate, Grant, Part, Refusal, RegionOp, Registration, Report, Rollout};

pub(super) const BLOCKED: &str = "Deployment is complete but waiting for peer region";
/// How long an ended rollout is kept at least.
const ENDED_KEPT: Duration = Duration::from_secs(600);

impl Write<'_> {
    pub(super) fn apply_regions(&mut self, op: RegionOp) -> Result<(), Refusal> {
        match op {
            RegionOp::Replicate(delta) => self.replicate(delta),
            RegionOp::Begin(rollout) => self.begin_rollout(rollout),
            RegionOp::Note { job, rollout, reports } => self.note_reports(&job, rollout, reports)?,
            RegionOp::End { job, rollout } => self.end_rollout(&job, rollout)?,
            RegionOp::Register { rollout, begun, registration } => {
                self.register_part(rollout, begun, registration)?
            }
            RegionOp::Start { job, rollout } => self.start_part(&job, rollout)?,
        }
        Ok(())
    }

    fn begin_rollout(&mut self, rollout: Rollout) {
        let rollout = Rollout { begun: self.now, index: self.index, ended: None, ..rollout };
        self.state.tables.grants.put(rollout.id.to_string(), Grant::of(&rollout).into(), self.index);
        self.applied.changes.push(Change::Acl);
        if let Some(superseded) = self.state.rollouts().get(&rollout.job).map(|it| it.id) {
            self.state.tables.grants.remove(&superseded.to_string(), self.index);
        }
        self.put_rollout(rollout);
    }

    fn put_rollout(&mut self, rollout: Rollout) {
        self.applied.changes.push(Change::Rollout(rollout.job.clone()));
        self.state.tables.rollouts.put(rollout.job.clone(), rollout.into(), self.index);
    }

    fn rollout(&self, job: &JobKey, id: RolloutId) -> Result<Rollout, Refusal> {
        let found = self.state.rollouts().get(job).filter(|it| it.id == id && it.ended.is_none());
        found.map(|it| Rollout::clone(it)).ok_or_else(|| Refusal::Conflict(format!("rollout {id} has ended")))
    }

    fn note_reports(
        &mut self,
        job: &JobKey,
        id: RolloutId,
        reports: Vec<(usize, Report)>,
    ) -> Result<(), Refusal> {
        let mut rollout = self.rollout(job, id)?;
        for (place, report) in reports {
            if let Some(region) = rollout.regions.get_mut(place) {
                (region.standing, region.reason) = (report.standing, report.reason);
            }
        }
        self.put_rollout(rollout);
        Ok(())
    }

    fn end_rollout(&mut self, job: &JobKey, id: RolloutId) -> Result<(), Refusal> {
        let rollout = self.rollout(job, id)?;
        for old in self.state.rollouts().clone().values() {
            if old.ended.is_some_and(|ended| ended + ENDED_KEPT < self.now) {
                self.state.tables.rollouts.remove(&old.job, self.index);
            }
        }
        self.state.tables.grants.remove(&id.to_string(), self.index);
        self.applied.changes.push(Change::Acl);
        self.put_rollout(Rollout {
            offer: Arc::default(),
            secret: Secret::default(),
            ended: Some(self.now),
            ..rollout
        });
        Ok(())
    }

    /// A new version is held, and has a deployment even if no group rolls out, so that its turn can be seen and
    /// steered. If the version is there already, the rollout takes over whatever deployment it has under way.
    fn register_part(
        &mut self,
        rollout: RolloutId,
        begun: Timestamp,
        registration: Registration,
    ) -> Result<(), Refusal> {
        let key = JobKey::of(&registration.job);
        match self.state.jobs().get(&key).and_then(|job| job.part.as_ref()) {
            Some(part) if part.rollout == rollout => return Ok(()),
            Some(part) if part.begun > begun => {
                return Err(Refusal::Conflict(format!("a later rollout of {key} has overtaken this one")));
            }
            _ => {}
        }
        self.store_job(registration)?;
        let current = Arc::clone(&self.job(&key)?.current);
        if current.index == self.index {
            self.set_held(&key, current.version, true)?;
            let id = DeploymentId::from_u128(self.random_bits());
            self.put_deployment(Deployment {
                is_multiregion: true,
                status: DeploymentStatus::Pending,
                status_description: "Deployment is pending, waiting for peer region".to_owned(),
                create_index: self.index,
                create_time: self.now,
                ..Deployment::open(&current, id)
            });
        }
        let part = Part {
            rollout,
            begun,
            deployment: self.deployment_of(&current).filter(|it| it.status.is_active()).map(|it| it.id),
            eval: self.applied.evals.first().copied(),
            index: self.index,
            job_modify_index: current.index,
            regions: current.spec.regions().map(str::to_owned).collect(),
        };
        self.edit_job(&key, |job| job.part = Some(part));
        Ok(())
    }

    /// This changes which version is in force, and the indexes follow that one.
    fn set_held(&mut self, key: &JobKey, number: u64, held: bool) -> Result<(), Refusal> {
        let before = self.job(key)?;
        self.edit_version(key, number, |version| version.held = held)?;
        let after = self.job(key)?;
        self.state.indexes.track_job(&before, false);
        self.state.indexes.track_job(&after, true);
        Ok(())
    }

    fn deployment_of(&self, version: &JobVersion) -> Option<&Arc<Deployment>> {
        let latest = self.state.latest_deployment(&JobKey::of(&version.spec));
        latest.filter(|deployment| deployment.job_spec_modify_index == version.index)
    }

    /// Whether submitting `version` again is to try again, since it spans regions and its deployment here has failed.
    /// That may be an ordinary deployment, as after a revert.
    pub(super) fn awaits_retry(&self, version: &JobVersion) -> bool {
        let failed = self.deployment_of(version).filter(|it| it.status == DeploymentStatus::Failed);
        failed.is_some_and(|it| it.is_multiregion || version.spec.multiregion.is_some())
    }

    /// Whether `version` is held, and its rollout may still come to it.
    pub(super) fn awaits_turn(&self, version: &JobVersion) -> bool {
        version.held && self.deployment_of(version).is_some_and(|it| it.status.is_active())
    }

    /// Scaling makes a version, which would run at once and take this region out of the rollout.
    pub(super) fn check_not_in_rollout(&self, version: &JobVersion) -> Result<(), Refusal> {
        let active = self.deployment_of(version).filter(|it| it.is_multiregion && it.status.is_active());
        let way_out = match active {
            Some(deployment) => format!("wait for deployment {}, or unblock or fail it", deployment.id),
            None if version.held => "its version never started here, so revert it or run it again".to_owned(),
            None => return Ok(()),
        };
        Err(Refusal::Invalid(format!("job scaling blocked due to a multi-region deployment: {way_out}")))
    }

    fn start_part(&mut self, key: &JobKey, rollout: RolloutId) -> Result<(), Refusal> {
        let id = self.state.part(key, rollout).and_then(|part| part.deployment);
        let deployment = id.and_then(|id| self.state.deployments().get(&id));
        let Some(deployment) = deployment.filter(|it| it.status == DeploymentStatus::Pending).cloned() else {
            return Ok(());
        };
        let job = self.job(key)?;
        let spec = &job.current.spec;
        let keeps_timetable = job.released().is_some_and(|old| old.spec.timetable() == spec.timetable());
        self.set_held(key, deployment.job_version, false)?;
        job.released().inspect(|before| self.keep_batch_work(before));
        if !keeps_timetable {
            let from = spec.timetable().map(|_| self.now);
            self.edit_job(key, |job| job.ticked_until = from);
        }
        let (status, description) = match deployment.task_groups.is_empty() {
            true => (DeploymentStatus::Blocked, BLOCKED),
            // The scheduler's first plan settles the canaries, and makes it a running one.
            false => (DeploymentStatus::Initializing, "Deployment is initializing"),
        };
        self.put_deployment(Deployment {
            status,
            status_description: description.to_owned(),
            ..Deployment::clone(&deployment)
        });
        if !is_template(spec) {
            self.evaluate(key, trigger::DEPLOYMENT_WATCHER, |eval| eval.deployment_id = id);
        }
        Ok(())
    }

    /// A new version runs finished batch work again. So one that has changed only in its `multiregion` block, which
    /// is to say only for other regions, takes the allocations of the version `before` it as its own.
    pub(super) fn keep_batch_work(&mut self, before: &JobVersion) {
        let key = JobKey::of(&before.spec);
        let current = self.state.jobs().get(&key).map(|job| Arc::clone(&job.current));
        let Some(current) = current.filter(|it| !it.held && it.spec.kind.is_batch()) else { return };
        let changes = compare(&before.spec, &current.spec).changes;
        if changes.is_empty() || !changes.iter().all(|change| change.path.starts_with("multiregion")) {
            return;
        }
        let allocs = self.state.allocs_of_job(&key);
        let kept =
            allocs.filter(|it| it.spec.job_modify_index == before.index && it.next_allocation.is_none());
        let spec = SpecRef::from(&*current);
        for id in kept.map(|alloc| alloc.id).collect::<Vec<_>>() {
            self.instruct_alloc(id, |alloc| alloc.spec = spec.clone());
        }
    }

    pub(super) fn unblock(&mut self, deployment: &Deployment) -> Result<(), Refusal> {
        let Deployment { id, status, .. } = *deployment;
        if status != DeploymentStatus::Blocked {
            return Err(Refusal::Invalid(format!(
                "deployment {id} is {status}: only one that is complete and waits for other regions can be unblocked"
            )));
        }
        let description = "Deployment completed successfully".to_owned();
        self.conclude(DeploymentUpdate { deployment: id, status: DeploymentStatus::Successful, description });
        Ok(())
    }

    /// The scheduler cannot do this, as it does for other deployments: it never sees a job that only launches others.
    pub(super) fn leave_rollout(&mut self, key: &JobKey, is_stopped: bool) {
        let active =
            self.state.deployments_of_job(key).filter(|it| it.is_multiregion && it.status.is_active());
        let description = if is_stopped {
            "Cancelled because job is stopped"
        } else {
            "Cancelled due to newer version of job"
        };
        for deployment in active.map(|it| it.id).collect::<Vec<_>>() {
            let (status, description) = (DeploymentStatus::Cancelled, description.to_owned());
            self.conclude(DeploymentUpdate { deployment, status, description });
        }
    }
}
