//! Copies values between a struct and its draft.

use super::{Field, Node, Record, Shape, Slot, View};
use crate::{Findings, Path, Problem};

/// Writes every value that `from` gives over the one in `to`, and reports those that do not fit.
///
/// Structs are merged field by field. Lists and maps are replaced whole.
pub(crate) fn overlay(from: View<'_>, to: &mut dyn Node, path: &Path, problems: &mut Findings) {
    if matches!(from, View::Absent) {
        return;
    }
    let mut outcome = Ok(());
    match (from, to.slot()) {
        (View::Bool(value), Slot::Bool(slot)) => *slot = value,
        (View::Duration(value), Slot::Duration(slot)) => *slot = value,
        (View::Any(value), Slot::Any(slot)) => slot.clone_from(value),
        (View::Number(value), Slot::Number(slot)) => outcome = slot.set(value),
        (View::Text(text), Slot::Text(slot)) => outcome = slot.set(&text),
        (View::List(items), Slot::List(list)) => {
            list.clear();
            for (index, item) in items.into_iter().enumerate() {
                overlay(item, list.grow(), &path.index(index), problems);
            }
        }
        (View::Map(entries), Slot::Map(map)) => {
            map.clear();
            for (key, value) in entries {
                overlay(value, map.at(key), &path.key(key), problems);
            }
        }
        (View::Record(from), Slot::Record(to)) => overlay_record(from, to, path, problems),
        // `Spec::Draft` gives a value and its draft the same shape.
        _ => {}
    }
    if let Err(misfit) = outcome {
        problems.error(Problem::misfit(path.clone(), &misfit));
    }
}

fn overlay_record(from: &dyn Record, to: &mut dyn Record, path: &Path, problems: &mut Findings) {
    let resolving = from.is_draft() && !to.is_draft();
    for ((field, value), (_, target)) in from.fields().zip(to.fields_mut()) {
        if !resolving || is_given(field, &value) {
            overlay(value, target, &path.field(field.json), problems);
        } else if field.flags.required {
            problems.error(Problem::new(path.field(field.json), "is required"));
        }
    }
}

/// Empty text always asks for the default. Another zero does so only where JSON has no null.
fn is_given(field: &Field, value: &View<'_>) -> bool {
    match value {
        View::Absent => false,
        _ => !value.is_zero() || (field.flags.nullable && field.shape != Shape::Text),
    }
}

/// [`overlay`], where what does not fit is either impossible or reported elsewhere.
pub(crate) fn copy(from: &dyn Node, to: &mut dyn Node) {
    overlay(from.view(), to, &Path::default(), &mut Findings::default());
}

/// Gives each of a draft's `chosen` fields its default, unless it has a value.
pub(crate) fn fill_defaults(draft: &mut dyn Record, chosen: fn(&Field) -> bool) {
    if !draft.table().iter().any(chosen) {
        return;
    }
    let defaults = draft.defaults();
    for ((field, target), default) in draft.fields_mut().zip(defaults.values()) {
        if chosen(field) && !is_given(field, &target.view()) {
            copy(default, target);
        }
    }
}
