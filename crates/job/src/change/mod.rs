//! The one comparison of two jobs. Versions, plans, the scheduler and nodes all ask it.

mod delta;
pub(crate) mod diff;
mod meta;
mod pairing;
mod plan;
pub(crate) mod rules;

use std::collections::BTreeMap;

use self::delta::{Content, Delta, Scalar};
use crate::path::Step;
use crate::schema::Shape;
use crate::{DiffKind, Effect, Job};

/// One value that differs between two jobs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// The whole way to it, in the words of a job file: `group[web].task[app].env.LOG_LEVEL`.
    pub path: String,
    /// The way to it from its task, or else from its group or the job: `env.LOG_LEVEL`.
    pub field: String,
    /// The group that holds it.
    pub group: Option<String>,
    /// The task that holds it.
    pub task: Option<String>,
    /// The old value, unless it was added.
    pub old: Option<String>,
    /// The new value, unless it was removed.
    pub new: Option<String>,
    /// Whether the values should be masked unless someone asks for them.
    pub may_hold_secrets: bool,
    /// What it does to the tasks that it reaches.
    pub effect: Effect,
}

/// All that differs between two jobs, and what that does to running tasks.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Comparison {
    /// The changed values, in the order of the model's fields.
    pub changes: Vec<Change>,
    job: Effect,
    groups: BTreeMap<String, GroupEffects>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct GroupEffects {
    own: Effect,
    tasks: BTreeMap<String, Effect>,
}

/// Compares two resolved jobs. Order counts only where it has a meaning.
pub fn compare(old: &Job, new: &Job) -> Comparison {
    if old == new {
        return Comparison::default();
    }
    Comparison::of(&delta::between(Some(old), Some(new), None), Some(old), Some(new))
}

/// What going from `old` to `new` does to an allocation of `group`. Other groups are not looked at.
pub fn group_effect(old: &Job, new: &Job, group: &str) -> Effect {
    Comparison::of(&delta::between(Some(old), Some(new), Some(group)), Some(old), Some(new))
        .group_effect(group)
}

impl Comparison {
    /// Whether the two are the same job, so that no new version is due.
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    /// The strongest effect on any task of `group`.
    pub fn group_effect(&self, group: &str) -> Effect {
        let Some(group) = self.groups.get(group) else { return self.job };
        group.tasks.values().copied().fold(self.job.max(group.own), Effect::max)
    }

    /// The effect on one task. Whatever replaces its allocation replaces it too.
    pub fn task_effect(&self, group: &str, task: &str) -> Effect {
        let Some(effects) = self.groups.get(group) else { return self.job };
        if self.group_effect(group) == Effect::Replace {
            return Effect::Replace;
        }
        self.job.max(effects.own).max(effects.tasks.get(task).copied().unwrap_or_default())
    }

    fn of(deltas: &[Delta], old: Option<&Job>, new: Option<&Job>) -> Self {
        let mut comparison = Self::default();
        deltas.iter().for_each(|delta| comparison.collect(delta, &Scope::default()));
        if let (Some(old), Some(new)) = (old, new) {
            meta::restart_readers(&mut comparison, old, new);
        }
        comparison
    }

    fn raise(&mut self, group: Option<&str>, task: Option<&str>, effect: Effect) {
        let group = group.map(|group| self.groups.entry(group.to_owned()).or_default());
        let slot = match (group, task) {
            (None, _) => &mut self.job,
            (Some(group), None) => &mut group.own,
            (Some(group), Some(task)) => group.tasks.entry(task.to_owned()).or_default(),
        };
        *slot = effect.max(*slot);
    }

    fn collect(&mut self, delta: &Delta, outer: &Scope) {
        if delta.kind() == DiffKind::None {
            return;
        }
        let scope = outer.enter(delta);
        match &delta.content {
            Content::Values(values) => {
                for value in values.iter().filter(|value| value.old != value.new) {
                    let shown = |side: &Option<Scalar>| side.as_ref().map(Scalar::for_people);
                    self.push(&scope, &suffix(&value.steps), shown(&value.old), shown(&value.new));
                }
            }
            Content::Block { kind, inner, .. } => {
                let before = self.changes.len();
                inner.iter().for_each(|delta| self.collect(delta, &scope));
                if self.changes.len() == before {
                    let present = |absent_when| (*kind != absent_when).then(|| "{}".to_owned());
                    self.push(&scope, "", present(DiffKind::Added), present(DiffKind::Deleted));
                }
            }
        }
    }

    fn push(&mut self, scope: &Scope, suffix: &str, old: Option<String>, new: Option<String>) {
        let Scope { owner, field, group, task, effect, may_hold_secrets } = scope.clone();
        self.raise(group.as_deref(), task.as_deref(), effect);
        let field = format!("{field}{suffix}");
        let path = format!("{owner}{field}").trim_start_matches('.').to_owned();
        let field = field.trim_start_matches('.').to_owned();
        self.changes.push(Change { path, field, group, task, old, new, may_hold_secrets, effect });
    }
}

/// What the blocks around a value say about it.
#[derive(Clone, Default)]
struct Scope {
    owner: String,
    field: String,
    group: Option<String>,
    task: Option<String>,
    effect: Effect,
    may_hold_secrets: bool,
}

impl Scope {
    fn enter(&self, delta: &Delta) -> Self {
        let mut scope = self.clone();
        scope.effect = scope.effect.max(delta.effect);
        scope.may_hold_secrets |= delta.field.flags.may_hold_secrets;
        let key = delta.key().filter(|_| delta.field.shape != Shape::Record);
        let name = delta.field.hcl;
        let step = key.map_or_else(|| format!(".{name}"), |key| format!(".{name}[{key}]"));
        match delta.field.json {
            delta::GROUPS => scope.group = key.map(str::to_owned),
            delta::TASKS => scope.task = key.map(str::to_owned),
            _ => return Self { field: scope.field + &step, ..scope },
        }
        Self { owner: scope.owner + &step, ..scope }
    }
}

fn suffix(steps: &[Step]) -> String {
    let step = |step: &Step| match step {
        Step::Field(name) => format!(".{name}"),
        Step::Key(key) => format!(".{key}"),
        Step::Index(index) => format!("[{index}]"),
    };
    steps.iter().map(step).collect()
}
