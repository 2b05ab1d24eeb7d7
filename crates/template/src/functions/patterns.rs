//! Functions on regular expressions. A bad pattern is always an error.

use regex::Captures;

use super::{Call, Function, function};
use crate::budget::{ELEMENT, fits};
use crate::error::Fallible;
use crate::value::Value;

pub(super) const PLAIN: &[Function] = &[
    function("regexMatch", 2..=2, is_match),
    function("regexReplaceAll", 3..=3, |c| replace(c, c.text(2)?, c.text(1)?, true)),
];

pub(super) const SPRIG: &[Function] = &[
    function("regexMatch mustRegexMatch", 2..=2, is_match),
    function("regexFind mustRegexFind", 2..=2, |c| {
        Ok(find(c, 1)?.first().map_or("", |found| found.as_str()).into())
    }),
    function("regexFindAll mustRegexFindAll", 3..=3, |c| {
        Ok(Value::list(find(c, limit(c)?)?.iter().map(|found| found.as_str())))
    }),
    function("regexReplaceAll mustRegexReplaceAll", 3..=3, |c| replace(c, c.text(1)?, c.text(2)?, true)),
    function("regexReplaceAllLiteral mustRegexReplaceAllLiteral", 3..=3, |c| {
        replace(c, c.text(1)?, c.text(2)?, false)
    }),
    function("regexSplit mustRegexSplit", 3..=3, split),
    function("regexQuoteMeta", 1..=1, |c| {
        let escape = |c| r"\.+*?()|[]{}^$".contains(c).then_some('\\').into_iter().chain([c]);
        Ok(c.text(0)?.chars().flat_map(escape).collect::<String>().into())
    }),
];

/// A negative count is no limit.
fn limit(call: &Call<'_>) -> Fallible<usize> {
    Ok(usize::try_from(call.int(2)?).unwrap_or(usize::MAX))
}

/// Visits the first `most` matches of the pattern in the first argument.
fn each_match<'t>(
    call: &Call<'_>,
    text: &'t str,
    most: usize,
    mut visit: impl FnMut(Captures<'t>) -> Fallible<()>,
) -> Fallible<()> {
    let regex = call.runtime.regex(call.text(0)?, text)?;
    let mut matches = regex.captures_iter(text).take(most);
    while let Some(found) = call.budget().search(|| matches.next())? {
        call.budget().work(4)?;
        visit(found)?;
    }
    Ok(())
}

fn find<'a>(call: &Call<'a>, most: usize) -> Fallible<Vec<regex::Match<'a>>> {
    let mut matches = Vec::new();
    each_match(call, call.text(1)?, most, |found| {
        matches.extend(found.get(0));
        Ok(())
    })?;
    Ok(matches)
}

fn is_match(call: &Call<'_>) -> Fallible {
    Ok((!find(call, 1)?.is_empty()).into())
}

fn replace(call: &Call<'_>, text: &str, replacement: &str, expand: bool) -> Fallible {
    let (mut out, mut copied) = (String::new(), 0);
    let references = replacement.matches('$').count();
    each_match(call, text, usize::MAX, |found| {
        let whole = found.get(0).map_or(copied..copied, |whole| whole.range());
        out += text.get(copied..whole.start).unwrap_or_default();
        copied = whole.end;
        call.budget().work(references + replacement.len() / ELEMENT)?;
        fits(references, whole.len())?;
        match expand {
            true => found.expand(replacement, &mut out),
            false => out += replacement,
        }
        Ok(fits(1, out.len())?)
    })?;
    Ok((out + text.get(copied..).unwrap_or_default()).into())
}

fn split(call: &Call<'_>) -> Fallible {
    let (text, most) = (call.text(1)?, limit(call)?);
    let (mut parts, mut start) = (Vec::new(), 0);
    let inner = |found: &&regex::Match<'_>| found.end() > 0 && found.start() < text.len();
    for found in find(call, usize::MAX)?.iter().filter(inner).take(most.saturating_sub(1)) {
        parts.extend(text.get(start..found.start()));
        start = found.end();
    }
    parts.extend(text.get(start..).filter(|_| most > 0));
    Ok(Value::list(parts))
}
