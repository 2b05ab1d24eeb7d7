//! Sprig's functions on lists. A `must` name is the same function: both fail on a bad argument.

use super::call::{loose_int, loose_texts};
use super::{Call, Function, MANY, builtins, function, shallow};
use crate::budget::{ELEMENT, fits};
use crate::error::{Fallible, invalid};
use crate::value::Value;

pub(super) const SPRIG: &[Function] = &[
    shallow("list tuple", 0..=MANY, |c| copy(c.arguments)),
    shallow("first mustFirst", 1..=1, |c| Ok(c.list(0)?.first().cloned().unwrap_or_default())),
    shallow("last mustLast", 1..=1, |c| Ok(c.list(0)?.last().cloned().unwrap_or_default())),
    shallow("rest mustRest", 1..=1, |c| copy(c.list(0)?.iter().skip(1))),
    shallow("initial mustInitial", 1..=1, |c| copy(c.list(0)?.iter().rev().skip(1).rev())),
    shallow("append push mustAppend mustPush", 2..=2, |c| copy(c.list(0)?.iter().chain(c.rest(1)))),
    shallow("prepend mustPrepend", 2..=2, |c| copy(c.rest(1).iter().chain(c.list(0)?))),
    shallow("reverse mustReverse", 1..=1, |c| copy(c.list(0)?.iter().rev())),
    function("concat", 0..=MANY, |c| copy(c.each(0, Call::list)?.into_iter().flatten())),
    function("compact mustCompact", 1..=1, |c| copy(c.list(0)?.iter().filter(|item| item.is_true()))),
    function("uniq mustUniq", 1..=1, unique),
    function("without mustWithout", 1..=MANY, |c| {
        pay_for_search(c, c.arguments.len(), c.any(0))?;
        copy(c.list(0)?.iter().filter(|item| !c.rest(1).contains(item)))
    }),
    function("has mustHas", 2..=2, |c| Ok((c.any(1).is_true() && c.list(1)?.contains(c.any(0))).into())),
    shallow("slice mustSlice", 1..=3, |c| {
        copy(builtins::part(c.list(0)?, &c.rest(1).iter().map(loose_int).collect::<Vec<_>>())?)
    }),
    shallow("chunk mustChunk", 2..=2, |c| match c.count(0)? {
        0 => Err(invalid("the size must be at least 1")),
        size => Ok(Value::list(c.list(1)?.chunks(size).map(|chunk| Value::list(chunk.iter().cloned())))),
    }),
    function("toStrings", 1..=1, |c| Ok(Value::list(loose_texts(c.any(0))))),
    function("sortAlpha", 1..=1, |c| {
        let mut texts = loose_texts(c.any(0));
        texts.sort();
        Ok(Value::list(texts))
    }),
    function("until", 1..=1, |c| sequence(0, c.int(0)?, c.int(0)?.signum())),
    function("untilStep", 3..=3, |c| sequence(c.int(0)?, c.int(1)?, c.int(2)?)),
    function("seq", 1..=3, seq),
];

fn copy<'a>(items: impl IntoIterator<Item = &'a Value>) -> Fallible {
    Ok(Value::list(items.into_iter().cloned()))
}

/// Pays for looking through `haystack` a number of times. A comparison costs a fraction of a step.
pub(super) fn pay_for_search(call: &Call<'_>, times: usize, haystack: &Value) -> Fallible<()> {
    Ok(call.budget().work(times.saturating_mul(call.budget().inspect(haystack)?) / (8 * ELEMENT))?)
}

/// The integers from `start` up or down to `end`, which is left out.
pub(super) fn sequence(start: i64, end: i64, step: i64) -> Fallible {
    let runs = step != 0 && (end > start) == (step > 0);
    let count = if runs { end.abs_diff(start).div_ceil(step.unsigned_abs()) } else { 0 };
    let count = usize::try_from(count).unwrap_or(usize::MAX);
    fits(count, ELEMENT)?;
    Ok(Value::list(std::iter::successors(Some(start), |n| n.checked_add(step)).take(count)))
}

/// Like the Unix command, it includes the end.
fn seq(call: &Call<'_>) -> Fallible {
    let (start, step, end) = match call.each(0, Call::int)?[..] {
        [start, step, end] => (start, Some(step), end),
        [start, end] => (start, None, end),
        _ => (1, None, call.int(0)?),
    };
    let direction = if end < start { -1 } else { 1 };
    let numbers = sequence(start, end.saturating_add(direction), step.unwrap_or(direction))?;
    call.budget().inspect(&numbers)?;
    Ok(loose_texts(&numbers).join(" ").into())
}

fn unique(call: &Call<'_>) -> Fallible {
    pay_for_search(call, call.list(0)?.len(), call.any(0))?;
    let mut kept = Vec::new();
    for item in call.list(0)? {
        if !kept.contains(&item) {
            kept.push(item);
        }
    }
    copy(kept)
}
