//! Functions that cut, join and pad strings.

use super::call::{loose_texts, printed};
use super::{Call, Function, MANY, builtins, function, words};
use crate::budget::{ELEMENT, fits};
use crate::error::Fallible;
use crate::go::{print, quote};
use crate::value::{MapKind, Value};

const TRIM_PREFIX: Function =
    function("trimPrefix", 2..=2, |c| Ok(c.text(1)?.strip_prefix(c.text(0)?).unwrap_or(c.text(1)?).into()));
const TRIM_SUFFIX: Function =
    function("trimSuffix", 2..=2, |c| Ok(c.text(1)?.strip_suffix(c.text(0)?).unwrap_or(c.text(1)?).into()));
const JOIN: Function = function("join", 2..=2, |c| {
    let parts = loose_texts(c.any(1));
    fits(parts.len(), c.text(0)?.len())?;
    Ok(parts.join(c.text(0)?).into())
});

pub(super) const PLAIN: &[Function] = &[
    TRIM_PREFIX,
    TRIM_SUFFIX,
    JOIN,
    function("trimSpace", 1..=1, |c| Ok(c.text(0)?.trim().into())),
    function("trim", 2..=2, trim_any),
    function("toLower", 1..=1, |c| Ok(c.text(0)?.to_lowercase().into())),
    function("toUpper", 1..=1, |c| Ok(c.text(0)?.to_uppercase().into())),
    function("toTitle", 1..=1, words::title),
    function("replaceAll", 3..=3, replace),
    function("indent", 2..=2, |c| Ok(indent(c, false)?.into())),
    function("split", 2..=2, |c| match c.text(1)?.trim() {
        "" => Ok(Value::list::<Value>([])),
        text => Ok(Value::list(split(text, c.text(0)?, -1)?)),
    }),
];

pub(super) const SPRIG: &[Function] = &[
    TRIM_PREFIX,
    TRIM_SUFFIX,
    JOIN,
    function("trim", 1..=1, |c| Ok(c.text(0)?.trim().into())),
    function("trimAll trimall", 2..=2, trim_any),
    function("replace", 3..=3, replace),
    function("repeat", 2..=2, |c| {
        fits(c.count(0)?, c.text(1)?.len())?;
        Ok(c.text(1)?.repeat(c.count(0)?).into())
    }),
    function("substr", 3..=3, |c| {
        let (bytes, end) = (c.bytes(2)?, c.int(1)?);
        let end = if end < 0 { i64::MAX } else { end }.min(bytes.len() as i64);
        Ok(Value::from_bytes(builtins::part(&bytes, &[c.int(0)?.max(0), end])?))
    }),
    function("trunc", 2..=2, |c| {
        let (count, bytes) = (c.int(0)?, c.bytes(1)?);
        let length = bytes.len() as i64;
        let bounds = if count < 0 { [(length + count).max(0), length] } else { [0, count.min(length)] };
        Ok(Value::from_bytes(builtins::part(&bytes, &bounds)?))
    }),
    function("abbrev", 2..=2, |c| abbreviate(&c.bytes(1)?, 0, c.int(0)?)),
    function("abbrevboth", 3..=3, |c| abbreviate(&c.bytes(2)?, c.int(0)?, c.int(1)?)),
    function("nospace", 1..=1, |c| Ok(c.text(0)?.replace(char::is_whitespace, "").into())),
    function("contains", 2..=2, |c| Ok(c.text(1)?.contains(c.text(0)?).into())),
    function("hasPrefix", 2..=2, |c| Ok(c.text(1)?.starts_with(c.text(0)?).into())),
    function("hasSuffix", 2..=2, |c| Ok(c.text(1)?.ends_with(c.text(0)?).into())),
    function("quote", 0..=MANY, |c| each_spaced(c, |text| quote::quote(&text, '"', false))),
    function("squote", 0..=MANY, |c| each_spaced(c, |text| format!("'{text}'"))),
    function("cat", 0..=MANY, |c| each_spaced(c, |text| text)),
    function("indent", 2..=2, |c| Ok(indent(c, true)?.into())),
    function("nindent", 2..=2, |c| Ok(format!("\n{}", indent(c, true)?).into())),
    function("plural", 3..=3, |c| Ok(c.text((c.int(2)? != 1).into())?.into())),
    function("toString", 1..=1, |c| Ok(print::plain(c.any(0)).into())),
    function("splitList", 2..=2, |c| Ok(Value::list(split(c.text(1)?, c.text(0)?, -1)?))),
    function("split", 2..=2, |c| split(c.text(1)?, c.text(0)?, -1).map(numbered)),
    function("splitn", 3..=3, |c| split(c.text(2)?, c.text(0)?, c.int(1)?).map(numbered)),
];

fn trim_any(call: &Call<'_>) -> Fallible {
    let cut: std::collections::BTreeSet<_> = call.text(0)?.chars().collect();
    Ok(call.text(1)?.trim_matches(|c| cut.contains(&c)).into())
}

fn replace(call: &Call<'_>) -> Fallible {
    let (old, new, text) = (call.text(0)?, call.text(1)?, call.text(2)?);
    fits(text.matches(old).count(), new.len())?;
    Ok(text.replace(old, new).into())
}

/// Go's `SplitN`: a negative count is no limit, and an empty separator splits into characters.
pub(super) fn split<'a>(text: &'a str, separator: &str, most: i64) -> Fallible<Vec<&'a str>> {
    let most = usize::try_from(most).unwrap_or(usize::MAX);
    fits(text.matches(separator).count().min(most), ELEMENT)?;
    Ok(match separator {
        _ if most == 0 => Vec::new(),
        "" => text.splitn(most.saturating_add(1), "").filter(|part| !part.is_empty()).collect(),
        _ => text.splitn(most, separator).collect(),
    })
}

fn numbered(parts: Vec<&str>) -> Value {
    Value::map_of(
        MapKind::Texts,
        parts.into_iter().enumerate().map(|(i, part)| (format!("_{i}"), part.into())),
    )
}

fn indent(call: &Call<'_>, empty_lines_too: bool) -> Fallible<String> {
    let lines = split(call.text(1)?, "\n", -1)?;
    fits(lines.len(), call.count(0)?)?;
    let margin = " ".repeat(call.count(0)?);
    let pad = |line: &str| {
        if line.is_empty() && !empty_lines_too { String::new() } else { [&margin, line].concat() }
    };
    Ok(lines.into_iter().map(pad).collect::<Vec<_>>().join("\n"))
}

fn each_spaced(call: &Call<'_>, show: fn(String) -> String) -> Fallible {
    Ok(printed(call.arguments).into_iter().map(show).collect::<Vec<_>>().join(" ").into())
}

/// At most `width` bytes from about `offset` on, with `...` for what is left out on each side.
fn abbreviate(text: &[u8], offset: i64, width: i64) -> Fallible {
    let length = text.len() as i64;
    if width < 4 || (offset > 0 && width < 7) || length <= width {
        return Ok(Value::from_bytes(text));
    }
    let offset = offset.min(length - (width - 3));
    let (before, bounds, after) = match offset {
        ..=4 => ("", [0, width - 3], "..."),
        _ if offset + width - 3 < length => ("...", [offset, offset + width - 6], "..."),
        _ => ("...", [offset, length], ""),
    };
    Ok(Value::from_bytes([before.as_bytes(), builtins::part(text, &bounds)?, after.as_bytes()].concat()))
}
