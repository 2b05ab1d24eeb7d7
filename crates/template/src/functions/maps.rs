//! Sprig's functions on maps. Where sprig's order is random, here it is that of the keys.

use super::{Call, Function, MANY, function, shallow};
use crate::budget::Budget;
use crate::error::Fallible;
use crate::go::print;
use crate::value::{Map, Value};

pub(super) const SPRIG: &[Function] = &[
    shallow("dict", 0..=MANY, dict),
    shallow("get", 2..=2, |c| Ok(c.map(0)?.get(c.text(1)?).unwrap_or("".into()))),
    shallow("hasKey", 2..=2, |c| Ok(c.map(0)?.get(c.text(1)?).is_some().into())),
    shallow("set", 3..=3, |c| {
        c.map_to_change(0)?.insert(c.text(1)?, c.any(2).clone(), c.budget()).map(|()| c.any(0).clone())
    }),
    shallow("unset", 2..=2, |c| {
        c.map(0)?.remove(c.text(1)?);
        Ok(c.any(0).clone())
    }),
    shallow("pluck", 1..=MANY, |c| {
        let key = c.text(0)?;
        Ok(Value::list(c.each(1, Call::map)?.iter().filter_map(|map| map.get(key))))
    }),
    function("keys", 0..=MANY, |c| {
        Ok(Value::list(c.each(0, Call::map)?.iter().flat_map(|map| map.entries().clone().into_keys())))
    }),
    shallow("values", 1..=1, |c| Ok(Value::list(c.map(0)?.entries().values().cloned()))),
    function("pick", 1..=MANY, |c| select(c, true)),
    function("omit", 1..=MANY, |c| select(c, false)),
    shallow("dig", 3..=MANY, dig),
    function("merge mustMerge", 1..=MANY, |c| merge_all(c, false)),
    function("mergeOverwrite mustMergeOverwrite", 1..=MANY, |c| merge_all(c, true)),
    function("deepCopy mustDeepCopy", 1..=1, |c| Ok(deep_copy(c.any(0)))),
];

fn dict(call: &Call<'_>) -> Fallible {
    let mut entries = Vec::new();
    let mut arguments = call.arguments.iter();
    while let Some(key) = arguments.next() {
        call.budget().inspect(key)?;
        entries.push((print::plain(key), arguments.next().cloned().unwrap_or("".into())));
    }
    Ok(Value::map(entries))
}

fn select(call: &Call<'_>, named: bool) -> Fallible {
    let names = std::collections::BTreeSet::from_iter(call.each(1, Call::text)?);
    Ok(Value::map(
        call.map(0)?.entries().clone().into_iter().filter(|(key, _)| names.contains(&**key) == named),
    ))
}

/// `dig KEY... DEFAULT MAP`
fn dig(call: &Call<'_>) -> Fallible {
    let default = call.arguments.len() - 2;
    call.map(default + 1)?;
    let mut found = Some(call.any(default + 1).clone());
    for index in 0..default {
        found = if let Some(Value::Map(map)) = found { map.get(call.text(index)?) } else { None };
    }
    Ok(found.unwrap_or_else(|| call.any(default).clone()))
}

/// Merges the other arguments into the first, in place.
pub(super) fn merge_all(call: &Call<'_>, overwrite: bool) -> Fallible {
    for source in call.each(1, Call::map)? {
        merge(call.map_to_change(0)?, source, overwrite, call.budget())?;
    }
    Ok(call.any(0).clone())
}

fn merge(target: &Map, source: &Map, overwrite: bool, budget: &Budget) -> Fallible<()> {
    // The two may share maps, which then change under the walk: neither depth nor size is known ahead.
    let _level = budget.descend()?;
    let entries = source.entries().clone();
    budget.work(entries.len())?;
    for (key, value) in entries {
        match (target.get(&key), &value) {
            (Some(Value::Map(old)), Value::Map(new)) => merge(&old, new, overwrite, budget)?,
            (Some(old), _) if old.is_true() && !overwrite => {}
            _ => target.insert(&key, value, budget)?,
        }
    }
    Ok(())
}

fn deep_copy(value: &Value) -> Value {
    match value {
        Value::List(list) => Value::list(list.iter().map(deep_copy)),
        Value::Map(map) => Value::map(map.entries().iter().map(|(key, item)| (key.clone(), deep_copy(item)))),
        _ => value.clone(),
    }
}
