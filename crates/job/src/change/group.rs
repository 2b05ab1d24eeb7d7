//! What an edit does to an allocation: the most that any of its tasks asks, or a replacement where that is safer.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::Comparison;
use super::task::{Side, shorten};
use crate::{Cause, Effect, Hook, Job, Task, TaskChange, TaskGroup};

/// How much an edit may disturb.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OnChange {
    /// Only what uses the edited value.
    #[default]
    Minimal,
    /// Every reload, restart and change of `meta` replaces the allocation, as in Nomad.
    Replace,
}

impl OnChange {
    /// The key of `meta` with which a job, group or task chooses.
    pub const KEY: &str = "yurta_on_change";

    /// Reads `minimal` or `replace`.
    pub fn from_word(word: &str) -> Option<Self> {
        match word {
            "minimal" => Some(Self::Minimal),
            "replace" => Some(Self::Replace),
            _ => None,
        }
    }

    /// The cluster's choice, unless the job makes another for `group`.
    fn within(self, job: &Job, group: &TaskGroup) -> Self {
        let chosen = |meta: &BTreeMap<String, String>| Self::from_word(meta.get(Self::KEY)?);
        match group.tasks.iter().any(|task| chosen(&task.meta) == Some(Self::Replace)) {
            true => Self::Replace,
            false => chosen(&group.meta).or_else(|| chosen(&job.meta)).unwrap_or(self),
        }
    }
}

/// Why an allocation is replaced although no changed field calls for that.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Escalation {
    /// The job or the cluster has asked for [`OnChange::Replace`].
    OptOut,
    /// Batch work cannot change part of the way through.
    Batch,
    /// A canary runs beside the old allocation.
    Canaries,
    /// This task runs once for each allocation, and would have to run again.
    OneShot(String),
    /// Every running task would restart.
    NothingSpared,
    /// The allocation may not stay on its node.
    Placement,
}

impl fmt::Display for Escalation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OptOut => f.write_str("the job or the cluster sets on_change to \"replace\""),
            Self::Batch => f.write_str("this is a batch job"),
            Self::Canaries => f.write_str("the group has canaries"),
            Self::OneShot(task) => write!(f, "the lifecycle task {task:?} has to run again"),
            Self::NothingSpared => f.write_str("a restart would spare no running task"),
            Self::Placement => f.write_str("the node no longer meets the placement rules"),
        }
    }
}

/// What an edit does to an allocation of one group.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct GroupChange {
    /// The most that happens to any task.
    pub effect: Effect,
    /// Why that is more than the causes call for.
    pub escalation: Option<Escalation>,
    /// The changes to the job and the group that disturb no task.
    pub causes: Vec<Cause>,
    /// How many more there are than are listed.
    pub more_causes: usize,
    /// The tasks of either version, by name.
    pub tasks: Vec<TaskChange>,
}

impl GroupChange {
    /// Makes it a replacement, unless it is one.
    pub fn escalate(&mut self, why: Escalation) {
        self.escalation = self.escalation.take().or((self.effect < Effect::Replace).then_some(why));
        self.replace();
    }

    /// Blanks the values that may hold secrets.
    pub fn mask(&mut self) {
        let of_tasks = self.tasks.iter_mut().flat_map(|task| &mut task.causes);
        self.causes.iter_mut().chain(of_tasks).for_each(Cause::mask);
    }

    fn replace(&mut self) {
        self.effect = Effect::Replace;
        for task in &mut self.tasks {
            (task.effect, task.waiting_meta) = (Effect::Replace, vec![]);
        }
    }
}

impl Comparison<'_> {
    /// What the edit does to an allocation of the group `name`, in a cluster that has chosen `on_change`.
    pub fn group(&self, name: &str, on_change: OnChange) -> GroupChange {
        let mut sides = BTreeMap::<_, [Option<Side<'_>>; 2]>::new();
        for (position, job) in [self.old, self.new].into_iter().enumerate() {
            let Some(group) = job.group(name) else { continue };
            for task in &group.tasks {
                sides.entry(&task.name).or_default()[position] = Some(Side { job, group, task });
            }
        }
        let tasks: Vec<_> =
            sides.into_iter().map(|(task, [old, new])| self.between(task, old, new)).collect();
        let quiet = self.around(name).filter(|it| it.effect <= Effect::InPlace && it.meta_key().is_none());
        let mut causes = quiet.map(Cause::of).collect();
        let more_causes = shorten(&mut causes);
        let of_task = |task: &TaskChange| match task.causes.is_empty() {
            true => Effect::None,
            false => task.effect.max(Effect::InPlace),
        };
        let effect = self.around(name).map(|it| it.effect).chain(tasks.iter().map(of_task)).max();
        let mut change =
            GroupChange { effect: effect.unwrap_or_default(), escalation: None, causes, more_causes, tasks };
        match self.new.group(name) {
            Some(group) if change.effect < Effect::Replace => {
                escalation(&change, self.new, group, on_change)
                    .into_iter()
                    .for_each(|why| change.escalate(why));
            }
            _ => change.replace(),
        }
        change
    }
}

fn escalation(change: &GroupChange, job: &Job, group: &TaskGroup, on_change: OnChange) -> Option<Escalation> {
    let disturbs = change.effect >= Effect::Reload;
    let changes_meta = change.tasks.iter().any(|task| !task.waiting_meta.is_empty());
    if (disturbs || changes_meta) && on_change.within(job, group) == OnChange::Replace {
        return Some(Escalation::OptOut);
    }
    if !disturbs {
        return None;
    }
    if job.kind.is_batch() {
        return Some(Escalation::Batch);
    }
    if group.rolling_update().is_some_and(|update| update.canary > 0) {
        return Some(Escalation::Canaries);
    }
    let effects: BTreeMap<_, _> = change.tasks.iter().map(|task| (&task.name, task.effect)).collect();
    let reaches = |task: &Task, effect| effects.get(&task.name).is_some_and(|own| *own >= effect);
    let (one_shots, running): (Vec<_>, Vec<_>) =
        group.tasks.iter().partition(|task| task.hook().is_some() && !task.is_sidecar());
    let restarts_main = running.iter().any(|task| task.hook().is_none() && reaches(task, Effect::Restart));
    // A poststop task has yet to run, so a main task can start again without it.
    let runs_again = |task: &&Task| {
        reaches(task, Effect::Reload) || (restarts_main && task.hook() != Some(Hook::Poststop))
    };
    if let Some(task) = one_shots.into_iter().find(runs_again) {
        return Some(Escalation::OneShot(task.name.clone()));
    }
    running.iter().all(|task| reaches(task, Effect::Restart)).then_some(Escalation::NothingSpared)
}
