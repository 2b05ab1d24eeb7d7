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
    ("%", "%%"),
];

/// Splits a layout into elements, each with its directive, and literal characters.
fn pieces(mut layout: &str) -> impl Iterator<Item = (&str, &str)> {
    std::iter::from_fn(move || {
        let literal = layout.get(..layout.chars().next()?.len_utf8())?;
        let element = ELEMENTS.iter().copied().find(|(element, _)| starts_with_element(layout, element));
        let (piece, directive) = element.or_else(|| fraction(layout)).unwrap_or((literal, literal));
        layout = layout.get(piece.len()..)?;
        Some((piece, directive))
    })
}

/// A short name is none at the start of a longer word, such as `Month`.
fn starts_with_element(layout: &str, element: &str) -> bool {
    let goes_on = |rest: &str| rest.starts_with(|next: char| next.is_ascii_lowercase());
    layout.strip_prefix(element).is_some_and(|rest| !(matches!(element, "Jan" | "Mon") && goes_on(rest)))
}

/// A dot or a comma, and then a run of zeros or of nines that no other digit follows.
fn fraction(layout: &str) -> Option<(&str, &'static str)> {
    let digits = layout.strip_prefix(['.', ','])?;
    let rest = digits.trim_start_matches(digits.chars().next().filter(|digit| matches!(digit, '0' | '9'))?);
    let piece =
        layout.strip_suffix(rest).filter(|_| !rest.starts_with(|next: char| next.is_ascii_digit()))?;
    Some((piece, if piece.starts_with('.') { "%.f" } else { ",%f" }))
}

/// Zeros ask for that many digits, and nines for at most that many.
fn show_fraction(piece: &str, nanos: i32) -> String {
    let shown: String =
        piece.chars().take(1).chain(format!("{nanos:09}").chars()).take(piece.len()).collect();
    if piece.ends_with('9') { shown.trim_end_matches('0').trim_end_matches(['.', ',']).into() } else { shown }
}

pub(crate) fn from_nanos(nanos: i128) -> Fallible<ZonedDateTime> {
    Ok(Timestamp::from_nanosecond(nanos).map_err(invalid)?.to_zoned_datetime(TimeZone::UTC))
}

pub(crate) fn format(time: &ZonedDateTime, layout: &str) -> String {
    let fields = BrokenDownTime::from(time);
    let show = |(piece, directive): (&str, &str)| {
        if piece.starts_with("Z0") && time.offset() == Offset::UTC {
            "Z".into()
        } else if fraction(piece).is_some() {
            show_fraction(piece, time.subsec_nanosecond())
        } else {
            fields.to_string(directive).unwrap_or_else(|_| piece.into())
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
    let has_fraction = pieces(layout).any(|(piece, _)| fraction(piece).is_some());
    let directive = |(piece, directive)| match piece {
        "MST" => ["GMT", "UTC"].into_iter().find(|name| text.contains(name)).unwrap_or(directive),
        "05" if !has_fraction => "%S%.f",
        _ if str::starts_with(piece, "Z0") && text.ends_with('Z') => "Z",
        _ => directive,
    };
    let fields = BrokenDownTime::parse(pieces(layout).map(directive).collect::<String>(), text).ok()?;
    let (year, month, day) = (fields.year(), fields.month(), fields.day());
    let date = jiff::civil::Date::new(year.unwrap_or(0), month.unwrap_or(1), day.unwrap_or(1)).ok()?;
    let zone = fields.offset().filter(|offset| *offset != Offset::UTC).map_or(TimeZone::UTC, TimeZone::fixed);
    Some(zone.to_timestamp(date.to_datetime(fields.to_time().ok()?)).ok()?.to_zoned_datetime(zone))
}
