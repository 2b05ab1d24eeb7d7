//! The jobs that periodic and parameterized jobs launch. Each is a copy, so later edits leave it alone.

use yurta_job::{Job, ParameterizedJob, Payload, PayloadRule};
use yurta_model::api::ChildrenSummary;
use yurta_model::{GroupSummary, JobKey, JobStatus, JobVersion, Submission, Timestamp, trigger};

use super::Write;
use super::evals::is_template;
use crate::{Dispatch, JobRecord, Refusal, Tick};

impl Write<'_> {
    pub(super) fn launch_periodic(
        &mut self,
        key: &JobKey,
        tick: Option<Tick>,
        accessor: String,
    ) -> Result<(), Refusal> {
        let parent = self.job(key)?;
        let spec = in_force(&parent)?;
        let timetable = spec.timetable().ok_or_else(|| no_timetable(key, spec))?;
        if let Some(tick) = tick {
            if tick.after != parent.ticks_after() || tick.time <= tick.after {
                return Err(Refusal::Conflict(format!(
                    "the tick of {key} at {} has been dealt with",
                    tick.time
                )));
            }
            // One launch stands for all the ticks that passed while nobody led.
            let until = tick.time.max(self.now);
            self.edit_job(key, |job| job.ticked_until = Some(until));
            if timetable.prohibit_overlap && self.state.children_of(key).any(|child| is_busy(child)) {
                return Ok(());
            }
        }
        // A forced launch may share its second with another.
        let first = seconds(tick.map_or(self.now, |tick| tick.time));
        let id = self.free_id(key, |taken| format!("{}/periodic-{}", key.id, first + i64::from(taken)));
        self.launch(Job { periodic: None, ..child_of(spec, id) }, accessor, trigger::PERIODIC_JOB);
        Ok(())
    }

    pub(super) fn dispatch_job(&mut self, dispatch: Dispatch) -> Result<(), Refusal> {
        let key = &dispatch.job;
        let parent = self.job(key)?;
        let spec = in_force(&parent)?;
        let Some(rules) = spec.parameterized_job.as_ref().filter(|_| spec.is_parameterized()) else {
            let reason = format!(
                "{key} is not a parameterized job: only one with a `parameterized` block is dispatched"
            );
            return Err(Refusal::Invalid(reason));
        };
        if spec.stop {
            return Err(stopped(key));
        }
        check_dispatch(rules, &dispatch)
            .map_err(|reason| Refusal::Invalid(format!("cannot dispatch {key}: {reason}")))?;
        let earlier =
            self.state.indexes.dispatches.get(&(key.clone(), dispatch.idempotency_token.clone())).next();
        if let Some(child) = earlier {
            self.applied.job_modify_index = self.job(&child)?.current.create_index;
            self.applied.launched = Some(child.id);
            return Ok(());
        }
        let dash = if dispatch.id_prefix.is_empty() { "" } else { "-" };
        let stem = format!("{}/dispatch-{}{dash}{}", key.id, dispatch.id_prefix, seconds(self.now));
        let random = (self.entropy[0] >> 32) as u32;
        let id = self.free_id(key, |taken| format!("{stem}-{:08x}", random.wrapping_add(taken)));
        let mut child = Job {
            dispatched: true,
            dispatch_idempotency_token: dispatch.idempotency_token,
            payload: (!dispatch.payload.is_empty()).then(|| Payload(dispatch.payload.into())),
            priority: dispatch.priority.unwrap_or(spec.priority),
            ..child_of(spec, id)
        };
        child.meta.extend(dispatch.meta);
        self.launch(child, dispatch.accessor, trigger::JOB_REGISTER);
        Ok(())
    }

    /// The first ID that no job has. `name` is told how many were taken.
    fn free_id(&self, parent: &JobKey, name: impl Fn(u32) -> String) -> String {
        let is_free = |id: &String| self.state.jobs().get(&JobKey::new(&parent.namespace, id)).is_none();
        (0..u32::MAX).map(name).find(is_free).unwrap_or_default()
    }

    fn launch(&mut self, child: Job, accessor: String, triggered_by: &str) {
        let (key, runs) = (JobKey::of(&child), !is_template(&child));
        self.add_version(child.into(), Submission { accessor, ..Submission::default() }, None);
        if runs {
            self.evaluate(&key, triggered_by, |_| ());
        }
        self.applied.launched = Some(key.id);
    }

    /// A new schedule counts from now. An edit to anything else must not lose a tick that is due.
    pub(super) fn ticked_until(&self, known: Option<&JobRecord>, spec: &Job) -> Option<Timestamp> {
        let timetable = spec.timetable()?;
        let unchanged = known.filter(|job| job.current.spec.timetable() == Some(timetable));
        Some(unchanged.map_or(self.now, JobRecord::ticks_after))
    }

    /// Moves a job from one of its parent's counts to another. A parent does not adopt the children of a purged
    /// job with its ID.
    pub(super) fn count_child(&mut self, child: &JobVersion, from: Option<JobStatus>, to: Option<JobStatus>) {
        if child.spec.parent_id.is_empty() {
            return;
        }
        let key = JobKey::new(&child.spec.namespace, &child.spec.parent_id);
        if self.state.jobs().get(&key).is_some_and(|parent| parent.current.create_index < child.create_index)
        {
            self.edit_job(&key, |parent| {
                for (status, step) in [(from, -1), (to, 1)] {
                    if let Some(count) = status.map(|status| count_of(&mut parent.children, status)) {
                        *count = count.saturating_add_signed(step);
                    }
                }
            });
        }
    }
}

