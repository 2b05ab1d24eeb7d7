//! consul-template's functions on lists and maps.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::lists::{pay_for_search, sequence};
use super::{Call, Function, function, maps};
use crate::Limit;
use crate::budget::{ELEMENT, MAX_NESTING};
use crate::error::{Fallible, invalid};
use crate::value::{Map, MapKind, RecordKind, Value};

pub(super) const PLAIN: &[Function] = &[
    function("contains", 2..=2, |c| Ok(is_in(c.any(1), c.any(0)).into())),
    function("in", 2..=2, |c| Ok(is_in(c.any(0), c.any(1)).into())),
    function("containsAll", 2..=2, |c| Ok((!presence(c)?.contains(&false)).into())),
    function("containsAny", 2..=2, |c| Ok(presence(c)?.contains(&true).into())),
    function("containsNone", 2..=2, |c| Ok((!presence(c)?.contains(&true)).into())),
    function("containsNotAll", 2..=2, |c| Ok(presence(c)?.contains(&false).into())),
    function("loop", 1..=2, |c| match c.each(0, loop_bound)?.as_slice() {
        [start, end] => sequence(*start, *end, 1),
        _ => sequence(0, loop_bound(c, 0)?, 1),
    }),
    function("mergeMap", 2..=2, |c| maps::merge_all(c, false)),
    function("mergeMapWithOverride", 2..=2, |c| maps::merge_all(c, true)),
    function("explode", 1..=1, |c| explode(c, c.list(0)?.iter().map(pair).collect::<Fallible<_>>()?)),
    function("explodeMap", 1..=1, |c| explode(c, c.map(0)?.entries().clone().into_iter().collect())),
    function("splitToMap", 3..=3, |c| {
        let (between, within) = (c.text(0)?, c.text(1)?);
        let pairs = super::strings::split(c.text(2)?, between, -1)?;
        let pairs = pairs.into_iter().filter_map(|pair| pair.split_once(within));
        Ok(Value::map_of(MapKind::Texts, pairs.map(|(key, value)| (key, value.into()))))
    }),
    function("byKey", 1..=1, |c| group(c, c.list(0)?, by_key)),
    function("byTag", 1..=1, |c| group(c, c.list(0)?, by_tag)),
    function("byMeta", 2..=2, |c| {
        let keys = c.text(0)?;
        c.budget().allocate(keys.len().saturating_mul(c.list(1)?.len()))?;
        group(c, c.list(1)?, |service| Ok(vec![(meta_label(c, keys, service)?, service.clone())]))
    }),
];

fn is_in(haystack: &Value, needle: &Value) -> bool {
    match haystack {
        Value::List(list) => list.contains(needle),
        _ => haystack.as_text().zip(needle.as_text()).is_some_and(|(text, part)| text.contains(part)),
    }
}

/// For each needle of the first argument, whether it is in the second.
fn presence(call: &Call<'_>) -> Fallible<Vec<bool>> {
    pay_for_search(call, call.list(0)?.len(), call.any(1))?;
    Ok(call.list(0)?.iter().map(|needle| is_in(call.any(1), needle)).collect())
}

fn loop_bound(call: &Call<'_>, index: usize) -> Fallible<i64> {
    call.any(index).as_text().and_then(|text| text.parse().ok()).map_or_else(|| call.int(index), Ok)
}

fn field(value: &Value, name: &str) -> Fallible {
    let found = match value {
        Value::Record(record) => record.field(name).cloned(),
        Value::Map(map) => map.get(name),
        _ => None,
    };
    found.ok_or_else(|| invalid(format!("each element must have {name}, and {} has not", value.type_name())))
}

fn text_of(value: &Value) -> Rc<str> {
    crate::go::print::plain(value).into()
}

fn pair(value: &Value) -> Fallible<(Rc<str>, Value)> {
    Ok((text_of(&field(value, "Key")?), field(value, "Value")?))
}

/// Nests values by the slashes in their keys.
fn explode(call: &Call<'_>, pairs: Vec<(Rc<str>, Value)>) -> Fallible {
    let root = Rc::<Map>::default();
    for (path, value) in pairs {
        if path.matches('/').count() >= MAX_NESTING {
            return Err(Limit::Nesting.into());
        }
        let mut folders = path.split('/');
        let leaf = folders.next_back().unwrap_or_default();
        let folder = folders.try_fold(root.clone(), |folder, name| {
            let child = folder.child(name, call.budget())?;
            child.ok_or_else(|| invalid(format!("in the key {path:?}, {name:?} is already a value")))
        })?;
        if !leaf.is_empty() {
            folder.insert(leaf, value, call.budget())?;
        }
    }
    Ok(Value::Map(root))
}

/// The groups that an element joins, and what it is in each.
type Memberships = Fallible<Vec<(Rc<str>, Value)>>;

fn group(call: &Call<'_>, elements: &[Value], memberships: impl Fn(&Value) -> Memberships) -> Fallible {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for element in elements {
        for (name, member) in memberships(element)? {
            call.budget().allocate(name.len() + ELEMENT)?;
            groups.entry(name).or_default().push(member);
        }
    }
    Ok(Value::map(groups.into_iter().map(|(name, members)| (name, Value::list(members)))))
}

fn by_key(element: &Value) -> Memberships {
    let (key, value) = pair(element)?;
    let fields = match element {
        Value::Record(record) => record.fields.clone(),
        _ => vec![("Key", Value::Nil), ("Value", value)],
    };
    let member = |rest: &str| {
        let fields =
            fields.iter().map(|(name, it)| (*name, if *name == "Key" { rest.into() } else { it.clone() }));
        Value::record(RecordKind::Plain("*dependency.KeyPair"), Vec::from_iter(fields))
    };
    let nested = key.split_once('/').filter(|(_, rest)| !rest.is_empty());
    Ok(Vec::from_iter(nested.map(|(top, rest)| (top.into(), member(rest)))))
}

fn by_tag(service: &Value) -> Memberships {
    let tags = super::call::loose_texts(&field(service, "Tags")?);
    Ok(tags.into_iter().map(|tag| (tag.into(), service.clone())).collect())
}

fn meta_label(call: &Call<'_>, keys: &str, service: &Value) -> Fallible<Rc<str>> {
    let meta = field(service, "ServiceMeta")?;
    let part = |key: &str| {
        let name = key.strip_suffix("|int");
        let value = field(&meta, name.unwrap_or(key)).map(|value| text_of(&value)).unwrap_or_default();
        call.budget().allocate(value.len() + ELEMENT)?;
        match (name, &*value) {
            (Some(_), "") => Ok("00000".into()),
            (Some(name), _) => value
                .parse::<i64>()
                .map(|n| format!("{n:05}"))
                .map_err(|_| invalid(format!("the meta {name:?} is not a number"))),
            (None, "") => Ok(format!("_no_{key}_")),
            (None, _) => Ok(value.to_string()),
        }
    };
    Ok(keys.split(',').map(part).collect::<Fallible<Vec<_>>>()?.join("_").into())
}
