//! Lengths of time, in Go's notation.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize};

const SECOND: u64 = 1_000_000_000;
const UNITS: [(&str, u64); 8] = [
    ("ns", 1),
    ("us", 1_000),
    ("µs", 1_000),
    ("μs", 1_000),
    ("ms", 1_000_000),
    ("s", SECOND),
    ("m", 60 * SECOND),
    ("h", 3600 * SECOND),
];

/// A signed length of time: nanoseconds in JSON, and text such as `1h30m` elsewhere.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(transparent)]
pub struct Duration(i64);

/// Text that is not a duration.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a duration such as \"30s\", \"5m\" or \"1h30m\"")]
pub struct InvalidDuration(String);

impl Duration {
    /// No time at all.
    pub const ZERO: Self = Self(0);

    /// Saturates at about 292 years.
    pub const fn from_secs(seconds: i64) -> Self {
        Self(seconds.saturating_mul(1_000_000_000))
    }

    /// Saturates at about 292 years.
    pub const fn from_millis(millis: i64) -> Self {
        Self(millis.saturating_mul(1_000_000))
    }

    /// The duration that JSON writes as `nanos`.
    pub const fn from_nanos(nanos: i64) -> Self {
        Self(nanos)
    }

    /// The number that JSON writes.
    pub const fn as_nanos(self) -> i64 {
        self.0
    }

    /// Whether it is no time at all.
    pub const fn is_zero(self) -> bool {
        self.0 == 0
    }

    /// A negative duration becomes zero.
    pub fn to_std(self) -> std::time::Duration {
        std::time::Duration::from_nanos(u64::try_from(self.0).unwrap_or(0))
    }
}

impl From<std::time::Duration> for Duration {
    fn from(duration: std::time::Duration) -> Self {
        Self(i64::try_from(duration.as_nanos()).unwrap_or(i64::MAX))
    }
}

impl<'de> Deserialize<'de> for Duration {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(Option::deserialize(deserializer)?.unwrap_or(0)))
    }
}

impl FromStr for Duration {
    type Err = InvalidDuration;

    fn from_str(text: &str) -> Result<Self, InvalidDuration> {
        parse(text).map(Self).ok_or_else(|| InvalidDuration(text.to_owned()))
    }
}

fn parse(text: &str) -> Option<i64> {
    let (sign, mut rest) = match text.strip_prefix('-') {
        Some(rest) => (-1, rest),
        None => (1, text.strip_prefix('+').unwrap_or(text)),
    };
    if matches!(rest, "" | "0") {
        return rest.parse().ok();
    }
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut total = 0_i128;
    while !rest.is_empty() {
        let (number, tail) = rest.split_at(rest.find(|c| !is_numeric(c))?);
        let (unit, tail) = tail.split_at(tail.find(is_numeric).unwrap_or(tail.len()));
        let (_, size) = UNITS.iter().find(|(name, _)| *name == unit)?;
        total = total.checked_add(scale(number, *size)?)?;
        rest = tail;
    }
    i64::try_from(sign * total).ok()
}

/// A decimal number times `size`, rounded down.
fn scale(number: &str, size: u64) -> Option<i128> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if fraction.contains('.') {
        return None;
    }
    let fraction = fraction.get(..18).unwrap_or(fraction);
    let digits: i128 = [whole, fraction].concat().parse().ok()?;
    Some(digits.checked_mul(size.into())? / 10_i128.pow(fraction.len().try_into().ok()?))
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let nanos = self.0.unsigned_abs();
        let (minutes, seconds) = (nanos / (60 * SECOND), decimal(nanos % (60 * SECOND), 9));
        let text = match nanos {
            1..1_000 => format!("{nanos}ns"),
            1_000..1_000_000 => format!("{}µs", decimal(nanos, 3)),
            1_000_000..SECOND => format!("{}ms", decimal(nanos, 6)),
            _ if minutes == 0 => format!("{seconds}s"),
            _ if minutes < 60 => format!("{minutes}m{seconds}s"),
            _ => format!("{}h{}m{seconds}s", minutes / 60, minutes % 60),
        };
        f.pad(&if self.0 < 0 { format!("-{text}") } else { text })
    }
}

impl fmt::Debug for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// `value` with the point moved `places` to the left, and no trailing zeros.
fn decimal(value: u64, places: u32) -> String {
    let (size, width) = (10_u64.pow(places), places as usize);
    let text = format!("{}.{:0width$}", value / size, value % size);
    text.trim_end_matches('0').trim_end_matches('.').to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_written_as_go_writes_it() {
        for (text, shown) in [
            ("0", "0s"),
            ("90s", "1m30s"),
            ("1h", "1h0m0s"),
            ("1.5h", "1h30m0s"),
            (".5s", "500ms"),
            ("-1500us", "-1.5ms"),
            ("+10s", "10s"),
            ("2562047h47m16.854775807s", "2562047h47m16.854775807s"),
        ] {
            assert_eq!(text.parse::<Duration>().unwrap().to_string(), shown);
        }
    }

    #[test]
    fn other_text_is_refused() {
        for text in ["", "5", "s", "1d", "1 s", "1.2.3s", ".s", "-", "2562048h", "1s5"] {
            assert!(text.parse::<Duration>().is_err(), "{text}");
        }
    }
}
