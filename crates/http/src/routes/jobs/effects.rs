//! Says what a registration does to running tasks, beforehand and afterwards.

use std::collections::{BTreeMap, BTreeSet};

use yurta_job::{Effect, GroupChange, Job, JobDiff, OnChange, compare};
use yurta_model::api::{AllocStub, Forecast, History, PlanReply, VersionNotes};
use yurta_model::{DesiredUpdates, EvalId, JobKey, JobVersion, Timestamp};
use yurta_state::{Command, JobRecord, Op, Registration, State};

use crate::call::Call;
use crate::error::Result;

/// How effects are worked out and shown for one request.
#[derive(Clone, Copy)]
pub(super) struct Telling {
    on_change: OnChange,
    show_values: bool,
}

/// A copy of the state in which a job has been registered, by the same code that does so for real.
struct Rehearsal {
    state: State,
    eval: Option<EvalId>,
    forecast: Forecast,
}

impl Telling {
    pub(super) fn of(call: &Call) -> Result<Self> {
        Ok(Self { on_change: call.config().server.on_change, show_values: call.query.flag("show_values")? })
    }

    pub(super) fn forecast(self, state: &State, registration: Registration) -> Result<Forecast> {
        Ok(self.rehearse(state, registration)?.forecast)
    }

    /// The counts are those of the whole rollout. Placement is tried for its first step.
    pub(super) fn plan(
        self,
        state: &State,
        registration: Registration,
        with_diff: bool,
    ) -> Result<PlanReply> {
        let key = JobKey::of(&registration.job);
        let Rehearsal { state: trial, eval, forecast } = self.rehearse(state, registration)?;
        let [old, new] = [state, &trial].map(|state| state.jobs().get(&key).map(|job| &job.current));
        let diff = |new: &JobVersion| JobDiff::for_plan(old.map(|old| &*old.spec), &new.spec, self.on_change);
        let mut reply = PlanReply {
            job_modify_index: old.map_or(0, |old| old.index),
            diff: new.filter(|_| with_diff).map(|new| diff(new)),
            index: state.index(),
            next_periodic_launch: trial
                .jobs()
                .get(&key)
                .and_then(|job| job.next_tick())
                .map(|tick| tick.time),
            ..PlanReply::default()
        };
        let updates = &mut reply.annotations.desired_tg_updates;
        updates.extend(forecast.groups.iter().map(|group| (group.name.clone(), group.updates.clone())));
        for group in reply.diff.iter_mut().flat_map(|diff| &mut diff.task_groups) {
            group.updates = updates.get(&group.name).map(update_counts).unwrap_or_default();
        }
        if let Some(eval) = eval.and_then(|id| trial.evals().get(&id)) {
            let step =
                yurta_scheduler::schedule(&trial, eval, self.on_change, Timestamp::now(), &mut rand::rng());
            for placed in &step.plan.place {
                let victims = placed.preempted_allocations.iter().filter_map(|id| trial.allocs().get(id));
                for victim in victims {
                    let kind = trial.version_of(victim).map(|version| version.spec.kind.to_string());
                    reply.annotations.preempted_allocs.push(AllocStub::new(victim, kind.unwrap_or_default()));
                    reply
                        .annotations
                        .desired_tg_updates
                        .entry(placed.task_group.clone())
                        .or_default()
                        .preemptions += 1;
                }
            }
            let mut evals = step.plan.evals.into_iter();
            reply.failed_tg_allocs = evals.next().map(|planned| planned.failed_tg_allocs).unwrap_or_default();
            reply.created_evals = evals.filter(|eval| trial.evals().get(&eval.id).is_none()).collect();
        }
        Ok(PlanReply { yurta: Some(forecast), ..reply })
    }

    fn rehearse(self, before: &State, registration: Registration) -> Result<Rehearsal> {
        let (key, now, mut state) = (JobKey::of(&registration.job), Timestamp::now(), before.clone());
        let op = Op::RegisterJob(registration.into());
        let applied = yurta_state::apply(&mut state, Command { now, entropy: rand::random(), op })?;
        let eval = applied.evals.first().copied();
        let [old, new] = [before, &state].map(|state| state.jobs().get(&key).map(|job| job.current.version));
        let groups =
            eval.map(|_| yurta_scheduler::forecast(&state, &key, self.on_change, now, &mut rand::rng()));
        let mut groups = groups.unwrap_or_default();
        groups.iter_mut().flat_map(|group| &mut group.cohorts).for_each(|it| self.screen(&mut it.change));
        let forecast =
            Forecast { new_version: new.filter(|_| new != old), on_change: self.on_change, groups };
        Ok(Rehearsal { state, eval, forecast })
    }

    /// What each version does to the tasks of version `base`, or else of the one before it.
    pub(super) fn history(self, job: &JobRecord, base: Option<u64>) -> History {
        let notes = |new: &JobVersion| {
            let old = base.or(new.version.checked_sub(1)).and_then(|number| job.version(number));
            VersionNotes {
                version: new.version,
                groups: old.map(|old| self.between(&old.spec, &new.spec)).unwrap_or_default(),
            }
        };
        History { versions: job.versions().map(|version| notes(version)).collect() }
    }

    fn between(self, old: &Job, new: &Job) -> BTreeMap<String, GroupChange> {
        if [old, new].iter().any(|job| job.stop || job.is_periodic() || job.is_parameterized()) {
            return BTreeMap::new();
        }
        let comparison = compare(old, new);
        let names: BTreeSet<_> =
            old.task_groups.iter().chain(&new.task_groups).map(|group| &group.name).collect();
        let changes = names.into_iter().map(|name| (name.clone(), comparison.group(name, self.on_change)));
        let mut changes: BTreeMap<_, _> =
            changes.filter(|(_, change)| change.effect > Effect::None).collect();
        changes.values_mut().for_each(|change| self.screen(change));
        changes
    }

    fn screen(self, change: &mut GroupChange) {
        if !self.show_values {
            change.mask();
        }
    }
}

/// The counts beside a group's name in a plan, under the words that the CLI prints.
fn update_counts(updates: &DesiredUpdates) -> BTreeMap<String, u64> {
    let counts = [
        ("ignore", updates.ignore),
        ("create", updates.place),
        ("migrate", updates.migrate),
        ("destroy", updates.stop),
        ("in-place update", updates.in_place_update),
        ("create/destroy update", updates.destructive_update),
        ("canary", updates.canary),
    ];
    counts
        .into_iter()
        .filter(|(_, count)| *count > 0)
        .map(|(word, count)| (word.into(), count.into()))
        .collect()
}
