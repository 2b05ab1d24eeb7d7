//! Jobs and their versions.

use std::collections::BTreeMap;
use std::sync::Arc;

use yurta_job::{Job, compare};
use yurta_model::{Index, JobKey, JobStatus, JobVersion, ScalingEvent, Submission, VersionTag, trigger};

use super::Write;
use super::evals::is_template;
use crate::{Change, JobRecord, Refusal, Registration};

const DEFAULT_TRACKED_VERSIONS: usize = 6;
const MAX_SCALING_EVENTS: usize = 20;

impl Write<'_> {
    pub(super) fn job(&self, key: &JobKey) -> Result<Arc<JobRecord>, Refusal> {
        self.state.jobs().get(key).cloned().ok_or_else(|| Refusal::no_job(key))
    }

    pub(super) fn register_job(&mut self, registration: Registration) -> Result<(), Refusal> {
        let key = registration.job.multiregion.as_ref().map(|_| JobKey::of(&registration.job));
        let before = key.and_then(|key| self.state.jobs().get(&key)?.released().cloned());
        self.store_job(registration)?;
        before.inspect(|before| self.keep_batch_work(before));
        Ok(())
    }

    pub(super) fn store_job(&mut self, registration: Registration) -> Result<(), Refusal> {
        let Registration { mut job, submission, tracked_versions, .. } = registration;
        let key = JobKey::of(&job);
        let known = self.state.jobs().get(&key).map(|record| Arc::clone(&record.current));
        check_index(registration.expect_index, known.as_deref())?;
        self.check_scopes(&job)?;
        if let Some(known) = &known {
            check_same_sort(&known.spec, &job)?;
            if registration.preserve_counts {
                Arc::make_mut(&mut job).preserve_counts(&known.spec);
            }
            if registration.preserve_resources {
                Arc::make_mut(&mut job).preserve_resources(&known.spec);
            }
        }
        let needs_eval = !is_template(&job);
        match known {
            Some(known) if compare(&known.spec, &job).is_empty() && !self.awaits_retry(&known) => {
                self.applied.job_modify_index = known.index
            }
            _ => self.add_version(job, submission, tracked_versions),
        }
        if needs_eval {
            let priority = registration.eval_priority;
            self.evaluate(&key, trigger::JOB_REGISTER, |eval| {
                eval.priority = priority.unwrap_or(eval.priority)
            });
        }
        Ok(())
    }

    pub(super) fn stop_job(
        &mut self,
        key: &JobKey,
        purge: bool,
        no_shutdown_delay: bool,
        eval_priority: Option<i32>,
        accessor: String,
    ) -> Result<(), Refusal> {
        let job = self.job(key)?;
        let current = Arc::clone(&job.current);
        if no_shutdown_delay {
            let live = self.state.allocs_of_job(key).filter(|alloc| !alloc.client_status.is_terminal());
            for id in live.map(|alloc| alloc.id).collect::<Vec<_>>() {
                self.instruct_alloc(id, |alloc| alloc.desired_transition.no_shutdown_delay = Some(true));
            }
        }
        if purge {
            self.remove_job(key);
            self.applied.job_modify_index = self.index;
        } else if current.spec.stop && !current.held {
            self.applied.job_modify_index = current.index;
        } else {
            // Starting the job again runs this spec, so a version that never had its turn is passed over.
            let in_force = job.released().unwrap_or(&current);
            let stopped = Job { stop: true, ..Job::clone(&in_force.spec) };
            self.add_version(stopped.into(), resubmission(in_force, accessor), None);
        }
        if !is_template(&current.spec) {
            let mut eval = self.new_eval(&current.spec, trigger::JOB_DEREGISTER);
            eval.priority = eval_priority.unwrap_or(eval.priority);
            self.put_eval(eval);
        }
        Ok(())
    }

    pub(super) fn revert_job(
        &mut self,
        key: &JobKey,
        version: u64,
        expect_version: Option<u64>,
        accessor: String,
    ) -> Result<(), Refusal> {
        let job = self.job(key)?;
        let current = job.current.version;
        if let Some(expected) = expect_version.filter(|expected| *expected != current) {
            return Err(Refusal::Conflict(format!(
                "Current job has version {current}; enforcing version {expected}"
            )));
        }
        if version == current {
            return Err(Refusal::Invalid(format!(
                "can't revert to current version: {key} is at version {current}"
            )));
        }
        let target = job.version(version).ok_or_else(|| no_version(key, version))?;
        let submission = resubmission(target, accessor);
        self.register_job(Registration {
            job: Arc::clone(&target.spec),
            submission,
            ..Registration::default()
        })
    }

    pub(super) fn scale_job(
        &mut self,
        key: &JobKey,
        group_name: String,
        mut event: ScalingEvent,
        expect_index: Option<Index>,
        accessor: String,
    ) -> Result<(), Refusal> {
        let current = Arc::clone(&self.job(key)?.current);
        check_index(expect_index, Some(&current))?;
        let mut spec = Job::clone(&current.spec);
        let Some(group) = spec.task_groups.iter_mut().find(|group| group.name == group_name) else {
            let names: Vec<_> = current.spec.task_groups.iter().map(|group| group.name.as_str()).collect();
            let reason = format!("{key} has no group {group_name:?}: its groups are {}", names.join(", "));
            return Err(Refusal::Invalid(reason));
        };
        event.previous_count = group.count;
        self.applied.job_modify_index = current.index;
        if let Some(count) = event.count {
            check_scaling_bounds(group, count)?;
            if count != event.previous_count {
                self.check_not_in_rollout(&current)?;
            }
            if count > event.previous_count {
                // A job that was scaled to zero is dead, so its namespace or pool may have been deleted.
                self.check_scopes(&current.spec)?;
            }
            group.count = count;
            if count != event.previous_count {
                self.add_version(spec.into(), resubmission(&current, accessor), None);
            }
            if !is_template(&current.spec) {
                self.evaluate(key, trigger::JOB_SCALING, |eval| event.eval_id = Some(eval.id));
            }
        }
        (event.time, event.create_index) = (self.now, self.index);
        self.edit_job(key, |job| {
            let events = job.scaling_events.entry(group_name).or_default();
            events.insert(0, event.into());
            events.truncate(MAX_SCALING_EVENTS);
        });
        Ok(())
    }

    pub(super) fn tag_version(
        &mut self,
        key: &JobKey,
        version: Option<u64>,
        name: String,
        description: String,
    ) -> Result<(), Refusal> {
        let job = self.job(key)?;
        let version = version.unwrap_or(job.current.version);
        if let Some(other) = job.tagged(&name).filter(|other| other.version != version) {
            let reason =
                format!("tag {name:?} already exists on version {} of {key}: unset it first", other.version);
            return Err(Refusal::Invalid(reason));
        }
        let tag = VersionTag { name, description, tagged_time: self.now };
        self.edit_version(key, version, |version| version.tag = Some(tag))
    }

    pub(super) fn untag_version(&mut self, key: &JobKey, name: &str) -> Result<(), Refusal> {
        let job = self.job(key)?;
        let tagged = job.tagged(name).ok_or_else(|| Refusal::NotFound(format!("tag {name:?} of {key}")))?;
        self.edit_version(key, tagged.version, |version| version.tag = None)
    }

    /// Changes what is noted about a version. Its spec never changes.
    pub(super) fn edit_version(
        &mut self,
        key: &JobKey,
        number: u64,
        edit: impl FnOnce(&mut JobVersion),
    ) -> Result<(), Refusal> {
        let job = self.job(key)?;
        job.version(number).ok_or_else(|| no_version(key, number))?;
        self.applied.job_modify_index = job.current.index;
        let index = self.index;
        self.edit_job(key, |job| {
            job.modify_index = index;
            job.version_mut(number).map(edit);
        });
        Ok(())
    }

    pub(super) fn edit_job(&mut self, key: &JobKey, edit: impl FnOnce(&mut JobRecord)) {
        let index = self.index;
        let Some(job) = self.state.tables.jobs.get_mut(key, index) else { return };
        edit(job);
        if std::mem::replace(&mut job.summary_index, index) != index {
            self.applied.changes.push(Change::Job(key.clone()));
        }
    }

    /// Makes `spec` the newest version of its job, and lets go of versions beyond the number to keep.
    pub(super) fn add_version(&mut self, spec: Arc<Job>, submission: Submission, tracked: Option<usize>) {
        let key = JobKey::of(&spec);
        self.leave_rollout(&key, spec.stop);
        let known = self.state.jobs().get(&key);
        let current = Arc::new(JobVersion {
            spec,
            version: known.map_or(0, |job| job.current.version + 1),
            index: self.index,
            create_index: known.map_or(self.index, |job| job.current.create_index),
            submission: Arc::new(Submission { time: self.now, ..submission }),
            stable: false,
            tag: None,
            held: false,
        });
        let mut job = JobRecord {
            earlier: known.iter().flat_map(|job| job.versions()).cloned().collect(),
            tracked_versions: tracked
                .or(known.map(|job| job.tracked_versions))
                .unwrap_or(DEFAULT_TRACKED_VERSIONS),
            status: known.map_or(JobStatus::Pending, |job| job.status),
            modify_index: self.index,
            modify_time: self.now,
            summary: known.map_or_else(BTreeMap::new, |job| job.summary.clone()),
            summary_index: self.index,
            scaling_events: known.map_or_else(BTreeMap::new, |job| job.scaling_events.clone()),
            children: known.map(|job| job.children.clone()).unwrap_or_default(),
            ticked_until: self.ticked_until(known.map(Arc::as_ref), &current.spec),
            part: known.and_then(|job| job.part.clone()),
            current,
        };
        job.follow_groups();
        job.trim_versions().into_iter().for_each(|version| self.retire(version));
        let job = Arc::new(job);
        let old = self.state.tables.jobs.put(Arc::new(key.clone()), Arc::clone(&job), self.index);
        self.note_job(old.as_deref(), Some(&job));
        self.applied.job_modify_index = self.index;
        self.applied.changes.push(Change::Job(key.clone()));
        self.touched_jobs.insert(key);
    }

    pub(super) fn remove_job(&mut self, key: &JobKey) {
        self.leave_rollout(key, true);
        if let Some(job) = self.state.tables.jobs.remove(key, self.index) {
            self.note_job(Some(&job), None);
            job.versions().for_each(|version| self.retire(Arc::clone(version)));
            self.applied.changes.push(Change::Job(key.clone()));
        }
    }

    fn note_job(&mut self, old: Option<&JobRecord>, new: Option<&JobRecord>) {
        for (job, exists) in [(old, false), (new, true)] {
            job.inspect(|job| self.state.indexes.track_job(job, exists));
        }
        if let Some(old) = old {
            // A child that is purged has ended, whatever it was doing.
            self.count_child(&old.current, Some(old.status), new.is_none().then_some(JobStatus::Dead));
        }
        if let Some(new) = new {
            self.count_child(&new.current, None, Some(new.status));
        }
    }

    /// Keeps a version that its job has let go of, if an allocation still points to it.
    fn retire(&mut self, version: Arc<JobVersion>) {
        if self.state.indexes.version_users.contains_key(&version.index) {
            self.state.tables.retired_versions.put(version.index, version, self.index);
        }
    }

    fn check_scopes(&self, job: &Job) -> Result<(), Refusal> {
        let (id, namespace, pool) = (&job.id, &job.namespace, &job.node_pool);
        if self.state.namespaces().get(namespace).is_none() {
            return Err(Refusal::Invalid(format!(
                "job {id:?} is in nonexistent namespace {namespace:?}: create it with `namespace apply`"
            )));
        }
        if self.state.node_pools().get(pool).is_none() {
            return Err(Refusal::Invalid(format!(
                "job {id:?} is in nonexistent node pool {pool:?}: create it with `node pool apply`"
            )));
        }
        Ok(())
    }
}

