//! Decides what a new version of the job asks of each task.
//!
//! The new spec is compared with the one that the task was started or last reloaded with, never with the
//! version before it. So it does not matter how many versions the node has missed, and an edit that is taken
//! back before the node has heard of it disturbs nothing.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use yurta_job::{Effect, compare};
use yurta_model::{Index, TaskNotes, WaitingValue};

use super::{Record, RestartCause, Spec, TaskRecord, TaskSpec, lifecycle};
use crate::task::events::Event;
use crate::task::meta_variable;

/// How many fields an event names.
const MAX_FIELDS: usize = 5;

/// What has to be done to a task before it matches its allocation's spec.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Edit {
    /// [`Effect::Restart`] or [`Effect::Reload`], or less if only the files of a reload must be put back.
    pub(crate) effect: Effect,
    /// The names of the fields that call for it.
    fields: Vec<String>,
    /// Whether the reload was tried and cannot be done.
    pub(crate) failed: bool,
}

impl Edit {
    fn between(old: &TaskSpec, new: &TaskSpec) -> Self {
        let change = compare(old.spec.job(), new.spec.job()).task(&new.spec.group().name, &new.name);
        // Servers have kept the allocation, so a restart is the most that can be done.
        Self { effect: change.effect.min(Effect::Restart), fields: change.fields(), failed: false }
    }

    fn event(&self, version: u64) -> Option<Event> {
        let (named, rest) = self.fields.split_at(self.fields.len().min(MAX_FIELDS));
        let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
        let fields = named.join(", ") + &more;
        (self.effect >= Effect::Reload).then_some(Event::Edited { effect: self.effect, version, fields })
    }
}

impl TaskRecord {
    /// The spec that its templates were last rendered from.
    pub(crate) fn rendered_with(&self) -> Index {
        self.reloaded_with.unwrap_or(self.started_with)
    }

    pub(crate) fn needs_restart(&self) -> bool {
        self.edit.as_ref().is_some_and(|edit| edit.effect == Effect::Restart)
    }

    pub(crate) fn needs_reload(&self) -> bool {
        self.edit.as_ref().is_some_and(|edit| edit.effect < Effect::Restart && !edit.failed)
    }

    pub(crate) fn failed_to_reload(&self) -> bool {
        self.edit.as_ref().is_some_and(|edit| edit.failed)
    }

    /// Notes that a run with the latest spec, `index`, is about to be prepared. That carries out any edit.
    pub(crate) fn adopt(&mut self, index: Index) {
        if self.needs_restart() {
            (self.folder_is_stale, self.fetched) = (true, 0);
        }
        (self.started_with, self.reloaded_with, self.edit, self.state.yurta) = (index, None, None, None);
        (self.restart_requested, self.mid_reload) = (false, false);
    }

    /// Takes on an edit in place of any earlier one. The task's runner does the rest.
    fn take_on(&mut self, edit: Option<Edit>, version: u64) {
        // A reload that never ended may be what the task died of, even if this edit names the same fields.
        let is_news = edit.is_some() && (edit != self.edit || self.mid_reload);
        self.edit = edit;
        let has_run = self.state.started_at.is_some() || self.state.restarts > 0;
        if is_news && has_run && !self.is_dead() {
            if let Some(event) = self.edit.as_ref().and_then(|edit| edit.event(version)) {
                self.log(event);
            }
            // Earlier failures were those of another spec, which this edit may well be mending.
            (self.not_before, self.attempts) = (None, Default::default());
            if self.needs_restart() {
                self.request_restart(RestartCause::Edit);
            }
        }
    }
}

impl Record {
    /// A task as it is in the spec `index`, if that is the latest or one that a task still refers to.
    pub(crate) fn task_at(&self, index: Index, name: &str) -> Option<TaskSpec> {
        let spec = match self.earlier_specs.get(&index) {
            Some(job) => {
                let mut spec = Spec::of(&self.allocation, job.clone())?;
                spec.index = index;
                spec
            }
            None => Some(self.spec.clone()).filter(|spec| spec.index == index)?,
        };
        spec.tasks().find(|task| task.name == name)
    }

    /// Works out again what each task needs.
    pub(super) fn review_edits(&mut self) {
        let (version, is_ending) = (self.allocation.spec.job_version, lifecycle::ending(self).is_some());
        for new in self.spec.clone().tasks() {
            let Some(task) = self.tasks.get(&new.name) else { continue };
            let Some(started) = self.task_at(task.started_with, &new.name) else { continue };
            let reloaded = task.reloaded_with.and_then(|index| self.task_at(index, &new.name));
            let edit = needed(&started, reloaded.as_ref(), &new, task.mid_reload);
            let Some(task) = self.tasks.get_mut(&new.name) else { continue };
            // An allocation that is ending has only tasks left to start that have never run.
            if !(is_ending && task.is_running()) {
                task.take_on(edit, version);
            }
        }
    }

    /// Notes that a task's files are about to change, and gives the spec that they are to match, if any.
    pub(crate) fn begin_reload(&mut self, name: &str) -> Option<TaskSpec> {
        self.tasks.get_mut(name).filter(|task| task.needs_reload())?.mid_reload = true;
        self.task_at(self.spec.index, name)
    }

    /// Notes how a reload ended. If a newer spec has come meanwhile, it is that one which is still owed.
    pub(crate) fn note_reload(&mut self, spec: &TaskSpec, failure: Option<String>) {
        let index = spec.spec.index;
        let Some(task) = self.tasks.get_mut(&spec.name).filter(|_| self.spec.index == index) else { return };
        match failure {
            None => (task.reloaded_with, task.mid_reload, task.edit) = (Some(index), false, None),
            Some(error) => {
                task.log(Event::ReloadFailed(error));
                task.edit.iter_mut().for_each(|edit| edit.failed = true);
            }
        }
    }

    /// Shows, in the state of each running task, the `meta` that its process has not seen.
    pub(super) fn note_waiting_meta(&mut self) {
        for new in self.spec.clone().tasks() {
            let task = self.tasks.get(&new.name).filter(|task| task.is_running());
            let started = task.and_then(|task| self.task_at(task.started_with, &new.name));
            let waiting = started.map(|started| waiting_meta(&started, &new)).filter(|all| !all.is_empty());
            if let Some(task) = self.tasks.get_mut(&new.name) {
                task.state.yurta = waiting.map(|waiting_meta| TaskNotes { waiting_meta });
            }
        }
    }
}

fn needed(started: &TaskSpec, reloaded: Option<&TaskSpec>, new: &TaskSpec, mid_reload: bool) -> Option<Edit> {
    let since_start = Edit::between(started, new);
    let edit = match reloaded {
        Some(reloaded) if since_start.effect < Effect::Restart => {
            let since_reload = Edit::between(reloaded, new);
            Edit { effect: since_reload.effect.min(Effect::Reload), ..since_reload }
        }
        _ => since_start,
    };
    (edit.effect >= Effect::Reload || mid_reload).then_some(edit)
}

fn waiting_meta(started: &TaskSpec, new: &TaskSpec) -> Vec<WaitingValue> {
    let [seen, wanted] = [started, new].map(|task| task.spec.job().merged_meta(task.spec.group(), task));
    let keys: BTreeSet<_> = seen.keys().chain(wanted.keys()).collect();
    let changed = keys.into_iter().filter(|key| seen.get(*key) != wanted.get(*key));
    changed.map(|key| WaitingValue { name: meta_variable(key), value: wanted.get(key).cloned() }).collect()
}
