//! Walks two jobs side by side. Both the list of changes and Nomad's diff are read off the result.

use std::collections::BTreeMap;

use serde_json::Value;

use super::pairing::pair;
use crate::path::Step;
use crate::schema::{Field, Record, Rule, Shape, View};
use crate::{DiffKind, Duration, Effect, Job};

/// The JSON keys of the two lists that give a change its owner.
pub(super) const GROUPS: &str = "TaskGroups";
pub(super) const TASKS: &str = "Tasks";

/// One field in both jobs, changed or not. A list of blocks has one for each block.
pub(super) struct Delta {
    pub field: &'static Field,
    /// What the field's own rule says.
    pub effect: Effect,
    pub content: Content,
}

pub(super) enum Content {
    /// A single value, or all that are in a list or a map.
    Values(Vec<Values>),
    Block {
        kind: DiffKind,
        key: Option<String>,
        inner: Vec<Delta>,
    },
}

/// A value in both jobs.
pub(super) struct Values {
    /// Where it is inside the field.
    pub steps: Vec<Step>,
    pub old: Option<Scalar>,
    pub new: Option<Scalar>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Scalar {
    Text(String),
    /// A number or a bool, which is not the same as text that spells it.
    Literal(String),
    Duration(Duration),
}

impl Scalar {
    pub(super) fn for_people(&self) -> String {
        match self {
            Self::Text(text) | Self::Literal(text) => text.clone(),
            Self::Duration(duration) => duration.to_string(),
        }
    }

    pub(super) fn for_api(&self) -> String {
        match self {
            Self::Duration(duration) => duration.as_nanos().to_string(),
            _ => self.for_people(),
        }
    }
}

impl DiffKind {
    pub(super) fn of(in_old: bool, in_new: bool, differs: bool) -> Self {
        match (in_old, in_new) {
            (false, true) => Self::Added,
            (true, false) => Self::Deleted,
            _ if differs => Self::Edited,
            _ => Self::None,
        }
    }
}

impl Delta {
    pub(super) fn kind(&self) -> DiffKind {
        match &self.content {
            Content::Block { kind, .. } => *kind,
            Content::Values(values) => DiffKind::of(
                values.iter().any(|value| value.old.is_some()),
                values.iter().any(|value| value.new.is_some()),
                values.iter().any(|value| value.old != value.new),
            ),
        }
    }

    pub(super) fn key(&self) -> Option<&str> {
        match &self.content {
            Content::Block { key, .. } => key.as_deref(),
            Content::Values(_) => None,
        }
    }
}

/// The fields of the two jobs, of which one may not exist.
pub(super) fn between(old: Option<&Job>, new: Option<&Job>) -> Vec<Delta> {
    records(old.map(|job| job as _), new.map(|job| job as _))
}

fn records(old: Option<&dyn Record>, new: Option<&dyn Record>) -> Vec<Delta> {
    let Some(either) = old.or(new) else { return vec![] };
    let (mut olds, mut news) = (old.map(<dyn Record>::fields), new.map(<dyn Record>::fields));
    let mut deltas = vec![];
    for (field, _) in either.table().iter().zip(either.values()) {
        let sides = [&mut olds, &mut news].map(|side| side.as_mut().and_then(Iterator::next));
        let [old_value, new_value] = sides.map(|side| side.map_or(View::Absent, |(_, value)| value));
        let effect = match field.rule {
            Rule::Always(effect) => effect,
            Rule::Depends(rule) => rule(old, new),
        };
        compare_field(field, effect, old_value, new_value, &mut deltas);
    }
    deltas
}

fn compare_field(
    field: &'static Field,
    effect: Effect,
    old: View<'_>,
    new: View<'_>,
    deltas: &mut Vec<Delta>,
) {
    let mut push = |effect, content| deltas.push(Delta { field, effect, content });
    if !holds_blocks(&old) && !holds_blocks(&new) {
        return push(effect, Content::Values(values(field, &old, &new)));
    }
    let (old, new) = (blocks(old), blocks(new));
    if field.shape != Shape::List {
        let mut sides = BTreeMap::<_, [Option<View<'_>>; 2]>::new();
        for (side, entries) in [old, new].into_iter().enumerate() {
            entries.into_iter().for_each(|(key, value)| sides.entry(key).or_default()[side] = Some(value));
        }
        for (key, [old, new]) in sides {
            push(effect, block(key.map(str::to_owned), old.as_ref(), new.as_ref()));
        }
        return;
    }
    let [old, new] = [old, new].map(|entries| entries.into_iter().map(|(_, item)| item).collect::<Vec<_>>());
    let pairs = pair(&old, &new, !field.flags.unordered);
    for (in_old, in_new) in &pairs {
        let (before, after) = (in_old.and_then(|at| old.get(at)), in_new.and_then(|at| new.get(at)));
        let key =
            after.or(before).and_then(View::key).or_else(|| in_new.or(*in_old).map(|at| at.to_string()));
        push(effect, block(key, before, after));
    }
    if !field.flags.unordered && !pairs.iter().filter_map(|(old, new)| new.and(*old)).is_sorted() {
        push(effect.max(effect_of_moving(&new)), reordering(&old, &new));
    }
}

fn holds_blocks(value: &View<'_>) -> bool {
    match value {
        View::List(items) => items.first().is_some_and(holds_blocks),
        View::Map(entries) => entries.first().is_some_and(|(_, value)| holds_blocks(value)),
        _ => matches!(value, View::Record(_)),
    }
}

/// The blocks of a field, each with its key if the field is a map.
fn blocks(value: View<'_>) -> Vec<(Option<&str>, View<'_>)> {
    match value {
        View::List(items) => items.into_iter().map(|item| (None, item)).collect(),
        View::Map(entries) => entries.into_iter().map(|(key, value)| (Some(key), value)).collect(),
        View::Record(_) => vec![(None, value)],
        _ => vec![],
    }
}

fn as_record<'a>(value: Option<&View<'a>>) -> Option<&'a dyn Record> {
    if let View::Record(record) = value? { Some(*record) } else { None }
}

