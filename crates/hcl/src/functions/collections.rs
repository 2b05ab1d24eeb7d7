//! Functions on lists, sets and maps.

use std::collections::{BTreeMap, BTreeSet};

use super::{Arguments, Blame, Function, MANY, Outcome, count, failed};
use crate::limits::VALUE_BYTES;
use crate::types::Type;
use crate::{Number, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    ("chunklist", 2..=2, chunklist),
    ("coalesce", 1..=MANY, coalesce),
    ("coalescelist", 1..=MANY, coalescelist),
    ("compact", 1..=1, compact),
    ("concat", 1..=MANY, |mut a| Ok(lists(&mut a)?.into_iter().flatten().collect())),
    ("contains", 2..=2, |mut a| Ok(a.take_list(0)?.contains(a.get(1)).into())),
    ("distinct", 1..=1, distinct),
    ("element", 2..=2, element),
    ("flatten", 1..=1, flatten),
    ("index", 2..=2, index),
    ("keys", 1..=1, |mut a| Ok(a.take_map(0)?.into_keys().collect())),
    ("length", 1..=1, length),
    ("lookup", 3..=3, lookup),
    ("merge", 0..=MANY, merge),
    ("range", 1..=3, range),
    ("reverse", 1..=1, reverse),
    ("setintersection", 1..=MANY, |a| {
        combine_sets(a, |ours, theirs| ours.retain(|item| theirs.contains(item)))
    }),
    ("setproduct", 2..=MANY, setproduct),
    ("setunion", 1..=MANY, |a| combine_sets(a, BTreeSet::extend)),
    ("slice", 3..=3, slice),
    ("sort", 1..=1, sort),
    ("values", 1..=1, |mut a| Ok(a.take_map(0)?.into_values().collect())),
    ("zipmap", 2..=2, zipmap),
];

fn lists(arguments: &mut Arguments<'_>) -> Outcome<Vec<Vec<Value>>> {
    arguments.indices().map(|index| arguments.take_list(index)).collect()
}

/// The elements of an argument, converted to the type that they have in common.
fn uniform(arguments: &mut Arguments<'_>, index: usize) -> Outcome<Vec<Value>> {
    Ok(Type::Any.convert_all(arguments.take_list(index)?, arguments.budget)?)
}

fn chunklist(mut arguments: Arguments<'_>) -> Outcome {
    let size = Some(arguments.integer(1)?).filter(|size| *size > 0).unwrap_or(usize::MAX);
    Ok(uniform(&mut arguments, 0)?.chunks(size).map(|chunk| Value::List(chunk.to_vec())).collect())
}

/// Only null is passed over: an empty string is a value.
fn coalesce(arguments: Arguments<'_>) -> Outcome {
    let all = Type::Any.convert_all(arguments.values, arguments.budget)?;
    all.into_iter().find(|value| !value.is_null()).ok_or_else(|| failed("every argument is null"))
}

fn coalescelist(mut arguments: Arguments<'_>) -> Outcome {
    arguments
        .values
        .iter_mut()
        .filter(|value| value.is_null())
        .for_each(|null| *null = Value::List(Vec::new()));
    let first = lists(&mut arguments)?.into_iter().find(|list| !list.is_empty());
    first.map(Value::List).ok_or_else(|| failed("every list is empty"))
}

fn compact(mut arguments: Arguments<'_>) -> Outcome {
    let texts = Type::String.convert_all(arguments.take_list(0)?, arguments.budget)?;
    Ok(texts.into_iter().filter(|text| matches!(text, Value::String(text) if !text.is_empty())).collect())
}

fn distinct(mut arguments: Arguments<'_>) -> Outcome {
    let (items, mut seen) = (uniform(&mut arguments, 0)?, BTreeSet::new());
    arguments.budget.work(4 * items.len())?;
    Ok(items.iter().filter(|item| seen.insert(*item)).cloned().collect())
}

/// The index wraps around, in both directions.
fn element(mut arguments: Arguments<'_>) -> Outcome {
    let (items, index) = (arguments.take_list(0)?, arguments.integer::<isize>(1)?);
    let wrapped = index.checked_rem_euclid(items.len().cast_signed());
    wrapped.and_then(|index| items.into_iter().nth(index.cast_unsigned())).ok_or("the list is empty").blame(0)
}

fn flatten(mut arguments: Arguments<'_>) -> Outcome {
    fn gather(value: Value, flat: &mut Vec<Value>) {
        match value {
            Value::List(items) => items.into_iter().for_each(|item| gather(item, flat)),
            Value::Set(items) => items.into_iter().for_each(|item| gather(item, flat)),
            other => flat.push(other),
        }
    }
    let mut flat = Vec::new();
    gather(Value::List(arguments.take_list(0)?), &mut flat);
    Ok(Value::List(flat))
}

/// The element at an index or a key. Unlike Terraform's `index`, it searches for nothing.
fn index(mut arguments: Arguments<'_>) -> Outcome {
    let found = match arguments.take(0) {
        Value::Map(mut entries) => entries.remove(&*arguments.text(1)?),
        other => other.into_list().blame(0)?.into_iter().nth(arguments.integer(1)?),
    };
    found.ok_or_else(|| arguments.wrong(1, "an index or a key that the collection has"))
}

