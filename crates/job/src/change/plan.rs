//! Reads Nomad's diff off the comparison, for `job plan` and `job history -p`.

use std::collections::BTreeSet;

use super::Comparison;
use super::delta::{self, Content, Delta, Scalar, Values};
use crate::path::Step;
use crate::schema::Shape;
use crate::{
    DiffKind, Effect, FieldDiff, GroupChange, Job, JobDiff, ObjectDiff, OnChange, TaskDiff, TaskGroupDiff,
};

const CREATES: &str = "forces create";
const DESTROYS: &str = "forces destroy";

impl JobDiff {
    /// The difference between two jobs, of which one may not exist. If `contextual`, a changed block
    /// also lists its unchanged values.
    pub fn between(old: Option<&Job>, new: Option<&Job>, contextual: bool) -> Self {
        job_diff(&delta::between(old, new), old, new, contextual)
    }

    /// The contextual difference, annotated with what each change forces. The scheduler's counts of
    /// `updates` are left to the caller.
    pub fn for_plan(old: Option<&Job>, new: &Job, on_change: OnChange) -> Self {
        let deltas = delta::between(old, Some(new));
        let comparison = old.map(|old| Comparison::of(&deltas, old, new));
        let mut diff = job_diff(&deltas, old, Some(new), true);
        for group in &mut diff.task_groups {
            let change = comparison.as_ref().map(|comparison| comparison.group(&group.name, on_change));
            annotate(group, &change.unwrap_or_default());
        }
        diff
    }
}

fn annotate(group: &mut TaskGroupDiff, change: &GroupChange) {
    if let Some(count) = group.fields.iter_mut().find(|field| field.name == "Count") {
        let number = |text: &str| text.parse::<u64>().unwrap_or_default();
        match number(&count.new).cmp(&number(&count.old)) {
            std::cmp::Ordering::Greater => count.annotations.push(CREATES.to_owned()),
            std::cmp::Ordering::Less => count.annotations.push(DESTROYS.to_owned()),
            std::cmp::Ordering::Equal => {}
        }
    }
    let ended = change.tasks.iter().filter(|task| task.effect >= Effect::Restart);
    let ended: BTreeSet<_> = ended.map(|task| &task.name).collect();
    for task in group.tasks.iter_mut().filter(|task| task.kind != DiffKind::None) {
        let forces = match group.kind {
            DiffKind::Added => CREATES,
            DiffKind::Deleted => DESTROYS,
            _ if ended.contains(&task.name) => "forces create/destroy update",
            _ => "forces in-place update",
        };
        task.annotations.push(forces.to_owned());
    }
}

fn job_diff(deltas: &[Delta], old: Option<&Job>, new: Option<&Job>, contextual: bool) -> JobDiff {
    let task = |kind, name, inner: &[Delta]| {
        let (fields, objects) = own_parts(inner, contextual);
        TaskDiff { kind, name, fields, objects, ..TaskDiff::default() }
    };
    let group = |kind, name, inner: &[Delta]| {
        let (fields, objects) = own_parts(inner, contextual);
        TaskGroupDiff {
            kind,
            name,
            fields,
            objects,
            tasks: members(inner, delta::TASKS, task),
            ..Default::default()
        }
    };
    let (fields, objects) = own_parts(deltas, contextual);
    let differs = deltas.iter().any(|delta| delta.kind() != DiffKind::None);
    JobDiff {
        kind: DiffKind::of(old.is_some(), new.is_some(), differs),
        id: new.or(old).map(|job| job.id.clone()).unwrap_or_default(),
        fields,
        objects,
        task_groups: members(deltas, delta::GROUPS, group),
    }
}

/// The groups of a job or the tasks of a group, by name, changed or not.
fn members<T>(deltas: &[Delta], list: &str, make: impl Fn(DiffKind, String, &[Delta]) -> T) -> Vec<T> {
    let mut members: Vec<_> = deltas.iter().filter(|delta| delta.field.json == list).collect();
    members.sort_by_key(|delta| delta.key());
    let member = |delta: &Delta| match &delta.content {
        Content::Block { kind, key, inner } => Some(make(*kind, key.clone().unwrap_or_default(), inner)),
        Content::Values(_) => None,
    };
    members.into_iter().filter_map(member).collect()
}

/// A job, group or task shows its name in its heading, and never lists unchanged values.
fn own_parts(deltas: &[Delta], contextual: bool) -> (Vec<FieldDiff>, Vec<ObjectDiff>) {
    let is_own =
        |delta: &&Delta| !delta.field.flags.key && ![delta::GROUPS, delta::TASKS].contains(&delta.field.json);
    let (mut fields, objects) = parts(&mut deltas.iter().filter(is_own), contextual);
    fields.retain(|field| field.kind != DiffKind::None);
    (fields, objects)
}

fn parts(deltas: &mut dyn Iterator<Item = &Delta>, contextual: bool) -> (Vec<FieldDiff>, Vec<ObjectDiff>) {
    let (mut fields, mut objects) = (vec![], vec![]);
    for delta in deltas {
        let (kind, name) = (delta.kind(), delta.field.diff.to_owned());
        match &delta.content {
            Content::Block { .. } if kind == DiffKind::None => {}
            Content::Block { inner, .. } => {
                let (fields, inner) = parts(&mut inner.iter(), contextual);
                objects.push(ObjectDiff { kind, name, fields, objects: inner });
            }
            // A block that neither job has.
            Content::Values(_) if delta.field.shape == Shape::Record => {}
            Content::Values(values) => {
                let shown = values.iter().filter(|value| contextual || value.old != value.new);
                let shown = shown.map(|value| field_diff(delta, value));
                if !is_object(delta) {
                    fields.extend(shown);
                } else if kind != DiffKind::None {
                    objects.push(ObjectDiff { kind, name, fields: shown.collect(), objects: vec![] });
                }
            }
        }
    }
    fields.sort_by(|a, b| a.name.cmp(&b.name));
    (fields, objects)
}

/// Nomad shows a list, and a map that may nest, as a block. Other maps are fields such as `Env[PORT]`.
fn is_object(delta: &Delta) -> bool {
    delta.field.shape == Shape::List || ["Config", "Policy", "Header"].contains(&delta.field.json)
}

fn field_diff(delta: &Delta, value: &Values) -> FieldDiff {
    let mut name = delta.field.diff.to_owned();
    for (depth, step) in value.steps.iter().enumerate().filter(|_| !delta.field.flags.unordered) {
        name = match step {
            Step::Key(key) if depth == 0 && is_object(delta) => key.clone(),
            Step::Key(key) => format!("{name}[{key}]"),
            Step::Field(key) => format!("{name}[{key}]"),
            Step::Index(index) => format!("{name}[{index}]"),
        };
    }
    let text = |side: &Option<Scalar>| side.as_ref().map(Scalar::for_api).unwrap_or_default();
    let kind = DiffKind::of(value.old.is_some(), value.new.is_some(), value.old != value.new);
    FieldDiff { kind, name, old: text(&value.old), new: text(&value.new), annotations: vec![] }
}
