//! Functions and methods on times. The local time zone is UTC, so that every node renders alike.

use jiff::ZonedDateTime;
use jiff::tz::TimeZone;

use super::call::loose_int;
use super::{Call, Function, function};
use crate::error::{Fallible, invalid};
use crate::go::duration::{self, SECOND};
use crate::go::time;
use crate::value::Value;

pub(super) const PLAIN: &[Function] =
    &[function("timestamp", 0..=1, |c| match c.text_or(0, time::RFC3339)? {
        "unix" => Ok(now(c).div_euclid(SECOND.into()).to_string().into()),
        layout => format(c, &time::from_nanos(now(c))?, layout),
    })];

pub(super) const SPRIG: &[Function] = &[
    function("now", 0..=0, |c| Ok(time::from_nanos(now(c))?.into())),
    function("date", 2..=2, |c| in_zone(c, c.text(0)?, 1, "UTC")),
    function("dateInZone date_in_zone", 3..=3, |c| in_zone(c, c.text(0)?, 1, c.text(2)?)),
    function("htmlDate", 1..=1, |c| in_zone(c, "2006-01-02", 0, "UTC")),
    function("htmlDateInZone", 2..=2, |c| in_zone(c, "2006-01-02", 0, c.text(1)?)),
    function("unixEpoch", 1..=1, |c| Ok(nanos(c, 0)?.div_euclid(SECOND.into()).to_string().into())),
    function("dateModify date_modify", 2..=2, |c| shift(c, 1, duration::parse(c.text(0)?).unwrap_or(0))),
    function("mustDateModify must_date_modify", 2..=2, |c| {
        shift(
            c,
            1,
            duration::parse(c.text(0)?).ok_or_else(|| invalid("the text is not a duration such as -1.5h"))?,
        )
    }),
    function("toDate", 2..=2, |c| parse(c).or_else(|_| Ok(time::from_nanos(YEAR_ONE)?.into()))),
    function("mustToDate", 2..=2, parse),
    function("ago", 1..=1, |c| {
        let rounded = age(c)?.saturating_add(SECOND / 2).div_euclid(SECOND);
        Ok(duration::display(rounded.saturating_mul(SECOND)).into())
    }),
    function("duration", 1..=1, |c| Ok(duration::display(loose_int(c.any(0)).saturating_mul(SECOND)).into())),
    function("durationRound", 1..=1, round),
];

pub(crate) const METHODS_OF_TIME: &[Function] = &[
    function("Format", 2..=2, |c| format(c, &moment(c, 0)?, c.text(1)?)),
    function("String", 1..=1, |c| Ok(time::display(&moment(c, 0)?).into())),
    function("UTC", 1..=1, |c| Ok(time::from_nanos(nanos(c, 0)?)?.into())),
    function("Local", 1..=1, |c| Ok(time::from_nanos(nanos(c, 0)?)?.into())),
    function("Unix", 1..=1, |c| since_epoch(c, SECOND)),
    function("UnixMilli", 1..=1, |c| since_epoch(c, 1_000_000)),
    function("UnixMicro", 1..=1, |c| since_epoch(c, 1_000)),
    function("UnixNano", 1..=1, |c| since_epoch(c, 1)),
    function("Year", 1..=1, |c| Ok(Value::Int(moment(c, 0)?.year().into()))),
    function("YearDay", 1..=1, |c| Ok(Value::Int(moment(c, 0)?.day_of_year().into()))),
    function("Month", 1..=1, |c| format(c, &moment(c, 0)?, "January")),
    function("Weekday", 1..=1, |c| format(c, &moment(c, 0)?, "Monday")),
    function("Day", 1..=1, |c| Ok(Value::Int(moment(c, 0)?.day().into()))),
    function("Hour", 1..=1, |c| Ok(Value::Int(moment(c, 0)?.hour().into()))),
    function("Minute", 1..=1, |c| Ok(Value::Int(moment(c, 0)?.minute().into()))),
    function("Second", 1..=1, |c| Ok(Value::Int(moment(c, 0)?.second().into()))),
    function("IsZero", 1..=1, |c| Ok((nanos(c, 0)? == YEAR_ONE).into())),
    function("Before", 2..=2, |c| Ok((nanos(c, 0)? < nanos(c, 1)?).into())),
    function("After", 2..=2, |c| Ok((nanos(c, 0)? > nanos(c, 1)?).into())),
    function("Equal", 2..=2, |c| Ok((nanos(c, 0)? == nanos(c, 1)?).into())),
    function("Add", 2..=2, |c| shift(c, 0, c.int(1)?)),
    function("AddDate", 4..=4, |c| {
        let (years, months, days) = (c.int(1)?, c.int(2)?, c.int(3)?);
        let span = |span: Result<jiff::Span, _>| span.map_err(|error: jiff::Error| invalid(error));
        // Counting from the first of the month lets a 31st run over into the next month, as in Go.
        let start = moment(c, 0)?;
        let months = span(jiff::Span::new().try_months(years.saturating_mul(12).saturating_add(months)))?;
        let days = span(jiff::Span::new().try_days(days.saturating_add(i64::from(start.day()) - 1)))?;
        Ok(start
            .first_of_month()
            .and_then(|time| time.checked_add(months)?.checked_add(days))
            .map_err(invalid)?
            .into())
    }),
];

