//! Go's built-in functions, and sprig's for defaults and types.

use std::cmp::Ordering;

use super::{Call, Function, MANY, function, shallow};
use crate::error::{Fallible, Located, invalid};
use crate::go::{print, printf};
use crate::value::Value;
use crate::{ErrorKind, bytes, execute, members};

pub(super) const PLAIN: &[Function] = &[
    // The executor returns the argument that decides early, so only the last is left.
    shallow("and or", 1..=MANY, |c| Ok(c.arguments.last().cloned().unwrap_or_default())),
    shallow("not", 1..=1, |c| Ok((!c.any(0).is_true()).into())),
    shallow("len", 1..=1, length),
    shallow("index", 1..=MANY, |c| c.rest(1).iter().try_fold(c.any(0).clone(), index)),
    shallow("slice", 1..=4, slice),
    shallow("call", 1..=MANY, |c| Err(c.mismatch(0, "a function"))),
    function("print", 0..=MANY, |c| Ok(print::sprint(c.arguments).into())),
    function("println", 0..=MANY, |c| {
        Ok((c.arguments.iter().map(print::plain).collect::<Vec<_>>().join(" ") + "\n").into())
    }),
    function("printf spew_sprintf", 1..=MANY, |c| {
        Ok(printf::sprintf(c.text(0)?, c.rest(1), c.budget())?.into())
    }),
    function("eq", 2..=MANY, |c| equals_any(c).map(Value::Bool)),
    function("ne", 2..=2, |c| Ok((!equals_any(c)?).into())),
    function("lt", 2..=2, |c| Ok(order(c)?.is_some_and(Ordering::is_lt).into())),
    function("le", 2..=2, |c| Ok(order(c)?.is_some_and(Ordering::is_le).into())),
    function("gt", 2..=2, |c| Ok(order(c)?.is_none_or(Ordering::is_gt).into())),
    function("ge", 2..=2, |c| Ok(order(c)?.is_none_or(Ordering::is_ge).into())),
    shallow("scratch", 0..=0, |_| Ok(Value::Scratch)),
    shallow("executeTemplate", 1..=2, |c| {
        let _level = c.budget().descend()?;
        let body = execute::defined(c.runtime, c.text(0)?)?;
        Ok(execute::to_text(c.runtime, body, c.any(1).clone()).map_err(Located::into_kind)?.into())
    }),
    shallow("plugin writeToFile", 0..=MANY, |_| {
        Err(ErrorKind::Unsupported(
            "a template cannot run programs or write other files; use a prestart task",
        ))
    }),
    shallow("spew_dump spew_printf", 0..=MANY, |_| {
        Err(ErrorKind::Unsupported("a template cannot write to the agent's output; use spew_sdump"))
    }),
];

pub(super) const SPRIG: &[Function] = &[
    shallow("hello", 0..=0, |_| Ok("Hello!".into())),
    shallow("default", 1..=MANY, |c| Ok(c.any(c.any(1).is_true().into()).clone())),
    shallow("empty", 1..=1, |c| Ok((!c.any(0).is_true()).into())),
    shallow("coalesce", 0..=MANY, |c| {
        Ok(c.arguments.iter().find(|v| v.is_true()).cloned().unwrap_or_default())
    }),
    shallow("all", 0..=MANY, |c| Ok(c.arguments.iter().all(Value::is_true).into())),
    shallow("any", 0..=MANY, |c| Ok(c.arguments.iter().any(Value::is_true).into())),
    shallow("ternary", 3..=3, |c| match c.any(2) {
        Value::Bool(first) => Ok(c.any(usize::from(!first)).clone()),
        _ => Err(c.mismatch(2, "true or false")),
    }),
    shallow("fail", 1..=1, |c| Err(invalid(c.text(0)?))),
    shallow("typeOf", 1..=1, |c| Ok(c.any(0).type_name().into())),
    shallow("typeIs", 2..=2, |c| Ok((c.text(0)? == c.any(1).type_name()).into())),
    shallow("typeIsLike", 2..=2, |c| {
        Ok((c.text(0)?.trim_start_matches('*') == c.any(1).type_name().trim_start_matches('*')).into())
    }),
    shallow("kindOf", 1..=1, |c| Ok(kind(c.any(0)).into())),
    shallow("kindIs", 2..=2, |c| Ok((c.text(0)? == kind(c.any(1))).into())),
    function("deepEqual", 2..=2, |c| Ok((c.any(0) == c.any(1)).into())),
];