fn block(key: Option<String>, old: Option<&View<'_>>, new: Option<&View<'_>>) -> Content {
    let inner = records(as_record(old), as_record(new));
    let differs = inner.iter().any(|delta| delta.kind() != DiffKind::None);
    Content::Block { kind: DiffKind::of(old.is_some(), new.is_some(), differs), key, inner }
}

/// Moving a block counts as much as changing its key.
fn effect_of_moving(items: &[View<'_>]) -> Effect {
    let key = as_record(items.first()).and_then(|record| record.table().iter().find(|field| field.flags.key));
    match key.map(|field| &field.rule) {
        Some(Rule::Always(effect)) => *effect,
        Some(Rule::Depends(_)) | None => Effect::None,
    }
}

fn reordering(old: &[View<'_>], new: &[View<'_>]) -> Content {
    let keys = |items: &[View<'_>]| items.iter().filter_map(View::key).collect::<Vec<_>>().join(", ");
    // The keys alone may read the same, since they need not be distinct.
    let (old, new) = (Scalar::Text(keys(old)), Scalar::Literal(keys(new)));
    Content::Values(vec![Values { steps: vec![Step::Field("order")], old: Some(old), new: Some(new) }])
}

fn values(field: &Field, old: &View<'_>, new: &View<'_>) -> Vec<Values> {
    if !matches!(field.shape, Shape::List | Shape::Map) {
        let scalar = |value: &View<'_>| match value {
            View::Bool(value) => Some(Scalar::Literal(value.to_string())),
            View::Number(value) => Some(Scalar::Literal(value.to_string())),
            View::Duration(value) => Some(Scalar::Duration(*value)),
            View::Text(text) if !text.is_empty() => Some(Scalar::Text(text.to_string())),
            _ => None,
        };
        return vec![Values { steps: vec![], old: scalar(old), new: scalar(new) }];
    }
    let mut sides = BTreeMap::<Vec<Step>, [Option<Scalar>; 2]>::new();
    for (side, value) in [old, new].into_iter().enumerate().filter(|(_, value)| !value.is_zero()) {
        let mut repeats = BTreeMap::<_, usize>::new();
        flatten(&serde_json::to_value(value).unwrap_or_default(), &mut vec![], &mut |steps, scalar| {
            let steps = if field.flags.unordered { member(&scalar, &mut repeats) } else { steps.to_vec() };
            sides.entry(steps).or_default()[side] = Some(scalar);
        });
    }
    sides.into_iter().map(|(steps, [old, new])| Values { steps, old, new }).collect()
}

/// An item of an unordered list is known by its value, and by how often that has come before.
fn member(scalar: &Scalar, repeats: &mut BTreeMap<String, usize>) -> Vec<Step> {
    let text = scalar.for_people();
    let count = repeats.entry(text.clone()).or_default();
    *count += 1;
    [Step::Key(text)].into_iter().chain((*count > 1).then_some(Step::Index(*count - 1))).collect()
}

fn flatten(value: &Value, steps: &mut Vec<Step>, found: &mut dyn FnMut(&[Step], Scalar)) {
    let inner: Vec<_> = match value {
        Value::String(text) => return found(steps, Scalar::Text(text.clone())),
        Value::Array(items) => {
            items.iter().enumerate().map(|(index, item)| (Step::Index(index), item)).collect()
        }
        Value::Object(entries) => {
            entries.iter().map(|(key, value)| (Step::Key(key.clone()), value)).collect()
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => vec![],
    };
    if inner.is_empty() {
        // 5 and 5.0 are one number: which of them arrives depends on who wrote the JSON.
        let text = value.to_string();
        return found(steps, Scalar::Literal(text.strip_suffix(".0").unwrap_or(&text).to_owned()));
    }
    for (step, value) in inner {
        steps.push(step);
        flatten(value, steps, found);
        steps.pop();
    }
}
