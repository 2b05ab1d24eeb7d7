//! How IDs, times and sizes are written.

use std::fmt::Display;

use jiff::tz::TimeZone;
use yurta_model::Timestamp;

/// How much to show, and when and where it is read.
#[derive(Clone, Debug)]
pub(crate) struct View {
    pub(crate) verbose: bool,
    now: Timestamp,
    zone: TimeZone,
}

impl View {
    /// A view from this moment and this machine's time zone.
    pub(crate) fn current(verbose: bool) -> Self {
        Self { verbose, now: Timestamp::now(), zone: TimeZone::system() }
    }

    /// A terse view from 100 seconds after the epoch, in UTC.
    #[cfg(test)]
    pub(crate) fn fixed() -> Self {
        Self { verbose: false, now: Timestamp(100_000_000_000), zone: TimeZone::UTC }
    }

    /// A UUID, cut to eight characters unless the view is verbose.
    pub(crate) fn id(&self, id: impl Display) -> String {
        id.to_string().chars().take(if self.verbose { usize::MAX } else { 8 }).collect()
    }

    /// The same, or nothing.
    pub(crate) fn any_id(&self, id: Option<impl Display>) -> String {
        id.map(|id| self.id(id)).unwrap_or_default()
    }

    /// RFC 3339 to the second, or `N/A`.
    pub(crate) fn time(&self, time: impl Into<Option<Timestamp>>) -> String {
        let Some(time) = time.into().filter(|time| time.0 > 0) else { return "N/A".into() };
        let local = time.to_jiff().to_zoned_datetime(self.zone.clone());
        local.strftime(if local.offset().is_zero() { "%FT%TZ" } else { "%FT%T%:z" }).to_string()
    }

    /// How long ago a time was, or the time itself in a verbose view.
    pub(crate) fn age(&self, time: Timestamp) -> String {
        if self.verbose || time.0 <= 0 {
            return self.time(time);
        }
        let seconds = (self.now - time).as_nanos() / 1_000_000_000;
        format!("{} {}", span(seconds.unsigned_abs()), if seconds < 0 { "from now" } else { "ago" })
    }
}

/// A length of time in its two largest units.
pub(super) fn span(seconds: u64) -> String {
    let (days, hours, minutes, seconds) =
        (seconds / 86_400, seconds / 3600 % 24, seconds / 60 % 60, seconds % 60);
    match (days, hours, minutes) {
        (0, 0, 0) => format!("{seconds}s"),
        (0, 0, _) => format!("{minutes}m{seconds}s"),
        (0, _, _) => format!("{hours}h{minutes}m"),
        _ => format!("{days}d{hours}h"),
    }
}

/// A size in binary units, to two or three figures.
pub(super) fn bytes(count: u64) -> String {
    const UNITS: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    let power = count.max(1).ilog(1024);
    let size = count as f64 / 1024_u64.pow(power) as f64;
    let decimals = usize::from(power > 0 && size < 9.95);
    format!("{size:.decimals$} {}", UNITS[power as usize])
}

/// The same for a count of MiB.
pub(super) fn megabytes(count: u64) -> String {
    bytes(count.saturating_mul(1 << 20))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_take_the_largest_unit() {
        let sizes = [0, 1023, 4096, 300 << 20, u64::MAX].map(bytes);
        assert_eq!(sizes, ["0 B", "1023 B", "4.0 KiB", "300 MiB", "16 EiB"]);
    }

    #[test]
    fn times_are_relative_unless_verbose() {
        let (view, second) = (View::fixed(), Timestamp(1_000_000_000));
        assert_eq!(view.age(second), "1m39s ago");
        assert_eq!(view.age(Timestamp(90_100_000_000_000)), "1d1h from now");
        let east = View { verbose: true, zone: TimeZone::fixed(jiff::tz::offset(2)), ..view.clone() };
        assert_eq!(
            [view.time(second), east.age(second)],
            ["1970-01-01T00:00:01Z", "1970-01-01T02:00:01+02:00"]
        );
        assert_eq!(view.time(None), "N/A");
    }
}
