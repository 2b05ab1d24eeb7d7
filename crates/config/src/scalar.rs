//! The values that one attribute can hold.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use ipnet::IpNet;
use yurta_hcl::{Mismatch, Value};

/// A type with one way to be written.
pub(crate) trait Scalar: Sized {
    fn parse(value: &Value) -> Result<Self, Mismatch>;
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Scalar for $type {
            fn parse(value: &Value) -> Result<Self, Mismatch> {
                value.to_integer()
            }
        }
    )*};
}
integers!(u16, u32, u64, usize, i64);

impl Scalar for f64 {
    fn parse(value: &Value) -> Result<Self, Mismatch> {
        Ok(value.to_number()?.as_f64())
    }
}

impl Scalar for String {
    fn parse(value: &Value) -> Result<Self, Mismatch> {
        value.to_text()
    }
}

impl Scalar for PathBuf {
    fn parse(value: &Value) -> Result<Self, Mismatch> {
        value.to_text().map(Into::into)
    }
}

impl Scalar for IpNet {
    fn parse(value: &Value) -> Result<Self, Mismatch> {
        value.to_text()?.parse().map_err(|_| value.mismatch("a network such as \"10.0.0.0/8\""))
    }
}

impl Scalar for Duration {
    /// The upper bound is Go's. It keeps every sum of a time and a setting in range.
    fn parse(value: &Value) -> Result<Self, Mismatch> {
        let text = value.to_text().unwrap_or_default();
        let parsed = if text == "0" { "0s" } else { &text }.parse::<jiff::SignedDuration>().ok();
        parsed
            .filter(|duration| i64::try_from(duration.as_nanos()).is_ok())
            .and_then(|duration| duration.try_into().ok())
            .ok_or_else(|| value.mismatch("a duration such as \"30s\" or \"1h30m\""))
    }
}

impl<T: Scalar> Scalar for Option<T> {
    fn parse(value: &Value) -> Result<Self, Mismatch> {
        T::parse(value).map(Some)
    }
}

pub(crate) const fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

pub(crate) const fn minutes(count: u64) -> Duration {
    seconds(60 * count)
}

pub(crate) const fn hours(count: u64) -> Duration {
    minutes(60 * count)
}

/// The words of `text`, for a default.
pub(crate) fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(str::to_owned).collect()
}

/// A duration that something is repeated at, so that zero would spin.
pub(crate) fn interval(value: &Value) -> Result<Duration, Mismatch> {
    Some(Duration::parse(value)?)
        .filter(|every| !every.is_zero())
        .ok_or_else(|| value.mismatch("a duration above zero"))
}

/// A number where zero asks for it to be detected, or for no limit.
pub(crate) fn unless_zero<T: Scalar + Default + PartialEq>(value: &Value) -> Result<Option<T>, Mismatch> {
    Ok(Some(T::parse(value)?).filter(|number| *number != T::default()))
}

pub(crate) fn percentage(value: &Value) -> Result<f64, Mismatch> {
    let number = f64::parse(value)?;
    if (0.0..=100.0).contains(&number) {
        Ok(number)
    } else {
        Err(value.mismatch("a percentage, from 0 to 100"))
    }
}

/// "a, b,c".
pub(crate) fn comma_list(value: &Value) -> Result<Vec<String>, Mismatch> {
    Ok(value
        .to_text()?
        .split(',')
        .map(str::trim)
        .filter(|word| !word.is_empty())
        .map(str::to_owned)
        .collect())
}

/// "22,80,8500-8600".
pub(crate) fn ranges<T: std::str::FromStr + PartialOrd>(
    value: &Value,
) -> Result<Vec<RangeInclusive<T>>, Mismatch> {
    let range = |part: &String| {
        let (low, high) = part.split_once('-').unwrap_or((part, part));
        let range = low.trim().parse().ok()?..=high.trim().parse().ok()?;
        (!range.is_empty()).then_some(range)
    };
    let all: Option<_> = comma_list(value)?.iter().map(range).collect();
    all.ok_or_else(|| value.mismatch("numbers and ranges such as \"22,8500-8600\""))
}

/// Ranges as the sorted numbers in them.
pub(crate) fn port_list(value: &Value) -> Result<Vec<u16>, Mismatch> {
    let ranges = ranges::<u16>(value)?;
    Ok((0..=u16::MAX).filter(|port| ranges.iter().any(|range| range.contains(port))).collect())
}

/// "1M", "512KiB" or a plain number of bytes.
pub(crate) fn byte_size(value: &Value) -> Result<u64, Mismatch> {
    let text = value.to_text()?.to_lowercase();
    let (digits, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit = unit.strip_suffix('b').unwrap_or(unit);
    let (prefix, base) = unit.strip_suffix('i').map_or((unit, 1000_f64), |prefix| (prefix, 1024.0));
    let power = (0..).zip(["", "k", "m", "g", "t"]).find(|(_, known)| *known == prefix);
    match (digits.trim().parse::<f64>(), power) {
        (Ok(count), Some((power, _))) if count >= 0.0 => Ok((count * base.powi(power)) as u64),
        _ => Err(value.mismatch("a size such as \"1M\" or \"512KiB\"")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_written_as_in_go() {
        let parse = |text: &str| Duration::parse(&text.into()).ok();
        assert_eq!(parse("1h30m"), Some(minutes(90)));
        assert_eq!(parse("1.5s"), Some(Duration::from_millis(1500)));
        assert_eq!(parse("0"), Some(Duration::ZERO));
        assert_eq!([parse("5"), parse("-1s"), parse("1d"), parse("9999999999h")], [None; 4]);
    }

    #[test]
    fn sizes_take_decimal_and_binary_units() {
        let parse = |text: &str| byte_size(&text.into()).ok();
        assert_eq!([parse("1M"), parse("2 KiB"), parse("0")], [Some(1_000_000), Some(2048), Some(0)]);
        assert_eq!([parse("M"), parse("1 parsec"), parse("-1")], [None; 3]);
    }

    #[test]
    fn ports_are_sorted_and_checked() {
        assert_eq!(port_list(&"82, 22,80-82".into()), Ok(vec![22, 80, 81, 82]));
        assert!(port_list(&"90-80".into()).is_err() && port_list(&"70000".into()).is_err());
    }
}
