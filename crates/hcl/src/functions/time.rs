//! Functions on timestamps, which are strings in the form of RFC 3339.

use jiff::{SignedDuration, ZonedDateTime};

use super::{Arguments, Blame, Function, Outcome};

pub(super) const FUNCTIONS: &[Function] = &[("formatdate", 2..=2, formatdate), ("timeadd", 2..=2, timeadd)];

const PARSE_STEPS: usize = 20;

pub(super) fn parse(text: &str) -> Option<ZonedDateTime> {
    let text = text.strip_suffix('Z').map_or_else(|| text.to_owned(), |utc| format!("{utc}+00:00"));
    ZonedDateTime::strptime("%Y-%m-%dT%H:%M:%S%.f%:z", text).ok()
}

pub(super) fn rfc3339(time: &ZonedDateTime) -> String {
    time.strftime(if time.offset().is_zero() { "%Y-%m-%dT%H:%M:%SZ" } else { "%Y-%m-%dT%H:%M:%S%:z" })
        .to_string()
}

fn timestamp(arguments: &Arguments<'_>, index: usize) -> Outcome<ZonedDateTime> {
    parse(&arguments.text(index)?)
        .ok_or_else(|| arguments.wrong(index, "a time such as \"2026-01-02T15:04:05Z\""))
}

fn timeadd(arguments: Arguments<'_>) -> Outcome {
    arguments.budget.work(PARSE_STEPS)?;
    let text = arguments.text(1)?;
    let duration = if text == "0" { Ok(SignedDuration::ZERO) } else { text.parse() };
    let duration = duration.map_err(|_| arguments.wrong(1, "a duration such as \"1h30m\""))?;
    Ok(rfc3339(&timestamp(&arguments, 0)?.checked_add(duration).blame(1)?).into())
}

/// A run of one letter stands for a part of the time. Text in single quotes stands for itself.
fn formatdate(arguments: Arguments<'_>) -> Outcome {
    let (pattern, time) = (arguments.text(0)?, timestamp(&arguments, 1)?);
    arguments.budget.work(PARSE_STEPS + pattern.len())?;
    let (mut result, mut rest, mut quoted) = (String::new(), &*pattern, false);
    while let Some(c) = rest.chars().next() {
        let mut after = &rest[c.len_utf8()..];
        if let Some(after_pair) = rest.strip_prefix("''") {
            result.push('\'');
            after = after_pair;
        } else if c == '\'' {
            quoted = !quoted;
        } else if quoted || !c.is_ascii_alphabetic() {
            result.push(c);
        } else {
            after = rest.trim_start_matches(c);
            let run = &rest[..rest.len() - after.len()];
            let unknown = || format!("`{run}` is no part of a date; put text in single quotes");
            result += &time
                .strftime(directive(run, time.offset().is_zero()).ok_or_else(unknown).blame(0)?)
                .to_string();
        }
        rest = after;
    }
    if quoted { Err("a single quote is never closed").blame(0) } else { Ok(result.into()) }
}

fn directive(run: &str, utc: bool) -> Option<&'static str> {
    Some(match run {
        "YYYY" => "%Y",
        "YY" => "%y",
        "MMMM" => "%B",
        "MMM" => "%b",
        "MM" => "%m",
        "M" => "%-m",
        "DD" => "%d",
        "D" => "%-d",
        "EEEE" => "%A",
        "EEE" => "%a",
        "hh" => "%H",
        "h" => "%-H",
        "HH" => "%I",
        "H" => "%-I",
        "AA" => "%p",
        "aa" => "%P",
        "mm" => "%M",
        "m" => "%-M",
        "ss" => "%S",
        "s" => "%-S",
        "Z" if utc => "Z",
        "ZZZ" if utc => "UTC",
        "Z" | "ZZZZZ" => "%:z",
        "ZZZ" | "ZZZZ" => "%z",
        _ => return None,
    })
}
