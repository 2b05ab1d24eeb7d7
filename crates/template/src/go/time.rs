//! Go's time layouts, which spell a format by writing `Mon Jan 2 15:04:05 MST 2006` in it.

use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::{Offset, TimeZone};
use jiff::{Timestamp, ZonedDateTime};

use crate::error::{Fallible, invalid};

pub(crate) const RFC3339: &str = "2006-01-02T15:04:05Z07:00";
pub(crate) const RFC3339_NANO: &str = "2006-01-02T15:04:05.999999999Z07:00";

/// Each element of a layout with its `strftime` directive. Where one starts another, the longer is first.
const ELEMENTS: &[(&str, &str)] = &[
    ("January", "%B"),
    ("Jan", "%b"),
    ("Monday", "%A"),
    ("Mon", "%a"),
    ("MST", "%Z"),
    ("2006", "%Y"),
    ("_2006", "_%Y"),
    ("002", "%j"),
    ("01", "%m"),
    ("02", "%d"),
    ("03", "%I"),
    ("04", "%M"),
    ("05", "%S"),
    ("06", "%y"),
    ("15", "%H"),
    ("1", "%-m"),
    ("2", "%-d"),
    ("_2", "%e"),
    ("3", "%-I"),
    ("4", "%-M"),
    ("5", "%-S"),
    ("PM", "%p"),
    ("pm", "%P"),
    ("-07:00:00", "%::z"),
    ("-07:00", "%:z"),
    ("-0700", "%z"),
    ("-07", "%:::z"),
    ("Z07:00:00", "%::z"),
    ("Z07:00", "%:z"),
    ("Z0700", "%z"),
    ("Z07", "%:::z"),
    (".000000000", ".%9f"),
    (".000000", ".%6f"),
    (".000", ".%3f"),
    (".999999999", "%.f"),
    (".999999", "%.f"),
    (".999", "%.f"),
    ("%", "%%"),
];

/// Splits a layout into elements, each with its directive, and literal characters.
fn pieces(mut layout: &str) -> impl Iterator<Item = (&str, &str)> {
    std::iter::from_fn(move || {
        let literal = layout.get(..layout.chars().next()?.len_utf8())?;
        let element = ELEMENTS.iter().find(|(element, _)| layout.starts_with(element));
        let (piece, directive) = element.copied().unwrap_or((literal, literal));
        layout = layout.get(piece.len()..)?;
        Some((piece, directive))
    })
}

pub(crate) fn from_nanos(nanos: i128) -> Fallible<ZonedDateTime> {
    Ok(Timestamp::from_nanosecond(nanos).map_err(invalid)?.to_zoned_datetime(TimeZone::UTC))
}

pub(crate) fn format(time: &ZonedDateTime, layout: &str) -> String {
    let fields = BrokenDownTime::from(time);
    let show = |(piece, directive): (&str, &str)| {
        let shown = fields.to_string(directive).unwrap_or_else(|_| piece.into());
        if piece.starts_with("Z0") && time.offset() == Offset::UTC {
            "Z".into()
        } else if piece.starts_with(".9") {
            shown.get(..piece.len()).unwrap_or(&shown).trim_end_matches('0').trim_end_matches('.').into()
        } else {
            shown
        }
    };
    pieces(layout).map(show).collect()
}

/// What Go's `String` method gives.
pub(crate) fn display(time: &ZonedDateTime) -> String {
    format(time, "2006-01-02 15:04:05.999999999 -0700 MST")
}

/// A time with no offset is in UTC.
pub(crate) fn parse(layout: &str, text: &str) -> Option<ZonedDateTime> {
    let directive = |(piece, directive)| match piece {
        "MST" => ["GMT", "UTC"].into_iter().find(|name| text.contains(name)).unwrap_or(directive),
        "05" if !layout.contains("05.") => "%S%.f",
        _ if str::starts_with(piece, "Z0") && text.ends_with('Z') => "Z",
        _ => directive,
    };
    let fields = BrokenDownTime::parse(pieces(layout).map(directive).collect::<String>(), text).ok()?;
    let (year, month, day) = (fields.year(), fields.month(), fields.day());
    let date = jiff::civil::Date::new(year.unwrap_or(0), month.unwrap_or(1), day.unwrap_or(1)).ok()?;
    let zone = fields.offset().filter(|offset| *offset != Offset::UTC).map_or(TimeZone::UTC, TimeZone::fixed);
    Some(zone.to_timestamp(date.to_datetime(fields.to_time().ok()?)).ok()?.to_zoned_datetime(zone))
}
