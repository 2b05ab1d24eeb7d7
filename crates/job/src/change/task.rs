//! What an edit asks of one task, and why.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Change, Comparison, meta};
use crate::{Effect, Job, Task, TaskGroup};

/// How many causes or keys are listed for one task or group.
const MAX_LISTED: usize = 64;
/// How many characters of a value are kept. Nomad's diff has all of them.
const MAX_VALUE: usize = 200;

/// What an edit does to one task.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct TaskChange {
    /// The task's name.
    pub name: String,
    /// What happens to it.
    pub effect: Effect,
    /// The changes that concern it, the most disruptive first.
    pub causes: Vec<Cause>,
    /// How many more there are than are listed.
    pub more_causes: usize,
    /// The keys of `meta` that have another value than its process was given, and keeps until its next start.
    pub waiting_meta: Vec<String>,
}

/// A changed value, and what it calls for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Cause {
    /// The field, in the words of a job file: `env.LOG_LEVEL`.
    pub field: String,
    /// What this change alone calls for.
    pub effect: Effect,
    /// The old value, unless it was added.
    pub old: Option<String>,
    /// The new value, unless it was removed.
    pub new: Option<String>,
    /// Whether the field may hold secrets.
    pub sensitive: bool,
    /// Whether its values have been blanked for that reason.
    pub masked: bool,
    /// Why it has that effect, if the field does not say. It never quotes a value.
    pub note: String,
}

impl Cause {
    pub(super) fn new(
        field: String,
        old: Option<&str>,
        new: Option<&str>,
        sensitive: bool,
        effect: Effect,
    ) -> Self {
        let cut = |text: &str| match text.char_indices().nth(MAX_VALUE) {
            Some((end, _)) => format!("{}...", &text[..end]),
            None => text.to_owned(),
        };
        Self { field, effect, old: old.map(cut), new: new.map(cut), sensitive, ..Self::default() }
    }

    pub(super) fn of(change: &Change) -> Self {
        let Change { field, old, new, may_hold_secrets, effect, .. } = change;
        Self::new(field.clone(), old.as_deref(), new.as_deref(), *may_hold_secrets, *effect)
    }

    /// Blanks values that may hold secrets. Whether one was added or removed still shows.
    pub(super) fn mask(&mut self) {
        if self.sensitive {
            self.old.iter_mut().chain(&mut self.new).for_each(String::clear);
            self.masked = true;
        }
    }
}

/// Keeps the most disruptive causes, and says how many were dropped.
pub(super) fn shorten(causes: &mut Vec<Cause>) -> usize {
    causes.sort_by_key(|cause| Reverse(cause.effect));
    let dropped = causes.len().saturating_sub(MAX_LISTED);
    causes.truncate(MAX_LISTED);
    dropped
}

impl TaskChange {
    /// The names of the fields that call for its effect.
    pub fn fields(&self) -> Vec<String> {
        self.causes
            .iter()
            .filter(|cause| cause.effect == self.effect)
            .map(|cause| cause.field.clone())
            .collect()
    }
}

/// A task in one of the two jobs.
pub(super) struct Side<'a> {
    pub job: &'a Job,
    pub group: &'a TaskGroup,
    pub task: &'a Task,
}

impl<'a> Side<'a> {
    fn find(job: &'a Job, group: &str, task: &str) -> Option<Self> {
        let group = job.group(group)?;
        Some(Self { job, group, task: group.task(task)? })
    }

    /// Its own keys over its group's over the job's.
    pub(super) fn meta(&self) -> BTreeMap<&'a str, &'a str> {
        let all = self.job.meta.iter().chain(&self.group.meta).chain(&self.task.meta);
        all.map(|(key, value)| (key.as_str(), value.as_str())).collect()
    }
}

impl Comparison<'_> {
    /// What the edit asks of one task by itself, whatever it does to the task's siblings and however it rolls out.
    ///
    /// Across several versions this is never more than the most that one of the steps asked. So a node that has
    /// missed some does nothing that the scheduler has not allowed.
    pub fn task(&self, group: &str, task: &str) -> TaskChange {
        self.between(task, Side::find(self.old, group, task), Side::find(self.new, group, task))
    }

    pub(super) fn between(&self, name: &str, old: Option<Side<'_>>, new: Option<Side<'_>>) -> TaskChange {
        let (mut causes, changed_keys) = match (old, new) {
            (Some(old), Some(new)) => self.causes(&old, &new),
            (old, new) => {
                let [old, new] = [old, new].map(|side| side.map(|_| name));
                (vec![Cause::new("task".to_owned(), old, new, false, Effect::Replace)], vec![])
            }
        };
        let more_causes = shorten(&mut causes);
        let effect = causes.first().map_or(Effect::None, |cause| cause.effect);
        let waiting = changed_keys.into_iter().filter(|_| effect < Effect::Restart).take(MAX_LISTED);
        TaskChange {
            name: name.to_owned(),
            effect,
            causes,
            more_causes,
            waiting_meta: waiting.map(Into::into).collect(),
        }
    }

    fn causes(&self, old: &Side<'_>, new: &Side<'_>) -> (Vec<Cause>, Vec<&str>) {
        let group = &new.group.name;
        let own = || self.owned_by(Some(group), Some(&new.task.name));
        let keys = self.around(group).chain(own()).filter_map(Change::meta_key).collect();
        let (mut causes, changed_keys) = meta::causes(old, new, &keys);
        let shared = self.around(group).filter(|change| change.effect > Effect::InPlace);
        let edits = own().chain(shared).filter(|change| change.meta_key().is_none());
        causes.splice(..0, edits.map(|change| Cause { note: notice(change, new.task), ..Cause::of(change) }));
        (causes, changed_keys)
    }
}

/// What becomes of a template whose text was edited without a restart.
fn notice(change: &Change, task: &Task) -> String {
    let file = change.field.strip_prefix("template[").and_then(|rest| rest.strip_suffix("].data"));
    let template = file.and_then(|file| task.templates.iter().find(|template| template.dest_path == file));
    match (template, change.effect) {
        (Some(template), Effect::Reload) => template.notice().to_owned(),
        (Some(_), Effect::InPlace) => "renders the same".to_owned(),
        _ => String::new(),
    }
}