fn in_force(parent: &JobRecord) -> Result<&Job, Refusal> {
    let held = || {
        let key = JobKey::of(&parent.current.spec);
        Refusal::Invalid(format!("{key} launches nothing until its rollout has come to this region"))
    };
    parent.released().map(|version| &*version.spec).ok_or_else(held)
}

fn count_of(children: &mut ChildrenSummary, status: JobStatus) -> &mut u32 {
    match status {
        JobStatus::Pending => &mut children.pending,
        JobStatus::Running => &mut children.running,
        JobStatus::Dead => &mut children.dead,
    }
}

fn seconds(time: Timestamp) -> i64 {
    time.0 / 1_000_000_000
}

/// It is in this region only, wherever else its parent is.
fn child_of(parent: &Job, id: String) -> Job {
    Job { name: id.clone(), id, parent_id: parent.id.clone(), multiregion: None, ..parent.clone() }
}

/// A child that has been stopped is dead at once, but overlaps until its tasks have ended.
fn is_busy(child: &JobRecord) -> bool {
    child.status != JobStatus::Dead || child.summary.values().any(GroupSummary::has_live_allocs)
}

fn stopped(key: &JobKey) -> Refusal {
    Refusal::Invalid(format!("{key} is stopped: start it first"))
}

fn no_timetable(key: &JobKey, spec: &Job) -> Refusal {
    Refusal::Invalid(match &spec.periodic {
        None => format!("can't force launch non-periodic job: {key} has no `periodic` block"),
        Some(_) if spec.stop => return stopped(key),
        Some(_) if spec.is_parameterized() => {
            format!("{key} is also parameterized: dispatch it, and force the child")
        }
        Some(_) => format!(
            "{key} has `enabled = false` in its `periodic` block, which also prevents forced launches"
        ),
    })
}

fn check_dispatch(rules: &ParameterizedJob, dispatch: &Dispatch) -> Result<(), String> {
    match (rules.payload, dispatch.payload.is_empty()) {
        (PayloadRule::Required, true) => return Err("a payload is required, and none was provided".into()),
        (PayloadRule::Forbidden, false) => return Err("a payload is forbidden, and one was provided".into()),
        _ => {}
    }
    let allowed: Vec<_> = rules.meta_required.iter().chain(&rules.meta_optional).collect();
    let unpermitted: Vec<_> = dispatch.meta.keys().filter(|key| !allowed.contains(key)).collect();
    if !unpermitted.is_empty() {
        return Err(format!(
            "the request has unpermitted metadata keys {unpermitted:?}: the job takes {allowed:?}"
        ));
    }
    let missing: Vec<_> =
        rules.meta_required.iter().filter(|key| !dispatch.meta.contains_key(*key)).collect();
    if !missing.is_empty() {
        return Err(format!("the request did not provide the required meta keys {missing:?}"));
    }
    Ok(())
}