fn kind(value: &Value) -> &'static str {
    match value {
        Value::Nil => "invalid",
        Value::List(_) => "slice",
        Value::Map(_) => "map",
        Value::Nanos(_) => "int64",
        _ if value.type_name().starts_with('*') => "ptr",
        Value::Record(_) | Value::Time(_) => "struct",
        _ => value.type_name(),
    }
}

fn length(call: &Call<'_>) -> Fallible {
    Ok(match call.any(0) {
        Value::List(list) => list.len(),
        Value::Map(map) => map.entries().len(),
        _ => call.bytes(0).map_err(|_| call.mismatch(0, "a string, list or map"))?.len(),
    }
    .into())
}

fn index(container: Value, key: &Value) -> Fallible {
    let place = key.as_int().map(|place| usize::try_from(place).unwrap_or(usize::MAX));
    let (found, length) = match (&container, place, key.as_text()) {
        (Value::Map(map), _, Some(key)) => {
            return Ok(map.get(key).unwrap_or_else(|| members::absent(&map.kind)));
        }
        (Value::List(list), Some(place), _) => (list.get(place).cloned(), list.len()),
        (Value::Text(text), Some(place), _) => {
            (bytes::encode(text).get(place).map(|byte| i64::from(*byte).into()), text.len())
        }
        _ => return Err(invalid(format!("cannot index {} with {}", container.type_name(), key.type_name()))),
    };
    found.ok_or_else(|| {
        invalid(format!("index {} is out of range for a length of {length}", print::plain(key)))
    })
}

/// The part of `items` between two bounds, which may be left out.
pub(super) fn part<'a, T>(items: &'a [T], bounds: &[i64]) -> Fallible<&'a [T]> {
    let bound = |index, default| bounds.get(index).map_or(Some(default), |n: &i64| usize::try_from(*n).ok());
    let found = bound(0, 0).zip(bound(1, items.len())).and_then(|(start, end)| items.get(start..end));
    found.ok_or_else(|| {
        invalid(format!("the bounds {bounds:?} are out of range for a length of {}", items.len()))
    })
}

fn slice(call: &Call<'_>) -> Fallible {
    let bounds = call.each(1, Call::int)?;
    match call.any(0) {
        Value::List(list) => Ok(Value::list(part(list, &bounds)?.iter().cloned())),
        _ => Ok(Value::from_bytes(part(&call.bytes(0)?, &bounds)?)),
    }
}

fn incomparable(a: &Value, b: &Value) -> ErrorKind {
    invalid(format!("incompatible types for comparison: {} and {}", a.type_name(), b.type_name()))
}

fn equals_any(call: &Call<'_>) -> Fallible<bool> {
    let a = call.any(0);
    for b in call.rest(1) {
        let comparable = match (a, b) {
            (Value::Nil, _) | (_, Value::Nil) => true,
            (Value::List(_) | Value::Map(_), _) => false,
            _ => a.type_name() == b.type_name() || compare(a, b).is_ok(),
        };
        if !comparable {
            return Err(incomparable(a, b));
        } else if a == b {
            return Ok(true);
        }
    }
    Ok(false)
}

fn order(call: &Call<'_>) -> Fallible<Option<Ordering>> {
    compare(call.any(0), call.any(1))
}

fn compare(a: &Value, b: &Value) -> Fallible<Option<Ordering>> {
    if let (Value::Float(a), Value::Float(b)) = (a, b) {
        return Ok(a.partial_cmp(b));
    }
    let integers = a.as_int().zip(b.as_int()).map(|(a, b)| a.cmp(&b));
    let ordering = integers.or_else(|| Some(a.as_text()?.cmp(b.as_text()?)));
    ordering.map(Some).ok_or_else(|| incomparable(a, b))
}