fn length(arguments: Arguments<'_>) -> Outcome {
    match arguments.get(0) {
        Value::List(items) => Ok(count(items.len())),
        Value::Set(items) => Ok(count(items.len())),
        Value::Map(entries) => Ok(count(entries.len())),
        _ => Err(arguments.wrong(0, "a list or a map (`strlen` measures a string)")),
    }
}

fn lookup(mut arguments: Arguments<'_>) -> Outcome {
    let found = arguments.take_map(0)?.remove(&*arguments.text(1)?);
    Ok(found.unwrap_or_else(|| arguments.take(2)))
}

fn merge(mut arguments: Arguments<'_>) -> Outcome {
    let mut merged = BTreeMap::new();
    for index in arguments.indices() {
        if !arguments.get(index).is_null() {
            merged.extend(arguments.take_map(index)?);
        }
    }
    Ok(Value::Map(merged))
}

fn range(arguments: Arguments<'_>) -> Outcome {
    const MAX_LENGTH: usize = 1024;
    let zero = Number::from(0);
    let (start, end) = match arguments.values.len() {
        1 => (zero, arguments.number(0)?),
        _ => (arguments.number(0)?, arguments.number(1)?),
    };
    let step = match arguments.values.len() {
        3 => arguments.number(2)?,
        _ => Number::from(if end < start { -1 } else { 1 }),
    };
    let direction = step.cmp(&zero);
    if direction.is_eq() || end.cmp(&start) == direction.reverse() {
        return Err(arguments.wrong(2, "a step that leads from the start to the end"));
    }
    let all = std::iter::successors(Some(start), |last| last.checked_add(step));
    let numbers: Vec<_> =
        all.take_while(|number| end.cmp(number) == direction).take(MAX_LENGTH + 1).collect();
    arguments.budget.work(numbers.len())?;
    if numbers.len() > MAX_LENGTH {
        return Err(failed(format!("it would give more than the limit of {MAX_LENGTH} numbers")));
    }
    Ok(numbers.into_iter().collect())
}

/// Nomad's manual has this reverse a list, while its program reverses a string. Both work here.
fn reverse(arguments: Arguments<'_>) -> Outcome {
    match arguments.get(0).to_list() {
        Ok(items) => Ok(items.into_iter().rev().cloned().collect()),
        Err(_) => super::strings::strrev(arguments),
    }
}

fn combine_sets(mut arguments: Arguments<'_>, combine: fn(&mut BTreeSet<Value>, BTreeSet<Value>)) -> Outcome {
    let lists = lists(&mut arguments)?;
    let element = Type::common(lists.iter().flatten().map(Type::of)).unwrap_or(Type::Any);
    let mut result: Option<BTreeSet<Value>> = None;
    for list in lists {
        arguments.budget.work(4 * list.len())?;
        let set = element.convert_all(list, arguments.budget)?.into_iter().collect();
        match &mut result {
            Some(so_far) => combine(so_far, set),
            None => result = Some(set),
        }
    }
    Ok(Value::Set(result.unwrap_or_default()))
}

/// The result is a set if any argument is one, and otherwise a list.
fn setproduct(mut arguments: Arguments<'_>) -> Outcome {
    let is_set = arguments.values.iter().any(|value| matches!(value, Value::Set(_)));
    let factors =
        arguments.indices().map(|index| uniform(&mut arguments, index)).collect::<Outcome<Vec<_>>>()?;
    let rows = factors.iter().fold(1, |rows: usize, factor| rows.saturating_mul(factor.len()));
    arguments.budget.work(rows.saturating_mul(factors.len()))?;
    arguments.budget.allocate(rows * VALUE_BYTES)?;
    let row = |mut number: usize| -> Outcome {
        let mut row = Vec::new();
        for factor in factors.iter().rev() {
            row.push(arguments.budget.copy(&factor[number % factor.len()])?);
            number /= factor.len();
        }
        Ok(row.into_iter().rev().collect())
    };
    if is_set {
        (0..rows).map(row).collect::<Outcome<_>>().map(Value::Set)
    } else {
        (0..rows).map(row).collect()
    }
}

fn slice(mut arguments: Arguments<'_>) -> Outcome {
    let mut items = arguments.take_list(0)?;
    let (start, end): (usize, usize) = (arguments.integer(1)?, arguments.integer(2)?);
    if end > items.len() {
        return Err(arguments.wrong(2, &format!("at most the list's length, {}", items.len())));
    } else if start > end {
        return Err(arguments.wrong(1, "a start that is not after the end"));
    }
    Ok(items.drain(start..end).collect())
}

fn sort(arguments: Arguments<'_>) -> Outcome {
    let mut texts = arguments.texts(0)?;
    arguments.budget.work(2 * texts.len())?;
    texts.sort();
    Ok(texts.into_iter().collect())
}

fn zipmap(mut arguments: Arguments<'_>) -> Outcome {
    let (keys, values) = (arguments.texts(0)?, arguments.take_list(1)?);
    if keys.len() != values.len() {
        return Err(failed(format!("the keys number {} and the values {}", keys.len(), values.len())));
    }
    Ok(Value::Map(keys.into_iter().zip(values).collect()))
}
