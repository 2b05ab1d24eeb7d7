//! The one comparison of two jobs. Versions, plans, the scheduler and nodes all ask it.

mod delta;
pub(crate) mod diff;
pub(crate) mod group;
mod mentions;
mod meta;
mod pairing;
mod pins;
mod plan;
pub(crate) mod rules;
pub(crate) mod task;
mod uses;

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
    /// What its field's rule says. A key of `meta` may do more to the tasks that use it.
    pub effect: Effect,
}

impl Change {
    /// The key, if this is a change to the `meta` of the job, a group or a task.
    fn meta_key(&self) -> Option<&str> {
        self.field.strip_prefix("meta.")
    }
}

/// All that differs between two jobs. [`Self::task`] and [`Self::group`] say what that does to running work.
#[derive(Clone, Debug)]
pub struct Comparison<'a> {
    /// The changed values, in the order of the model's fields.
    pub changes: Vec<Change>,
    old: &'a Job,
    new: &'a Job,
    /// Positions in `changes`, by the group and the task that hold them.
    by_owner: BTreeMap<(Option<String>, Option<String>), Vec<usize>>,
}

/// Compares two resolved jobs. Order counts only where it has a meaning.
pub fn compare<'a>(old: &'a Job, new: &'a Job) -> Comparison<'a> {
    let deltas = if old == new { vec![] } else { delta::between(Some(old), Some(new)) };
    Comparison::of(&deltas, old, new)
}

/// Every value of a job, each as if it had just been added.
pub fn values(job: &Job) -> Vec<Change> {
    Comparison::of(&delta::between(None, Some(job)), job, job).changes
}

impl<'a> Comparison<'a> {
    /// Whether the two are the same job, so that no new version is due.
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    fn of(deltas: &[Delta], old: &'a Job, new: &'a Job) -> Self {
        let mut comparison = Self { changes: vec![], old, new, by_owner: BTreeMap::new() };
        deltas.iter().for_each(|delta| comparison.collect(delta, &Scope::default()));
        comparison
    }

    /// The changes to the job's, a group's or a task's own fields.
    fn owned_by(&self, group: Option<&str>, task: Option<&str>) -> impl Iterator<Item = &Change> {
        let positions = self.by_owner.get(&(group.map(str::to_owned), task.map(str::to_owned)));
        positions.into_iter().flatten().filter_map(|position| self.changes.get(*position))
    }

    /// The changes to the fields that all tasks of `group` are subject to.
    fn around(&self, group: &str) -> impl Iterator<Item = &Change> {
        self.owned_by(None, None).chain(self.owned_by(Some(group), None))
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
        self.by_owner.entry((group.clone(), task.clone())).or_default().push(self.changes.len());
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