/// The submission of a version that the cluster derives from `original`. It keeps the original's source.
pub(super) fn resubmission(original: &JobVersion, accessor: String) -> Submission {
    Submission { accessor, ..Submission::clone(&original.submission) }
}

fn no_version(key: &JobKey, version: u64) -> Refusal {
    Refusal::NotFound(format!("version {version} of {key}"))
}

/// The stock CLI knows these refusals by their first words.
fn check_index(expected: Option<Index>, current: Option<&JobVersion>) -> Result<(), Refusal> {
    let Some(expected) = expected else { return Ok(()) };
    let problem = match current {
        None if expected == 0 => return Ok(()),
        Some(current) if current.index == expected => return Ok(()),
        None => "job does not exist".to_owned(),
        Some(_) if expected == 0 => "job already exists".to_owned(),
        Some(current) => format!("job exists with conflicting job modify index: {}", current.index),
    };
    Err(Refusal::Conflict(format!("Enforcing job modify index {expected}: {problem}")))
}

fn check_same_sort(old: &Job, new: &Job) -> Result<(), Refusal> {
    let change = if old.kind != new.kind {
        format!("update job from type \"{}\" to \"{}\"", old.kind, new.kind)
    } else if old.is_periodic() != new.is_periodic() {
        "add or remove the periodic block of a job".to_owned()
    } else if old.is_parameterized() != new.is_parameterized() {
        "add or remove the parameterized block of a job".to_owned()
    } else {
        return Ok(());
    };
    Err(Refusal::Invalid(format!(
        "cannot {change}: give it another ID, or first run `job stop -purge {}`",
        old.id
    )))
}

fn check_scaling_bounds(group: &yurta_job::TaskGroup, count: u32) -> Result<(), Refusal> {
    let Some(policy) =
        group.scaling.as_ref().filter(|policy| !(policy.min..=policy.max).contains(&count.into()))
    else {
        return Ok(());
    };
    Err(Refusal::Invalid(format!(
        "group {:?} cannot be scaled to {count}: its scaling block allows {} to {}",
        group.name, policy.min, policy.max
    )))
}