/// Go's zero time.
const YEAR_ONE: i128 = -62_135_596_800 * SECOND as i128;

fn now(call: &Call<'_>) -> i128 {
    call.runtime.context.now.as_nanosecond()
}

/// A time, or seconds since the epoch.
fn moment(call: &Call<'_>, index: usize) -> Fallible<ZonedDateTime> {
    match call.any(index) {
        Value::Time(time) => Ok((**time).clone()),
        Value::Nanos(nanos) => time::from_nanos((*nanos).into()),
        Value::Int(seconds) => time::from_nanos(i128::from(*seconds) * i128::from(SECOND)),
        _ => Err(call.mismatch(index, "a time")),
    }
}

fn nanos(call: &Call<'_>, index: usize) -> Fallible<i128> {
    Ok(moment(call, index)?.timestamp().as_nanosecond())
}

fn since_epoch(call: &Call<'_>, unit: i64) -> Fallible {
    Ok(Value::Int(nanos(call, 0)?.div_euclid(unit.into()) as i64))
}

fn age(call: &Call<'_>) -> Fallible<i64> {
    Ok((now(call) - nanos(call, 0)?).clamp(i64::MIN.into(), i64::MAX.into()) as i64)
}

fn format(call: &Call<'_>, time: &ZonedDateTime, layout: &str) -> Fallible {
    call.budget().work(layout.len().saturating_mul(4))?;
    Ok(time::format(time, layout).into())
}

fn parse(call: &Call<'_>) -> Fallible {
    call.budget()
        .work(call.text(0)?.len().saturating_mul(4 + call.text(0)?.len() / 32 + call.text(1)?.len() / 32))?;
    time::parse(call.text(0)?, call.text(1)?)
        .map(Value::from)
        .ok_or_else(|| invalid("the text does not fit the layout"))
}

fn in_zone(call: &Call<'_>, layout: &str, index: usize, zone: &str) -> Fallible {
    let zone = match zone {
        "" | "UTC" | "Local" => TimeZone::UTC,
        name => TimeZone::get(name).map_err(|_| invalid(format!("{name:?} is not a known time zone")))?,
    };
    format(call, &moment(call, index)?.with_time_zone(zone), layout)
}

fn shift(call: &Call<'_>, index: usize, by: i64) -> Fallible {
    let zone = moment(call, index)?.time_zone().clone();
    Ok(time::from_nanos(nanos(call, index)? + i128::from(by))?.with_time_zone(zone).into())
}

/// Keeps only the largest unit.
fn round(call: &Call<'_>) -> Fallible {
    const DAY: u64 = 86_400;
    let nanos = match call.any(0) {
        Value::Time(_) => age(call)?,
        other => other.as_text().and_then(duration::parse).or(other.as_int()).unwrap_or(0),
    };
    let (size, second) = (nanos.unsigned_abs(), SECOND.unsigned_abs());
    let units = [(365 * DAY, "y"), (30 * DAY, "mo"), (DAY, "d"), (3600, "h"), (60, "m"), (1, "s")];
    let largest = units.into_iter().find(|(unit, _)| size > unit * second);
    Ok(largest.map_or("0s".into(), |(unit, name)| format!("{}{name}", size / (unit * second))).into())
}
